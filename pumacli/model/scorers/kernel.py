"""Weighted sums of kernels."""

from dataclasses import dataclass

import numpy as np

from pumacli.core.errors import require
from pumacli.model.scorers.base import Scorer, squared_distances

KERNELS = ("gaussian", "polynomial")


def kernel_matrix(x: np.ndarray, centres: np.ndarray, kind: str, gamma: float, degree: int = 1) -> np.ndarray:
    if kind == "gaussian":
        return np.exp(-gamma * squared_distances(x, centres))
    return (gamma * (x @ centres.T) + 1) ** degree


@dataclass(frozen=True)
class Kernel(Scorer):
    kind: str
    centres: np.ndarray
    weights: np.ndarray
    bias: float
    gamma: float
    degree: int = 1

    def __post_init__(self) -> None:
        require(self.kind in KERNELS and self.gamma > 0 and 1 <= self.degree <= 5, "the kernel is known")

    def score_block(self, x: np.ndarray) -> np.ndarray:
        return kernel_matrix(x, self.centres, self.kind, self.gamma, self.degree) @ self.weights + self.bias
