"""What every scorer provides."""

from abc import ABC, abstractmethod

import numpy as np

from pumacli.parallel import on_threads

# Small enough that a block's intermediate arrays stay in the processor's cache.
BLOCK_ROWS = 1024


class Scorer(ABC):
    """A dataclass of arrays, numbers, text and other scorers. A row's score depends on that row alone."""

    @abstractmethod
    def score_block(self, x: np.ndarray) -> np.ndarray:
        """(rows, features) of float64 -> (rows,). Higher means more anomalous."""

    def score(self, x: np.ndarray) -> np.ndarray:
        def score_from(start: int) -> np.ndarray:
            return self.score_block(np.ascontiguousarray(x[start : start + BLOCK_ROWS], dtype=np.float64))

        starts = range(0, len(x), BLOCK_ROWS)
        return np.concatenate([[], *(on_threads if len(starts) > 2 else map)(score_from, starts)])


def require(condition: object, what: str) -> None:
    """Guards a scorer's construction, so that a damaged file can never score."""
    if not condition:
        raise ValueError(what)


def sigmoid(logit: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logit))


def logit(probability: np.ndarray | float) -> np.ndarray:
    return np.log(probability) - np.log1p(-probability)


def squared_distances(x: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(rows, d), (points, d) -> (rows, points)."""
    points = points.astype(np.float64, copy=False)
    squares = x @ (-2 * points.T)
    squares += np.einsum("ij,ij->i", points, points)
    squares += np.einsum("ij,ij->i", x, x)[:, None]
    return np.maximum(squares, 0, out=squares)
