"""`--help`, which fits on a screen, and `--help-all`, which has every option under a heading."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperCommand, TyperGroup


class Brief(NamedTuple):
    """What `--help` shows of a command: the names of its everyday options, in order, and an example."""

    everyday: str
    example: str


BRIEFS = {
    "puad": Brief("version", "puad demo\npuad train --help"),
    "bag": Brief(
        "output window bag events check entity off",
        "puad bag export.csv --window 10min --bag 8h --events flags.csv -o bags.csv",
    ),
    "train": Brief(
        "output events window bag entity method ask update", "puad train history.csv.gz --events flags.csv -o pump.puad"
    ),
    "score": Brief(
        "output level format report sensitivity state", "puad score pump.puad week.csv --level alert --format table"
    ),
    "status": Brief("config output format max-age fail-on-alert", "puad status pump.state --max-age 1h"),
    "run": Brief("check notify update fail-on-alert jobs", "puad run site.toml --quiet"),
    "mark": Brief("config remark asset", "puad mark 20250304T032000-1c9e77b0 yes --config site.toml"),
    "eval": Brief("truth events method backtest report json", "puad eval export.csv --events log.csv"),
    "info": Brief("json config", "puad info pump.puad"),
    "methods": Brief("", "puad methods puma"),
    "demo": Brief("", "puad demo"),
}
# In the order in which they are shown. An option belongs to the first group that names it.
GROUPS = {
    "Windows and bags": "window bag offset off angles counters peers",
    "Comparing methods": "folds split label-frequency min-history retrain review",
    "Training": (
        "method prior logged-share alerts-per-week watch context tolerance limit recalibrated preset set occ seed "
        "device"
    ),
    "Alerts": "sensitivity threshold bag-threshold min-length bridge announce explain",
    "Running unattended": "state append adopt flush follow notify max-age fail-on-alert without forget",
    "Fault logs": "events healthy exclude truth lead where all-events event-start event-end event-duration event-sheet",
    "Reading: columns": "columns drop rename entity label-column truth-column tag value good na hold",
    "Reading: times": "time time-format dayfirst tz repeated-hour",
    "Reading: files": "sheet delimiter decimal encoding header-row",
    "Output": "output format keep report bags-out faults-out hidden-positives json",
}
EVERYDAY, OTHER = "Everyday options", "Other options"
HELP, HELP_ALL = "--help", "--help-all"


def grouped(parameters: Iterable[Any], everyday: str = "") -> dict[str, list[Any]]:
    """Returns the options among the parameters, under their headings."""
    left = {max(one.opts, key=len).lstrip("-"): one for one in parameters if one.param_type_name == "option"}
    groups = {
        heading: [left.pop(name) for name in names.split() if name in left]
        for heading, names in {EVERYDAY: everyday, **GROUPS}.items()
    }
    groups[OTHER] = list(left.values())
    return {heading: options for heading, options in groups.items() if options}


def _show_all(context: typer.Context, asked: bool) -> None:
    if asked and not context.resilient_parsing:
        context.meta[HELP_ALL] = True
        typer.echo(context.get_help())
        raise typer.Exit


HelpAll = Annotated[bool, typer.Option(HELP_ALL, callback=_show_all, is_eager=True, help="Show every option.")]


class Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write_options_and_example(self, ctx, formatter)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _pointing_to_all_options(ctx):
            return super().parse_args(ctx, args)


class Program(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        self.format_commands(ctx, formatter)
        _write_options_and_example(self, ctx, formatter)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _pointing_to_all_options(ctx):
            return super().parse_args(ctx, args)


def _write_options_and_example(command: Any, context: Any, formatter: Any) -> None:
    brief, shows_all = BRIEFS[command.name], HELP_ALL in context.meta
    for heading, options in grouped(command.get_params(context), brief.everyday).items():
        if shows_all or heading == EVERYDAY:
            with formatter.section(heading):
                formatter.write_dl([option.get_help_record(context) for option in options])
    with formatter.section("Example"):
        for line in brief.example.splitlines():
            formatter.write(f"  {line}\n")  # never wrapped, so that it can be copied
    if not shows_all:
        formatter.write_paragraph()
        formatter.write_text(f"`{context.command_path} {HELP_ALL}` shows every option.")


@contextmanager
def _pointing_to_all_options(context: Any) -> Iterator[None]:
    """Makes a usage error about an option point to --help-all, by putting that first among the help's names."""
    try:
        yield
    except Exception as error:  # Typer exports no class for usage errors, and its releases differ in theirs
        parameter = getattr(error, "param", None)
        if hasattr(error, "option_name") or (parameter and parameter.param_type_name == "option"):
            context.help_option_names = [HELP_ALL, HELP]
        raise
