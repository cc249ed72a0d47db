"""Instances grouped into bags, and the scores given to both."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Bags:
    """Rows in bags: bag `i` holds `x[offsets[i]:offsets[i + 1]]`. No bag is empty."""

    x: np.ndarray
    offsets: np.ndarray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def row_bag(self) -> np.ndarray:
        """The bag of each row."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def rows_of(self, bags: np.ndarray) -> np.ndarray:
        """The row numbers of the bags with these numbers, in that order."""
        sizes = self.sizes[bags]
        return np.repeat(self.offsets[bags] - offsets_of(sizes)[:-1], sizes) + np.arange(sizes.sum())

    def take(self, bags: np.ndarray) -> "Bags":
        return Bags(self.x[self.rows_of(bags)], offsets_of(self.sizes[bags]))


@dataclass(frozen=True)
class Scores:
    """Scores of instances and bags; higher is more anomalous. A method for bags alone gives NaN for every instance."""

    instance: np.ndarray
    bag: np.ndarray


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def run_offsets(keys: np.ndarray) -> np.ndarray:
    """Offsets of the runs of equal neighbours in `keys`."""
    if not len(keys):
        return np.zeros(1, dtype=np.int64)
    return np.concatenate([[0], np.flatnonzero(keys[1:] != keys[:-1]) + 1, [len(keys)]])
