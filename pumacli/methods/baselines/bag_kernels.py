"""What the methods that judge whole bags share: each bag as its features' extremes, and a kernel model of those."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from pumacli.core.bags import Bags
from pumacli.core.numeric import sigmoid
from pumacli.methods.shared.culprits import best_bin_prior
from pumacli.methods.task import Fit, Task
from pumacli.model.scorers.base import squared_distances
from pumacli.model.scorers.detector import EXTREMES, Detector, extremes
from pumacli.model.scorers.kernel import Kernel, kernel_matrix

CENTRES = 300
CORNER = 0.05  # hinges are rounded over this width, so that L-BFGS can stand in for a quadratic program

# From the model's value on each bag to a risk and its derivative.
Risk = Callable[[np.ndarray], tuple[float, np.ndarray]]


def hinge(value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """max(0, value), and its derivative."""
    return CORNER * np.logaddexp(0, value / CORNER), sigmoid(value / CORNER)


def bag_prior(task: Task) -> float:
    if task.prior and (task.bags.sizes == 1).all():
        return task.prior
    summaries = Bags(extremes(task.bags), np.arange(len(task.bags) + 1))
    return best_bin_prior(replace(task, bags=summaries), task.flagged)


@dataclass(frozen=True)
class KernelBasis:
    """A kernel with its centres, and its `values` as (bags, centres)."""

    kernel: Kernel
    values: np.ndarray

    @classmethod
    def of(cls, task: Task, kind: str, degree: int = 1) -> "KernelBasis":
        return cls.on(extremes(task.bags), task.flagged, task, kind, degree)

    @classmethod
    def on(cls, x: np.ndarray, flagged: np.ndarray, task: Task, kind: str, degree: int = 1) -> "KernelBasis":
        """Returns a basis for any points. Half of the centres are flagged ones."""
        x = x.astype(np.float64)
        chosen = [task.sample(np.flatnonzero(side), CENTRES // 2) for side in (flagged, ~flagged)]
        centres = x[np.concatenate(chosen)]
        if kind == "gaussian":
            usual = np.median(squared_distances(centres, centres)) * 2
        else:
            usual = np.mean((x**2).sum(axis=1))
        gamma = float(1 / max(usual, 1e-9))
        kernel = Kernel(kind, centres, np.zeros(len(centres)), 0.0, gamma, degree)
        return cls(kernel, kernel_matrix(x, centres, kind, gamma, degree))

    def minimise(self, risk: Risk, penalty: float, start: np.ndarray | None = None) -> np.ndarray:
        """Returns the bias and weights with the least risk, under an L2 penalty on the weights."""

        def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            weights = parameters[1:]
            value, by_bag = risk(self.values @ weights + parameters[0])
            gradient = np.append(by_bag.sum(), by_bag @ self.values + penalty * weights)
            return value + penalty / 2 * weights @ weights, gradient

        start = np.zeros(self.values.shape[1] + 1) if start is None else start
        return minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 150}).x

    def scorer(self, parameters: np.ndarray) -> Kernel:
        return replace(self.kernel, weights=parameters[1:], bias=float(parameters[0]))

    def as_fit(self, parameters: np.ndarray) -> Fit:
        return Fit(Detector(self.scorer(parameters), EXTREMES, bags_only=True))
