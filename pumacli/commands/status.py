"""State files to the list of what stands now."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from pumacli.clock.durations import parse_duration
from pumacli.clock.zones import zone_name
from pumacli.commands.options import StatusCommand
from pumacli.errors import PuadError, UsageError
from pumacli.io.files.atomic import check_targets, is_stream, open_output
from pumacli.io.formats.writers import format_for, table_output
from pumacli.scoring.health.staleness import staleness
from pumacli.scoring.resume.schema import STATE, StoredState
from pumacli.scoring.status.entries import Entry, entries_of
from pumacli.scoring.status.forms import as_table, prometheus_lines, terminal_lines
from pumacli.stored.archive import peek
from pumacli.text import terminal_width


class Status(NamedTuple):
    """`stale` says what is older than `--max-age`."""

    entries: list[Entry]
    stale: str | None


def _read(path: Path) -> StoredState:
    try:
        state = msgspec.convert(peek(path, STATE), StoredState)
        return msgspec.structs.replace(state, zone=state.zone and zone_name(state.zone))
    except FileNotFoundError:
        raise PuadError(f"{path} does not exist. Name a file that `puad score --state` has written.") from None
    except (KeyError, TypeError, ValueError, UsageError, msgspec.ValidationError) as error:
        raise PuadError(f"{path} is not a valid state file ({error}). {STATE.remedy}") from error


def status(files: Sequence[str | os.PathLike[str]], options: StatusCommand, collect: bool = False) -> Status:
    """Writes the list. With `collect`, it does so only if an output is named."""
    if not files:
        raise UsageError("no state. Name the files that `puad score --state` writes.")
    max_age = None if options.max_age is None else parse_duration(options.max_age, "--max-age")
    check_targets([options.output], files)
    paths = list(dict.fromkeys(map(Path, files)))
    # A shell's * also brings the lock that lies beside each state.
    paths = [path for path in paths if not (path.suffix == ".lock" and path.with_suffix("") in paths)]
    stems = Counter(path.stem for path in paths)
    states = {path.stem if stems[path.stem] == 1 else str(path): _read(path) for path in paths}
    entries = entries_of(states, max_age)
    if options.output is not None or not collect:
        _write(entries, options)
    newest: dict[str | None, dict[str, int]] = {}
    for one in entries:
        newest.setdefault(one.zone, {})[f"{one.asset} {one.entity}".strip()] = one.last_reading
    complaints = (staleness(times, zone, max_age) for zone, times in newest.items())
    return Status(entries, next(filter(None, complaints), None))


def _write(entries: list[Entry], options: StatusCommand) -> None:
    is_for_a_person = is_stream(options.output) and sys.stdout.isatty()
    form = options.format or ("table" if is_for_a_person else None)
    form = form or ("prometheus" if str(options.output).endswith(".prom") else format_for(options.output))
    if form in ("table", "prometheus"):
        with open_output(options.output) as file:
            lines = terminal_lines(entries, terminal_width(file)) if form == "table" else prometheus_lines(entries)
            file.write("".join(f"{line}\n" for line in lines).encode())
    else:
        with table_output(options.output, form) as writer:
            writer.write(as_table(entries, times_as_text=form != "parquet"))
