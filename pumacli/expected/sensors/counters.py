"""Meters and run-hour counters. Their level only ever rises, so it would soon lie outside all that training saw."""

import numpy as np

from pumacli.core.table import Table
from pumacli.windows import trailing
from pumacli.windows.features.feature import column_name

FEWEST_RISES = 20
RISES_FOR_A_SLIP = 200  # a small fall, of which any noise would give many
RISES_FOR_A_DROP = 20  # a fall by half or more: a wrap, a reset or a dropout
FEWER_READINGS = 0.75  # of the window before: a counter has then had less time to count


def _steps(table: Table, sensor: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pair of windows on one machine: the highest reading of the first, and the extremes of the second."""
    low, high = table[column_name(sensor, "min")], table[column_name(sensor, "max")]
    machines = [rows[~np.isnan(low[rows])] for _, rows in table.machines()]
    earlier = np.concatenate([rows[:-1] for rows in machines])
    later = np.concatenate([rows[1:] for rows in machines])
    return high[earlier], low[later], high[later]


def only_rises(table: Table, sensor: str, machines: int) -> bool:
    """Whether no reading is below one of the window before, but for a few drops, and one slip on each machine."""
    before, low, high = _steps(table, sensor)
    rises = np.count_nonzero(high > before)
    drops = np.count_nonzero((low < before) & (low <= before / 2))
    slips = np.count_nonzero(low < before) - drops
    return bool(
        slips <= machines and rises >= np.max([FEWEST_RISES, RISES_FOR_A_SLIP * slips, RISES_FOR_A_DROP * drops])
    )


def starts_again(table: Table, sensor: str, machines: int) -> bool:
    """Whether it falls back again and again, and so stays within the range that training saw."""
    before, _, high = _steps(table, sensor)
    return bool(np.count_nonzero((high > 0) & (high <= before / 2)) > machines)


def glitches(table: Table, counter: str, position: np.ndarray, is_slow: bool) -> np.ndarray:
    """Where it wraps, is reset, drops out or is cut short; and the next window, whose change starts from there."""
    low, high = table[column_name(counter, "min")], table[column_name(counter, "max")]
    glitch = (low == 0) | (low < trailing.previous(high, position))
    if not is_slow:
        glitch |= np.isnan(trailing.previous(high, position))  # after a silence it may return late in the window
    if "readings" in table:
        glitch |= table["readings"] < FEWER_READINGS * trailing.previous(table["readings"], position)
    return glitch | (trailing.previous(glitch, position) > 0)


def slow_rate(counts: np.ndarray, position: np.ndarray, max_silence: int) -> np.ndarray:
    """A counter's rise in a window, since its last reading. Where it fell back, there is none."""
    read, rate = np.flatnonzero(~np.isnan(counts)), np.full(len(counts), np.nan)
    rise, windows = np.diff(counts[read]), np.diff(position[read])
    rate[read[1:]] = np.where((rise >= 0) & (windows <= max_silence), rise / windows, np.nan)
    return rate
