"""The two-models method (Furmanczyk et al. 2021): logistic class and propensity models, fitted in turn."""

from dataclasses import dataclass

import numpy as np

from pumacli.methods.baselines.logistic import LabelledRows, Logistic
from pumacli.methods.settings import components_setting, setting
from pumacli.methods.task import Fit, Task


@dataclass(frozen=True)
class TwoModelsSettings:
    components: int = components_setting()
    rounds: int = setting(30, "rounds of fitting both", least=1)


DEFAULTS = TwoModelsSettings()
PAPER = TwoModelsSettings(rounds=100)


def positive_weight(labelled: np.ndarray, label_chance: np.ndarray, propensity: np.ndarray) -> np.ndarray:
    """How much each row counts as positive: an unlabeled one by (1 - e) / e * q / (1 - q)."""
    weight = (1 - propensity) * label_chance / np.maximum(propensity * (1 - label_chance), 1e-12)
    return np.where(labelled, 1, np.minimum(weight, 1))


def fit(task: Task, settings: TwoModelsSettings) -> Fit:
    rows, classifier, labeller = LabelledRows.of(task, settings.components), Logistic(), Logistic()
    x, labelled = rows.x, rows.labelled
    label_chance = Logistic().fit(x, labelled)(x)
    propensity = (1 + label_chance) / 2
    for _ in task.progress(range(settings.rounds), "Training"):
        positive = classifier.fit_chances(x, positive_weight(labelled, label_chance, propensity))(x)
        likely = labelled | (positive > np.quantile(positive[labelled], labelled.mean()))
        if labelled[likely].all():  # no unlabeled row looks positive, so there is no propensity to learn
            break
        propensity = labeller.fit(x[likely], labelled[likely])(x)
        label_chance = propensity * positive
    return rows.as_fit(classifier.parameters)
