"""SAR-EM (Bekker et al. 2019): a row is labelled with probability class(x) times propensity(x), both logistic."""

from dataclasses import dataclass

import numpy as np

from pumacli.methods.baselines.logistic import LabelledRows, Logistic, expected_class
from pumacli.methods.settings import components_setting, setting
from pumacli.methods.task import Fit, Task


@dataclass(frozen=True)
class SarEmSettings:
    components: int = components_setting()
    rounds: int = setting(30, "rounds of EM", least=1)


DEFAULTS, PAPER = SarEmSettings(), None


def fit(task: Task, settings: SarEmSettings) -> Fit:
    rows, classifier, labeller = LabelledRows.of(task, settings.components), Logistic(), Logistic()
    x, labelled = rows.x, rows.labelled
    classifier.fit(x, labelled, np.where(labelled, 1 - labelled.mean(), labelled.mean()) * 2)
    propensity = np.full(len(x), min(labelled.mean() / rows.prior, 0.99))
    for _ in task.progress(range(settings.rounds), "Training"):
        expected = expected_class(labelled, classifier(x), propensity)
        classifier.fit_chances(x, expected)
        propensity = labeller.fit(x, labelled, expected + 1e-9)(x)
    return rows.as_fit(classifier.parameters)
