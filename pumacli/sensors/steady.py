"""Sensors that held one value in training, give or take their last digit. One more step of that digit is no fault."""

import numpy as np

from pumacli.features.feature import column_name
from pumacli.table import Table

STEADY_STEPS = 2  # of the last digit: a sensor whose readings span no more is steady
SWITCH_STATES = 10  # whole numbers below this are a switch's positions, and each step between them counts


def steadiness(table: Table, sensor: str) -> tuple[float, float]:
    """The middle of a steady sensor's readings, and a band that takes in one more step of its last digit."""
    extremes = np.concatenate([table[column_name(sensor, end)] for end in ("min", "max")])
    values = np.unique(extremes[~np.isnan(extremes)])
    if not 0 < len(values) <= STEADY_STEPS + 1:
        return 0.0, 0.0
    decimals = max(len(np.format_float_positional(value, 6, trim="-").partition(".")[2]) for value in values)
    if not decimals and np.abs(values).max() < SWITCH_STATES:
        decimals = 1
    step, span = 10.0**-decimals, np.ptp(values)
    if span > (STEADY_STEPS + 0.5) * step:
        return 0.0, 0.0
    return float(values[0] + span / 2), float(span / 2 + 1.5 * step)


def at_rest(table: Table, sensor: str, steady: float, dead_band: float) -> np.ndarray:
    """A mask of the windows whose readings all lie within the band."""
    extremes = table.matrix([column_name(sensor, end) for end in ("min", "max")])
    return (np.abs(extremes - steady) <= dead_band).all(axis=1)
