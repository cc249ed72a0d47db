"""The joint method (Furmanczyk et al. 2021): logistic class and propensity models, fitted in one search."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from pumacli.core.numeric import sigmoid
from pumacli.methods.baselines.logistic import LabelledRows, Logistic
from pumacli.methods.settings import components_setting, setting
from pumacli.methods.task import Fit, Task


@dataclass(frozen=True)
class JointSettings:
    components: int = components_setting()
    penalty: float = setting(1.0, "L2 penalty on the weights of both models")


DEFAULTS, PAPER = JointSettings(), None


def joint_loss(parameters: np.ndarray, x: np.ndarray, labelled: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
    """Minus the log-likelihood of the labels, where P(label) = y(x) e(x); and its gradient."""
    models = parameters.reshape(2, -1)
    weights = models[:, 1:]
    logits = weights @ x.T + models[:, :1]
    log_chance = -np.logaddexp(0, -logits).sum(axis=0)
    against = np.maximum(-np.expm1(log_chance), 1e-12)
    loss = -np.where(labelled, log_chance, np.log(against)).sum() + penalty / 2 * np.sum(weights**2)
    by_logits = np.where(labelled, -1, np.exp(log_chance) / against) * sigmoid(-logits)
    return loss, np.column_stack([by_logits.sum(axis=1), by_logits @ x + penalty * weights]).ravel()


def fit(task: Task, settings: JointSettings) -> Fit:
    rows = LabelledRows.of(task, settings.components)
    naive = Logistic().fit(rows.x, rows.labelled).parameters
    start, arguments = np.append(naive, np.zeros_like(naive)), (rows.x, rows.labelled, settings.penalty)
    models = minimize(joint_loss, start, arguments, "L-BFGS-B", jac=True, options={"maxiter": 200}).x.reshape(2, -1)
    # The likelihood is the same with the two swapped. The class is taken to depend more strongly on the features.
    return rows.as_fit(models[np.abs(models[:, 1:]).sum(axis=1).argmax()])
