"""An isolation forest, scaled by modified logistic regression (Jaskie et al. 2019): P(flag) = c times P(fault)."""

import numpy as np

from pumacli.core.numeric import sigmoid
from pumacli.methods.baselines.cif import scaled_forest
from pumacli.methods.task import Fit, NoSettings, Task

DEFAULTS = PAPER = NoSettings()


def modified_logistic_loss(logits: np.ndarray, label_frequency: float, flagged: np.ndarray) -> float:
    chance = np.clip(label_frequency * sigmoid(logits), 1e-12, 1 - 1e-12)
    return float(-np.log(np.where(flagged, chance, 1 - chance)).sum())


def fit(task: Task, settings: NoSettings) -> Fit:
    return scaled_forest(task, lambda logits, c: modified_logistic_loss(logits, sigmoid(c)[0], task.flagged), extra=1)
