"""A model's views of each sensor, and their averages over longer times, as columns for a scorer."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pumacli.errors import require
from pumacli.features.feature import Feature
from pumacli.learning.task import Series, Task
from pumacli.numeric import centre_and_spread
from pumacli.table import Table, as_slice
from pumacli.views.basis import Basis, Observed, fit_basis
from pumacli.views.expected import BAND_DEVIATIONS, Band, Expected
from pumacli.views.fixed import Fixed
from pumacli.views.registry import view_classes
from pumacli.views.stuck import STUCK_DEVIATIONS
from pumacli.views.swing import Swing
from pumacli.views.symptom import Symptom
from pumacli.views.view import Comparison, View
from pumacli.windows import trailing
from pumacli.windows.statistics import Kind

CLIPPED_DEVIATIONS = 4  # in an average, so that one spike does not pass for a lasting change
FADE = 2  # an average counts for no more than this times that of its last quarter, so it fades with the fault
SLOW_SPREAD = 0.5  # of a sensor's spread. One that keeps less in a bag's average follows the load, and has no one level
LARGEST = 1e6
# After the views come these, in the sensor's own units. They are for reasons, and no scorer reads them.
QUOTED = ("reading", "expected", "range", "usual range")


class Channel(NamedTuple):
    """A view, averaged over so many windows. It has a column for each judged sensor."""

    view: View
    length: int


def lengths_of(view: View, bag: int) -> tuple[int, ...]:
    """A view by itself, and one that lasts also over a quarter of a bag, a bag and four bags."""
    return (1, bag // 4, bag, 4 * bag) if view.lasts else (1,)


def lasting(sums: trailing.RunningSums, length: int) -> np.ndarray:
    """The trailing average of a view. A window without a reading counts as usual."""
    quarter = max(length // 4, 1)
    average, latest = sums.over(length), sums.over(quarter)
    average /= length
    latest *= FADE / quarter
    np.maximum(latest, np.minimum(average, 0), out=latest)
    return np.minimum(latest, np.maximum(average, 0, out=average), out=latest)


def averages(view: View, deviation: np.ndarray, position: np.ndarray, bag: int) -> Iterator[np.ndarray]:
    """Of (sensors, windows), over each of the view's lengths."""
    yield deviation
    if view.lasts:
        sums = trailing.RunningSums(np.clip(deviation, -CLIPPED_DEVIATIONS, CLIPPED_DEVIATIONS), position)
        yield from (lasting(sums, length) for length in lengths_of(view, bag)[1:])


def _compared(view: View, observed: Observed) -> Comparison:
    found = view.compare(observed)
    if view.follows_load:
        found = found._replace(deviation=observed.unshared(found.deviation, found.spread, view.kind is Kind.SPREAD))
    if not observed.slack:
        return found
    least = np.array([[observed.slack.get(sensor, 0.0)] for sensor in observed.basis.sources.sensors])
    return found._replace(deviation=np.where(np.abs(found.deviation * found.spread) < least, 0, found.deviation))


def _finite(channel: np.ndarray) -> np.ndarray:
    return np.clip(np.where(np.isnan(channel), 0, channel), -LARGEST, LARGEST)


@dataclass(frozen=True)
class Views:
    """`judged` are the numbers of the sensors that get columns; the others only explain.

    `average_centre` and `average_spread` are what is usual in each channel, (channels, judged).
    """

    basis: Basis
    members: list[View]
    judged: np.ndarray
    average_centre: np.ndarray
    average_spread: np.ndarray

    def __post_init__(self) -> None:
        shape = (len(self.channels), len(self.judged))
        require(self.average_centre.shape == self.average_spread.shape == shape, "each channel has a spread")

    @cached_property
    def channels(self) -> list[Channel]:
        return [Channel(view, length) for view in self.members for length in lengths_of(view, self.basis.bag)]

    @cached_property
    def sensors(self) -> list[str]:
        """Those that are judged."""
        return [self.basis.sources.sensors[number] for number in self.judged]

    @property
    def needed(self) -> list[str]:
        return self.basis.sources.needed

    @property
    def history(self) -> int:
        """How many windows before a row its columns may depend on."""
        return self.history_of(self.members)

    def history_of(self, views: Iterable[View]) -> int:
        longest_average = max(channel.length for channel in self.channels)
        return self.basis.history + max(view.history(self.basis) for view in views) + longest_average

    @cached_property
    def features(self) -> list[Feature]:
        """What each column shows."""
        views = [(view.name, view.kind, length) for view, length in self.channels]
        others = [(name, Kind.QUOTED, 0) for name in QUOTED]
        return [Feature(sensor, *described) for described in (*views, *others) for sensor in self.sensors]

    def named(self, name: str) -> View:
        return next(view for view in self.members if view.name == name)

    def observe(self, table: Table, machine: str) -> Observed:
        return self.basis.observe(self.basis.sources.read(table, self.history, self.basis.max_silence), machine)

    def channels_of(self, view: View, observed: Observed, deviation: np.ndarray, first: int) -> np.ndarray:
        """(its channels, judged, the windows from `first` on): finite, and 0 where all is as usual."""
        numbers = [number for number, channel in enumerate(self.channels) if channel.view is view]
        kept = slice(max(first - max(self.channels[number].length for number in numbers), 0), None)
        deviation = observed.held(deviation)[as_slice(self.judged), kept]
        found = averages(view, deviation, observed.signals.position[kept], self.basis.bag)
        channels = np.array([average[:, first - kept.start :] for average in found])
        return _finite((channels - self.average_centre[numbers, :, None]) / self.average_spread[numbers, :, None])

    def __call__(self, observed: Observed, first: int) -> tuple[list[np.ndarray], Expected]:
        """For the windows from `first` on: the channels, as blocks of (columns, windows), and what was expected of
        each sensor: by the view in which it stands out most, or else by the most exact one."""
        judged, shape, signals = as_slice(self.judged), observed.levels.shape, observed.signals

        def new(values: np.ndarray) -> np.ndarray:
            return observed.held(np.broadcast_to(values, shape))[judged, first:].T.copy()

        blocks, of_level, peaks = [], {}, []
        for view in self.members:
            deviation, expected, spread = _compared(view, observed)
            channels = self.channels_of(view, observed, deviation, first)
            blocks.append(channels.reshape(-1, channels.shape[-1]))
            if view.kind is Kind.LEVEL:
                of_level[view.name] = new(expected), new(spread)
                peaks.append(np.abs(channels).max(axis=0).T)
            elif isinstance(view, Swing):
                movement = Band(new(signals.swing), new(expected), new(spread))
        bands, strongest = np.array(list(of_level.values())), np.argmax(peaks, axis=0)
        narrowest = np.nan_to_num(bands[:, 1], nan=np.inf).argmin(axis=0)
        shown = np.where(np.max(peaks, axis=0) > BAND_DEVIATIONS, strongest, narrowest)
        level = Band(new(signals.level), *np.choose(shown, bands))
        return blocks, Expected(level, movement, np.array(list(of_level), dtype=object)[shown])

    def renew(self, columns: np.ndarray, observed: Observed) -> None:
        """`columns` are of the last windows. Those that read residuals are made anew, in place."""
        first, width = len(observed.signals.start) - len(columns), len(self.sensors)
        for view in (view for view in self.members if view.reads_residuals):
            channels = self.channels_of(view, observed, _compared(view, observed).deviation, first)
            begin = width * next(number for number, channel in enumerate(self.channels) if channel.view is view)
            columns[:, begin : begin + width * len(channels)] = channels.reshape(-1, len(columns)).T

    def quote(self, columns: np.ndarray, expected: Expected) -> None:
        """Fills the last of the `columns`, which are `QUOTED`."""
        quoted = expected.level.reading, expected.level.expected, expected.movement.reading, expected.movement.expected
        columns[:, -len(QUOTED) * len(self.sensors) :] = np.nan_to_num(np.hstack(quoted))

    def prominence(self, columns: np.ndarray) -> dict[str, float]:
        """When two sensors disagree, both are off in their residuals. The faulty one is off in the other views too."""
        sizes = 1 + np.abs(columns.reshape(-1, len(self.sensors))[: len(self.channels)])
        names = np.array([channel.view.name for channel in self.channels])
        peaks = {
            view: sizes[names == view].max(axis=0)
            for view in dict.fromkeys(names)
            if self.named(view).kind is not Kind.FIXED
        }
        levels = [peaks.pop(view) for view in list(peaks) if self.named(view).kind is Kind.LEVEL]
        in_all_levels = np.exp(np.log(levels).mean(axis=0))
        return dict(zip(self.sensors, np.max([in_all_levels, *peaks.values()], axis=0) ** 2, strict=True))

    def wear(self, sensor: str, row: np.ndarray) -> dict[str, Symptom]:
        """What each fixed view says of a sensor, over a bag. Nothing, if another view shows something clearly."""
        if sensor not in self.sensors:
            return {}
        number = self.sensors.index(sensor)
        *deviations, reading, _, _, _ = row[number :: len(self.sensors)]
        found = {}
        for deviation, spread, (view, length) in zip(
            deviations, self.average_spread[:, number], self.channels, strict=True
        ):
            if not isinstance(view, Fixed) and abs(deviation) >= CLIPPED_DEVIATIONS:
                return {}
            if isinstance(view, Fixed) and length == self.basis.bag and spread >= SLOW_SPREAD:
                found[view.name] = view.symptom(self.judged[number], deviation, reading)
        return found

    def symptom(self, sensor: str, rows: np.ndarray) -> Symptom | None:
        """From the row in which it is furthest from its expected value. The step back to normal scores high too."""
        if sensor not in self.sensors:
            return None
        own = rows[:, self.sensors.index(sensor) :: len(self.sensors)]
        readings, expectations, *_ = own[:, len(self.channels) :].T
        *channels, reading, expected, swing, usual_swing = own[np.abs(readings - expectations).argmax()]
        kinds = [channel.view.kind for channel in self.channels]

        def strongest(kind: Kind) -> float:
            return max((value for value, shows in zip(channels, kinds, strict=True) if shows is kind), key=abs)

        level, spread = abs(strongest(Kind.LEVEL)), strongest(Kind.SPREAD)
        if strongest(Kind.FLATNESS) >= STUCK_DEVIATIONS or -spread > level:
            return Symptom.of_movement("flat", swing, usual_swing)
        # A step moves a sensor too, so movement must clearly lead.
        if spread > 2 * level or sensor in self.basis.sources.angles:
            return Symptom.of_movement("erratic", swing, usual_swing)
        word = "high" if reading > expected else "low"
        return Symptom(word, reading, expected, is_rate=sensor in self.basis.sources.counters)


def fit_views(task: Task, series: Series) -> tuple[Views, np.ndarray]:
    """The views, and their held-out channels for the task's rows, as (channels, judged sensors, rows)."""
    past = fit_basis(task, series)
    basis = past.basis
    members = [view for kind in view_classes() if (view := kind.fit(past))]
    judged = np.array([i for i, sensor in enumerate(basis.sources.sensors) if sensor not in series.context])
    shape = sum(len(lengths_of(view, basis.bag)) for view in members), len(judged)
    views = Views(basis, members, judged, np.zeros(shape), np.ones(shape))
    channels, first = np.empty((*shape, len(series.table)), dtype=np.float32), 0
    for view in members:
        own = channels[first : (first := first + len(lengths_of(view, basis.bag)))]
        for observed, rows, deviation in zip(past.machines, past.rows, view.held_out(past), strict=True):
            own[..., rows] = views.channels_of(view, observed, deviation, first=0)
    for i, (_, length) in enumerate(views.channels):
        if length > 1:
            centre, spread = centre_and_spread(channels[i][:, task.ordinary_rows])
            views.average_centre[i], views.average_spread[i] = centre, np.maximum(spread, length**-0.5)
    channels -= views.average_centre[..., None]
    channels /= views.average_spread[..., None]
    return views, channels
