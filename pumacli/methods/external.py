"""Estimators from other libraries, as methods to cross-validate. Their models live in memory, and have no file."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from pumacli.core.errors import UsageError
from pumacli.methods.registry import Method
from pumacli.methods.shared import pyod_detectors
from pumacli.methods.task import Fit, NoSettings, Task
from pumacli.model.scorers.base import Scorer
from pumacli.model.scorers.detector import Detector


@dataclass(frozen=True)
class ExternalScorer(Scorer):
    """Scores all rows in one call, since another library's estimator may not be safe on threads."""

    function: Callable[[np.ndarray], np.ndarray]

    def score_block(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self.function(x.astype(np.float64)), dtype=np.float64) if len(x) else np.zeros(0)

    score = score_block


@dataclass(frozen=True)
class ExternalMethod(Method):
    """Another library's estimator. A classifier learns each row's bag flag; an outlier detector sees no flags."""

    estimator: Any = None

    @classmethod
    def of(cls, given: Any) -> "ExternalMethod":
        """Returns the method for an estimator, or for a text like "pyod:KNN". Raises if it cannot score."""
        estimator = pyod_detectors.named(given) if isinstance(given, str) else given
        if isinstance(estimator, type) or not all(hasattr(estimator, name) for name in ("fit", "get_params")):
            raise UsageError(
                f"methods takes names, like 'auto', and estimators, like IsolationForest(), but got {given!r:.40}. "
                'Labels go in the table\'s "label" column.'
            )
        if not any(hasattr(estimator, name) for name in ("predict_proba", "decision_function", "score_samples")):
            raise UsageError(
                f"{type(estimator).__name__} gives no scores for new rows. "
                "Use a classifier or an outlier detector; LocalOutlierFactor needs novelty=True."
            )
        if _is_pyod(estimator):
            pyod_detectors.require_learning(_last_step(estimator))
        return cls("", "", needs_flags=not _is_pyod(estimator) and is_classifier(estimator), estimator=estimator)

    def load(self) -> SimpleNamespace:
        return SimpleNamespace(DEFAULTS=NoSettings(), PAPER=None, fit=self.fit)

    def fit(self, task: Task, settings: NoSettings) -> Fit:
        return Fit(Detector(ExternalScorer(self._fitted(task))))

    def _fitted(self, task: Task) -> Callable[[np.ndarray], np.ndarray]:
        if _is_pyod(self.estimator):
            return pyod_detectors.fitted(self.estimator, task.bags.x, task.seed())
        estimator, x = pyod_detectors.seeded(clone(self.estimator), task.seed()), task.bags.x.astype(np.float64)
        if not self.needs_flags:  # scikit-learn scores the inliers high
            estimator.fit(x)
            inlyingness = getattr(estimator, "score_samples", None) or estimator.decision_function
            return lambda rows: -inlyingness(rows)
        bags = {"bags": task.bags.row_bag} if has_fit_parameter(estimator, "bags") else {}
        estimator.fit(x, task.flagged_rows.astype(int), **bags)
        if hasattr(estimator, "decision_function"):
            return estimator.decision_function
        return lambda rows: estimator.predict_proba(rows)[:, 1]


def _last_step(estimator: Any) -> Any:
    return estimator[-1] if isinstance(estimator, Pipeline) else estimator


def _is_pyod(estimator: Any) -> bool:
    return any(kind.__module__.startswith("pyod.") for kind in type(_last_step(estimator)).__mro__)
