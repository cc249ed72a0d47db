"""LBE (Gong et al. 2021): SAR-EM's likelihood, with a small network for the class and one for the propensity."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import softplus

from pumacli.methods.settings import components_setting, setting
from pumacli.methods.shared.nets import Optimiser, draw, perceptron, tensor
from pumacli.methods.shared.sample import ProjectedRows
from pumacli.methods.task import Fit, Task

BATCH = 512


@dataclass(frozen=True)
class LbeSettings:
    components: int = components_setting()
    hidden: int = setting(32, "width of both networks", least=1)
    steps: int = setting(600, "batches; the first third teach the class network the labels", least=1)
    rate: float = setting(3e-3, "Adam's learning rate")


DEFAULTS, PAPER = LbeSettings(), None


def em_loss(positive: Tensor, propensity: Tensor, labelled: Tensor) -> Tensor:
    """The expected negative log-likelihood, from both networks' logits. No gradient passes through the E-step."""
    expected = torch.where(labelled > 0, 1, torch.sigmoid(positive - softplus(propensity))).detach()
    return cross_entropy(positive, expected) + cross_entropy(propensity, labelled, weight=expected)


def fit(task: Task, settings: LbeSettings) -> Fit:
    projected = ProjectedRows.of(task, settings.components)
    x, labelled, prior = projected.x, projected.labelled, projected.prior
    rows, share = torch.cat([x, tensor(labelled[:, None], task.device)], dim=1), labelled.mean()
    classifier, labeller = (perceptron([x.shape[1], settings.hidden, 1], task.rng).to(task.device) for _ in range(2))
    optimiser = Optimiser(nn.ModuleList([classifier, labeller]), settings.rate, decay=1e-3)
    odds_of_a_label = math.log(share / (prior - share))
    balance = x.new_tensor(prior / (1 - prior) * (1 - share) / share)
    for step in task.progress(range(settings.steps), "Training"):
        batch = draw(rows, BATCH, task.rng)
        positive, labels = classifier(batch[:, :-1])[:, 0], batch[:, -1]
        if step < settings.steps // 3:
            optimiser.minimise(cross_entropy(positive, labels, pos_weight=balance))
        else:
            optimiser.minimise(em_loss(positive, labeller(batch[:, :-1])[:, 0] + odds_of_a_label, labels))
    return projected.as_fit(classifier)
