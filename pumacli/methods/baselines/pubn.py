"""PUbN (Hsieh et al. 2019): positives, unlabeled rows, and biased negatives, which are the rows marked healthy."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from pumacli.core.numeric import sigmoid
from pumacli.methods.baselines import upu
from pumacli.methods.baselines.nnpu import objective
from pumacli.methods.baselines.upu import risks, train_network
from pumacli.methods.settings import setting
from pumacli.methods.shared.nets import tensor, to_numpy
from pumacli.methods.shared.sample import ProjectedRows
from pumacli.methods.task import Fit, Task


@dataclass(frozen=True)
class PubnSettings(upu.UpuSettings):
    tau: float = setting(0.7, "share of the unknown negatives that are learned from unlabeled rows", below=1.001)


DEFAULTS = PubnSettings()
PAPER = PubnSettings(tau=0.9)


def row_weights(
    known: np.ndarray, limit: float, labelled: np.ndarray, marked: np.ndarray, prior: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's weight in the risk, as a positive and as a negative. `known` is s(x), and `limit` is eta."""
    as_positive, as_marked = prior * labelled / labelled.sum(), marked / len(marked)
    stands_for = (known > limit) * (1 - known) / np.maximum(known, 1e-6)
    as_unknown = (known <= limit) * (1 - known) / len(known)
    return as_positive, (as_positive + as_marked) * stands_for + as_marked + as_unknown


def pubn_risk(on_positives: Tensor, on_negatives: Tensor, positive_mass: float, negative_mass: float) -> Tensor:
    """Returns the risk, from the logits of rows that were drawn by `row_weights`, and those weights' sums."""
    return positive_mass * softplus(-on_positives).mean() + negative_mass * softplus(on_negatives).mean()


def fit(task: Task, settings: PubnSettings) -> Fit:
    projected = ProjectedRows.of(task, settings.components)
    x, labelled, prior = projected.x, projected.labelled, projected.prior
    marked = task.healthy_rows & ~labelled

    def drawn_by(weights: np.ndarray) -> Tensor:
        return x[tensor(task.rng.choice(len(x), len(x), p=weights / weights.sum()), task.device)]

    mass = min(prior + marked.mean(), 0.99)
    sides = drawn_by(prior * labelled / labelled.mean() + marked), x
    # The weights need s(x) to be a probability. The logistic loss gives one; the sigmoid loss drives it to 0 or 1.
    is_known = train_network(task, settings, sides, lambda own, every: objective(*risks(own, every, mass, softplus)))
    with torch.no_grad():
        known = sigmoid(to_numpy(is_known(x)[:, 0]).astype(np.float64))
    limit = np.quantile(known, settings.tau * (1 - mass))
    positive, negative = row_weights(known, limit, labelled, marked, prior)
    sides = drawn_by(positive), drawn_by(negative + 1e-12)
    network = train_network(task, settings, sides, lambda high, low: pubn_risk(high, low, prior, negative.sum()))
    return projected.as_fit(network)
