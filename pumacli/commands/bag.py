"""Readings to a bag table, or to a survey of what was understood."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from pumacli.commands.options import BagCommand, WindowOptions
from pumacli.core.clock.zones import zone_name
from pumacli.core.errors import UsageError
from pumacli.core.options import warn_of_no_effect
from pumacli.core.parallel import workers
from pumacli.core.table import Table
from pumacli.io.files.atomic import check_targets
from pumacli.io.files.sources import Input
from pumacli.io.formats.writers import format_for, table_output
from pumacli.io.options import ReadOptions
from pumacli.windows.bagging.job import bag_readings
from pumacli.windows.bagging.survey import survey_readings
from pumacli.windows.recipe import Recipe


def recipe_for(windowing: WindowOptions, reader: ReadOptions) -> Recipe | None:
    """Returns the recipe that the options ask for, or None without both a window and a bag."""
    if not (windowing.window and windowing.bag):
        return None
    if windowing.peers and not reader.entity:
        raise UsageError("--peers compares the machines of a fleet. Give --entity with the column that names them.")
    reader = replace(reader, named_sensors=windowing.angles + windowing.counters)
    recipe = Recipe.from_flags(windowing.window, windowing.bag, windowing.offset, windowing.off, reader)
    angles = tuple(name for name in windowing.angles if name.lower() != "none")
    counters = tuple(name for name in windowing.counters if name.lower() != "none") if windowing.counters else None
    return replace(recipe, peers=windowing.peers, angles=angles, detects_angles=not windowing.angles, counters=counters)


def _warn_of_unused(inputs: Sequence[Input], options: BagCommand) -> None:
    options.logs.warn_of_unused()
    if all(str(given).lower().endswith((".csv", ".parquet")) for given in [*inputs, *options.logs.inputs]):
        warn_of_no_effect(options.reader, ["sheet"], "without a workbook")


def check(inputs: Sequence[Input], options: BagCommand) -> dict[str, Any]:
    """What was understood of the readings. It needs no window or bag, and writes nothing."""
    _warn_of_unused(inputs, options)
    warn_of_no_effect(options, ["output", "format"], "with --check")
    reader = replace(options.reader, tz=options.reader.tz and zone_name(options.reader.tz))
    return survey_readings(inputs, reader, recipe_for(options.windowing, options.reader), options.logs)


def bag(inputs: Sequence[Input], options: BagCommand, collect: bool = False) -> list[Table]:
    """Writes the bag table. With `collect` its pieces are returned, and written only if an output is named."""
    recipe = recipe_for(options.windowing, options.reader)
    if recipe is None:
        raise UsageError("--window and --bag are both needed, as in --window 10min --bag 4h. --check suggests values.")
    _warn_of_unused(inputs, options)
    format_for(options.output, options.format)
    check_targets([options.output], [*inputs, *options.logs.inputs])
    output = nullcontext() if collect and options.output is None else table_output(options.output, options.format)
    pieces = []
    with workers(options.cluster.jobs, options.cluster.scheduler) as mapper, output as writer:
        for table in bag_readings(inputs, recipe, options.logs, mapper):
            if writer:
                writer.write(table)
            if collect:
                pieces.append(table)
    return pieces
