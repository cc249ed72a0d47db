"""A scorer that stays quiet about the like of dismissed alerts."""

from dataclasses import dataclass, replace

import numpy as np

from pumacli.core.errors import require
from pumacli.model.scorers.base import Scorer

BACKGROUND = 5.0  # standard deviations, which some column or other reaches in a healthy window


def within_envelope(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Returns a mask of the rows whose largest z-score the envelope explains, with no other clear one outside it."""
    leading = np.abs(values).argmax(axis=1)
    largest = values[np.arange(len(values)), leading]
    is_inside = (values >= np.minimum(low, -BACKGROUND)) & (values <= np.maximum(high, BACKGROUND))
    return (low[leading] <= largest) & (largest <= high[leading]) & is_inside.all(axis=1)


@dataclass(frozen=True)
class Dismissing(Scorer):
    """Scores at most `ceiling` within an envelope. `low` and `high` are (envelopes, `columns`), and 0 where calm.

    Each holds for one of `machines`, or for all if that is empty.
    """

    inner: Scorer
    columns: np.ndarray
    low: np.ndarray
    high: np.ndarray
    ceiling: float
    machines: list[str]

    def __post_init__(self) -> None:
        require(self.low.shape == self.high.shape and self.low.shape[1:] == self.columns.shape, "envelopes are whole")

    def on(self, machine: str) -> Scorer:
        if not self.machines:
            return self
        is_own = np.array(self.machines) == machine
        return replace(self, low=self.low[is_own], high=self.high[is_own], machines=[]) if is_own.any() else self.inner

    def covers(self, x: np.ndarray) -> np.ndarray:
        """Returns a mask of the rows that lie within some envelope."""
        values, is_covered = x[:, self.columns], np.zeros(len(x), dtype=bool)
        for low, high in zip(self.low, self.high, strict=True):
            is_covered |= within_envelope(values, low, high)
        return is_covered

    def score_block(self, x: np.ndarray) -> np.ndarray:
        scores = self.inner.score_block(x)
        rows = np.flatnonzero(scores > self.ceiling)
        scores[rows[self.covers(x[rows])]] = self.ceiling
        return scores
