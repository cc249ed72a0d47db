"""Scorers that measure how far a row lies from the training rows. None saturates: 5,000 sigma outranks 5."""

from dataclasses import dataclass

import numpy as np

from pumacli.errors import require
from pumacli.scorers.base import Scorer, squared_distances


@dataclass(frozen=True)
class Neighbours(Scorer):
    """The mean distance to the nearest `count` of `points`."""

    points: np.ndarray
    count: int

    def __post_init__(self) -> None:
        require(1 <= self.count <= len(self.points), "there are enough points")

    def score_block(self, x: np.ndarray) -> np.ndarray:
        return np.sqrt(squared_distances(x, self.points, nearest=self.count) + 1e-6).mean(axis=1)


@dataclass(frozen=True)
class Mahalanobis(Scorer):
    """The covariance has `variances` along the orthonormal `axes`, and `floor` in every other direction."""

    centre: np.ndarray
    axes: np.ndarray
    variances: np.ndarray
    floor: float

    def __post_init__(self) -> None:
        require(self.floor > 0 and (self.variances > 0).all(), "variances are positive")

    def score_block(self, x: np.ndarray) -> np.ndarray:
        centred = x - self.centre
        along = centred @ self.axes
        along *= along
        across = np.maximum(np.einsum("ij,ij->i", centred, centred) - along.sum(axis=1), 0)
        return np.sqrt(along @ (1 / self.variances) + across / self.floor + 1e-6)
