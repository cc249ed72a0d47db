"""ECOD (Li et al. 2022) on frozen distributions, so that a row's score ignores the rest of its batch."""

from dataclasses import dataclass

import numpy as np

from pumacli.core.errors import require
from pumacli.model.scorers.base import Scorer

MOST_VALUES = 4096


@dataclass(frozen=True)
class Ecod(Scorer):
    """`columns` is (features, values), each ascending."""

    columns: np.ndarray

    def __post_init__(self) -> None:
        require(self.columns.ndim == 2 and (np.diff(self.columns) >= 0).all(), "ECOD's columns are sorted")

    @classmethod
    def fit(cls, x: np.ndarray) -> "Ecod":
        kept = np.linspace(0, len(x) - 1, min(len(x), MOST_VALUES)).round().astype(int)
        return cls(np.sort(x, axis=0)[kept].T)

    def score_block(self, x: np.ndarray) -> np.ndarray:
        total, size = np.zeros(len(x)), self.columns.shape[1]
        for column, values in zip(self.columns, x.T.astype(self.columns.dtype), strict=True):
            # The row counts itself, as it does in PyOD when scored alone.
            below, above = np.searchsorted(column, values, "right"), size - np.searchsorted(column, values, "left")
            total -= np.log((np.minimum(below, above) + 1) / (size + 1))
        return total
