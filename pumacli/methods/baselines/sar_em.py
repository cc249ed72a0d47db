"""SAR-EM (Bekker et al. 2019): a row is labelled with probability class(x) times propensity(x), both logistic."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from pumacli.methods.settings import setting
from pumacli.methods.shared.culprits import labels_and_prior
from pumacli.methods.shared.projection import Projection
from pumacli.methods.task import Fit, Task
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.networks import Network

MOST_ROWS = 20_000


@dataclass(frozen=True)
class Settings:
    components: int = setting(48, "principal components that wider tables are reduced to; 0 keeps every column")
    rounds: int = setting(30, "rounds of EM", least=1)


PAPER = Settings()


def expected_class(labelled: np.ndarray, positive: np.ndarray, propensity: np.ndarray) -> np.ndarray:
    """P(positive | x, label)."""
    return np.where(labelled, 1, positive * (1 - propensity) / np.maximum(1 - positive * propensity, 1e-12))


def fit(task: Task, settings: Settings) -> Fit:
    labelled, prior = labels_and_prior(task)
    projection = Projection.fit(task, settings.components)
    rows = np.union1d(task.sample(np.arange(len(labelled)), MOST_ROWS), np.flatnonzero(labelled)[:10])
    x, labelled = projection.apply(task.bags.x[rows]).astype(np.float64), labelled[rows]
    classifier, labeller = (LogisticRegression(warm_start=True, max_iter=30) for _ in range(2))
    twice, both = np.vstack([x, x]), np.arange(2 * len(x)) < len(x)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # each round goes on from the last
        classifier.fit(x, labelled, sample_weight=np.where(labelled, 1 - labelled.mean(), labelled.mean()) * 2)
        propensity = np.full(len(x), min(labelled.mean() / prior, 0.99))
        for _ in task.progress(range(settings.rounds), "Training"):
            expected = expected_class(labelled, classifier.predict_proba(x)[:, 1], propensity)
            classifier.fit(twice, both, sample_weight=np.concatenate([expected, 1 - expected]))
            propensity = labeller.fit(x, labelled, sample_weight=expected + 1e-9).predict_proba(x)[:, 1]
    return Fit(Detector(projection.before(Network([classifier.coef_.T], [classifier.intercept_]))), prior=prior)
