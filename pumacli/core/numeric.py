"""Arithmetic that several layers share."""

from collections.abc import Iterator

import bottleneck
import numpy as np

SAMPLED_ROWS = 20_000
CACHED_CELLS = 2**15
MEDIAN_SIZE = 0.675  # of a standard normal value
MEAN_DEVIATION_TO_SIGMA = 1.25
NORMAL_QUANTILES = {0.9: 1.645, 0.995: 2.8}  # of its size


def cached_slices(rows: int, width: int) -> Iterator[slice]:
    """Returns slices of so few rows that they stay in the processor's cache from one step to the next."""
    step = CACHED_CELLS // max(width, 1) + 1
    return (slice(first, first + step) for first in range(0, rows, step))


def sigmoid(logit: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logit))


def logit(probability: np.ndarray | float) -> np.ndarray:
    return np.log(probability) - np.log1p(-probability)


def arcsinh(x: np.ndarray) -> np.ndarray:
    """Returns arcsinh, quicker than NumPy's where that is not vectorised. Near 0 only its absolute error is small."""
    size, largest = np.abs(x), 1e18 if x.dtype == np.float32 else 1e150  # whose square is finite
    result = np.square(np.minimum(size, largest, out=size))
    result += 1
    np.sqrt(result, out=result)
    result += size
    return np.copysign(np.log(result, out=result), x, out=result)


def quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Returns each sensor's quantile of (sensors, rows), or NaN if it has no value. Far quicker than `nanquantile`."""
    ordered = np.sort(values[:, :: values.shape[1] // SAMPLED_ROWS + 1], axis=1)
    places = np.round(share * np.maximum((~np.isnan(ordered)).sum(axis=1) - 1, 0)).astype(np.int64)
    return ordered[np.arange(len(values)), places]


def centre_and_spread(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each sensor's median and robust standard deviation.

    Faults in up to a tenth of the rows hardly move either. A sensor that mostly rests still has a spread.
    """
    centre = bottleneck.nanmedian(values, axis=1)
    sizes = np.abs(values - centre[:, None])
    return centre, np.fmax(quantile(sizes, 0.9) / NORMAL_QUANTILES[0.9], 0.6 * bottleneck.nanmean(sizes, axis=1))


def log_odds(probability: np.ndarray | float) -> np.ndarray:
    """The logit, kept finite."""
    return logit(np.clip(probability, 1e-300, 1 - 1e-16))
