"""What the methods with a logistic class model and a logistic propensity model share."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from pumacli.methods.shared.culprits import labels_and_prior, some_rows
from pumacli.methods.shared.projection import Projection
from pumacli.methods.task import Fit, Task
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.networks import Network


@dataclass(frozen=True)
class LabelledRows:
    """A sample of a task's rows, projected, and a mask of the labelled ones."""

    x: np.ndarray
    labelled: np.ndarray
    prior: float
    projection: Projection

    @classmethod
    def of(cls, task: Task, components: int) -> "LabelledRows":
        labelled, prior = labels_and_prior(task)
        projection = Projection.fit(task, components)
        rows = some_rows(task, labelled)
        return cls(projection.apply(task.bags.x[rows]).astype(np.float64), labelled[rows], prior, projection)

    def as_fit(self, parameters: np.ndarray) -> Fit:
        """Returns the fit of a class model, from its bias and then its weights."""
        network = Network([parameters[1:, None]], [parameters[:1]])
        return Fit(Detector(self.projection.before(network)), prior=self.prior)


class Logistic:
    """A logistic regression whose every fit goes on from the last, so that none needs to converge."""

    def __init__(self) -> None:
        self.model = LogisticRegression(warm_start=True, max_iter=30)

    def fit(self, x: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> "Logistic":
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.model.fit(x, labels, sample_weight=weights)
        return self

    def fit_chances(self, x: np.ndarray, chances: np.ndarray) -> "Logistic":
        """Fits with each row as a positive by its chance, and as a negative by the rest."""
        return self.fit(np.vstack([x, x]), np.arange(2 * len(x)) < len(x), np.concatenate([chances, 1 - chances]))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.model.predict_proba(x)[:, 1]

    @property
    def parameters(self) -> np.ndarray:
        return np.append(self.model.intercept_, self.model.coef_)


def expected_class(labelled: np.ndarray, positive: np.ndarray, propensity: np.ndarray) -> np.ndarray:
    """P(positive | x, label)."""
    return np.where(labelled, 1, positive * (1 - propensity) / np.maximum(1 - positive * propensity, 1e-12))
