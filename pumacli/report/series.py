"""Times and numbers, in the compact form in which a page holds them."""

import numpy as np

from pumacli.core.clock.durations import SECOND
from pumacli.core.clock.zones import offsets_at


def on_the_clock(instants: np.ndarray, zone: str | None) -> np.ndarray:
    """Returns the times in seconds, as the plant's clocks show them. The reader's browser may be in another zone."""
    return np.round((instants + offsets_at(instants, zone)) / SECOND, 3)


def steps(places: np.ndarray) -> list[float | None]:
    """Returns the first place, and then the distance of each from the one before."""
    return numbers(np.diff(places, prepend=0), decimals=3)


def numbers(values: np.ndarray, decimals: int) -> list[float | None]:
    """Returns the values rounded for JSON: None stands for NaN, and whole numbers lose their ".0"."""
    rounded = np.round(values.astype(np.float64), decimals)
    known = np.where(np.isfinite(rounded), rounded, None).tolist()  # type: ignore[call-overload]
    return [int(value) if value is not None and value.is_integer() else value for value in known]


def highest_rows(values: np.ndarray, most: int) -> np.ndarray:
    """Returns the highest row in each of `most` stretches at most, so that thinning loses no peak."""
    size = max(-(-len(values) // most), 1)
    padded = np.pad(np.nan_to_num(values, nan=-np.inf), (0, -len(values) % size), constant_values=-np.inf)
    return np.arange(0, len(values), size) + padded.reshape(-1, size).argmax(axis=1)
