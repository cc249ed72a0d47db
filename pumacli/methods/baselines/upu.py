"""A network under the unbiased PU risk (du Plessis et al. 2015), with the sigmoid loss."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pumacli.methods.settings import components_setting, setting
from pumacli.methods.shared.nets import Optimiser, draw, perceptron
from pumacli.methods.shared.sample import ProjectedRows
from pumacli.methods.task import Fit, Task


@dataclass(frozen=True)
class UpuSettings:
    components: int = components_setting()
    hidden: tuple[int, ...] = setting((128, 128), "widths of the network", least=1)
    steps: int = setting(600, "batches, when epochs is 0", least=1)
    epochs: int = setting(0, "passes over the rows; 0 takes `steps` batches instead")
    batch: int = setting(256, "rows in a batch, besides half as many labelled ones", least=2)
    rate: float = setting(1e-3, "Adam's learning rate")
    decay: float = setting(5e-3, "weight decay")


DEFAULTS = UpuSettings()
# From the code that came with Kiryo et al. 2017, which trains both methods.
PAPER = UpuSettings(components=0, hidden=(300, 300, 300, 300), epochs=100, batch=30_000)


def risks(
    labelled: Tensor, marginal: Tensor, prior: float, loss: Callable[[Tensor], Tensor] = torch.sigmoid
) -> tuple[Tensor, Tensor]:
    """The risk on positives, and that on negatives, which is the whole sample's less the positives' part.

    `loss` is what a logit costs on a negative row.
    """
    return prior * loss(-labelled).mean(), loss(marginal).mean() - prior * loss(labelled).mean()


def train_network(
    task: Task, settings: UpuSettings, sides: tuple[Tensor, Tensor], loss: Callable[[Tensor, Tensor], Tensor]
) -> nn.Sequential:
    """Returns a trained network. `loss` gets the logits of a batch from each side; the second's is twice as large."""
    rows, width = sides[1].shape
    network = perceptron([width, *settings.hidden, 1], task.rng).to(task.device)
    optimiser, batch = Optimiser(network, settings.rate, settings.decay), min(settings.batch, rows)
    sizes = [batch // 2, batch]
    for _ in task.progress(range(settings.epochs * math.ceil(rows / batch) or settings.steps), "Training"):
        logits = network(torch.cat([draw(side, size, task.rng) for side, size in zip(sides, sizes, strict=True)]))
        on_first, on_second = logits.split(sizes)
        optimiser.minimise(loss(on_first, on_second))
    return network


def fit_network(task: Task, settings: UpuSettings, objective: Callable[[Tensor, Tensor], Tensor]) -> Fit:
    projected = ProjectedRows.of(task, settings.components)
    sides, prior = (projected.where(projected.labelled), projected.x), projected.prior
    network = train_network(task, settings, sides, lambda own, everyones: objective(*risks(own, everyones, prior)))
    return projected.as_fit(network)


def fit(task: Task, settings: UpuSettings) -> Fit:
    return fit_network(task, settings, torch.add)
