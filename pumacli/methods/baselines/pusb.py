"""PUSB (Kato et al. 2019): biased labels spoil a PU model's probabilities, but not their order, so only that is used.

The top share of the rows, as large as the prior, is called positive.
"""

from dataclasses import dataclass

import numpy as np

from pumacli.core.numeric import sigmoid
from pumacli.methods.baselines.bag_kernels import KernelBasis
from pumacli.methods.settings import setting
from pumacli.methods.shared.culprits import labels_and_prior, some_rows
from pumacli.methods.task import Fit, Task
from pumacli.model.scorers.detector import Detector


@dataclass(frozen=True)
class PusbSettings:
    penalty: float = setting(1e-3, "L2 penalty on the weights", least=1e-9)


DEFAULTS, PAPER = PusbSettings(), None


def log_loss_risk(g: np.ndarray, labelled: np.ndarray, prior: float) -> tuple[float, np.ndarray]:
    """The unbiased PU risk: the mean of log(1 + exp(g)) over all rows, less prior times g's mean over labelled ones."""
    pull = prior * labelled / labelled.sum()
    return float(np.logaddexp(0, g).mean() - pull @ g), sigmoid(g) / len(g) - pull


def fit(task: Task, settings: PusbSettings) -> Fit:
    labelled, prior = labels_and_prior(task)
    rows = some_rows(task, labelled)
    basis = KernelBasis.on(task.bags.x[rows], labelled[rows], task, "gaussian")
    parameters = basis.minimise(lambda g: log_loss_risk(g, labelled[rows], prior), settings.penalty)
    parameters[0] = -np.quantile(basis.values @ parameters[1:], 1 - prior)
    return Fit(Detector(basis.scorer(parameters)), prior=prior)
