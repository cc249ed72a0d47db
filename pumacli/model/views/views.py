"""The views of each sensor, and their averages over longer times, as columns for a scorer."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from pumacli.alerts.reasons import Symptom
from pumacli.clock.durations import DAY
from pumacli.features import trailing
from pumacli.features.feature import Feature, Kind
from pumacli.features.featuriser import LONGEST_FLAT
from pumacli.model.lookback import RANGE, Band, Lookback
from pumacli.model.scorers.base import require
from pumacli.model.views import deviations
from pumacli.model.views.calendar import Calendar
from pumacli.model.views.deviations import BASELINE_BAGS, Deviation
from pumacli.model.views.regression import GroupedRegression, Regression, Terms
from pumacli.model.views.signals import Signals, Sources
from pumacli.model.views.usual import DailyProfile, Usual
from pumacli.table import Table, as_slice

CLIPPED_DEVIATIONS = 4  # in an average, so that one spike does not pass for a lasting change
FADE = 2  # an average counts for no more than this times that of its last quarter, so it fades with the fault
LARGEST = 1e6


class View(NamedTuple):
    """`against` ends a sentence like "flow, high, ...". A view that `lasts` is also averaged over longer times."""

    kind: Kind
    against: str
    lasts: bool = True


VIEWS = {
    "residual": View(Kind.LEVEL, "against what the other sensors imply"),
    "recent": View(Kind.LEVEL, "against the other sensors and its recent past"),
    "hour": View(Kind.LEVEL, "against the same hour"),
    "jitter": View(Kind.SPREAD, "against its recent past"),
    "swing": View(Kind.SPREAD, "against its usual movement", lasts=False),
    "stuck": View(Kind.FLATNESS, "against its usual rests", lasts=False),
}
# After the views come these, in the sensor's own units. They are for reasons, and no scorer reads them.
QUOTED = ("reading", "expected", "range", "usual range")
# And last these, in standard deviations from training. They tell whether a fault that no longer scores is still there.
DEPARTURES = ("level departure", "jitter departure")


class Channel(NamedTuple):
    """A view, averaged over so many windows. It has a column for each judged sensor."""

    view: str
    length: int


def regressors(
    terms: Terms, calendar: Calendar | None, levels: np.ndarray, signals: Signals, patience: np.ndarray
) -> np.ndarray:
    """(terms, windows): those of each sensor, and then those that are no sensor's."""
    own = terms(trailing.held(levels, signals.position, patience), signals.position)
    return np.vstack([own, signals.directions, *([calendar.regressors(signals.start)] if calendar else [])])


def lasting(sums: trailing.RunningSums, length: int) -> np.ndarray:
    """The trailing average of a view. A window without a reading counts as usual."""
    quarter = max(length // 4, 1)
    average, latest = sums.over(length), sums.over(quarter)
    average /= length
    latest *= FADE / quarter
    np.maximum(latest, np.minimum(average, 0), out=latest)
    return np.minimum(latest, np.maximum(average, 0, out=average), out=latest)


@dataclass(frozen=True)
class Views(Lookback):
    """`judged` are the numbers of the sensors that get columns; the others only explain. `bag` counts windows.

    `levels` puts machines on one scale. `residual` to `swing` are what is usual in the views of those names, and
    `average_centre` and `average_spread` the same for each channel, (channels, judged).
    """

    sources: Sources
    judged: np.ndarray
    machines: list[str]
    bag: int
    patience: np.ndarray
    levels: Usual
    terms: Terms
    regression: Regression | GroupedRegression
    profile: DailyProfile | None
    has_range: np.ndarray
    usual_jitter: np.ndarray
    flat_limits: np.ndarray
    residual: Usual
    recent: Usual
    hour: Usual | None
    jitter_level: Usual
    jitter: Usual
    swing: Usual
    average_centre: np.ndarray
    average_spread: np.ndarray

    def __post_init__(self) -> None:
        require(self.bag > 0 and (self.profile is None) == (self.hour is None), "the views are whole")
        shape = (len(self.channels), len(self.judged))
        require(self.average_centre.shape == self.average_spread.shape == shape, "each channel has a spread")
        usuals = (self.levels, self.residual, self.recent, self.hour, self.jitter_level, self.jitter, self.swing)
        shape = (len(self.machines) + 1, len(self.sources.sensors))
        require(all(usual.centre.shape == shape for usual in usuals if usual), "each machine has its usual values")

    @cached_property
    def channels(self) -> list[Channel]:
        return channels_for(self.bag, knows_hours=self.profile is not None)

    @cached_property
    def sensors(self) -> list[str]:
        """Those that are judged."""
        return [self.sources.sensors[number] for number in self.judged]

    @property
    def calendar(self) -> Calendar | None:
        return self.profile.calendar if self.profile else None

    @property
    def needed(self) -> list[str]:
        return self.sources.needed

    @property
    def history(self) -> int:
        calendar = self.calendar
        days = (calendar.days + 2) * (DAY // self.sources.window) if calendar and calendar.days else 0
        baselines = max((BASELINE_BAGS + 1) * self.bag + LONGEST_FLAT, days)
        inputs = max(self.terms.lags, default=0) + 3 * int(self.patience.max()) + 4
        return inputs + baselines + max(channel.length for channel in self.channels)

    @cached_property
    def features(self) -> list[Feature]:
        views = [(view, VIEWS[view].kind, length) for view, length in self.channels]
        others = [*((name, Kind.QUOTED, 0) for name in QUOTED), *((name, Kind.DEPARTURE, 0) for name in DEPARTURES)]
        return [Feature(sensor, *described) for described in (*views, *others) for sensor in self.sensors]

    def _row(self, machine: str) -> int:
        return self.machines.index(machine) if machine in self.machines else -1

    def _residuals(self, signals: Signals, row: int) -> np.ndarray:
        levels = self.levels.standardised(signals.level, row)
        terms = regressors(self.terms, self.calendar, levels, signals, self.patience)
        return self.terms.residuals(levels, self.regression.expected(terms))

    def __call__(self, table: Table, machine: str, first: int) -> Iterator[np.ndarray]:
        row, signals = self._row(machine), self.sources.read(table, self.history, self.patience)
        views, gaps = self.deviations(signals, self._residuals(signals, row), row)
        # What follows looks back only as far as an average, or a slow sensor's last reading.
        reach = max(channel.length for channel in self.channels) + int(self.patience.max())
        kept, new = slice(max(first - reach, 0), None), slice(min(first, reach), None)
        views = {name: view[:, kept] for name, view in views.items()}
        peaks = {view: np.zeros(views[view].shape) for view in gaps}
        for (view, _), channel in zip(self.channels, self.averaged(views, signals.position[kept]), strict=True):
            if view in peaks:
                np.maximum(peaks[view], np.abs(channel), out=peaks[view])
            yield channel[:, new]
        yield from (block[:, new] for block in self._quoted(signals, kept, peaks, gaps, row))
        yield from (np.nan_to_num(views[name][:, new]) for name in DEPARTURES)

    def deviations(
        self, signals: Signals, residuals: np.ndarray, row: int
    ) -> tuple[dict[str, np.ndarray], dict[str, Deviation]]:
        """Each view in standard deviations; and for those of the level, how far that is above the expected one."""
        position, bag, is_known = signals.position, self.bag, row >= 0
        residuals = self.residual.centred(residuals, row)
        recent = deviations.less_recent_median(residuals, self.residual.spread[row, :, None], position, bag, is_known)
        jitter = self.jitter_level.centred(deviations.log_jitter(signals, self.has_range, self.usual_jitter), row)
        recent_jitter = deviations.less_recent_median(
            jitter, self.jitter_level.spread[row, :, None], position, bag, is_known
        )
        sizes = residuals / self.residual.spread[row, :, None]
        gaps = {"residual": Deviation(residuals, np.zeros(1)), "recent": recent}
        views = {
            "residual": deviations.discounted_if_lasting(sizes, position, bag, is_known),
            "recent": self.recent.standardised(recent.size, row, recent.untested),
            "jitter": self.jitter.standardised(recent_jitter.size, row, recent_jitter.untested),
            "level departure": sizes,
            "jitter departure": jitter / self.jitter_level.spread[row, :, None],
            "swing": self.swing.standardised(signals.swing, row),
            "stuck": deviations.stuckness(signals, self.flat_limits, bag),
        }
        if self.profile and self.hour:
            start, levels = signals.start, self.levels.standardised(signals.level, row)
            hour = self.profile.deviation(levels, start, self.sources.window, row, self.hour)
            gaps["hour"] = hour
            views["hour"] = self.hour.standardised(hour.size / self.profile.spread_at(start, row), row, hour.untested)
        judged = as_slice(self.judged)
        return {name: trailing.held(view, position, self.patience)[judged] for name, view in views.items()}, gaps

    def averaged(self, views: dict[str, np.ndarray], position: np.ndarray) -> Iterator[np.ndarray]:
        """Each channel, (judged, windows), in its own standard deviations."""

        @lru_cache(maxsize=1)
        def sums_of(view: str) -> trailing.RunningSums:
            return trailing.RunningSums(np.clip(views[view], -CLIPPED_DEVIATIONS, CLIPPED_DEVIATIONS), position)

        for (view, length), centre, spread in zip(self.channels, self.average_centre, self.average_spread, strict=True):
            channel = (views[view] if length == 1 else lasting(sums_of(view), length)) - centre[:, None]
            channel /= spread[:, None]
            channel[np.isnan(channel)] = 0
            yield np.clip(channel, -LARGEST, LARGEST, out=channel)

    def _quoted(
        self, signals: Signals, kept: slice, peaks: dict[str, np.ndarray], gaps: dict[str, Deviation], row: int
    ) -> Iterator[np.ndarray]:
        """QUOTED, with the level that was expected by the view whose channels have the highest of the `peaks`."""
        strongest = np.argmax([peaks[view] for view in gaps], axis=0)
        judged = as_slice(self.judged)
        level = signals.level[judged, kept]
        above = np.choose(strongest, [gap.size[judged, kept] for gap in gaps.values()])
        expected = level - above * self.levels.spread[row, judged, None]
        usual_swing = np.broadcast_to(self.swing.centre[row, judged, None], level.shape)
        quoted = [level, expected, signals.swing[judged, kept], usual_swing]
        patience = self.patience[self.judged]
        return (np.nan_to_num(trailing.held(values, signals.position[kept], patience)) for values in quoted)

    def bands(self, table: Table, machine: str) -> tuple[list[str], dict[str, Band]]:
        row, signals = self._row(machine), self.sources.read(table, self.history, self.patience)
        _, gaps = self.deviations(signals, self._residuals(signals, row), row)
        unit, bands = self.levels.spread[row, :, None], {}
        for view, usual in (("residual", self.residual), ("recent", self.recent), ("hour", self.hour)):
            if usual:
                at_hour = self.profile.spread_at(signals.start, row) if self.profile and view == "hour" else 1
                spread = usual.spread_of(row, gaps[view].untested) * at_hour * unit
                bands[view] = Band(signals.level, signals.level - gaps[view].size * unit, spread)
        bands[RANGE] = Band(signals.swing, self.swing.centre[row, :, None], self.swing.spread_of(row))
        return self.sensors, {
            name: Band(*(np.broadcast_to(part, signals.level.shape)[self.judged] for part in band))
            for name, band in bands.items()
        }

    def prominence(self, columns: np.ndarray) -> dict[str, float]:
        """When two sensors disagree, both are off in their residuals. The faulty one is off in the other views too."""
        sizes = 1 + np.abs(columns.reshape(-1, len(self.sensors))[: len(self.channels)])
        names = np.array([channel.view for channel in self.channels])
        peaks = {view: sizes[names == view].max(axis=0) for view in dict.fromkeys(names)}
        levels = [peaks.pop(view) for view in list(peaks) if VIEWS[view].kind is Kind.LEVEL]
        in_all_levels = np.exp(np.log(levels).mean(axis=0))
        return dict(zip(self.sensors, np.max([in_all_levels, *peaks.values()], axis=0) ** 2, strict=True))

    def symptom(self, sensor: str, columns: np.ndarray) -> Symptom | None:
        if sensor not in self.sensors:
            return None
        own = columns[self.sensors.index(sensor) :: len(self.sensors)]
        channels = own[: len(self.channels)]
        reading, expected, swing, usual_swing = own[len(self.channels) :][: len(QUOTED)]
        kinds = [VIEWS[channel.view].kind for channel in self.channels]

        def strongest(kind: Kind) -> float:
            return max((value for value, shows in zip(channels, kinds, strict=True) if shows is kind), key=abs)

        level, spread = abs(strongest(Kind.LEVEL)), strongest(Kind.SPREAD)
        if strongest(Kind.FLATNESS) >= deviations.STUCK_DEVIATIONS or -spread > level:
            return Symptom.of_movement("flat", swing, usual_swing)
        # A step moves a sensor too, so movement must clearly lead.
        if spread > 2 * level or sensor in self.sources.angles:
            return Symptom.of_movement("erratic", swing, usual_swing)
        word = "high" if reading > expected else "low"
        return Symptom(word, reading, expected, is_rate=sensor in self.sources.counters)


def channels_for(bag: int, knows_hours: bool) -> list[Channel]:
    """Each view by itself, and those that last also over a quarter of a bag, a bag and four bags."""
    lengths = (1, bag // 4, bag, 4 * bag)
    views = [name for name in VIEWS if knows_hours or name != "hour"]
    return [Channel(view, length) for view in views for length in (lengths if VIEWS[view].lasts else lengths[:1])]
