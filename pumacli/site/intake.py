"""Exports to windows. Each run goes on from the readings of the window that the last one left unfinished."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np

from pumacli.commands.bag import recipe_for
from pumacli.core.clock.durations import DAY, format_duration
from pumacli.core.errors import NoReadingsError, PuadError, listing
from pumacli.core.log import log, muted
from pumacli.core.table import Table, concat
from pumacli.core.timeline import NEVER
from pumacli.io.files.sources import Source, open_sources
from pumacli.io.readings.chunks import MARK, Chunk, join
from pumacli.io.readings.strays import Strays
from pumacli.io.readings.stream import Readings
from pumacli.io.vocabulary import fold
from pumacli.site.assets import Asset
from pumacli.site.history import is_wanted
from pumacli.site.progress import Intake, Unfinished
from pumacli.windows.bagging.job import found_recipe, report_cells, with_named_sensors
from pumacli.windows.bagging.survey import suggested_grid
from pumacli.windows.features.featuriser import Featuriser
from pumacli.windows.recipe import Recipe
from pumacli.windows.tally import WINDOW_STATISTICS, Tally


@dataclass(frozen=True)
class Read:
    """`intake` is the next one, but for its files. Those that are `unended` may be in the middle of a line."""

    windows: Table | None
    intake: Intake
    unended: list[Path]


def read_exports(asset: Asset, files: Sequence[Path], known: Recipe | None, intake: Intake) -> Read:
    """`known` is the history's recipe. Nothing is stored."""
    with open_sources(files) as sources:
        unended = [source.path for source in sources if source.recently_written and not _ends_its_line(source)]
        try:
            return Read(*_read(asset, sources, known, intake), unended)
        except NoReadingsError as error:
            log.info(str(error))
            return Read(None, intake, unended)


def _ends_its_line(source: Source) -> bool:
    with source.path.open("rb") as file:
        file.seek(max(source.size - 2, 0))  # which holds the line's end in UTF-16 too
        return b"\n" in file.read(2)


def asked_recipe(asset: Asset, known: Recipe | None, sources: Sequence[Source] = ()) -> Recipe:
    """What the options ask for. Where they name no window or bag, the history's stand, or the readings suggest them."""
    cutting, reader = replace(asset.options.cutting, off=None, peers=False), asset.options.reader
    if known:
        window, bag = cutting.window or format_duration(known.window), cutting.bag or format_duration(known.bag)
        reader = replace(reader, tag=reader.tag or known.reader.tag, value=reader.value or known.reader.value)
    elif not (cutting.window and cutting.bag):
        with muted():
            window, bag = suggested_grid(sources, reader, cutting.window, cutting.bag)
        log.info(f"Took --window {window} --bag {bag}.")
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
    reader = replace(asked.reader, repeated_hour=asked.reader.repeated_hour or "skip")
    return Readings(sources, reader, known.habits, expected, last_line="wait", is_feed=True)


def _read(asset: Asset, sources: list[Source], known: Recipe | None, intake: Intake) -> tuple[Table | None, Intake]:
    asked = asked_recipe(asset, known, sources)
    readings = _readings(asset, sources, asked, known)
    # One mistyped date would move the state on, and all true readings until then would come too late.
    real_time, lone_leap = max(intake.newest.values(), default=None), max(asked.bag, DAY)
    strays = Strays(2 * asked.window, intake.newest, real_time, lone_leap)
    with Tally(asked) as tally:
        latest = _LatestReadings(tally)
        readings.consume(
            lambda ordered: tally.fill(latest.passing(ordered)),
            strays,
            lambda: chain(map(_restored, intake.unfinished), readings.chunks()),
            sort=bool(intake.unfinished),
        )
        readings.report_repeats(overlap_is_usual=known is not None)
        recipe = _extended(known, readings, tally, intake) if known else found_recipe(readings, tally)
        featuriser = Featuriser(recipe, readings.zone, fleet=bool(recipe.reader.entity))
        pieces = [
            featuriser.table(entity, windows)
            for entity in tally.machines
            for windows in tally.windows(entity, recipe.sensors, recipe.angles)
        ]
    # Rows that leap ahead wait for those that would bear them out, until the machine's real time moves on.
    unproven = [one for one in strays.unproven if tally.newest.get(one.entity) == intake.newest.get(one.entity)]
    ignored = (item for file in readings.findings.understood for item in file.ignored.items())
    following = msgspec.structs.replace(
        intake,
        newest={
            one: max(intake.newest.get(one, NEVER), tally.newest.get(one, NEVER))
            for one in intake.newest | tally.newest
        },
        zone=readings.zone,
        unfinished=[_stored(chunk) for chunk in (*latest.chunks.values(), *unproven) if len(chunk)],
        not_sensors=sorted({*intake.not_sensors, *(name for name, why in ignored if why == "a row counter")}),
    )
    if not pieces:
        return None, following
    table = concat(pieces)
    return replace(table, columns={name: own for name, own in table.columns.items() if name != "status"}), following


def _extended(known: Recipe, readings: Readings, tally: Tally, intake: Intake) -> Recipe:
    """The history's recipe, with today's options and any new sensors."""
    findings = readings.findings
    name = findings.understood[0].file
    if intake.newest and (readings.zone is None) != (intake.zone is None):
        raise PuadError(f"{name} and the readings before it differ in having a time zone. Export them alike.")
    seen = {fold(readings.renames(column)) for column in findings.seen_columns}
    if seen.isdisjoint(map(fold, known.sensors)):
        raise PuadError(
            f"{name} has none of this asset's sensors, which are {listing(known.sensors)}. "
            "Move it away if it is another's, or give --rename."
        )
    report_cells(readings, tally)
    live = (one for one in findings.names.values() if one in tally.live and one not in intake.not_sensors)
    sensors = tuple(dict.fromkeys([*known.sensors, *live]))
    if joining := sensors[len(known.sensors) :]:
        log.warning(f"{listing(joining)} new, and watched from the next update on. For a new name, give --rename.")
    reader = replace(tally.recipe.reader, named_sensors=())
    recipe = replace(tally.recipe, sensors=sensors, units=known.units | findings.units, habits=known.habits)
    recipe = with_named_sensors(replace(recipe, reader=reader), tally)
    return replace(recipe, angles=tuple(sorted({*recipe.angles, *known.angles}))) if recipe.detects_angles else recipe


class _LatestReadings:
    """Those of each machine's last window, and the ones before whose values may be held into it."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self.chunks: dict[tuple[str, tuple[str, ...]], Chunk] = {}

    def passing(self, ordered: Iterable[Chunk]) -> Iterator[Chunk]:
        self.chunks = {}
        for chunk in ordered:
            yield chunk
            key = chunk.entity, chunk.sensors
            self.chunks[key] = self._latest(join([self.chunks[key], chunk]) if key in self.chunks else chunk)
        self.chunks = {key: self._latest(chunk) for key, chunk in self.chunks.items()}

    def _latest(self, chunk: Chunk) -> Chunk:
        if chunk.entity not in self.tally.newest:
            return chunk.take(slice(0))
        hold = 0 if chunk.sensors[0].startswith(MARK) else self.tally.recipe.hold
        is_latest = chunk.times >= self.tally.open_window(chunk.entity)[0] - hold
        return chunk.take(is_latest & ~np.isnan(chunk.values).all(axis=0))


def _stored(chunk: Chunk) -> Unfinished:
    return Unfinished(chunk.entity, chunk.sensors, chunk.times.tobytes(), chunk.values.tobytes())


def _restored(stored: Unfinished) -> Chunk:
    values = np.frombuffer(stored.values).reshape(len(stored.sensors), -1)
    return Chunk(stored.entity, stored.sensors, np.frombuffer(stored.times, np.int64).copy(), values.copy())
