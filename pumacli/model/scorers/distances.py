"""Scorers that measure how far a row lies from the training rows. None saturates: 5,000 sigma outranks 5."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pumacli.core.errors import require
from pumacli.model.scorers.base import Scorer


@dataclass(frozen=True)
class Neighbours(Scorer):
    """The mean distance to the nearest `count` of `points`."""

    points: np.ndarray
    count: int

    def __post_init__(self) -> None:
        require(1 <= self.count <= len(self.points), "there are enough points")

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The terms of |x - point|^2 that are known beforehand: the factors of x, and the constants."""
        points = self.points.astype(np.float64)
        return -2 * points.T, np.einsum("ij,ij->i", points, points)

    def score_block(self, x: np.ndarray) -> np.ndarray:
        factors, constants = self._terms
        squares = x @ factors
        squares += constants
        squares.partition(self.count - 1, axis=1)
        nearest = squares[:, : self.count] + np.einsum("ij,ij->i", x, x)[:, None]
        return np.sqrt(np.maximum(nearest, 0) + 1e-6).mean(axis=1)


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
