"""Finds a machine's habits. Faults recur too, so an occasion must nearly always bring the same excursion."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import bottleneck
import numpy as np

from pumacli.core.clock.durations import DAY, HOUR, WEEK
from pumacli.core.numeric import centre_and_spread, quantile
from pumacli.expected.sensors.habits import NO_PHASE, Extremes, Habit, Onset, Timer, since_monday, within_habits
from pumacli.windows import trailing

EXCURSION_Z = 4
FEWEST_OCCASIONS, NEARLY_ALWAYS = 3, 0.8
FEWEST_DAYS_FOR_A_ROUTINE = 13  # for any occasion but a start. A fault may well keep to one for a week or so
CHANCE = 0.05  # that a sensor's excursions meet at some phase by accident
CLOCK_LEEWAY = HOUR // 2  # by which a habit may come early or late
MARGIN = 0.25  # of the span that a sensor covered in a habit: how much further it may go
MOST_EXCUSED = 0.2  # of a sensor's windows. What takes more is its ordinary life, which the views learn
STATE_SHARE = 0.15  # of the time. A level that is held for less may be a fault that recurs
VALLEY = 0.05  # of the time in the lesser of two states: the most that is spent at a level between them
SPARSEST = 10  # a timer's phases for each window of training: beyond that, hardly any phase comes twice
MOST_OCCASIONS = 64  # that are tried on one machine


@dataclass(frozen=True)
class _Excursions:
    """Where one machine's sensors leave their usual course.

    `level` has z-scores against what is usual at that hour, and `is_excursion` marks unflagged windows that lie or move
    far beyond the usual. Both are (sensors, windows). `spread` is one standard deviation in the sensors' units.
    """

    level: np.ndarray
    spread: np.ndarray
    is_excursion: np.ndarray


def fit_habits(
    read: Extremes, machine: str, flagged: np.ndarray, context: Collection[str], bag: int, zone: str | None
) -> list[Habit]:
    """Returns one machine's habits. Occasions are tried in turn, each on the excursions that earlier ones left."""
    ignored = flagged | np.isin(read.sensors, list(context))[:, None]
    excursions, habits = _find_excursions(read, ignored, zone), []
    is_excused = np.zeros_like(excursions.is_excursion)
    for occasion in islice(_occasions(read, context, bag, zone), MOST_OCCASIONS):
        left = replace(excursions, is_excursion=excursions.is_excursion & ~is_excused)
        for habit in _habits_on(occasion, read, machine, left, flagged):
            more = is_excused | within_habits([habit], read)
            if more.mean(axis=1).max() <= MOST_EXCUSED:
                habits.append(habit)
                is_excused = more
    return habits


def _find_excursions(read: Extremes, ignored: np.ndarray, zone: str | None) -> _Excursions:
    level = np.where(ignored, np.nan, (read.low + read.high) / 2)
    day, hour = np.divmod(since_monday(read.start, zone) // HOUR, 24)
    any_day, such_a_day = (level - _medians_by(level, part) for part in (hour, hour + 24 * (day >= 5)))
    # The nearer of the two, so that a weekend is no excursion, and nor is a Saturday without Sunday's habit.
    residual = np.where(np.abs(any_day) < np.abs(such_a_day), any_day, such_a_day)
    swing = read.high - read.low + np.abs(level - trailing.previous(level, read.position))
    _, spread = centre_and_spread(such_a_day)
    usual_swing, swing_spread = centre_and_spread(swing)
    z_score = residual / np.where(spread > 0, spread, np.inf)[:, None]
    jumps = swing > (usual_swing + EXCURSION_Z * swing_spread)[:, None]
    return _Excursions(z_score, spread, jumps | (np.abs(z_score) > EXCURSION_Z))


def _medians_by(values: np.ndarray, part: np.ndarray) -> np.ndarray:
    medians = np.empty_like(values)
    for number in np.unique(part):
        medians[:, part == number] = bottleneck.nanmedian(values[:, part == number], axis=1)[:, None]
    return medians


def _occasions(read: Extremes, context: Collection[str], bag: int, zone: str | None) -> Iterator[Timer | Onset]:
    """Yields the occasions to try: starts, timers, and each sensor's changes of state."""
    # Timers come before changes of state, so that what keeps to the clock is still an anomaly at another hour.
    # Brief gaps in the data look like stops, and a machine may need a longer one to cool down.
    yield from (Onset(rest, bag) for rest in (1, bag // 4))
    if np.ptp(read.start) < FEWEST_DAYS_FOR_A_ROUTINE * DAY:
        return
    timers = Timer(DAY, zone), Timer(WEEK, zone)
    yield from (timer for timer in timers if 1 < timer.phases(read.window) <= SPARSEST * len(read.start))
    level = (read.low + read.high) / 2
    for i, sensor in enumerate(read.sensors):
        for cut in _state_boundaries(level[i], least_share=0 if sensor in context else STATE_SHARE):
            for onset in (Onset(1, bag, sensor, cut, is_over) for is_over in (True, False)):
                # A sensor that flaps must not be excused again and again.
                steps = np.diff(read.position[onset.holds(read)])
                if len(rests := steps[steps > 1]):
                    yield replace(onset, rest=int(min(np.quantile(rests, 1 - NEARLY_ALWAYS) / 2, bag)))


def _state_boundaries(level: np.ndarray, least_share: float) -> list[float]:
    """Returns the levels that part a sensor's states: the middles of those tenths of its range that it seldom holds."""
    [lowest], [highest] = (quantile(level[None], share) for share in (0.005, 0.995))
    if not highest > lowest:
        return []
    known, tenth = level[~np.isnan(level)], (highest - lowest) / 10
    shares = np.bincount(((known - lowest) / tenth).clip(0, 9).astype(np.int64)) / len(known)
    lesser_side = np.minimum(np.cumsum(shares) - shares, 1 - np.cumsum(shares))
    is_valley = (lesser_side >= least_share) & (shares < VALLEY * lesser_side)
    return [float(lowest + tenth * (first + end) / 2) for first, end in _runs(is_valley)]


def _runs(mask: np.ndarray) -> list[list[int]]:
    """Returns the start and the exclusive end of each run of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()


def _dilated(mask: np.ndarray, position: np.ndarray, reach: int) -> np.ndarray:
    """Returns the mask, widened by `reach` positions on either side."""
    return trailing.sums(mask, position, 2 * reach + 1, before=-reach) > 0


def _habits_on(
    occasion: Timer | Onset, read: Extremes, machine: str, excursions: _Excursions, flagged: np.ndarray
) -> Iterator[Habit]:
    """Yields the stretches of an occasion's phases in which some sensor nearly always has an excursion."""
    phase, phases = occasion.phase(read), occasion.phases(read.window)
    if isinstance(occasion, Onset):  # what only looks like one, for want of readings before it, teaches nothing
        before = read.position - phase - 1
        is_unconfirmed = ~np.isin(before, read.position) if occasion.sensor else before < 0
        phase[is_unconfirmed] = NO_PHASE
        if (phase == 0).sum() < FEWEST_OCCASIONS:
            return
    rows, leeway = np.flatnonzero(phase >= 0), max(min(CLOCK_LEEWAY // read.window, phases // 8), 1)

    def by_phase(values: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(phase[rows], own, phases) for own in values[:, rows]])

    has_reading = ~np.isnan(read.low)
    is_near = _dilated(excursions.is_excursion, read.position, leeway) & has_reading
    occasions, hits = by_phase(has_reading), by_phase(is_near)
    usual_share = is_near.sum(axis=1, keepdims=True) / np.maximum(has_reading.sum(axis=1, keepdims=True), 1)
    is_regular = (hits >= np.maximum(NEARLY_ALWAYS * occasions, FEWEST_OCCASIONS)) & (usual_share < MOST_EXCUSED)
    is_regular &= hits * np.log(np.maximum(usual_share, 1e-9)) < np.log(CHANCE / phases)
    stepping = occasion.sensor if isinstance(occasion, Onset) else ""
    if not is_regular[np.array(read.sensors) != stepping].any():  # a step that moves no other sensor may be a fault
        return
    # Around its regular phases, a habit takes in early and late comings, its tail, and sensors that it moves less.
    places = np.arange(phases)
    drift = by_phase(np.nan_to_num(excursions.level).clip(-EXCURSION_Z, EXCURSION_Z))
    is_moved = np.abs(drift) > np.maximum(occasions, EXCURSION_Z * np.sqrt(occasions))
    is_part = (_dilated(is_regular, places, leeway) & (hits > 0)) | _dilated(is_moved, places, leeway)
    quiet = int(is_part.any(axis=0).argmin()) if isinstance(occasion, Timer) else 0  # so that midnight cuts no habit
    is_part, is_regular = (np.roll(mask, -quiet, axis=1) for mask in (is_part, is_regular))
    for first, end in _runs(is_part.any(axis=0)):
        if is_regular[:, first:end].any():
            own = np.flatnonzero(is_part[:, first:end].any(axis=1))
            lengths = end - first - is_part[own, first:end][:, ::-1].argmax(axis=1)
            sensors, unbounded = [read.sensors[i] for i in own], np.full(len(own), np.inf)
            habit = Habit(machine, occasion, (first + quiet) % phases, sensors, lengths, -unbounded, unbounded)
            yield _bounded(habit, read, own, excursions.spread[own], flagged)


def _bounded(habit: Habit, read: Extremes, own: np.ndarray, spread: np.ndarray, flagged: np.ndarray) -> Habit:
    """Returns the habit with bounds that it nearly always kept, so that one unflagged fault widens nothing."""
    is_due = habit.is_due(read) & ~flagged
    rows = np.flatnonzero(is_due.any(axis=0))
    firsts = np.flatnonzero(np.diff(read.position[rows], prepend=-2) > 1)

    def furthest(values: np.ndarray) -> np.ndarray:
        peaks = np.fmax.reduceat(np.where(is_due, values, np.nan)[:, rows], firsts, axis=1)
        return np.nan_to_num(quantile(peaks, NEARLY_ALWAYS))

    low, high = -furthest(-read.low[own]), furthest(read.high[own])
    margin = MARGIN * (high - low) + 2 * np.nan_to_num(spread)
    return replace(habit, low=low - margin, high=high + margin)
