"""Sensors that wrap at 360 degrees, such as a wind vane. No direction is high or low."""

import numpy as np

from pumacli.core.table import Table
from pumacli.windows.features.feature import column_name

FEWEST_WRAPS = 3


def goes_round(table: Table, sensor: str) -> bool:
    """Whether its readings fill one turn, and leap from one end to the other more often than across half of it."""
    low, high = table[column_name(sensor, "min")], table[column_name(sensor, "max")]
    lowest, highest = np.fmin.reduce(low), np.fmax.reduce(high)
    fills_a_turn = any(first <= lowest < first + 10 and first + 350 < highest <= first + 360 for first in (0, -180))
    leaps = np.fmax(high[1:], high[:-1]) - np.fmin(low[1:], low[:-1])
    wraps = np.count_nonzero(leaps > 330)
    crossings = np.count_nonzero((leaps > 120) & (leaps < 240))
    return bool(fills_a_turn and wraps >= FEWEST_WRAPS and wraps >= crossings)
