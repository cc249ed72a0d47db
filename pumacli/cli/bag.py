"""`puad bag`."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from pumacli.cli.parameters import Given, Options, Texts, argument
from pumacli.cli.shell import inputs_or_stdin, show, show_json
from pumacli.commands.config import Config
from pumacli.commands.options import BagCommand
from pumacli.core.clock.durations import duration_in_words
from pumacli.core.errors import counted, listing
from pumacli.core.options import build
from pumacli.core.text import aligned

SHOWN_FILES, SHOWN_MACHINES, SHOWN_WORDS = 5, 20, 4


def run(
    *,
    readings: Annotated[Texts, argument("READINGS")] = None,
    given: Annotated[Given, Options(BagCommand)],
    config: Config,
    check: Annotated[bool, typer.Option("--check", help="Show what was understood, and write nothing.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --check, in JSON.")] = False,
) -> None:
    """Cut readings into windows and bags, flagged by a fault log.

    READINGS are files or folders, and - is standard input.
    """
    from pumacli.commands import bag

    options = build(BagCommand, config.under(given))
    inputs = inputs_or_stdin(readings)
    if as_json:
        show_json(bag.check(inputs, options))
    elif check:
        show(_survey_lines(bag.check(inputs, options)))
    else:
        bag.bag(inputs, options)


def _with_longest(count: int, longest: object) -> str:
    return f"{count:,} (longest {longest})" if count else "0"


def _sensor_row(sensor: dict[str, Any]) -> list[str]:
    return [
        sensor["name"],
        f"{sensor['missing_share']:.1%}",
        *("" if sensor[end] is None else f"{sensor[end]:.6g}" for end in ("min", "max")),
        _with_longest(sensor["gaps"], duration_in_words(sensor["longest_gap"] or "")),
        _with_longest(sensor["flat_stretches"], f"{sensor['longest_flat_readings']:,} rows"),
        ", ".join(f"{word} ({times:,})" for word, times in list(sensor["rejected"].items())[:SHOWN_WORDS]),
    ]


def _survey_lines(survey: dict[str, Any]) -> Iterator[str]:
    for file in survey["files"][:SHOWN_FILES]:
        yield f"{file['file']}: {file['format']}; {file['layout']}"
        yield f"  time: {file['time_column']} ({file['time_format']})"
        yield from (f"  not a sensor: {name} ({why})" for name, why in file["ignored"].items())
    if more := survey["files"][SHOWN_FILES:]:
        yield f"... and {counted(len(more), 'more file')}"
    step = duration_in_words(survey["step"]) if survey["step"] else "unknown"
    yield f"{survey['rows']:,} rows, {survey['start']} to {survey['end']}, step {step}"
    if survey["machines"]:
        yield f"machines: {listing(survey['machines'], SHOWN_MACHINES)}"
    header = ["sensor", "missing", "min", "max", "gaps", "flat stretches", "rejected cells"]
    yield from ("", *aligned([header, *map(_sensor_row, survey["sensors"])]), "")
    if met := survey.get("events"):
        yield (
            f"fault log: {met['read']:,} entries read, {met['used']:,} used, {met['outside']:,} outside the data; "
            f"they flag {met['cells']:,} of {met['of_cells']:,} bags"
        )
    if advice := survey["context_advice"]:
        yield advice
    yield "suggested: --window {window} --bag {bag}, as {why}".format(**survey["suggested"])
