"""An isolation forest, Platt-scaled so that flagged bags come out positive and reliable negatives do not."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from pumacli.methods.baselines.iforest import standardised
from pumacli.methods.shared.trees import isolation_forest
from pumacli.methods.task import Fit, NoSettings, Task
from pumacli.model.scorers.combined import Affine
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.pooling import weighted_noisy_or

PENALTY = 0.01  # as in PUMA
DEFAULTS = PAPER = NoSettings()


def scaled_forest(task: Task, loss: Callable[[np.ndarray, np.ndarray], float], extra: int = 0) -> Fit:
    """Finds the slope, the intercept and `extra` parameters that minimise `loss(bag logits, extra parameters)`."""
    forest = standardised(isolation_forest(task.bags.x, task.rng), task)
    scores = forest.score(task.bags.x)

    def objective(parameters: np.ndarray) -> float:
        slope, intercept = np.exp(parameters[0]), parameters[1]
        logits = weighted_noisy_or(slope * scores + intercept, task.bags.offsets)
        return loss(logits, parameters[2:]) + PENALTY * (slope**2 + intercept**2)

    bounds = [(-3, 3), *[(-20, 20)] * (1 + extra)]
    log_slope, intercept = minimize(objective, np.array([0.0, -1.0, *[0.0] * extra]), bounds=bounds).x[:2]
    return Fit(Detector(Affine(forest, float(np.exp(log_slope)), float(intercept)), "weighted-noisy-or"))


def platt_loss(logits: np.ndarray, flagged: np.ndarray) -> float:
    """Returns the logistic loss of the flagged bags, and of as many reliable negatives: the lowest unflagged bags."""
    negatives = np.sort(logits[~flagged])[: flagged.sum()]
    return float(np.logaddexp(0, -logits[flagged]).sum() + np.logaddexp(0, negatives).sum())


def fit(task: Task, settings: NoSettings) -> Fit:
    return scaled_forest(task, lambda logits, _: platt_loss(logits, task.flagged))
