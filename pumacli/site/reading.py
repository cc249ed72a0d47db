"""Reads some of an asset's exports by its options and its history's recipe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pumacli.commands.bag import recipe_for
from pumacli.core.clock.durations import format_duration
from pumacli.core.errors import NoReadingsError, PuadError, listing
from pumacli.core.log import log, muted
from pumacli.io.files.sources import Source, open_sources
from pumacli.io.readings.stream import Readings
from pumacli.io.vocabulary import fold
from pumacli.scoring.intake import Intake
from pumacli.scoring.state import State
from pumacli.site.assets import Asset
from pumacli.site.history import is_wanted
from pumacli.windows.bagging.job import found_recipe, report_cells, with_named_sensors
from pumacli.windows.bagging.survey import suggested_grid
from pumacli.windows.crossings import Crossings
from pumacli.windows.recipe import Recipe
from pumacli.windows.tally import WINDOW_STATISTICS, Tally, Windows


@dataclass(frozen=True)
class ReadExports:
    """The `windows` that were made, by machine."""

    intake: Intake
    recipe: Recipe
    zone: str | None
    windows: dict[str, Windows]
    not_sensors: list[str]


def read_exports(
    asset: Asset, files: Sequence[Path], known: Recipe | None, state: State, not_sensors: Sequence[str]
) -> ReadExports | None:
    """`known` is the history's recipe. Nothing is changed. None if the files hold no readings."""
    try:
        with open_sources(files) as sources:
            asked = asked_recipe(asset, known, sources)
            readings = _readings(asset, sources, asked, known)
            intake = Intake(state, asked, Crossings(asset.options.training.limit, asset.options.cutting.off))
            with Tally(asked) as tally:
                intake.read(readings, readings.chunks, tally, real_time=None, is_last=False)
                recipe = (
                    _extended(asset, known, readings, tally, not_sensors) if known else found_recipe(readings, tally)
                )
                blank = Windows.blank(len(recipe.sensors))
                made = {
                    name: blank.followed_by(*tally.windows(name, recipe.sensors, recipe.angles))
                    for name in tally.machines
                }
    except NoReadingsError as error:
        log.info(str(error))
        return None
    ignored = (item for file in readings.findings.understood for item in file.ignored.items())
    counters = (name for name, why in ignored if why == "a row counter")
    return ReadExports(intake, recipe, readings.zone, made, sorted({*not_sensors, *counters}))


def asked_recipe(asset: Asset, known: Recipe | None, sources: Sequence[Source] = ()) -> Recipe:
    """What the options ask for. Where they name no window or bag, the history's stand, or the readings suggest them."""
    cutting, reader = replace(asset.options.cutting, off=None, peers=False), asset.options.reader
    if known:
        window, bag = cutting.window or format_duration(known.window), cutting.bag or format_duration(known.bag)
        reader = replace(reader, tag=reader.tag or known.reader.tag, value=reader.value or known.reader.value)
    elif not (cutting.window and cutting.bag):
        with muted():
            window, bag, why = suggested_grid(sources, reader, asset.logs(), cutting.window, cutting.bag)
        log.info(f"Took --window {window} --bag {bag}, as {why}.")
    else:
        window, bag = cutting.window, cutting.bag
    recipe = recipe_for(replace(cutting, window=window, bag=bag), reader)
    assert recipe is not None
    if known and _shape(recipe) != _shape(known):
        raise PuadError(
            f"its history has {_shape(known)}, but the options ask for {_shape(recipe)}. "
            f"Put them back, or move {asset.folder} away to begin anew from the exports."
        )
    return replace(recipe, statistics=WINDOW_STATISTICS)


def _shape(recipe: Recipe) -> str:
    held = f", held for {format_duration(recipe.hold)}" if recipe.hold else ""
    return f"{recipe.grid_text()}{held}{' of a fleet' if recipe.reader.entity else ''}"


def _readings(asset: Asset, sources: list[Source], asked: Recipe, known: Recipe | None) -> Readings:
    """Once the sensors are known, they are read as `score` reads a feed, and any others beside them."""
    if known is None:
        return Readings(sources, asked.reader, last_line="wait", is_feed=True)
    expected = {sensor: known.units.get(sensor, "") for sensor in known.sensors if is_wanted(asset, sensor)}
    expected = dict.fromkeys(asked.reader.columns or ["*"], "") | expected
    return Readings(sources, asked.reader, known.habits, expected, last_line="wait", is_feed=True)


def _extended(asset: Asset, known: Recipe, readings: Readings, tally: Tally, not_sensors: Sequence[str]) -> Recipe:
    """The history's recipe, with today's options and any new sensors. Until there is a model, a logger may be new."""
    findings = readings.findings
    seen = {fold(readings.renames(column)) for column in findings.seen_columns}
    if asset.model.exists() and seen.isdisjoint(map(fold, known.sensors)):
        raise PuadError(
            f"{findings.understood[0].file} has none of this asset's sensors, which are {listing(known.sensors)}. "
            "Move it away if it is another's, or give --rename."
        )
    report_cells(readings, tally)
    live = (one for one in findings.names.values() if one in tally.live and one not in not_sensors)
    sensors = tuple(dict.fromkeys([*known.sensors, *live]))
    if joining := sensors[len(known.sensors) :]:
        log.warning(f"{listing(joining)} new, and watched from the next update on. For a new name, give --rename.")
    reader = replace(tally.recipe.reader, named_sensors=())
    recipe = replace(tally.recipe, sensors=sensors, units=known.units | findings.units, habits=known.habits)
    recipe = with_named_sensors(replace(recipe, reader=reader), tally)
    return replace(recipe, angles=tuple(sorted({*recipe.angles, *known.angles}))) if recipe.detects_angles else recipe
