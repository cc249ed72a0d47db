"""Detects and handles the kinds of sensor whose levels cannot be judged as they are.

A counter, such as a meter, only ever rises, so it would soon lie outside all that training saw. An angle, such as a
wind vane, wraps at 360 degrees, and no direction is high or low. A slow sensor is logged less often than once a window,
and the windows between its readings lack nothing.
"""

import numpy as np

from pumacli.core.table import Table
from pumacli.windows import trailing
from pumacli.windows.features.feature import column_name, low_and_high

FEWEST_RISES = 20
RISES_FOR_A_SLIP = 200  # a small fall, of which any noise would give many
RISES_FOR_A_DROP = 20  # a fall by half or more: a wrap, a reset or a dropout
FEWER_READINGS = 0.75  # of the window before: a counter has then had less time to count
FEWEST_WRAPS = 3
LONGEST_SILENCE = 2048
FEWEST_INTERVALS = 5


def _steps(table: Table, sensor: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns, for each two successive windows of a machine, the first's highest reading and the second's extremes."""
    low, high = low_and_high(table, sensor)
    machines = [rows[~np.isnan(low[rows])] for _, rows in table.machines()]
    earlier = np.concatenate([rows[:-1] for rows in machines])
    later = np.concatenate([rows[1:] for rows in machines])
    return high[earlier], low[later], high[later]


def is_counter(table: Table, sensor: str, machines: int) -> bool:
    """Returns whether a sensor never falls from window to window, but for a few drops and one slip on each machine."""
    before, low, high = _steps(table, sensor)
    rises = np.count_nonzero(high > before)
    drops = np.count_nonzero((low < before) & (low <= before / 2))
    slips = np.count_nonzero(low < before) - drops
    needed_rises = np.max([FEWEST_RISES, RISES_FOR_A_SLIP * slips, RISES_FOR_A_DROP * drops])
    return bool(slips <= machines and rises >= needed_rises)


def resets_often(table: Table, sensor: str, machines: int) -> bool:
    """Returns whether a counter falls back again and again, and so stays within the range that training saw."""
    before, _, high = _steps(table, sensor)
    return bool(np.count_nonzero((high > 0) & (high <= before / 2)) > machines)


def counter_glitches(table: Table, counter: str, position: np.ndarray, is_slow: bool) -> np.ndarray:
    """Returns a mask of the windows in which a counter wraps, is reset, drops out or is cut short.

    It takes in the next window too, whose change starts from there.
    """
    low, high = low_and_high(table, counter)
    glitch = (low == 0) | (low < trailing.previous(high, position))
    if not is_slow:
        glitch |= np.isnan(trailing.previous(high, position))  # after a silence it may return late in the window
    if "readings" in table:
        glitch |= table["readings"] < FEWER_READINGS * trailing.previous(table["readings"], position)
    return glitch | (trailing.previous(glitch, position) > 0)


def slow_counter_rate(counts: np.ndarray, position: np.ndarray, max_silence: int) -> np.ndarray:
    """Returns a slowly logged counter's rise per window since its last reading, or NaN where it fell back."""
    read, rate = np.flatnonzero(~np.isnan(counts)), np.full(len(counts), np.nan)
    rise, windows = np.diff(counts[read]), np.diff(position[read])
    rate[read[1:]] = np.where((rise >= 0) & (windows <= max_silence), rise / windows, np.nan)
    return rate


def is_angle(table: Table, sensor: str) -> bool:
    """Returns whether a sensor fills one turn, and leaps from end to end more often than across half of it."""
    low, high = low_and_high(table, sensor)
    lowest, highest = np.fmin.reduce(low), np.fmax.reduce(high)
    fills_a_turn = any(first <= lowest < first + 10 and first + 350 < highest <= first + 360 for first in (0, -180))
    leaps = np.fmax(high[1:], high[:-1]) - np.fmin(low[1:], low[:-1])
    wraps = np.count_nonzero(leaps > 330)
    crossings = np.count_nonzero((leaps > 120) & (leaps < 240))
    return bool(fills_a_turn and wraps >= FEWEST_WRAPS and wraps >= crossings)


def fit_max_silence(table: Table, sensor: str, machines: list[np.ndarray], window: int) -> int:
    """Returns twice the usual number of windows between a sensor's readings, or 0 if it has one in each."""
    has_reading = ~np.isnan(table[column_name(sensor, "mean")])
    if has_reading.all():
        return 0
    start = table.instants("start")
    positions = (trailing.grid_positions(start[rows], window, 0)[has_reading[rows]] for rows in machines)
    intervals = np.concatenate([np.diff(position) for position in positions])
    usual = int(np.quantile(intervals, 0.75)) if len(intervals) >= FEWEST_INTERVALS else 1
    return min(2 * usual, LONGEST_SILENCE) if usual > 1 else 0


def overdue(levels: np.ndarray, position: np.ndarray, max_silence: np.ndarray) -> np.ndarray:
    """Returns a mask, (sensors, windows), of where one machine's sensors have been silent for longer than usual."""
    # Where readings begin, or begin again after a gap, a slow sensor's turn is yet to come.
    begins = np.isnan(trailing.previous(position, position)) & (max_silence[:, None] > 0)
    return np.isnan(trailing.held(np.where(begins, 0, levels), position, max_silence))
