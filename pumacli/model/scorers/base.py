"""What every scorer provides."""

from abc import ABC, abstractmethod

import numpy as np

from pumacli.core.parallel import on_threads

# Small enough that a block's intermediate arrays stay in the processor's cache.
BLOCK_ROWS, BLOCK_CELLS = 1024, 2**22


class Scorer(ABC):
    """A dataclass of arrays, numbers, text and other scorers. A row's score depends on that row alone."""

    @abstractmethod
    def score_block(self, x: np.ndarray) -> np.ndarray:
        """Returns a score for each row of `x`, (rows, features) of float64. Higher means more anomalous.

        A model's inputs lie column by column, so `x.T[columns]` is the quick way to read some.
        """

    def on(self, machine: str) -> "Scorer":
        """Returns the scorer for this machine. Most score all machines alike."""
        return self

    def score(self, x: np.ndarray) -> np.ndarray:
        step = min(BLOCK_ROWS, BLOCK_CELLS // max(x.shape[1], 1) + 1)

        def score_from(start: int) -> np.ndarray:
            return self.score_block(x[start : start + step].astype(np.float64, copy=False))

        return np.concatenate([[], *on_threads(score_from, range(0, len(x), step))])


def squared_distances(x: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Returns (rows, points), from `x` of (rows, d) and `points` of (points, d)."""
    points = points.astype(np.float64, copy=False)
    squares = x @ (-2 * points.T)
    squares += np.einsum("ij,ij->i", points, points)
    squares += np.einsum("ij,ij->i", x, x)[:, None]
    return np.maximum(squares, 0, out=squares)
