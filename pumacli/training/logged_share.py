"""The share of faults that a log holds. Priors, thresholds and the figures of `eval` all go by this one estimate."""

from dataclasses import dataclass

import numpy as np

# The share as believed beforehand, and its worth in faults. It is low, since the best of many cuts errs upwards.
SUPPOSED_SHARE, SUPPOSED_WORTH = 0.2, 4
FEWEST_FOR_A_WHOLE_LOG = 3


@dataclass(frozen=True)
class FlaggedBags:
    """Each has an entry for every bag. `episode` is -1 without a flag, and `follows` says that it adjoins the last.

    A stretch that touches a bag which `is_known`, as flagged or healthy, is no unlogged fault. The `unanswered` alerts
    that were left out of training may all be. Unless the log `may_be_whole`, its share is under 1.
    """

    episode: np.ndarray
    follows: np.ndarray
    is_known: np.ndarray
    unanswered: int = 0
    may_be_whole: bool = True

    def _counts(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Going down the ranking a bag at a time: the flagged episodes so far, and the stretches that no log has."""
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

    def alone_have(self, is_marked: np.ndarray) -> bool:
        """Whether each flagged episode has a bag of this mask, and no other stretch does."""
        found, unknown = (counts[is_marked.sum() - 1] for counts in self._counts(1.0 * is_marked))
        return bool(is_marked.any() and found == self.episode.max() + 1 and not unknown and self.may_be_whole)

    def logged_share(self, scores: np.ndarray) -> float:
        """About the flagged share of the highest stretches, and 1 where the logged ones outscore all else."""
        (found, unknown), episodes = self._counts(scores), self.episode.max() + 1
        if episodes >= FEWEST_FOR_A_WHOLE_LOG and not unknown[found.argmax()] and self.may_be_whole:
            return 1.0
        shares = (found + SUPPOSED_WORTH * SUPPOSED_SHARE) / (found + unknown + SUPPOSED_WORTH)
        return float(shares[2 * (found + unknown) >= episodes].max())  # the first few are mostly luck
