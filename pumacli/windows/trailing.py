"""Sums, means and medians over the stretch of time that leads up to each window. None of them looks ahead.

Values are (series, windows) for one machine, with NaN where there is none. Lengths count windows of the grid.
"""

import bottleneck
import numpy as np

from pumacli.core.table import as_slice

DENSE_CELLS = 2**22
LONGEST_FLAT = 256  # windows: no rule looks further back for a sensor that stands still
SHORTEST_BAG, LONGEST_BAG = 8, 288  # in windows, as far as time scales go


def time_scale(bag: int) -> int:
    """Returns the windows that a bag of so many counts as, wherever it sets how far to look back."""
    return int(np.clip(bag, SHORTEST_BAG, LONGEST_BAG))


def grid_positions(start: np.ndarray, window: int, longest: int) -> np.ndarray:
    """Returns each window's place on the grid. A gap counts for at most `longest`, since nothing looks past that."""
    steps = np.clip(np.round(np.diff(start) / window), 1, longest + 1)
    return np.concatenate([[0], np.cumsum(steps)]).astype(np.int64)


def past_medians(values: np.ndarray, position: np.ndarray, length: int) -> np.ndarray:
    """Returns the median over the `length` grid positions before each window's own, or NaN."""
    medians, span = np.empty_like(values), position[-1] + 1
    step = max(DENSE_CELLS // span, 1)
    for first in range(0, len(values), step):
        dense = np.full((len(values[first : first + step]), span + 1), np.nan)
        dense[:, as_slice(position + 1)] = values[first : first + step]
        moving = bottleneck.move_median(dense, min(length, span), min_count=1)
        medians[first : first + step] = moving[:, as_slice(position)]
    return medians


class RunningSums:
    """Gives sums over stretches of any length, from one pass over the values."""

    def __init__(self, values: np.ndarray, position: np.ndarray) -> None:
        self.position = position
        self.running = np.zeros((len(values), len(position) + 1))
        known = np.where(np.isnan(values), 0, values) if values.dtype.kind == "f" else values
        np.cumsum(known, axis=1, out=self.running[:, 1:])

    def over(self, length: int, before: int = 0) -> np.ndarray:
        """Returns the sums over `length` positions, the last of which lies `before` each window's own."""
        return self._until(before) - self._until(before + length)

    def _until(self, before: int) -> np.ndarray:
        if not before:
            return self.running[:, 1:]
        return self.running.take(self._ends(before), axis=1, mode="clip")

    def _ends(self, before: int) -> np.ndarray:
        """Returns how many windows lie at least so far before each. It may be out of range, which `take` clips."""
        if self.position[-1] - self.position[0] < len(self.position):  # no gaps
            return np.arange(1 - before, len(self.position) + 1 - before)
        return np.searchsorted(self.position, self.position - before, "right")


def sums(values: np.ndarray, position: np.ndarray, length: int, before: int = 0) -> np.ndarray:
    return RunningSums(values, position).over(length, before)


def counts(mask: np.ndarray, position: np.ndarray, length: int, before: int = 0) -> np.ndarray:
    """Returns the `sums` of a mask. Mostly it is the same for all series, and then one row stands for all."""
    return sums(mask[:1] if (mask == mask[:1]).all() else mask, position, length, before)


def means(values: np.ndarray, position: np.ndarray, length: int, before: int = 0) -> np.ndarray:
    """Returns the means over the same positions as `RunningSums.over`; 0 where they hold no value."""
    return sums(values, position, length, before) / np.maximum(counts(~np.isnan(values), position, length, before), 1)


def maxima(values: np.ndarray, position: np.ndarray, length: int) -> np.ndarray:
    """Returns the maxima over `length` positions up to each window's own. It is quick for a short length."""
    found = values.copy()
    for back in range(1, length):
        is_within = position[back:] - position[:-back] < length
        np.fmax(found[:, back:], values[:, :-back], out=found[:, back:], where=is_within)
    return found


def previous(values: np.ndarray, position: np.ndarray) -> np.ndarray:
    """Returns the value of the window just before, or NaN."""
    shifted = np.full(values.shape, np.nan)
    shifted[..., 1:] = np.where(np.diff(position) == 1, values[..., :-1], np.nan)
    return shifted


def held(values: np.ndarray, position: np.ndarray, max_silence: np.ndarray) -> np.ndarray:
    """Returns each series with its last value standing in for up to `max_silence` missing ones."""
    if not max_silence.any():
        return values
    last = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(position))), axis=1)
    is_fresh = position - position[last] <= max_silence[:, None]
    return np.where(is_fresh, np.take_along_axis(values, last, axis=1), np.nan)


def same_time_medians(
    values: np.ndarray, day: np.ndarray, slot: np.ndarray, days: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the median at each window's `slot` of the day over the `days` before, and how many of those had one."""
    day = np.concatenate([[0], np.cumsum(np.clip(np.diff(day), 0, days + 1))])
    medians, seen, span = np.zeros_like(values), np.zeros_like(values), day[-1] + 2
    cell, length = slot * span + day, min(days, span)
    for i, series in enumerate(values if days else ()):
        dense = np.full((slot.max() + 1, span), np.nan)
        dense.ravel()[cell + 1] = series
        medians[i] = bottleneck.move_median(dense, length, min_count=1).take(cell)
        seen[i] = bottleneck.move_sum(1.0 - np.isnan(dense), length, min_count=1).take(cell)
    return medians, seen


def flat_runs(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Returns for how many windows in a row, up to and including each, a sensor has shown one value."""
    flat, index = low == high, np.arange(low.shape[-1])
    if not flat.any():
        return np.zeros(flat.shape, dtype=np.int64)
    continues = np.zeros_like(flat)
    continues[..., 1:] = flat[..., 1:] & flat[..., :-1] & (low[..., 1:] == low[..., :-1])
    return np.where(flat, index + 1 - np.maximum.accumulate(np.where(continues, 0, index), axis=-1), 0)
