"""GenPU (Hou et al. 2018): two generators make positives and negatives, and a classifier learns from those alone."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pumacli.methods.settings import components_setting, setting
from pumacli.methods.shared.nets import Optimiser, draw, noise_like, perceptron
from pumacli.methods.shared.risks import called_positive, discrimination
from pumacli.methods.shared.sample import ProjectedRows
from pumacli.methods.task import Fit, Task

CODE = 16


@dataclass(frozen=True)
class GenPuSettings:
    components: int = components_setting()
    hidden: tuple[int, ...] = setting((64, 64), "widths of every network", least=1)
    steps: int = setting(600, "batches for the generators; the classifier then gets half as many", least=2)
    batch: int = setting(128, "rows of each kind in a batch", least=1)
    rate: float = setting(1e-3, "Adam's learning rate")


DEFAULTS, PAPER = GenPuSettings(), None


def mixture_loss(unlabeled: Tensor, positives: Tensor, negatives: Tensor, prior: float) -> Tensor:
    """Returns the loss of the discriminator between real rows and the generated mixture, by its logits on each."""
    return called_positive(unlabeled) + prior * called_positive(-positives) + (1 - prior) * called_positive(-negatives)


def generator_loss(
    as_positive: Tensor, as_real: Tensor, negatives_as_positive: Tensor, negatives_as_real: Tensor, prior: float
) -> Tensor:
    """Returns the generators' loss. Both kinds should pass for real rows, and only the positives for labelled."""
    of_positives = called_positive(as_positive) + called_positive(as_real)
    of_negatives = called_positive(-negatives_as_positive) + called_positive(negatives_as_real)
    return prior * of_positives + (1 - prior) * of_negatives


def fit(task: Task, settings: GenPuSettings) -> Fit:
    projected = ProjectedRows.of(task, settings.components)
    x, prior, known = projected.x, projected.prior, projected.where(projected.labelled)
    code = x.new_zeros(settings.batch, CODE)

    def networks(count: int, inputs: int, outputs: int) -> tuple[nn.ModuleList, Optimiser]:
        made = nn.ModuleList(perceptron([inputs, *settings.hidden, outputs], task.rng) for _ in range(count))
        return made.to(task.device), Optimiser(made, settings.rate)

    generators, of_generators = networks(2, CODE, x.shape[1])
    (positive_judge, negative_judge, mixture_judge), of_judges = networks(3, x.shape[1], 1)
    for _ in task.progress(range(settings.steps), "Training the generators"):
        real, everyones = draw(known, settings.batch, task.rng), draw(x, settings.batch, task.rng)
        positives, negatives = (generator(noise_like(code, task.rng)) for generator in generators)
        judged = [mixture_judge(rows.detach()) for rows in (everyones, positives, negatives)]
        of_judges.minimise(
            discrimination(positive_judge(real), positive_judge(positives.detach()))
            + discrimination(negative_judge(real), negative_judge(negatives.detach()))
            + mixture_loss(judged[0], judged[1], judged[2], prior)
        )
        on_positives = positive_judge(positives), mixture_judge(positives)
        on_negatives = negative_judge(negatives), mixture_judge(negatives)
        of_generators.minimise(generator_loss(*on_positives, *on_negatives, prior))

    classifier = perceptron([x.shape[1], *settings.hidden, 1], task.rng).to(task.device)
    optimiser = Optimiser(classifier, settings.rate)
    for _ in range(settings.steps // 2):
        with torch.no_grad():
            positives, negatives = (generator(noise_like(code, task.rng)) for generator in generators)
        optimiser.minimise(discrimination(classifier(positives), classifier(negatives)))
    return projected.as_fit(classifier)
