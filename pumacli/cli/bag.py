"""`puad bag`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any

from pumacli.cli import flags
from pumacli.cli.flags import Text, Texts, argument, flag
from pumacli.cli.shell import aligned, inputs_or_stdin, show, show_json
from pumacli.errors import UsageError, counted, listing
from pumacli.io.options import split_names

SHOWN_FILES, SHOWN_MACHINES, SHOWN_WORDS = 5, 20, 4


def run(
    *,
    readings: Annotated[Texts, argument("READINGS")] = None,
    window: Annotated[Text, flag("The length of an instance, like 10min.", metavar="DURATION")] = None,
    bag: Annotated[Text, flag("The length of a bag, like 4h, or its number of windows.", metavar="DURATION")] = None,
    output: Annotated[Text, flag("The bag table. Default: standard output.", "--output", "-o", metavar="FILE")] = None,
    form: flags.Format = None,
    check: Annotated[bool, flag("Show what was understood, and write nothing.", "--check")] = False,
    as_json: Annotated[bool, flag("The same as --check, in JSON.", "--json")] = False,
    offset: Annotated[Text, flag("Move the grid, as 6h does for shifts from 06:00.", metavar="DURATION")] = None,
    events: flags.Events = None,
    log_options: flags.LogReading,
    truth: flags.Truth = None,
    off: flags.Off = None,
    exclude: flags.Exclude = None,
    columns: Annotated[Texts, flag("Only these sensors. Commas separate, and * matches.", metavar="NAMES")] = None,
    reader: flags.Reader,
    jobs: flags.Jobs = 1,
    scheduler: flags.Scheduler = None,
) -> None:
    """Cut readings into windows and bags, flagged by a fault log.

    READINGS are files or folders, and - is standard input.
    """
    from pumacli.bagging.job import bag_readings
    from pumacli.clock.zones import zone_name
    from pumacli.io.files.atomic import check_targets
    from pumacli.io.formats.writers import format_for, table_output
    from pumacli.parallel import workers
    from pumacli.windows.marks import Logs
    from pumacli.windows.recipe import Recipe

    if not (window and bag) and not (check or as_json):
        raise UsageError("--window and --bag are both needed, as in --window 10min --bag 4h. --check suggests values.")
    inputs, logs = inputs_or_stdin(readings), Logs(events or [], truth or [], exclude or [], log_options)
    tz = reader.tz and zone_name(reader.tz)
    reader = replace(reader, columns=split_names(columns), tz=tz)
    recipe = Recipe.from_flags(window, bag, offset, off, reader) if window and bag else None
    if check or as_json or recipe is None:
        from pumacli.bagging.survey import survey_readings

        survey = survey_readings(inputs, reader, recipe, logs)
        if as_json:
            show_json(survey)
        else:
            show(_survey_lines(survey))
        return
    format_for(output, form)
    check_targets([output], [*inputs, *logs.inputs])
    with workers(jobs, scheduler) as mapper, table_output(output, form) as writer:
        for table in bag_readings(inputs, recipe, logs, mapper):
            writer.write(table)


def _with_longest(count: int, longest: object) -> str:
    return f"{count:,} (longest {longest})" if count else "0"


def _sensor_row(sensor: dict[str, Any]) -> list[str]:
    return [
        sensor["name"],
        f"{sensor['missing_share']:.1%}",
        *("" if sensor[end] is None else f"{sensor[end]:.6g}" for end in ("min", "max")),
        _with_longest(sensor["gaps"], sensor["longest_gap"]),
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
    yield f"{survey['rows']:,} rows, {survey['start']} to {survey['end']}, step {survey['step'] or 'unknown'}"
    if survey["machines"]:
        yield f"machines: {listing(survey['machines'], SHOWN_MACHINES)}"
    header = ["sensor", "missing", "min", "max", "gaps", "flat stretches", "rejected cells"]
    yield from ("", *aligned([header, *map(_sensor_row, survey["sensors"])]), "")
    if met := survey.get("events"):
        yield (
            f"fault log: {met['read']:,} entries read, {met['used']:,} used, {met['outside']:,} outside the data; "
            f"they flag {met['cells']:,} of {met['of_cells']:,} bags"
        )
    yield "suggested: --window {window} --bag {bag}".format(**survey["suggested"])
