"""PAN (Hu et al. 2021): a classifier picks unlabeled rows that a discriminator cannot tell from the labelled ones."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pumacli.methods.settings import components_setting, setting
from pumacli.methods.shared.nets import Optimiser, draw, perceptron
from pumacli.methods.shared.risks import discrimination
from pumacli.methods.shared.sample import ProjectedRows
from pumacli.methods.task import Fit, Task


@dataclass(frozen=True)
class PanSettings:
    components: int = components_setting()
    hidden: tuple[int, ...] = setting((128, 128), "widths of both networks", least=1)
    steps: int = setting(300, "batches", least=1)
    batch: int = setting(128, "labelled rows in a batch, and unlabeled ones", least=1)
    rate: float = setting(1e-3, "Adam's learning rate")
    balance: float = setting(1e-3, "lambda, the weight of the term that the two networks contest", least=1e-9)


DEFAULTS = PanSettings()
PAPER = PanSettings(hidden=(512, 256), rate=1e-4, balance=1e-4)


def value(on_labelled: Tensor, on_unlabeled: Tensor, classified: Tensor, balance: float) -> Tensor:
    """What the discriminator D raises and the classifier C lowers, from D's logits and C's on the unlabeled rows.

    log(1 - C) - log C is minus C's logit.
    """
    contested = ((2 * torch.sigmoid(on_unlabeled) - 1) * -classified).mean()
    return balance * contested - discrimination(on_labelled, on_unlabeled)


def fit(task: Task, settings: PanSettings) -> Fit:
    projected = ProjectedRows.of(task, settings.components)  # its prior serves only to calibrate
    x, sides = projected.x, (projected.where(projected.labelled), projected.where(~projected.labelled))
    judge, classifier = (perceptron([x.shape[1], *settings.hidden, 1], task.rng).to(task.device) for _ in range(2))
    players = (Optimiser(judge, settings.rate), -1), (Optimiser(classifier, settings.rate), 1)
    for _ in task.progress(range(settings.steps), "Training"):
        positives, unlabeled = (draw(rows, settings.batch, task.rng) for rows in sides)
        for optimiser, sign in players:
            outcome = value(judge(positives), judge(unlabeled), classifier(unlabeled), settings.balance)
            optimiser.minimise(sign * outcome)
    return projected.as_fit(classifier)
