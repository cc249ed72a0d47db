"""How every command behaves in a shell: where messages go, exit statuses, pipes and progress bars."""

import inspect
import json
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import Any, get_args

import typer

from pumacli.cli.help import HelpAll
from pumacli.cli.parameters import ConfigFile, Debug, Options, Quiet
from pumacli.commands.config import Config
from pumacli.core.errors import PuadError, UsageError, explained, printable
from pumacli.core.log import log

ALERT_BEGAN, DEAD_FEED, INTERRUPTED = 3, 4, 130  # exit statuses
COMMON = (("config", ConfigFile, None), ("quiet", Quiet, False), ("debug", Debug, False), ("help_all", HelpAll, False))


@dataclass
class Invocation:
    """How the program was started: the options before the command's name, and whether the process is puad's own."""

    quiet: bool = False
    debug: bool = False
    own_process: bool = False


invocation = Invocation()


def tell(message: str, must_arrive: bool = False) -> None:
    """Prints to standard error. One that is closed or full stops no work, unless the message must arrive."""
    try:
        print(printable(message), file=sys.stderr, flush=True)
    except OSError as error:
        if must_arrive:
            raise PuadError(f"standard error cannot be written ({error.strerror}).") from error


def exit_if_any(complaints: list[str], status: int) -> None:
    """Prints each complaint, and exits with this status if there was one."""
    for complaint in complaints:
        tell(f"puad: {complaint}")
    if complaints:
        raise typer.Exit(status)


def show(lines: Iterable[str]) -> None:
    from pumacli.io.files.atomic import STDOUT_NAME, errors_named_as  # --help needs no Arrow

    with errors_named_as(STDOUT_NAME):
        print("\n".join(map(printable, lines)), flush=True)


def show_json(facts: object) -> None:
    show(json.dumps(facts, indent=2, allow_nan=False).splitlines())


def _shares_a_screen() -> bool:
    """Whether both streams go to one terminal."""
    if not all(stream and stream.isatty() for stream in (sys.stdout, sys.stderr)):
        return False
    return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if getattr(record, "repeats_output", False) and _shares_a_screen():
            return
        prefix = "puad: warning: " if record.levelno >= logging.WARNING else ""
        tell(prefix + record.getMessage(), getattr(record, "must_arrive", False))


def inputs_or_stdin(given: list[str] | None) -> list[str]:
    if not given and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError("no input. Name a file, or pipe one in.")
    return given or ["-"]


def progress(steps: range, title: str) -> Iterable[int]:
    if not sys.stderr.isatty() or not log.isEnabledFor(logging.INFO):
        return steps
    from rich.console import Console
    from rich.progress import track

    return track(steps, title, console=Console(stderr=True), transient=True)


class _NoPandas:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ImportError(name)


def _keep_arrow_from_pandas() -> None:
    """Makes Arrow believe that pandas is absent. It asks only once, and the import is a third of a small job's time."""
    if "pandas" in sys.modules:
        return
    import pyarrow as pa

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pa.array([0]).to_numpy()
    finally:
        sys.meta_path.remove(finder)


@contextmanager
def _reporting_to_shell(quiet: bool, debug: bool) -> Iterator[None]:
    """Sends notes to standard error, and turns a failure into a message and an exit status."""
    handlers, level = log.logger.handlers, log.logger.level
    log.logger.handlers = [_Stderr()]
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    try:
        if invocation.own_process:
            _keep_arrow_from_pandas()
        yield
    except BrokenPipeError:
        return
    except KeyboardInterrupt:
        raise typer.Exit(INTERRUPTED) from None
    except (typer.Exit, typer.Abort):
        raise
    except Exception as error:
        if debug:
            raise
        tell(f"puad: {explained(error)}")
        raise typer.Exit(error.exit_code if isinstance(error, PuadError) else 1) from None
    finally:
        log.logger.handlers = handlers
        log.setLevel(level)


def command(name: str, function: Callable[..., None]) -> Callable[..., None]:
    """Gives a command its own options, the common ones, and exit statuses for failures."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Options] = {}
    own = inspect.signature(function).parameters
    for key, parameter in own.items():
        if options := next((part for part in get_args(parameter.annotation) if isinstance(part, Options)), None):
            groups[key] = options
            parameters += options.parameters()
        elif key not in ("config", "debug"):
            parameters.append(parameter)
    for key, annotation, default in COMMON:
        parameters.append(
            inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        )

    @wraps(function)
    def run(**typed: Any) -> None:
        with _reporting_to_shell(quiet=False, debug=typed["debug"] or invocation.debug):
            config = typed["config"] = Config.read(typed.get("site") or typed["config"], name)
        for key, is_on in (config.general | config.own).items():
            switch = "as_json" if key == "json" else key
            if typed.get(switch) is False and switch in {*own, "quiet", "debug"}:
                typed[switch] = is_on
        with _reporting_to_shell(typed["quiet"] or invocation.quiet, typed["debug"] or invocation.debug):
            function(**{key: groups[key].given(typed) if key in groups else typed[key] for key in own})

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
