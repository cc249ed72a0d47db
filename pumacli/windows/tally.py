"""Gathers the moments of a stream of readings, and hands them back as windows, a few whole bags at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from pumacli.io import limits
from pumacli.io.readings.chunks import MARK, Chunk
from pumacli.io.readings.runs import RunStore, SortedRun
from pumacli.windows import moments
from pumacli.windows.angles import TURNED, unwrapped, with_turned
from pumacli.windows.grid import too_many_windows
from pumacli.windows.moments import HIGH, LOW, MEAN, PLANES, ROWS, SQUARES, WEIGHT
from pumacli.windows.recipe import Recipe

WINDOW_STATISTICS = ("mean", "std", "min", "max")


@dataclass(frozen=True)
class Windows:
    """One machine's windows that hold a reading, in time order; the last axis of every array runs over them.

    `stats` is WINDOW_STATISTICS by sensor. `excluded`, `label` and `truth` are masks.
    """

    start: np.ndarray
    readings: np.ndarray
    stats: np.ndarray
    excluded: np.ndarray
    label: np.ndarray
    truth: np.ndarray

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, statistic: str) -> np.ndarray:
        """Returns one statistic, as (sensors, windows)."""
        return self.stats[WINDOW_STATISTICS.index(statistic)]

    def take(self, rows: np.ndarray | slice) -> "Windows":
        return Windows(*(getattr(self, entry.name)[..., rows] for entry in fields(self)))

    def followed_by(self, *later: "Windows") -> "Windows":
        parts = (self, *later)
        return Windows(*(np.concatenate([getattr(one, e.name) for one in parts], axis=-1) for e in fields(self)))

    def for_sensors(self, sensors: Sequence[str], own: Sequence[str]) -> "Windows":
        """Returns the windows with these sensors in place of their `own`. One that they lack has no readings."""
        place = {sensor: number for number, sensor in enumerate(own)}
        padded = np.pad(self.stats, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
        return replace(self, stats=padded[:, [place.get(sensor, -1) for sensor in sensors]])

    @classmethod
    def unmarked(cls, start: np.ndarray, readings: np.ndarray, stats: np.ndarray) -> "Windows":
        nowhere = np.zeros(len(start), dtype=bool)
        return cls(start, readings, stats, excluded=nowhere, label=nowhere, truth=nowhere)

    @classmethod
    def blank(cls, sensors: int, windows: int = 0) -> "Windows":
        zeros = np.zeros(windows, dtype=np.int64)
        return cls.unmarked(zeros, zeros, np.zeros((len(WINDOW_STATISTICS), sensors, windows)))


def newest_reading(chunk: Chunk) -> int | None:
    if chunk.sensors[0].startswith(MARK):
        return None
    ends_in_one = np.isfinite(chunk.values[:, -1]).any()
    times = chunk.times if ends_in_one else chunk.times[np.isfinite(chunk.values).any(axis=0)]
    return int(times[-1]) if len(times) else None


def _cells(series: list[int], windows: np.ndarray) -> tuple[Any, ...]:
    """Returns an index into moments. `windows` ascend, and mostly adjoin, and then a slice is far quicker."""
    if windows[-1] - windows[0] == len(windows) - 1:
        return slice(None), series, slice(windows[0], windows[-1] + 1)
    return slice(None), *np.ix_(np.array(series, dtype=int), windows)


class Tally(RunStore[tuple[str, ...]]):
    """Accumulates the moments of every machine's windows."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe, self.grid = recipe, recipe.window_grid
        self.restart()

    def restart(self) -> None:
        self.file.truncate(0)
        self.runs = []
        self.runs_of: dict[str, list[SortedRun[tuple[str, ...]]]] = defaultdict(list)
        self._starts: dict[str, list[np.ndarray]] = defaultdict(list)
        self._unmerged = 0
        self.newest: dict[str, int] = {}
        self.live: set[str] = set()
        self.angle_ranges: dict[str, tuple[float, float]] = {}

    def fill(self, chunks: Iterable[Chunk]) -> None:
        """Tallies the chunks from scratch. Each sensor's readings must come in time order."""
        self.restart()
        hold = self.recipe.hold
        standing: dict[tuple[str, str], tuple[np.ndarray, np.ndarray]] = {}
        for chunk in chunks:
            self.note_newest(chunk.entity, newest_reading(chunk))
            chunk = with_turned(chunk, self.recipe.may_be_angle)
            if chunk.sensors[0].startswith(MARK) or not hold:
                self.add_moments(chunk.entity, chunk.sensors, *moments.sampled(chunk, self.grid))
                continue
            for sensor, values in zip(chunk.sensors, chunk.values, strict=True):
                times, values = chunk.times[~np.isnan(values)], values[~np.isnan(values)]
                if before := standing.get((chunk.entity, sensor)):
                    times, values = np.append(before[0], times), np.append(before[1], values)
                if len(times):
                    self.add_moments(chunk.entity, (sensor,), *moments.held(times, values, times[-1], hold, self.grid))
                    standing[chunk.entity, sensor] = times[-1:], values[-1:]
        for (entity, sensor), (times, values) in standing.items():
            if entity not in self.newest:
                continue
            until = self.grid.end(self.open_window(entity))[0]
            if times[0] < until:
                self.add_moments(entity, (sensor,), *moments.held(times, values, until, hold, self.grid))

    def note_newest(self, entity: str, time: int | None) -> None:
        if time is not None:
            self.newest[entity] = max(self.newest.get(entity, time), time)

    def open_window(self, entity: str) -> np.ndarray:
        """Returns the start of the window with this machine's newest reading, as an array of one."""
        return self.grid.floor(np.array([self.newest[entity]]))

    def add_moments(self, entity: str, sensors: tuple[str, ...], starts: np.ndarray, found: np.ndarray) -> None:
        filled = found[WEIGHT] > 0
        if not filled.any():
            return
        starts, found = starts[filled.any(axis=0)], found[:, :, filled.any(axis=0)]
        self.add(sensors, starts, found.reshape(-1, len(starts)).T)
        self.runs_of[entity].append(self.runs[-1])
        self.live.update(sensor for sensor, any_filled in zip(sensors, filled.any(axis=1), strict=True) if any_filled)
        if sensors[0].startswith(MARK):
            return
        for i, sensor in enumerate(sensors):
            if not sensor.endswith(TURNED) and self.recipe.may_be_angle(sensor):
                lowest, highest = self.angle_ranges.get(sensor, (np.inf, -np.inf))
                self.angle_ranges[sensor] = np.nanmin([lowest, *found[LOW, i]]), np.nanmax([highest, *found[HIGH, i]])
        self._starts[entity].append(starts)
        self._unmerged += len(starts)
        if self._unmerged > limits.WINDOWS // 2:
            self._unmerged = 0
            if sum(len(self.starts(machine)) for machine in self.machines) > limits.WINDOWS:
                raise too_many_windows(self.grid.length)

    @property
    def machines(self) -> list[str]:
        return sorted(self._starts)

    def starts(self, entity: str) -> np.ndarray:
        if len(self._starts[entity]) > 1:
            self._starts[entity] = [np.unique(np.concatenate(self._starts[entity]))]
        return self._starts[entity][0]

    def windows(self, entity: str, sensors: Sequence[str], angles: Sequence[str]) -> Iterator[Windows]:
        angles = [sensor for sensor in sensors if sensor in angles]
        series = [*sensors, *(angle + TURNED for angle in angles), MARK + "label", MARK + "truth"]
        position = {name: i for i, name in enumerate(series)}
        for parts in self.slices(self.runs_of[entity], self.recipe.bag_grid.floor):
            starts = np.unique(np.concatenate([keys for _, keys, _ in parts]))
            total = moments.empty(len(series), len(starts))
            for names, keys, records in parts:
                known = [i for i, name in enumerate(names) if name in position]
                found = records.T.reshape(PLANES, len(names), -1)[:, known]
                cells = _cells([position[names[i]] for i in known], np.searchsorted(starts, keys))
                total[cells] = moments.merge(total[cells], found)
            label, truth = total[HIGH, -2:] > 0
            bag = self.recipe.bag_grid.floor(starts)
            total = total[:, :-2]
            with np.errstate(invalid="ignore"):
                stats = np.stack([total[MEAN], np.sqrt(total[SQUARES] / total[WEIGHT]), total[LOW], total[HIGH]])
            for angle in angles:
                stats[:, position[angle]] = unwrapped(stats[:, position[angle]], stats[:, position[angle + TURNED]])
            stats = stats[:, : len(sensors)]
            readings = total[ROWS].max(axis=0).astype(np.int64)
            windows = replace(Windows.unmarked(starts, readings, stats), label=np.isin(bag, bag[label]), truth=truth)
            windows = windows.take((total[WEIGHT] > 0).any(axis=0))
            if len(windows):
                yield windows
