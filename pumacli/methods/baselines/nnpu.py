"""The network of `upu` under the non-negative PU risk (Kiryo et al. 2017)."""

import torch
from torch import Tensor

from pumacli.methods.baselines.upu import DEFAULTS, PAPER, UpuSettings, fit_network
from pumacli.methods.task import Fit, Task

__all__ = ["DEFAULTS", "PAPER", "fit"]


def objective(on_positives: Tensor, on_negatives: Tensor) -> Tensor:
    """Returns the risk to minimise. A risk below 0 on the negatives means overfitting, so the step then raises it."""
    return torch.where(on_negatives >= 0, on_positives + on_negatives, -on_negatives)


def fit(task: Task, settings: UpuSettings) -> Fit:
    return fit_network(task, settings, objective)
