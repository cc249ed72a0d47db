"""Each window's count, mean, spread and extremes, in a form that merges across blocks without losing precision."""

import numpy as np

from pumacli.core.bags import run_offsets
from pumacli.core.numeric import cached_slices
from pumacli.io.readings.chunks import Chunk
from pumacli.windows.grid import Grid

# Moments are (PLANES, sensors, windows). SQUARES is the weighted sum of squared distances from MEAN.
ROWS, WEIGHT, MEAN, SQUARES, LOW, HIGH = range(6)
PLANES = 6


def _reduce(values: np.ndarray, weights: np.ndarray | None, offsets: np.ndarray) -> np.ndarray:
    """Returns the moments but for ROWS. `values` is NaN wherever `weights` is 0; without weights, each counts once."""
    firsts, sizes = offsets[:-1], np.diff(offsets)
    moments = np.zeros((PLANES, len(values), len(firsts)))
    low, high = np.fmin.reduceat(values, firsts, axis=1), np.fmax.reduceat(values, firsts, axis=1)
    moments[LOW], moments[HIGH] = low, high
    # Measured from the lowest value, a flat window comes out exactly flat, and a large level costs no digits.
    rise = values - np.repeat(low, sizes, axis=1)
    if weights is not None:
        rise[weights == 0] = 0
    moments[WEIGHT] = sizes if weights is None else np.add.reduceat(weights, firsts, axis=1)
    mean_rise = np.add.reduceat(rise if weights is None else rise * weights, firsts, axis=1)
    mean_rise /= np.where(moments[WEIGHT] > 0, moments[WEIGHT], 1)
    rise -= np.repeat(mean_rise, sizes, axis=1)
    rise *= rise if weights is None else rise * weights
    moments[MEAN], moments[SQUARES] = low + mean_rise, np.add.reduceat(rise, firsts, axis=1)
    return moments


def sampled(chunk: Chunk, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Returns the window starts and moments of readings in time order."""
    starts = grid.floor(chunk.times)
    offsets, valid = run_offsets(starts), np.isfinite(chunk.values)
    if valid.all():
        parts = [_reduce(chunk.values[some], None, offsets) for some in cached_slices(*valid.shape)]
        moments = np.concatenate(parts, axis=1)
        moments[ROWS] = np.diff(offsets)
    else:
        moments = _reduce(np.where(valid, chunk.values, np.nan), valid.astype(np.float64), offsets)
        moments[ROWS] = np.add.reduceat(valid.any(axis=0), offsets[:-1], dtype=np.int64)
    return starts[offsets[:-1]], moments


def held(times: np.ndarray, values: np.ndarray, until: int, hold: int, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Returns the same for one sensor whose values stand until the next, for `hold` at most, and weigh as long."""
    expiries = np.minimum(times + hold, np.append(times[1:], until))
    breaks = np.flatnonzero(expiries[:-1] < times[1:])
    spans = zip(times[np.append(0, breaks + 1)], expiries[np.append(breaks, -1)], strict=True)
    points = np.unique(np.concatenate([times, expiries, *(grid.edges(int(a), int(b))[1:] for a, b in spans)]))
    standing = np.searchsorted(times, points, side="right") - 1
    valid = (points < expiries[standing]) & np.isfinite(values[standing])
    weights = np.where(valid, np.diff(points, append=points[-1]), 0) / grid.length
    starts = grid.floor(points)
    offsets = run_offsets(starts)
    moments = _reduce(np.where(valid, values[standing], np.nan)[None], weights[None], offsets)
    moments[ROWS] = np.add.reduceat(valid & (points == times[standing]), offsets[:-1], dtype=np.int64)
    return starts[offsets[:-1]], moments


def empty(sensors: int, windows: int) -> np.ndarray:
    moments = np.zeros((PLANES, sensors, windows))
    moments[[MEAN, LOW, HIGH]] = np.nan
    return moments


def merge(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Returns the moments of two sets of readings together (Chan, Golub and LeVeque)."""
    weight = a[WEIGHT] + b[WEIGHT]
    share = b[WEIGHT] / np.where(weight > 0, weight, 1)
    delta = np.nan_to_num(b[MEAN] - a[MEAN])
    mean = np.where(a[WEIGHT] > 0, a[MEAN] + delta * share, b[MEAN])
    squares = a[SQUARES] + b[SQUARES] + delta * delta * a[WEIGHT] * share
    return np.stack([a[ROWS] + b[ROWS], weight, mean, squares, np.fmin(a[LOW], b[LOW]), np.fmax(a[HIGH], b[HIGH])])
