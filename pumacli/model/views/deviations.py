"""How far each sensor is from what was expected, in each view, before that is measured against its usual spread.

Every function takes and gives (sensors, windows) for one machine.
"""

from typing import NamedTuple

import numpy as np

from pumacli.features import trailing
from pumacli.features.featuriser import LONGEST_FLAT, flat_runs
from pumacli.model.views.calendar import Calendar
from pumacli.model.views.signals import Signals

BASELINE_BAGS = 16
LASTING_DISCOUNT = 0.75  # an exponent: under 1, so that what is grossly wrong still shows
FAR_BASELINE = 4  # standard deviations
MEDIAN_SIZE = 0.675  # of a standard normal value
SPARSEST = 6  # a baseline needs a reading in one window of so many
JITTER_FLOOR = 0.5  # of the usual jitter, so that a still window is not infinitely far from usual
RECENT_FLATNESS = 30
STUCK_DEVIATIONS = 4  # what a flat run at its limit counts as


class Deviation(NamedTuple):
    """`untested` falls from 1 to 0 as a machine's own recent past takes over from what training learned."""

    size: np.ndarray
    untested: np.ndarray


def _trust(share_seen: np.ndarray, is_known: bool) -> np.ndarray:
    """How far a baseline has taken over. It has wholly at half its length, when a median would follow a step too.

    Until a quarter, a known machine is judged by training alone, so that a file may begin in the middle of a fault.
    """
    return np.clip(4 * share_seen - is_known, 0, 1)


def _recent_median(values: np.ndarray, position: np.ndarray, bag: int, is_known: bool) -> tuple[np.ndarray, np.ndarray]:
    """The baseline, and the trust in it."""
    length = BASELINE_BAGS * bag
    # Time off and gaps count as seen, or a machine that seldom runs would never follow the seasons.
    span = position - position[np.searchsorted(position, position - length)]
    seen = np.minimum(span, SPARSEST * trailing.sums(~np.isnan(values), position, length, before=1))
    return np.nan_to_num(trailing.past_medians(values, position, length)), _trust(seen / length, is_known)


def _less_baseline(values: np.ndarray, baseline: np.ndarray, trust: np.ndarray, spread: np.ndarray) -> Deviation:
    """A sensor that returns from far out to where it was in training has been mended, and is not off anew."""
    is_back = (np.abs(baseline) > FAR_BASELINE * spread) & (np.abs(values) < np.abs(baseline) / 2)
    return Deviation(values - trust * np.where(is_back, 0, baseline), 1 - trust)


def less_recent_median(
    values: np.ndarray, spread: np.ndarray, position: np.ndarray, bag: int, is_known: bool
) -> Deviation:
    """`values` had this `spread` around 0 in training. What lasts for half the baseline's length becomes usual."""
    median, trust = _recent_median(values, position, bag, is_known)
    return _less_baseline(values, median, trust, spread)


def less_same_time_median(
    values: np.ndarray, spread: np.ndarray, start: np.ndarray, calendar: Calendar, window: int, is_known: bool
) -> Deviation:
    day, time = calendar.day_and_time(start)
    medians, days = trailing.same_time_medians(values, day, time // window, calendar.days)
    trust = _trust(days / max(calendar.days, 1), is_known)
    return _less_baseline(values, np.nan_to_num(medians), trust, spread)


def discounted_if_lasting(deviations: np.ndarray, position: np.ndarray, bag: int, is_known: bool) -> np.ndarray:
    """In standard deviations. After a change of season, a sensor that is always far out counts for much less."""
    size, trust = _recent_median(np.abs(deviations), position, bag, is_known)
    return deviations / np.maximum(size / MEDIAN_SIZE, 1) ** (LASTING_DISCOUNT * trust)


def log_jitter(signals: Signals, has_range: np.ndarray, usual: np.ndarray) -> np.ndarray:
    return np.log(signals.jitter(has_range) / usual[:, None] + JITTER_FLOOR)


def stuckness(signals: Signals, limits: np.ndarray, bag: int) -> np.ndarray:
    """In standard deviations. A sensor that has often rested lately, as coarse ones do in calm weeks, gets longer."""
    runs = np.minimum(flat_runs(signals.low, signals.high), LONGEST_FLAT).astype(np.float64)
    allowed = limits[:, None] + RECENT_FLATNESS * trailing.means(
        runs, signals.position, BASELINE_BAGS * bag, before=bag
    )
    is_unusual = (limits[:, None] > 0) & (3 * runs > limits[:, None])
    return STUCK_DEVIATIONS * is_unusual * np.minimum(runs / np.maximum(allowed, 1), 2)
