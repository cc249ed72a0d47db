"""`puad bag`."""

import json
from dataclasses import replace
from typing import Annotated, Any

from pumacli.cli import flags
from pumacli.cli.flags import Text, Texts, argument, flag
from pumacli.cli.shell import aligned, inputs_or_stdin, show
from pumacli.errors import UsageError


def run(
    *,
    readings: Annotated[Texts, argument("Files or folders of readings; - is standard input.", "READINGS...")] = None,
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
    """Cut readings into windows and bags, and flag the bags that a fault log names."""
    from pumacli.io.output import check_targets
    from pumacli.io.writers import format_for, table_output
    from pumacli.io.zones import zone_name
    from pumacli.parallel import workers
    from pumacli.windows.bagging import bag_readings
    from pumacli.windows.marks import Logs
    from pumacli.windows.recipe import Recipe

    if not (window and bag) and not (check or as_json):
        raise UsageError("--window and --bag are both needed, as in --window 10min --bag 4h. --check suggests values.")
    inputs, logs = inputs_or_stdin(readings), Logs(events or [], truth or [], exclude or [], log_options)
    tz = reader.tz and zone_name(reader.tz)
    reader = replace(reader, columns=flags.split_names(columns), tz=tz)
    recipe = Recipe.from_flags(window, bag, offset, off, reader) if window and bag else None
    if check or as_json or recipe is None:
        from pumacli.windows.survey import survey_readings

        survey = survey_readings(inputs, reader, recipe, logs)
        print(json.dumps(survey, indent=2), flush=True) if as_json else show(_survey_lines(survey))
        return
    format_for(output, form)
    check_targets([output], [*inputs, *logs.inputs])
    with workers(jobs, scheduler) as mapper, table_output(output, form) as writer:
        for table in bag_readings(inputs, recipe, logs, mapper):
            writer.write(table)


def _survey_lines(survey: dict[str, Any]) -> list[str]:
    lines = []
    for file in survey["files"][:5]:
        lines += [
            f"{file['file']}: {file['format']}; {file['layout']}",
            f"  time: {file['time_column']} ({file['time_format']})",
        ]
        lines += [f"  not a sensor: {name} ({why})" for name, why in file["ignored"].items()]
    lines += [f"... and {len(survey['files']) - 5} more files"] * (len(survey["files"]) > 5)
    lines.append(f"{survey['rows']:,} rows, {survey['start']} to {survey['end']}, step {survey['step'] or 'unknown'}")
    lines += [f"machines: {', '.join(survey['machines'][:20])}"] * bool(survey["machines"])
    rows: list[list[object]] = [["sensor", "missing", "min", "max", "gaps", "flat stretches", "rejected cells"]]
    for sensor in survey["sensors"]:
        gaps = f"{sensor['gaps']:,}" + f" (longest {sensor['longest_gap']})" * bool(sensor["gaps"])
        flat = f"{sensor['flat_stretches']:,}" + f" (longest {sensor['longest_flat_readings']:,} rows)" * bool(
            sensor["flat_stretches"]
        )
        low, high = ("" if sensor[end] is None else f"{sensor[end]:.6g}" for end in ("min", "max"))
        rejected = ", ".join(f"{word} ({times:,})" for word, times in list(sensor["rejected"].items())[:4])
        rows.append([sensor["name"], f"{sensor['missing_share']:.1%}", low, high, gaps, flat, rejected])
    lines += ["", *aligned(rows), ""]
    if met := survey.get("events"):
        lines.append(
            f"fault log: {met['read']:,} entries read, {met['used']:,} used, {met['outside']:,} outside the data; "
            f"they flag {met['cells']:,} of {met['of_cells']:,} bags"
        )
    return [*lines, "suggested: --window {window} --bag {bag}".format(**survey["suggested"])]
