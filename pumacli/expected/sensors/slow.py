"""Sensors that are logged less often than once a window. The windows between their readings lack nothing."""

import numpy as np

from pumacli.core.table import Table
from pumacli.windows import trailing
from pumacli.windows.features.feature import column_name

LONGEST_SILENCE = 2048
FEWEST_GAPS = 5


def max_silence_of(table: Table, sensor: str, machines: list[np.ndarray], window: int) -> int:
    """Twice the usual time between the windows with a reading, if that is more than one window; else 0."""
    has_reading = ~np.isnan(table[column_name(sensor, "mean")])
    if has_reading.all():
        return 0
    start = table.instants("start")
    positions = (trailing.grid_positions(start[rows], window, 0)[has_reading[rows]] for rows in machines)
    gaps = np.concatenate([np.diff(position) for position in positions])
    usual = int(np.quantile(gaps, 0.75)) if len(gaps) >= FEWEST_GAPS else 1
    return min(2 * usual, LONGEST_SILENCE) if usual > 1 else 0


def overdue(levels: np.ndarray, position: np.ndarray, max_silence: np.ndarray) -> np.ndarray:
    """(sensors, windows) of one machine: whether a sensor has been silent for longer than is usual for it."""
    # Where readings begin, or begin again after a gap, a slow sensor's turn is yet to come.
    begins = np.isnan(trailing.previous(position, position)) & (max_silence[:, None] > 0)
    return np.isnan(trailing.held(np.where(begins, 0, levels), position, max_silence))
