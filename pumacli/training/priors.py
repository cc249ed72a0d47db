"""How common faults are, and what share of them a log holds, from where flagged bags fall among held-out scores.

Flags alone cannot settle this, so every estimate leans on a default where they are few. Priors, thresholds and the
figures of `eval` all go by the one estimate of the logged share.
"""

from dataclasses import dataclass

import numpy as np

from pumacli.core.bags import Bags
from pumacli.model.scorers.pooling import max_pool

PRIOR_WITHOUT_FLAGS = 0.02
PEAK_TO_PRIOR = 3.0
HIGHEST_IN_A_TABLE = 0.5
HIGHEST_IN_A_SERIES = 0.15  # a plant that was at fault more often has since been mended, or logs its seasons
HIGHEST_BAG_PRIOR = 0.95
# The logged share as believed beforehand, and its weight in faults. It is low: the best of many cuts errs upwards.
PRIOR_SHARE, PRIOR_WEIGHT = 0.2, 4
FEWEST_FOR_A_WHOLE_LOG = 3


@dataclass(frozen=True)
class HeldOutBags:
    """Held-out scores at one level, as a column in `bags`, with the flags of those bags."""

    bags: Bags
    flagged: np.ndarray
    episodes: int

    @classmethod
    def of_bags(cls, scores: np.ndarray, flagged: np.ndarray, episodes: int) -> "HeldOutBags":
        """Makes the bag level, where each bag has one score."""
        return cls(Bags(scores, np.arange(len(scores) + 1)), flagged, episodes)

    @property
    def scores(self) -> np.ndarray:
        return self.bags.x

    @property
    def flagged_rows(self) -> np.ndarray:
        return self.flagged[self.bags.row_bag]

    @property
    def peaks(self) -> np.ndarray:
        """The highest score in each bag."""
        return max_pool(self.scores, self.bags.offsets)


def share_reaching(ascending: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    return 1 - np.searchsorted(ascending, cuts) / len(ascending)


def culprit_share(rows: HeldOutBags) -> float:
    """The share of a flagged bag's rows that are faulty: their excess over unflagged rows, where that is clearest."""
    flagged = np.sort(rows.scores[rows.flagged_rows])
    unflagged = np.sort(rows.scores[~rows.flagged_rows])
    cuts = np.quantile(unflagged, np.linspace(0.5, 0.995, 60))
    usual = share_reaching(unflagged, cuts)
    excess = share_reaching(flagged, cuts) - usual
    standard_error = np.sqrt(usual * (1 - usual) / rows.episodes)
    clearest = np.argmax((excess - standard_error / 2) / (usual + 0.005) ** 0.25)
    share = excess[clearest] / max(1 - usual[clearest], 1e-9)
    one_in_each_bag = rows.flagged.sum() / len(flagged)
    return float(np.clip(share, one_in_each_bag, 1))


def estimate_prior(rows: HeldOutBags, logged_share: float, highest: float) -> float:
    """Returns the share of faulty rows: the geometric mean of two estimates, which err in different ways.

    One counts the culprits in flagged bags and scales up for the faults that went unflagged. The other takes the rows
    that outscore a typical flagged bag's peak for the top third of the faulty ones.
    """
    by_count = rows.flagged_rows.mean() * culprit_share(rows) / logged_share
    by_peak = PEAK_TO_PRIOR * np.median(share_reaching(np.sort(rows.scores), rows.peaks[rows.flagged]))
    return float(np.sqrt(min(by_count, highest) * min(by_peak, highest)))


def bag_prior(rows: HeldOutBags, bags: HeldOutBags, prior: float, logged_share: float) -> float:
    """The share of bags with a faulty row, given the share of faulty rows."""
    if (rows.bags.sizes == 1).all():
        return prior
    by_rank = (rows.peaks >= np.quantile(rows.scores, 1 - prior)).mean()
    by_count = bags.flagged.mean() / logged_share if bags.episodes else by_rank
    lowest = max(prior, bags.flagged.mean())
    highest = max(prior, HIGHEST_BAG_PRIOR)
    return float(np.clip(np.sqrt(by_rank * by_count), lowest, highest))


def bag_prior_from_flags(bags: HeldOutBags, logged_share: float) -> float:
    """The share of faulty bags, where there is no share of faulty rows to go by."""
    return min(bags.flagged.mean() / logged_share, HIGHEST_BAG_PRIOR)


@dataclass(frozen=True)
class FlaggedBags:
    """What a log says of each bag. `episode` is -1 without a flag, and `follows` says that it adjoins the last.

    A stretch that touches a bag which `is_known`, as flagged or healthy, is no unlogged fault. The `unanswered` alerts
    that were left out of training may all be. Unless the log `may_be_whole`, its share is under 1.
    """

    episode: np.ndarray
    follows: np.ndarray
    is_known: np.ndarray
    unanswered: int = 0
    may_be_whole: bool = True

    def _counts(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Counts the flagged episodes and the unlogged stretches so far, going down the ranking a bag at a time."""
        bags, place = len(scores), np.argsort(np.argsort(-scores, kind="stable"))
        firsts = np.full(self.episode.max() + 1, bags)
        np.minimum.at(firsts, self.episode[self.episode >= 0], place[self.episode >= 0])
        # Each unknown bag begins a stretch, and each pair of neighbours joins two. Known bags are there from the start.
        place = np.where(self.is_known, -1, place)
        joins = np.maximum(place[1:], place[:-1])[self.follows[1:]]
        found, begun, joined = (
            np.cumsum(np.bincount(places[places >= 0], minlength=bags)[:bags]) for places in (firsts, place, joins)
        )
        return found, np.maximum.accumulate(np.maximum(begun - joined, 0)) + self.unanswered

    def match_exactly(self, is_marked: np.ndarray) -> bool:
        """Whether each flagged episode has a bag of this mask, and no other stretch does."""
        found, unknown = (counts[is_marked.sum() - 1] for counts in self._counts(is_marked.astype(np.float64)))
        return bool(is_marked.any() and found == self.episode.max() + 1 and not unknown and self.may_be_whole)

    def logged_share(self, scores: np.ndarray) -> float:
        """Estimates the logged share from that of the highest stretches. It is 1 if logged ones outscore all else."""
        (found, unknown), episodes = self._counts(scores), self.episode.max() + 1
        if episodes >= FEWEST_FOR_A_WHOLE_LOG and not unknown[found.argmax()] and self.may_be_whole:
            return 1.0
        shares = (found + PRIOR_WEIGHT * PRIOR_SHARE) / (found + unknown + PRIOR_WEIGHT)
        return float(shares[2 * (found + unknown) >= episodes].max())  # the first few are mostly luck
