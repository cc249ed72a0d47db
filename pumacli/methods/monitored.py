"""Brings the methods that want a label for each row to a series, whose faults are rare and seldom alike.

Rows are described by monitors on the views. The hidden positives are sought among the odd rows alone, as nearly all
others are healthy. The classifier is linear with no negative weight, so a fault of a new kind still scores high.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from pumacli.core.numeric import sigmoid
from pumacli.methods.monitors.tails import Tails
from pumacli.methods.shared.members import Member
from pumacli.methods.shared.nets import tensor
from pumacli.methods.shared.sample import Sample
from pumacli.methods.task import FOLDS, Fit, Task
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.pooling import max_pool

ODD_SHARE = 0.03  # of the unflagged rows, unless --prior says otherwise
ODD_FOR_EACH_HIDDEN = 3
FEWEST_ODD, MOST_ODD, MOST_LABELLED, MOST_UNLABELED = 12, 3000, 2000, 8000
CULPRIT_ROUNDS = 3
PULL = 1.0  # towards the weights that need no flags

# From a sample of labelled and odd rows to rows like its hidden positives, or to evidence on each of its odd rows.
Finder = Callable[[Sample], np.ndarray]


def balanced_risk(
    parameters: np.ndarray, positives: np.ndarray, unlabeled: np.ndarray, start: np.ndarray
) -> tuple[float, np.ndarray]:
    """The logistic loss with both sides weighted alike, plus the pull towards `start`; and its gradient."""
    bias, weights = parameters[0], parameters[1:]
    high, low = positives @ weights + bias, unlabeled @ weights + bias
    risk = np.logaddexp(0, -high).mean() + np.logaddexp(0, low).mean() + PULL * np.sum((weights - start) ** 2)
    by_high, by_low = -sigmoid(-high) / len(high), sigmoid(low) / len(low)
    by_weights = by_high @ positives + by_low @ unlabeled + 2 * PULL * (weights - start)
    return risk, np.append(by_high.sum() + by_low.sum(), by_weights)


def _weights(positives: np.ndarray, unlabeled: np.ndarray, start: np.ndarray) -> np.ndarray:
    if not (len(positives) and len(unlabeled)):
        return start
    bounds = [(None, None), *[(0, None)] * len(start)]
    first = np.append(-(positives @ start).mean() / 2, start)
    return minimize(balanced_risk, first, (positives, unlabeled, start), "L-BFGS-B", jac=True, bounds=bounds).x[1:]


@dataclass(frozen=True)
class Monitored:
    """`odd` and `unlabeled` are numbers of unflagged rows: the oddest, and a sample of them all."""

    task: Task
    tails: Tails
    odd: np.ndarray
    unlabeled: np.ndarray

    @classmethod
    def of(cls, task: Task) -> "Monitored":
        tails, unflagged = Tails.of(task), np.flatnonzero(~task.flagged_rows)
        share = min(ODD_FOR_EACH_HIDDEN * task.prior, 0.5) if task.prior else ODD_SHARE
        candidates = unflagged[~task.healthy_rows[unflagged]]
        candidates = candidates if len(candidates) >= FEWEST_ODD else unflagged
        oddest_first = candidates[np.argsort(-tails.x[candidates] @ tails.without_flags, kind="stable")]
        odd = task.sample(np.sort(oddest_first[: max(round(share * len(candidates)), FEWEST_ODD)]), MOST_ODD)
        return cls(task, tails, odd, task.sample(unflagged, MOST_UNLABELED))

    def culprits(self, is_used: np.ndarray) -> np.ndarray:
        """Among the rows in this mask: each flagged bag's oddest row, and any other as high as the odd ones."""
        task, x, start = self.task, self.tails.x, self.tails.without_flags

        def oddest_by(weights: np.ndarray) -> np.ndarray:
            scores = x @ weights
            limit = np.minimum(max_pool(scores, task.bags.offsets), np.quantile(scores[self.unlabeled], 1 - ODD_SHARE))
            return np.flatnonzero(is_used & task.flagged_rows & (scores >= limit[task.bags.row_bag]))

        rows = oddest_by(start)
        for _ in range(CULPRIT_ROUNDS - 1):
            rows = oddest_by(_weights(x[rows], x[self.unlabeled], start))
        return task.sample(rows, MOST_LABELLED)

    def sample(self, culprits: np.ndarray) -> Sample:
        labelled, odd = (tensor(self.tails.standard(rows), self.task.device) for rows in (culprits, self.odd))
        share = len(labelled) / (len(labelled) + len(odd))
        return Sample(labelled, odd, share, share + (1 - share) / ODD_FOR_EACH_HIDDEN)

    def whole_sample(self) -> Sample:
        return self.sample(self.culprits(np.ones(len(self.tails.x), dtype=bool)))

    def fit_on_picks(self, evidence_of: Finder) -> Fit:
        def learn(culprits: np.ndarray, is_used: np.ndarray) -> np.ndarray:
            order = np.argsort(-evidence_of(self.sample(culprits)), kind="stable")
            picks = self.odd[order[: len(order) // ODD_FOR_EACH_HIDDEN]]
            rest = np.setdiff1d(self.unlabeled, picks)
            return self._learn(culprits, self.tails.x[picks[is_used[picks]]], rest[is_used[rest]])

        return self._cross_fit(learn)

    def fit_on_generated(self, generate: Finder) -> Fit:
        def learn(culprits: np.ndarray, is_used: np.ndarray) -> np.ndarray:
            generated = self.tails.from_standard(generate(self.sample(culprits)))
            return self._learn(culprits, generated, self.unlabeled[is_used[self.unlabeled]])

        return self._cross_fit(learn)

    def _learn(self, culprits: np.ndarray, hidden: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """The hidden positives are guesses, so they never outweigh the labelled rows."""
        hidden = hidden[self.task.sample(np.arange(len(hidden)), len(culprits))]
        return _weights(np.vstack([self.tails.x[culprits], hidden]), self.tails.x[rest], self.tails.without_flags)

    def _cross_fit(self, learn: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Fit:
        task = self.task

        def learned_from(is_used: np.ndarray) -> Member:
            culprits = self.culprits(is_used)
            return self.tails.weighted(learn(culprits, is_used) if len(culprits) else self.tails.without_flags)

        member = learned_from(np.ones(len(task.bags.x), dtype=bool))
        held_out = member.held_out.copy()
        for fold in range(FOLDS):
            is_held = task.fold[task.bags.row_bag] == fold
            if (rows := is_held & task.flagged_rows).any():
                held_out[rows] = learned_from(~is_held).held_out[rows]
        return Fit(Detector(member.scorer), replace(member, held_out=held_out).scores(task))
