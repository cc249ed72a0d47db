"""The same network under the non-negative PU risk (Kiryo et al. 2017)."""

import torch
from torch import Tensor

from pumacli.methods.baselines.upu import DEFAULTS, PAPER, UpuSettings, fit_network
from pumacli.methods.task import Fit, Task

__all__ = ["DEFAULTS", "PAPER", "fit"]


def objective(on_positives: Tensor, on_negatives: Tensor) -> Tensor:
    """A negative risk means overfitting, so the step then goes back up it."""
    return torch.where(on_negatives >= 0, on_positives + on_negatives, -on_negatives)


def fit(task: Task, settings: UpuSettings) -> Fit:
    return fit_network(task, settings, objective)
