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
TRUSTED_SHARE = 0.25  # of a baseline's length: from then on, it has taken over from what training learned
TRUSTED_DAYS = 3
JITTER_FLOOR = 0.5  # of the usual jitter, so that a still window is not infinitely far from usual
RECENT_FLATNESS = 30
STUCK_DEVIATIONS = 4  # what a flat run at its limit counts as


class Deviation(NamedTuple):
    """`untested` falls from 1 to 0 as a machine's own recent past takes over from what training learned."""

    size: np.ndarray
    untested: np.ndarray


def less_recent_median(values: np.ndarray, position: np.ndarray, bag: int) -> Deviation:
    """`values` are 0 where they are as in training. What lasts for half the baseline's length becomes the baseline."""
    length = BASELINE_BAGS * bag
    trust = np.minimum(trailing.sums(~np.isnan(values), position, length, before=1) / (TRUSTED_SHARE * length), 1)
    return Deviation(values - trust * np.nan_to_num(trailing.past_medians(values, position, length)), 1 - trust)


def less_same_time_median(values: np.ndarray, start: np.ndarray, calendar: Calendar, window: int) -> Deviation:
    day, time = calendar.day_and_time(start)
    medians, days = trailing.same_time_medians(values, day, time // window, calendar.days)
    trust = np.minimum(days / TRUSTED_DAYS, 1)
    return Deviation(values - trust * np.nan_to_num(medians), 1 - trust)


def discounted_if_lasting(deviations: np.ndarray, position: np.ndarray, bag: int) -> np.ndarray:
    """In standard deviations. After a change of season, a sensor that is always three out counts as it did at one."""
    sizes = np.abs(deviations)
    recent = sizes - less_recent_median(sizes, position, bag).size
    return deviations / np.maximum(recent / 0.675, 1)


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
