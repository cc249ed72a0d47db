"""The scorer that reads the columns of the views, which are in standard deviations."""

from dataclasses import dataclass

import numpy as np

from pumacli.errors import require
from pumacli.scorers.base import Scorer

LEADING_SENSORS = 3


@dataclass(frozen=True)
class Monitor(Scorer):
    """Reads `columns`, (views, sensors). `directions` has 1 for high, -1 for low or 0 for either, for each sensor.

    Its score is the root mean square of the leading sensors, averaged over the views.
    """

    columns: np.ndarray
    directions: np.ndarray

    def __post_init__(self) -> None:
        require(self.columns.shape[1:] == self.directions.shape and self.columns.min() >= 0, "a monitor has columns")

    def score_block(self, x: np.ndarray) -> np.ndarray:
        values = x.take(self.columns, axis=1)
        if self.directions.any():
            values = np.where(self.directions == 0, np.abs(values), self.directions * values)
        else:
            np.abs(values, out=values)
        if len(self.directions) == 1:
            return values[..., 0].mean(axis=1)
        values.partition(-min(LEADING_SENSORS, len(self.directions)), axis=2)
        leading = values[..., -LEADING_SENSORS:]
        return np.sqrt((np.maximum(leading, 0) ** 2).mean(axis=2)).mean(axis=1)
