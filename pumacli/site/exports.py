"""Finds an asset's new exports, reads them by its options and its history's recipe, and adds them to that history."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pumacli.commands.bag import recipe_for
from pumacli.core.clock.durations import format_duration
from pumacli.core.errors import NoReadingsError, PuadError, counted, explained, listing
from pumacli.core.log import log, muted, only_new_warnings, said_once
from pumacli.io.files.sources import BUSY_SECONDS, Source, open_sources
from pumacli.io.readings.stream import Readings
from pumacli.io.vocabulary import fold
from pumacli.scoring.intake import Intake
from pumacli.scoring.state import State
from pumacli.site.assets import Asset
from pumacli.site.due import present_exports
from pumacli.site.history import History, is_wanted
from pumacli.site.progress import READING, AssetProgress, Stamp, settings_of
from pumacli.windows.bagging.job import found_recipe, report_cells, with_named_sensors
from pumacli.windows.bagging.survey import suggested_grid
from pumacli.windows.crossings import Crossings
from pumacli.windows.recipe import Recipe
from pumacli.windows.tally import WINDOW_STATISTICS, Tally, Windows


@dataclass(frozen=True)
class ReadExports:
    """What some exports held: the `windows` that were made of them, by machine."""

    intake: Intake
    recipe: Recipe
    zone: str | None
    windows: dict[str, Windows]
    not_sensors: list[str]


def read_exports(
    asset: Asset, files: Sequence[Path], known: Recipe | None, state: State, not_sensors: Sequence[str]
) -> ReadExports | None:
    """Returns what the files hold, or None if no readings. `known` is the history's recipe. Changes nothing."""
    try:
        with open_sources(files) as sources:
            asked = asked_recipe(asset, known, sources)
            readings = _readings(asset, sources, asked, known)
            intake = Intake(state, asked, Crossings(asset.options.training.limit, asset.options.windowing.off))
            with Tally(asked) as tally:
                intake.read(readings, readings.chunks, tally, real_time=None, is_last=False)
                if known:
                    recipe = _extended(asset, known, readings, tally, not_sensors)
                else:
                    recipe = found_recipe(readings, tally)
                blank = Windows.blank(len(recipe.sensors))
                made = {
                    name: blank.followed_by(*tally.windows(name, recipe.sensors, recipe.angles))
                    for name in tally.machines
                }
    except NoReadingsError as error:
        log.info(str(error))
        return None
    ignored = (item for file in readings.summary.files for item in file.ignored.items())
    counters = (name for name, why in ignored if why == "a row counter")
    return ReadExports(intake, recipe, readings.zone, made, sorted({*not_sensors, *counters}))


def asked_recipe(asset: Asset, known: Recipe | None, sources: Sequence[Source] = ()) -> Recipe:
    """Returns the recipe that the options ask for. Raises if its grid is not that of the `known` one.

    Where the options name no window or bag, the history's stand, or else the readings suggest them.
    """
    windowing, reader = replace(asset.options.windowing, off=None, peers=False), asset.options.reader
    if known:
        window, bag = windowing.window or format_duration(known.window), windowing.bag or format_duration(known.bag)
        reader = replace(reader, tag=reader.tag or known.reader.tag, value=reader.value or known.reader.value)
    elif not (windowing.window and windowing.bag):
        with muted():
            window, bag, why = suggested_grid(sources, reader, asset.logs(), windowing.window, windowing.bag)
        log.info(f"Took --window {window} --bag {bag}, as {why}.")
    else:
        window, bag = windowing.window, windowing.bag
    recipe = recipe_for(replace(windowing, window=window, bag=bag), reader)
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
    """Opens the sources. Known sensors are read as `score` reads a feed, and any others beside them."""
    if known is None:
        return Readings(sources, asked.reader, last_line="wait", is_feed=True)
    expected = {sensor: known.units.get(sensor, "") for sensor in known.sensors if is_wanted(asset, sensor)}
    expected = dict.fromkeys(asked.reader.columns or ["*"], "") | expected
    return Readings(sources, asked.reader, known.habits, expected, last_line="wait", is_feed=True)


def _extended(asset: Asset, known: Recipe, readings: Readings, tally: Tally, not_sensors: Sequence[str]) -> Recipe:
    """Returns the history's recipe, with today's options and any new sensors."""
    # Until there is a model, the files may be a new logger's, with none of the known sensors.
    summary = readings.summary
    seen = {fold(readings.renames(column)) for column in summary.seen_columns}
    if asset.model.exists() and seen.isdisjoint(map(fold, known.sensors)):
        raise PuadError(
            f"{summary.files[0].file} has none of this asset's sensors, which are {listing(known.sensors)}. "
            "Move it away if it is another's, or give --rename."
        )
    report_cells(readings, tally)
    live = (one for one in summary.names.values() if one in tally.live and one not in not_sensors)
    sensors = tuple(dict.fromkeys([*known.sensors, *live]))
    if joining := sensors[len(known.sensors) :]:
        log.warning(f"{listing(joining)} new, and watched from the next update on. For a new name, give --rename.")
    reader = replace(tally.recipe.reader, named_sensors=())
    habits = replace(known.habits, switch_words=summary.conventions.switch_words)
    recipe = replace(tally.recipe, sensors=sensors, units=known.units | summary.units, habits=habits)
    recipe = with_named_sensors(replace(recipe, reader=reader), tally)
    return replace(recipe, angles=tuple(sorted({*recipe.angles, *known.angles}))) if recipe.detects_angles else recipe


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _is_being_written(path: Path) -> bool:
    """Returns whether the file has just changed, and ends in the middle of a line."""
    with path.open("rb") as file:
        status = path.stat()
        file.seek(max(status.st_size - 2, 0))  # which holds the line's end in UTF-16 too
        return abs(time.time() - status.st_mtime) < BUSY_SECONDS and b"\n" not in file.read(2)


class Exports:
    """An asset's exports. After `take_in`, `read` is what they held, and `files` need not be read again."""

    def __init__(self, asset: Asset, progress: AssetProgress, state: State, history: History) -> None:
        self.asset, self.progress, self.state, self.history = asset, progress, state, history
        self.files: dict[str, tuple[Stamp, str]] = progress.files
        self.read: ReadExports | None = None
        self.errors: dict[str, str] = {}

    def take_in(self) -> None:
        """Reads the new and changed files into the history.

        Files that cannot be read keep no others out. They are then named in an error, and tried again by the next
        run.
        """
        asset, progress, known = self.asset, self.progress, self.history.recipe()
        if known:
            asked_recipe(asset, known)  # which refuses another grid, also where no file is new
        reads_again = progress.has_changed(asset, READING)
        present, changed = self._compare(progress.files if known and not reads_again else {})
        with only_new_warnings(self.state.said) as said, said_once():
            self.read = self._read_skipping_errors(changed, known)
        if self.read:
            self._store(self.read, overwrites=reads_again)
        if changed:
            self.state.said = sorted(said)
        self.files = {name: file for name, file in present.items() if name not in self.errors}
        progress.patterns, progress.settings[READING] = list(asset.options.input), settings_of(asset)[READING]
        if self.errors:
            first, *more = self.errors.values()
            raise PuadError(first + (f" {counted(len(more), 'more file')} cannot be read." if more else ""))

    def _compare(self, before: dict[str, tuple[Stamp, str]]) -> tuple[dict[str, tuple[Stamp, str]], list[str]]:
        """Returns the files that are whole, and the names of those with new content."""
        # The last written comes last, so that its values count.
        whole, changed = {}, []
        for name, stamp in sorted(present_exports(self.asset, self.progress).items(), key=lambda file: file[1][1]):
            path, (old_stamp, old_digest) = self.asset.base / name, before.get(name, ((), ""))
            try:
                digest = old_digest if stamp == old_stamp else _digest(path)
                if digest != old_digest:
                    changed.append(name)
                if digest == old_digest or not _is_being_written(path):
                    whole[name] = stamp, digest
            except OSError as error:
                self.errors[name] = explained(error)
        return whole, changed

    def _read(self, names: list[str], known: Recipe | None) -> ReadExports | None:
        files = [self.asset.base / name for name in names if name not in self.errors]
        return read_exports(self.asset, files, known, self.state, self.progress.not_sensors) if files else None

    def _read_skipping_errors(self, names: list[str], known: Recipe | None) -> ReadExports | None:
        try:
            return self._read(names, known)
        except (PuadError, OSError):
            for name in names:
                try:
                    with muted():
                        self._read([name], known)
                except (PuadError, OSError) as error:
                    self.errors[name] = explained(error)
        return self._read(names, known)

    def _store(self, read: ReadExports, overwrites: bool) -> None:
        intake, blank = read.intake, Windows.blank(len(read.recipe.sensors))
        since = min((read.recipe.window_grid.start_of(merge.first) for merge in intake.merges.values()), default=0)
        known = self.history.windows(read.recipe, since)
        windows = {
            entity: intake.revise(entity, known.get(entity, blank), read.windows.get(entity, blank), overwrites)
            for entity in intake.merges
        }
        self.history.take_in(windows, intake.changed_from, read.recipe, read.zone)
        intake.finish()
        self.state.zone, self.progress.not_sensors = read.zone, read.not_sensors
