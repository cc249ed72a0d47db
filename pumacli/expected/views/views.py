"""A model's views of each sensor, and their averages over longer times, as columns for a scorer."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from pumacli.core import scratch
from pumacli.core.errors import require
from pumacli.core.numeric import cached_slices, centre_and_spread
from pumacli.core.parallel import on_threads
from pumacli.core.table import Table, as_slice
from pumacli.expected.series import Series, TrainingRows
from pumacli.expected.views.basis import Basis, Observed, TrainingWindows, fit_basis, with_modes
from pumacli.expected.views.expected import BAND_DEVIATIONS, Band, Expected
from pumacli.expected.views.registry import view_classes
from pumacli.expected.views.swing import Swing
from pumacli.expected.views.view import Comparison, View
from pumacli.windows import trailing
from pumacli.windows.features.feature import Feature
from pumacli.windows.statistics import Kind

CLIPPED_DEVIATIONS = 4  # in an average, so that one spike does not pass for a lasting change
FADE = 2  # an average counts for no more than this times that of its last quarter, so it fades with the fault
LARGEST = 1e6
CELLS_WORTH_THREADS = 2**18


class Channel(NamedTuple):
    """A view, averaged over so many windows. It has a column for each judged sensor."""

    view: View
    length: int


def lengths_of(view: View, bag: int) -> tuple[int, ...]:
    """Returns the windows that a view is averaged over: 1, and if it lasts also a quarter bag, a bag and four bags."""
    return (1, bag // 4, bag, 4 * bag) if view.lasts else (1,)


def _fading_average(over: Callable[[int], np.ndarray], length: int) -> np.ndarray:
    """Returns a view's trailing average, from its sums `over` some length. A window without a reading counts as 0."""
    quarter = max(length // 4, 1)
    average, latest = over(length) / length, over(quarter) * (FADE / quarter)
    np.maximum(latest, np.minimum(average, 0), out=latest)
    return np.minimum(latest, np.maximum(average, 0, out=average), out=latest)


def _averages(view: View, z_scores: np.ndarray, position: np.ndarray, bag: int) -> Iterator[np.ndarray]:
    """Yields the finite averages of `z_scores`, (sensors, windows), over each of the view's lengths."""
    yield np.clip(np.where(np.isnan(z_scores), 0, z_scores), -LARGEST, LARGEST)
    if view.lasts:
        over = cache(trailing.RunningSums(np.clip(z_scores, -CLIPPED_DEVIATIONS, CLIPPED_DEVIATIONS), position).over)
        yield from (_fading_average(over, length) for length in lengths_of(view, bag)[1:])


def _compared(view: View, observed: Observed) -> Comparison:
    """Returns a view's comparison, without what a load explains or what lies within a sensor's slack."""
    found = view.compare(observed)
    if view.follows_load:
        found = found._replace(deviation=observed.without_load(found.deviation, found.spread, view.kind is Kind.SPREAD))
    if not observed.slack:
        return found
    least = np.array([[observed.slack.get(sensor, 0.0)] for sensor in observed.basis.sources.sensors])
    return found._replace(deviation=np.where(np.abs(found.deviation * found.spread) < least, 0, found.deviation))


def _argmax(arrays: list[np.ndarray]) -> np.ndarray:
    """Returns `np.argmax(arrays, axis=0)`, which is itself slow on so short an axis."""
    highest, number = arrays[0], np.zeros(arrays[0].shape, dtype=np.intp)
    for i, array in enumerate(arrays[1:], start=1):
        number, highest = np.where(array > highest, i, number), np.maximum(array, highest)
    return number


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
        """The names of the judged sensors."""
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
        return [
            Feature(sensor, view.name, view.kind, length) for view, length in self.channels for sensor in self.sensors
        ]

    def named(self, name: str) -> View:
        return next(view for view in self.members if view.name == name)

    def spread_of_average(self, feature: Feature) -> float:
        """Returns a channel's standard deviation, as a share of one window's."""
        if feature.length <= 1:
            return 1.0
        number = [(view.name, length) for view, length in self.channels].index((feature.statistic, feature.length))
        return float(self.average_spread[number, self.sensors.index(feature.sensor)])

    def usual_swing(self, row: int) -> np.ndarray:
        """Returns the centre and spread of the sensors' swings in training, (2, judged), for a machine's `row`."""
        norm = next(view.norm for view in self.members if isinstance(view, Swing))
        return np.array([norm.centre[row], norm.spread[row]])[:, self.judged]

    def observe(self, table: Table, machine: str) -> Observed:
        return self.basis.observe(self.basis.sources.read(table, self.history, self.basis.max_silence), machine)

    def numbers_of(self, view: View) -> slice:
        """Returns the numbers of a view's channels."""
        numbers = [number for number, channel in enumerate(self.channels) if channel.view is view]
        return slice(numbers[0], numbers[-1] + 1)

    def fill(self, channels: np.ndarray, view: View, observed: Observed, z_scores: np.ndarray) -> None:
        """Writes a view's `channels` for the last windows, (its channels, judged, windows). 0 is as usual."""
        numbers, windows = self.numbers_of(view), channels.shape[-1]
        kept = slice(-windows - lengths_of(view, self.basis.bag)[-1], None)
        z_scores, position = observed.held(z_scores)[:, kept], observed.signals.position[kept]
        for own in cached_slices(len(self.judged), len(position)):
            found = _averages(view, z_scores[self.judged[own]], position, self.basis.bag)
            centres, spreads = self.average_centre[numbers, own, None], self.average_spread[numbers, own, None]
            for channel, average, centre, spread in zip(channels, found, centres, spreads, strict=True):
                channel[own] = (average[:, -windows:] - centre) / spread

    def _blocks(self, columns: np.ndarray) -> np.ndarray:
        """Returns the same memory as (channels, judged, windows)."""
        return columns.T.reshape(-1, len(self.sensors), len(columns))

    def __call__(self, observed: Observed, columns: np.ndarray) -> Expected:
        """Writes the `columns` of the last windows, and returns what was expected of each sensor in those.

        That comes from the view in which the sensor stands out most, or else from the most exact one.
        """
        blocks, windows, judged = self._blocks(columns), len(columns), as_slice(self.judged)

        def latest(values: np.ndarray, own: Observed) -> np.ndarray:
            return own.held(np.broadcast_to(values, own.levels.shape))[judged, -windows:]

        def write(view: View) -> tuple[np.ndarray, ...]:
            """Fills a view's channels. Returns its expected values and their spreads, if those are shown."""
            own = observed.take(slice(-windows - self.history_of([view]), None))
            z_scores, *band = _compared(view, own)
            self.fill(blocks[self.numbers_of(view)], view, own, z_scores)
            return tuple(latest(one, own) for one in band if view.kind is Kind.LEVEL or isinstance(view, Swing))

        mapper = on_threads if observed.levels.size > CELLS_WORTH_THREADS else map
        of_level, peaks = {}, []
        for view, band in zip(self.members, mapper(write, self.members), strict=True):
            if view.kind is Kind.LEVEL:
                of_level[view.name], channels = band, blocks[self.numbers_of(view)]
                peaks.append(np.maximum(channels.max(axis=0), -channels.min(axis=0)))
            elif band:
                movement = Band(*(one.copy().T for one in (latest(observed.signals.swing, observed), *band)))
        expectations, spreads = zip(*of_level.values(), strict=True)
        narrowest = _argmax([np.fmax(-spread, -np.inf) for spread in spreads])
        shown = np.where(np.max(peaks, axis=0) > BAND_DEVIATIONS, _argmax(peaks), narrowest)
        reading = latest(observed.signals.level, observed).copy()
        level = Band(reading.T, np.choose(shown, expectations).T, np.choose(shown, spreads).T)
        return Expected(level, movement, np.array(list(of_level), dtype=object)[shown].T)


def _fill_out_of_fold(channels: np.ndarray, views: Views, view: View, past: TrainingWindows) -> None:
    for observed, rows, z_scores in zip(past.machines, past.rows, scratch.in_turn(view.held_out(past)), strict=True):
        own = channels[..., as_slice(rows)]
        views.fill(own, view, observed, z_scores)
        channels[..., as_slice(rows)] = own  # which copies nothing where the rows adjoin


def fit_views(series: Series, training: TrainingRows) -> tuple[Views, np.ndarray]:
    """Returns the views, and their out-of-fold channels for the series' rows, as (channels, judged sensors, rows)."""
    past = with_modes(fit_basis(series, training))
    basis = past.basis
    fitted = (view_class.fit(past) for view_class in view_classes())
    members = [view for view in fitted if view]
    judged = np.array([i for i, sensor in enumerate(basis.sources.sensors) if sensor not in series.context])
    shape = sum(len(lengths_of(view, basis.bag)) for view in members), len(judged)
    views = Views(basis, members, judged, np.zeros(shape), np.ones(shape))
    channels = scratch.empty((*shape, len(series.table)), np.float32)
    for view in scratch.in_turn(members):
        _fill_out_of_fold(channels[views.numbers_of(view)], views, view, past)
    for i, (_, length) in enumerate(scratch.in_turn(views.channels)):
        if length > 1:
            centre, spread = centre_and_spread(channels[i].compress(training.ordinary, axis=1))
            views.average_centre[i], views.average_spread[i] = centre, np.maximum(spread, length**-0.5)
            channels[i] -= views.average_centre[i, :, None]
            channels[i] /= views.average_spread[i, :, None]
    return views, channels
