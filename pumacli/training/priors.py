"""How common faults are, estimated from where the flagged bags fall among held-out scores.

Flags alone cannot settle this, so every estimate leans on a default where they are few.
"""

from dataclasses import dataclass

import numpy as np

from pumacli.bags import Bags
from pumacli.scorers.pooling import max_pool

PRIOR_WITHOUT_FLAGS = 0.02
USUAL_LABEL_FREQUENCY, USUAL_WORTH_IN_EPISODES = 0.3, 4
PEAK_TO_PRIOR = 3.0
HIGHEST_ESTIMATE = 0.5


@dataclass(frozen=True)
class Evidence:
    """Held-out scores at one level, as a column in `bags`, with the flags of those bags."""

    bags: Bags
    flagged: np.ndarray
    episodes: int

    @property
    def scores(self) -> np.ndarray:
        return self.bags.x

    @property
    def flagged_rows(self) -> np.ndarray:
        return self.flagged[self.bags.row_bag]


def label_frequency(bags: Evidence) -> float:
    """The share of faulty bags that are flagged: about the flagged share among the bags that score highest."""
    flagged = bags.flagged[np.argsort(-bags.scores, kind="stable")]
    lent = USUAL_WORTH_IN_EPISODES * flagged.sum() / bags.episodes
    shares = (np.cumsum(flagged) + lent * USUAL_LABEL_FREQUENCY) / (np.arange(1, len(flagged) + 1) + lent)
    return float(max(np.clip(shares[flagged.sum() - 1 :].max(), 0.05, 0.95), min(flagged.mean() / 0.9, 0.99)))


def culprit_share(rows: Evidence) -> float:
    """The share of a flagged bag's rows that are faulty: their excess over unflagged rows, where that is clearest."""
    flagged, unflagged = (np.sort(rows.scores[side]) for side in (rows.flagged_rows, ~rows.flagged_rows))
    cuts = np.quantile(unflagged, np.linspace(0.5, 0.995, 60))
    high, usual = (1 - np.searchsorted(side, cuts) / len(side) for side in (flagged, unflagged))
    clearest = np.argmax((high - usual - np.sqrt(usual * (1 - usual) / rows.episodes) / 2) / (usual + 0.005) ** 0.25)
    excess = (high - usual)[clearest] / max(1 - usual[clearest], 1e-9)
    return float(np.clip(excess, rows.flagged.sum() / len(flagged), 1))


def estimate_prior(rows: Evidence, bags: Evidence) -> float:
    """The geometric mean of two estimates, which err in different ways.

    One counts the culprits in flagged bags and scales up for the faults that went unflagged. The other takes the rows
    that outscore a typical flagged bag's peak for the top third of the faulty ones.
    """
    by_count = rows.flagged_rows.mean() * culprit_share(rows) / label_frequency(bags)
    peaks = max_pool(rows.scores, rows.bags.offsets)[rows.flagged]
    by_peak = PEAK_TO_PRIOR * np.median(1 - np.searchsorted(np.sort(rows.scores), peaks) / len(rows.scores))
    return float(np.sqrt(min(by_count, HIGHEST_ESTIMATE) * min(by_peak, HIGHEST_ESTIMATE)))


def bag_prior(rows: Evidence, bags: Evidence, prior: float) -> float:
    """The share of bags with a faulty row, given the share of faulty rows."""
    if (rows.bags.sizes == 1).all():
        return prior
    by_rank = (max_pool(rows.scores, rows.bags.offsets) >= np.quantile(rows.scores, 1 - prior)).mean()
    by_count = bags.flagged.mean() / label_frequency(bags) if bags.episodes else by_rank
    return float(np.clip(np.sqrt(by_rank * by_count), max(prior, bags.flagged.mean()), max(prior, 0.95)))
