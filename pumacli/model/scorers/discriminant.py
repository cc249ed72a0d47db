"""A linear scorer."""

from dataclasses import dataclass

import numpy as np

from pumacli.core.errors import require
from pumacli.core.numeric import arcsinh
from pumacli.model.scorers.base import Scorer


@dataclass(frozen=True)
class Discriminant(Scorer):
    """A weighted sum of the inverse hyperbolic sines of some `columns`, so that no outlier rules it."""

    columns: np.ndarray
    weights: np.ndarray
    intercept: float

    def __post_init__(self) -> None:
        require(self.columns.shape == self.weights.shape, "each column has a weight")

    def score_block(self, x: np.ndarray) -> np.ndarray:
        return self.weights @ arcsinh(x.T[self.columns]) + self.intercept
