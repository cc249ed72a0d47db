"""PU-SKC (Bao et al. 2018): a polynomial kernel on each bag's extremes, under the unbiased PU risk."""

from dataclasses import dataclass

import numpy as np

from pumacli.methods.baselines.bag_kernels import KernelBasis, bag_prior, hinge
from pumacli.methods.settings import setting
from pumacli.methods.task import Fit, Task


@dataclass(frozen=True)
class PuSkcSettings:
    degree: int = setting(2, "of the polynomial kernel", least=1, below=6)
    penalty: float = setting(0.01, "L2 penalty on the weights")


DEFAULTS, PAPER = PuSkcSettings(), None


def double_hinge_risk(g: np.ndarray, flagged: np.ndarray, prior: float) -> tuple[float, np.ndarray]:
    """-prior * mean of g over flagged bags + mean over all bags of max(g, 0, (1 + g) / 2)."""
    (low, by_low), (high, by_high) = hinge(g + 1), hinge(g - 1)
    pull = prior * flagged / flagged.sum()
    return float(np.mean(low + high) / 2 - pull @ g), (by_low + by_high) / 2 / len(g) - pull


def fit(task: Task, settings: PuSkcSettings) -> Fit:
    basis, prior = KernelBasis.of(task, "polynomial", settings.degree), bag_prior(task)
    return basis.as_fit(basis.minimise(lambda g: double_hinge_risk(g, task.flagged, prior), settings.penalty))
