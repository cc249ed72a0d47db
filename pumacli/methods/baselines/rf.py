"""A random forest that takes each bag's label for the label of all its rows."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from pumacli.methods.settings import setting
from pumacli.methods.shared.trees import export_trees
from pumacli.methods.task import Fit, Task
from pumacli.model.scorers.combined import LogOdds
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.forest import Forest

MOST_ROWS = 10_000


@dataclass(frozen=True)
class ForestSettings:
    trees: int = setting(100, "trees in the forest", least=1)
    leaf: int = setting(10, "fewest rows in a leaf", least=1)


DEFAULTS = ForestSettings()
PAPER = ForestSettings(leaf=1)


def export(forest: RandomForestClassifier) -> Forest:
    trees = [estimator.tree_ for estimator in forest.estimators_]
    return export_trees(trees, [tree.value[:, 0, -1] / tree.value[:, 0].sum(axis=1) for tree in trees])


def fit(task: Task, settings: ForestSettings) -> Fit:
    x, y = task.bags.x, task.flagged_rows
    rows = MOST_ROWS if len(x) > MOST_ROWS else None
    forest = RandomForestClassifier(
        settings.trees, min_samples_leaf=settings.leaf, max_samples=rows, random_state=task.seed()
    )
    return Fit(Detector(LogOdds(export(forest.fit(x, y.astype(np.int64)))), "weighted-noisy-or"))
