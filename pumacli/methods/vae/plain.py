"""VAE-PU: a generator makes up the positives that went unlabelled, and the classifier g learns from them."""

from dataclasses import dataclass

import numpy as np

from pumacli.bags import Scores
from pumacli.errors import UsageError
from pumacli.methods.shared.culprits import FEWEST_LABELLED, labels_and_prior
from pumacli.methods.shared.nets import export, tensor
from pumacli.methods.shared.projection import Projection
from pumacli.methods.task import Fit, Task
from pumacli.methods.vae.model import VaePu
from pumacli.methods.vae.settings import PAPER, Settings
from pumacli.model.scorers.detector import Detector

__all__ = ["PAPER", "Settings", "fit"]

MOST_HELD_OUT_ROWS = 2500
PHASES = ("pretraining", "generator", "g", "generator and label loss", "both", "g")
PRETRAINING, GENERATOR, FIRST_G, WITH_LABEL_LOSS, BOTH, LAST_G = range(len(PHASES))


@dataclass(frozen=True)
class Trained:
    """`held` marks the bags that were kept out of training. `x` is every row, as the networks see it."""

    networks: VaePu
    projection: Projection
    x: np.ndarray
    labelled: np.ndarray
    held: np.ndarray

    def as_fit(self, task: Task, **details: object) -> Fit:
        detector = Detector(self.projection.before(export(self.networks.classifier)))
        scores = detector.score(task.bags)
        held_out = Scores(
            np.where(self.held[task.bags.row_bag], scores.instance, np.nan), np.where(self.held, scores.bag, np.nan)
        )
        return Fit(detector, held_out, self.networks.prior, details=details)


def fit(task: Task, settings: Settings) -> Fit:
    return train(task, settings).as_fit(task)


def _held_bags(task: Task, labelled: np.ndarray) -> np.ndarray:
    """Part of one fold. Flagged bags are spared only if enough labelled rows remain."""
    held = np.zeros(len(task.bags), dtype=bool)
    held[task.sample(np.flatnonzero(task.fold == 0), max(int(MOST_HELD_OUT_ROWS / task.bags.sizes.mean()), 8))] = True
    held |= np.isin(task.episode, task.episode[held & task.flagged])
    left = (labelled & ~held[task.bags.row_bag]).sum()
    return held & (~task.flagged | (left >= max(FEWEST_LABELLED, labelled.sum() / 2)))


def train(task: Task, settings: Settings) -> Trained:
    if len(settings.schedule) != len(PHASES) or not sum(settings.schedule):
        raise UsageError(f"schedule takes {len(PHASES)} numbers of epochs, for: {', '.join(PHASES)}.")
    labelled, prior = labels_and_prior(task)
    held = _held_bags(task, labelled)
    projection = Projection.fit(task, settings.components)
    x, training = projection.apply(task.bags.x), ~held[task.bags.row_bag]
    kept = min(settings.rows / training.sum(), 1) if settings.rows else 1
    sides = [np.flatnonzero(training & side) for side in (labelled, ~labelled)]
    positives, others = (tensor(x[task.sample(rows, max(round(kept * len(rows)), 200))], task.device) for rows in sides)
    networks = VaePu(positives, others, float(labelled.mean()), prior, settings, task.rng)

    epochs = np.array(settings.schedule)
    steps = epochs * (settings.steps / epochs.sum() if settings.steps else networks.epoch_steps)
    phases = np.repeat(np.arange(len(PHASES)), np.ceil(steps).astype(int))
    for step in task.progress(range(len(phases)), "Training VAE-PU"):
        phase = phases[step]
        if phase != PRETRAINING and (step == 0 or phases[step - 1] == PRETRAINING):
            networks.fit_mixture()
        if phase == PRETRAINING:
            networks.pretrain_step()
        if phase in (GENERATOR, WITH_LABEL_LOSS, BOTH):
            networks.generator_step(label_loss=phase != GENERATOR)
        if phase in (FIRST_G, BOTH, LAST_G):
            networks.classifier_step()
    return Trained(networks, projection, x, labelled, held)
