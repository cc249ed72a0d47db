"""A network under the unbiased PU risk (du Plessis et al. 2015), with the sigmoid loss."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from pumacli.methods.settings import setting
from pumacli.methods.shared.culprits import labels_and_prior
from pumacli.methods.shared.nets import Optimiser, draw, export, perceptron, tensor
from pumacli.methods.shared.projection import Projection
from pumacli.methods.task import Fit, Task
from pumacli.model.scorers.detector import Detector


@dataclass(frozen=True)
class Settings:
    components: int = setting(48, "principal components that wider tables are reduced to; 0 keeps every column")
    hidden: tuple[int, ...] = setting((128, 128), "widths of the network", least=1)
    steps: int = setting(600, "batches", least=1)
    batch: int = setting(256, "rows in a batch, besides half as many labelled ones", least=2)
    rate: float = setting(1e-3, "Adam's learning rate")
    decay: float = setting(5e-3, "weight decay")


PAPER = Settings()


def risks(labelled: Tensor, marginal: Tensor, prior: float) -> tuple[Tensor, Tensor]:
    """The risk on positives, and that on negatives, which is the whole sample's less the positives' part."""
    on_positives = prior * torch.sigmoid(-labelled).mean()
    return on_positives, torch.sigmoid(marginal).mean() - prior * torch.sigmoid(labelled).mean()


def fit_network(task: Task, settings: Settings, objective: Callable[[Tensor, Tensor], Tensor]) -> Fit:
    labelled, prior = labels_and_prior(task)
    projection = Projection.fit(task, settings.components)
    x = projection.apply(task.bags.x)
    positives, everything = tensor(x[labelled], task.device), tensor(x, task.device)
    network = perceptron([x.shape[1], *settings.hidden, 1], task.rng).to(task.device)
    optimiser, sizes = Optimiser(network, settings.rate, settings.decay), [settings.batch // 2, settings.batch]
    for _ in task.progress(range(settings.steps), "Training"):
        logits = network(torch.cat([draw(positives, sizes[0], task.rng), draw(everything, sizes[1], task.rng)]))
        on_positives, on_everything = logits.split(sizes)
        optimiser.minimise(objective(*risks(on_positives, on_everything, prior)))
    return Fit(Detector(projection.before(export(network))), prior=prior)


def fit(task: Task, settings: Settings) -> Fit:
    return fit_network(task, settings, torch.add)
