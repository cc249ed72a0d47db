"""The sensors around an alert, each against the band in which it was expected."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from pumacli.features.feature import level_columns
from pumacli.numeric import MEDIAN_SIZE
from pumacli.report.series import highest_rows, numbers, on_the_clock, steps
from pumacli.table import Table
from pumacli.views.expected import BAND_DEVIATIONS, BEFORE, USUAL, Band, band_column
from pumacli.views.registry import view_classes

TRACED_SENSORS = 3
MARGIN_LENGTHS, MARGIN_WINDOWS = 2, 36  # on either side of an alert: whichever is more
NAMED = re.compile(r"(.+?) (high|low|erratic|flat|missing|drifted) \d+%(?:; |$)", re.DOTALL)


@dataclass(frozen=True)
class Trace:
    """The band lies `tolerance` to either side of `expected`. `caption` says what is drawn against what."""

    sensor: str
    caption: str
    places: list[float | None]
    values: list[float | None]
    expected: list[float | None]
    tolerance: list[float | None]
    is_range: bool = False


@dataclass(frozen=True)
class Sensors:
    """The sensors' `levels`, as in a bag table, and for the same rows any `bands` of the model."""

    levels: Table
    bands: Table
    counters: Sequence[str]

    @cached_property
    def columns(self) -> dict[str, str]:
        return level_columns(self.levels.features)

    def of(self, rows: np.ndarray) -> "Sensors":
        return Sensors(self.levels.take(rows), self.bands.take(rows), self.counters)

    def traces(self, named: str, start: int, end: int, points: int) -> list[Trace]:
        """For one machine. `named` is the alert's `sensors` column; without it, those that stray most are drawn."""
        times = self.levels.instants("start")
        window = int(np.median(np.diff(times[:1000]))) if len(times) > 1 else end - start
        margin = max(MARGIN_LENGTHS * (end - start), MARGIN_WINDOWS * window)
        first, last = np.searchsorted(times, [start - margin, end + margin])
        inside = (times[first:last] >= start) & (times[first:last] < end)
        if not inside.any():
            return []
        around, columns = self.of(np.arange(first, last)), self.columns
        words = {sensor: word for sensor, word in NAMED.findall(named) if sensor in columns}
        if not words:
            straying = {sensor: _straying(around.levels[column], inside) for sensor, column in columns.items()}
            words = dict.fromkeys(sorted(columns, key=lambda sensor: -straying[sensor])[:TRACED_SENSORS], "")
        return [
            trace
            for sensor, word in words.items()
            for trace in around._of_sensor(sensor, columns[sensor], word == "erratic", inside, points)
        ]

    def _of_sensor(self, sensor: str, column: str, is_erratic: bool, inside: np.ndarray, points: int) -> list[Trace]:
        """Its level, against what the reasons and `--level sensor` say was expected."""
        if level := self._band(sensor, "level"):
            [(view, _)] = Counter(self.bands[band_column(sensor, "level", "view")][inside]).most_common(1)
            words = {BEFORE: "against what was expected before the alert", USUAL: "against its usual level"}
            against = (words | {one.name: one.against for one in view_classes()}).get(view, words[USUAL])
            what = "rise in a window" if sensor in self.counters and view != USUAL else "mean"
            traces = [self._trace(sensor, f"{what}, {against}", level, points)]
        else:
            usual = _with_usual(self.levels[column], inside)
            traces = [self._trace(sensor, "mean, against its usual level around this time", usual, points)]
        if is_erratic and (movement := self._band(sensor, "movement")):
            caption = "range in a window, against its usual movement"
            traces.insert(0, replace(self._trace(sensor, caption, movement, points), is_range=True))
        return traces

    def _band(self, sensor: str, band: str) -> Band | None:
        names = [band_column(sensor, band, part.name) for part in fields(Band)]
        return Band(*(self.bands[name] for name in names)) if self.bands.has_numbers(names[0]) else None

    def _trace(self, sensor: str, caption: str, band: Band, points: int) -> Trace:
        values, expected, spread = band.reading, band.expected, band.spread
        rows = highest_rows(np.abs(values - np.nan_to_num(expected)), points)
        tolerance = BAND_DEVIATIONS * spread
        size = (
            max(
                np.nan_to_num(np.fmin.reduce(tolerance)),
                np.nan_to_num(np.fmax.reduce(values) - np.fmin.reduce(values)) / 10,
            )
            or 1
        )
        decimals = 2 - int(np.floor(np.log10(size)))
        start = self.levels.instants("start")
        middles = start[rows] + (np.diff(start).min() // 2 if len(start) > 1 else 0)
        places = steps(on_the_clock(middles, self.levels.zone))
        read, centre, width = (numbers(series[rows], decimals) for series in (values, expected, tolerance))
        return Trace(sensor, caption, places, read, centre, width)


def _with_usual(values: np.ndarray, inside: np.ndarray) -> Band:
    """Where no model says what was expected: the values, with their centre and spread outside the alert."""
    outside = values[~inside & ~np.isnan(values)]
    centre = np.median(outside) if len(outside) else np.nan
    spread = np.median(np.abs(outside - centre)) / MEDIAN_SIZE if len(outside) else 0.0
    return Band(values, np.full(len(values), centre), np.full(len(values), spread))


def _straying(values: np.ndarray, inside: np.ndarray) -> float:
    """How many standard deviations the values `inside` get from the mean of all."""
    known = ~np.isnan(values)
    if not (known & inside).any():
        return 0.0
    farthest = np.abs(values[known & inside] - values[known].mean()).max()
    return farthest / (values[known].std() or 1)
