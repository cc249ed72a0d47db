"""puMIL (Wu et al. 2014): an SVM on each bag's most positive row, against reliable negative bags, iterated."""

from dataclasses import dataclass

import numpy as np
from sklearn.svm import SVC

from pumacli.core.numeric import sigmoid
from pumacli.methods.settings import setting
from pumacli.methods.task import Fit, Task
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.distances import Neighbours
from pumacli.model.scorers.kernel import Kernel

MOST_BAGS, REFERENCE_ROWS = 1000, 512


@dataclass(frozen=True)
class PumilSettings:
    rounds: int = setting(5, "rounds of choosing rows and fitting", least=1)
    cost: float = setting(1.0, "the SVM's C", least=1e-9)


DEFAULTS, PAPER = PumilSettings(), None


def export(svm: SVC) -> Kernel:
    return Kernel("gaussian", svm.support_vectors_, svm.dual_coef_[0], float(svm.intercept_[0]), float(svm.gamma))


def fit(task: Task, settings: PumilSettings) -> Fit:
    x, bags = task.bags.x, task.bags
    reference = x[task.sample(np.flatnonzero(~task.flagged_rows), REFERENCE_ROWS)]
    # At first, the most positive row is the one least like the unlabeled rows.
    scores = Neighbours(reference, min(5, len(reference))).score(x)
    scores = (scores - scores.mean()) / (scores.std() or 1)
    positives, unlabeled = task.sample(np.flatnonzero(task.flagged), MOST_BAGS), np.flatnonzero(~task.flagged)
    for _ in range(settings.rounds):
        witness = np.lexsort((scores, bags.row_bag))[bags.offsets[1:] - 1]
        confidence = sigmoid(-scores[witness])
        reliable = task.sample(unlabeled[confidence[unlabeled] >= np.median(confidence[unlabeled])], MOST_BAGS)
        weights = np.concatenate(
            [np.ones(len(positives)), confidence[reliable] / confidence[reliable].sum() * len(positives)]
        )
        rows = x[witness[np.concatenate([positives, reliable])]].astype(np.float64)
        svm = SVC(C=settings.cost, gamma=float(1 / max(rows.var(axis=0).sum(), 1e-9)))
        scorer = export(svm.fit(rows, np.arange(len(rows)) < len(positives), sample_weight=weights))
        scores = scorer.score(x)
    return Fit(Detector(scorer, "max", bags_only=True))
