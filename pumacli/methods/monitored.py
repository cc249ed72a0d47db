"""Brings the methods that want a label for each row to a series, whose faults are rare and seldom alike.

Rows are described by the monitors that the flags favour. The hidden positives are sought among the odd rows alone, as
nearly all others are healthy. The classifier is linear with no negative weight, so a new kind of fault still scores.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from pumacli.core.numeric import sigmoid
from pumacli.methods.monitors.features import MonitorFeatures
from pumacli.methods.shared.members import Member
from pumacli.methods.shared.nets import tensor
from pumacli.methods.shared.sample import Sample
from pumacli.methods.task import Fit, Task
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.pooling import max_pool

ODD_SHARE = 0.03  # of the unflagged rows, unless --prior says otherwise
ODD_FOR_EACH_HIDDEN = 3
FEWEST_ODD, MOST_ODD, MOST_LABELLED, MOST_UNLABELED = 12, 3000, 2000, 8000
CULPRIT_ROUNDS = 3
PULL = 4.0  # towards the first weights
ODD_CENTRE = ODD_SPREAD = 2.0  # on a tail scale, where normal rows have a mean and a spread of 1

# From a sample of labelled and odd rows to rows like its hidden positives, or to evidence on each of its odd rows.
Finder = Callable[[Sample], np.ndarray]


def balanced_risk(
    parameters: np.ndarray, positives: np.ndarray, unlabeled: np.ndarray, start: np.ndarray
) -> tuple[float, np.ndarray]:
    """Returns the logistic loss with both sides weighted alike, plus the pull towards `start`; and its gradient."""
    bias, weights = parameters[0], parameters[1:]
    high, low = positives @ weights + bias, unlabeled @ weights + bias
    risk = np.logaddexp(0, -high).mean() + np.logaddexp(0, low).mean() + PULL * np.sum((weights - start) ** 2)
    by_high, by_low = -sigmoid(-high) / len(high), sigmoid(low) / len(low)
    by_weights = by_high @ positives + by_low @ unlabeled + 2 * PULL * (weights - start)
    return risk, np.append(by_high.sum() + by_low.sum(), by_weights)


def _weights(positives: np.ndarray, unlabeled: np.ndarray, start: np.ndarray) -> np.ndarray:
    if not (len(positives) and len(unlabeled)):
        return start
    bounds = [(None, None), *((0, None if weight else 0) for weight in start)]
    first = np.append(-(positives @ start).mean() / 2, start)
    return minimize(balanced_risk, first, (positives, unlabeled, start), "L-BFGS-B", jac=True, bounds=bounds).x[1:]


@dataclass(frozen=True)
class MonitoredTask:
    """`odd` has the numbers of the oddest unflagged rows, and `normal` those of a sample of the normal ones."""

    task: Task
    features: MonitorFeatures
    odd: np.ndarray
    normal: np.ndarray

    @classmethod
    def of(cls, task: Task) -> "MonitoredTask":
        features, unflagged = MonitorFeatures.of(task), np.flatnonzero(~task.flagged_rows)
        share = min(ODD_FOR_EACH_HIDDEN * task.prior, 0.5) if task.prior else ODD_SHARE
        candidates = unflagged[~task.healthy_rows[unflagged]]
        candidates = candidates if len(candidates) >= FEWEST_ODD else unflagged
        oddest_first = candidates[np.argsort(-features.x[candidates] @ features.weights, kind="stable")]
        odd = task.sample(np.sort(oddest_first[: max(round(share * len(candidates)), FEWEST_ODD)]), MOST_ODD)
        return cls(task, features, odd, task.sample(np.flatnonzero(task.normal_rows), MOST_UNLABELED))

    def culprits(self, start: np.ndarray, is_used: np.ndarray) -> np.ndarray:
        """Returns each flagged bag's oddest row, and any other as high as the odd ones, among the used rows."""
        task, x = self.task, self.features.x

        def oddest_by(weights: np.ndarray) -> np.ndarray:
            scores = x @ weights
            limit = np.minimum(max_pool(scores, task.bags.offsets), np.quantile(scores[self.normal], 1 - ODD_SHARE))
            return np.flatnonzero(is_used & task.flagged_rows & (scores >= limit[task.bags.row_bag]))

        rows = oddest_by(start)
        for _ in range(CULPRIT_ROUNDS - 1):
            rows = oddest_by(_weights(x[rows], x[self.normal], start))
        return task.sample(rows, MOST_LABELLED)

    def sample(self, culprits: np.ndarray) -> Sample:
        labelled, odd = (
            tensor((self.features.x[rows] - ODD_CENTRE) / ODD_SPREAD, self.task.device) for rows in (culprits, self.odd)
        )
        share = len(labelled) / (len(labelled) + len(odd))
        return Sample(labelled, odd, share, share + (1 - share) / ODD_FOR_EACH_HIDDEN)

    def whole_sample(self) -> Sample:
        return self.sample(self.culprits(self.features.weights, self.task.flagged_rows))

    def fit_on_picks(self, evidence_of: Finder) -> Fit:
        def picked(culprits: np.ndarray, is_used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            order = np.argsort(-evidence_of(self.sample(culprits)), kind="stable")
            picks = self.odd[order[: len(order) // ODD_FOR_EACH_HIDDEN]]
            return self.features.x[picks[is_used[picks]]], np.setdiff1d(self.normal, picks)

        return self._fit(picked)

    def fit_on_generated(self, generate: Finder) -> Fit:
        return self._fit(lambda culprits, _: (ODD_CENTRE + ODD_SPREAD * generate(self.sample(culprits)), self.normal))

    def _fit(self, find: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]) -> Fit:
        """From the culprits and a mask of rows, `find` gives the hidden positives and the numbers of the negatives."""
        task, x = self.task, self.features.x

        def learn(start: np.ndarray, bags: np.ndarray) -> Member:
            is_used = bags[task.bags.row_bag]
            culprits = self.culprits(start, is_used)
            if not len(culprits):
                return self.features.weighted(start)
            hidden, rest = find(culprits, is_used)
            # The hidden positives are guesses, so they never outweigh the labelled rows.
            hidden = hidden[task.sample(np.arange(len(hidden)), len(culprits))]
            weights = _weights(np.vstack([x[culprits], hidden]), x[rest[is_used[rest]]], start)
            return self.features.weighted(weights if weights.any() else start)

        member = self.features.cross_fitted(learn)
        return Fit(Detector(member.scorer), member.scores(task))
