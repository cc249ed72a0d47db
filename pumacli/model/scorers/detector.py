"""A scorer together with the way in which it judges bags."""

from dataclasses import dataclass

import numpy as np

from pumacli.core.bags import Bags, Scores
from pumacli.core.errors import require
from pumacli.model.scorers.base import Scorer
from pumacli.model.scorers.pooling import POOLINGS

# In place of a pooling: the scorer reads each bag's per-feature minimum and maximum.
EXTREMES = "extremes"


def extremes(bags: Bags) -> np.ndarray:
    """Returns each bag's minimum and maximum of every feature, (bags, 2 * features)."""
    return np.hstack([np.minimum.reduceat(bags.x, bags.offsets[:-1]), np.maximum.reduceat(bags.x, bags.offsets[:-1])])


@dataclass(frozen=True)
class Detector:
    scorer: Scorer
    pooling: str = "top"
    bags_only: bool = False

    def __post_init__(self) -> None:
        require(self.pooling in POOLINGS or (self.pooling == EXTREMES and self.bags_only), "the pooling is known")

    @property
    def alert_column(self) -> str:
        """The column of alerts at the finest level that it scores."""
        return "bag_alert" if self.bags_only else "alert"

    @property
    def probability_column(self) -> str:
        return "bag_prob" if self.bags_only else "instance_prob"

    def score(self, bags: Bags) -> Scores:
        unscored = np.full(len(bags.x), np.nan)
        if self.pooling == EXTREMES:
            return Scores(unscored, self.scorer.score(extremes(bags)))
        instance = self.scorer.score(bags.x)
        return Scores(unscored if self.bags_only else instance, self.pool(instance, bags.offsets))

    def pool(self, instance: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        return POOLINGS[self.pooling](instance, offsets)
