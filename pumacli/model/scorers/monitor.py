"""The scorer that reads the columns of the views, which are in standard deviations."""

from dataclasses import dataclass

import numpy as np

from pumacli.core.errors import require
from pumacli.model.scorers.base import Scorer

SORTED_CELLS = 2048  # so few are sorted sooner than they are narrowed down


def _highest_three(values: np.ndarray) -> np.ndarray:
    """Returns the three highest values along the first axis, in rising order.

    Of values that are paired off, only the best loser can be among them.
    """
    while len(values) > 3 and values.size > SORTED_CELLS:
        half = len(values) // 2
        one, other, odd = values[:half], values[half : 2 * half], values[2 * half :]
        values = np.concatenate([np.maximum(one, other), np.minimum(one, other).max(axis=0, keepdims=True), odd])
    return np.sort(values, axis=0)[-3:]


@dataclass(frozen=True)
class Monitor(Scorer):
    """Reads `columns`, (views, sensors). `directions` has 1 for high, -1 for low or 0 for either, for each sensor.

    Its score is the root mean square of the three leading sensors, averaged over the views.
    """

    columns: np.ndarray
    directions: np.ndarray

    def __post_init__(self) -> None:
        require(self.columns.shape[1:] == self.directions.shape and self.columns.min() >= 0, "a monitor has columns")

    def score_block(self, x: np.ndarray) -> np.ndarray:
        return self.of_views(x.T[self.columns.T]).mean(axis=0)

    def of_views(self, values: np.ndarray) -> np.ndarray:
        """Returns each view's score, (views, rows), from z-scores of (sensors, views, rows)."""
        directions = self.directions[:, None, None]
        if not directions.any():
            values = np.abs(values)
        elif directions.all():
            values = directions * values
        else:
            values = np.where(directions, directions * values, np.abs(values))
        if len(values) == 1:
            return values[0]
        return np.sqrt((np.maximum(_highest_three(values), 0) ** 2).mean(axis=0))
