"""The hours in which a sensor usually has no reading, like the nights of an inverter that sleeps."""

import numpy as np

from pumacli.core.clock.durations import HOUR

HOURS_OF_A_DAY, HOURS_OF_A_WEEK = 24, 168
FEWEST_REPEATS = 3
MARGIN_HOURS = 2  # on either side, since nights lengthen and clocks change


def fit_usual_gaps(start: np.ndarray, missing: np.ndarray) -> np.ndarray | None:
    """Returns a mask, (hours of the week, sensors), or None if it is empty. `missing` is (windows, sensors)."""
    hours, usual = start // HOUR, np.zeros((HOURS_OF_A_WEEK, missing.shape[1]), dtype=bool)
    for period in (HOURS_OF_A_DAY, HOURS_OF_A_WEEK):
        if np.ptp(hours) + HOURS_OF_A_DAY >= FEWEST_REPEATS * period:
            lacking = np.zeros((period, missing.shape[1]))
            np.add.at(lacking, hours[missing.any(axis=1)] % period, missing[missing.any(axis=1)])
            windows = np.bincount(hours % period, minlength=period)[:, None]
            # Against the other hours, so that a sensor which came late, or often drops out, has no usual gaps.
            share = lacking / np.maximum(windows, 1)
            usual |= np.tile(share > 0.5 + share[windows[:, 0] > 0].min(axis=0), (HOURS_OF_A_WEEK // period, 1))
    usual = np.any([np.roll(usual, shift, axis=0) for shift in range(-MARGIN_HOURS, MARGIN_HOURS + 1)], axis=0)
    return usual if usual.any() else None


def is_usual_gap(usual_gaps: np.ndarray | None, start: np.ndarray) -> np.ndarray:
    """Returns a mask of where a sensor usually has no reading, which broadcasts to (windows, sensors)."""
    return np.zeros((1, 1), dtype=bool) if usual_gaps is None else usual_gaps[start // HOUR % HOURS_OF_A_WEEK]
