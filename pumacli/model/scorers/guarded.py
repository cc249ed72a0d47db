"""A scorer under which what is gross always alerts."""

from dataclasses import dataclass

import numpy as np

from pumacli.core.errors import require
from pumacli.model.scorers.base import Scorer

GROSS_SLOPE = 4.0


def excess_over(limits: np.ndarray, z_scores: np.ndarray) -> np.ndarray:
    """Returns each row's largest z-score, as a multiple of its column's limit. From 1, the row is gross."""
    return (np.abs(z_scores) / limits).max(axis=1)


@dataclass(frozen=True)
class Bounds:
    """A limit on the size of each of some `columns` of a model's inputs."""

    columns: np.ndarray
    limits: np.ndarray

    def __post_init__(self) -> None:
        require(self.columns.shape == self.limits.shape and (self.limits > 0).all(), "each column has a limit")


@dataclass(frozen=True)
class Guarded(Scorer):
    """Scores at least `floor` where any of `columns` passes its limit, whatever `inner` has learned to watch."""

    inner: Scorer
    columns: np.ndarray
    limits: np.ndarray
    floor: float

    def __post_init__(self) -> None:
        require(self.columns.shape == self.limits.shape and (self.limits > 0).all(), "each column has a limit")

    def score_block(self, x: np.ndarray) -> np.ndarray:
        excess = excess_over(self.limits, x.T[self.columns].T)
        gross = np.where(excess >= 1, self.floor + GROSS_SLOPE * np.log(np.maximum(excess, 1)), -np.inf)
        return np.maximum(self.inner.score_block(x), gross)
