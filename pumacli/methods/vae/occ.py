"""VAE-PU+OCC: a one-class model finds the hidden positives among the unlabeled rows, and g learns from those."""

from copy import deepcopy

import numpy as np

from pumacli.methods.shared import pyod_detectors
from pumacli.methods.shared.classifier import Classifier
from pumacli.methods.shared.neighbour_graph import ranks
from pumacli.methods.shared.nets import tensor, to_numpy
from pumacli.methods.shared.sample import PreparedTask
from pumacli.methods.task import Fit, Task
from pumacli.methods.vae import additions
from pumacli.methods.vae.model import like_hidden_positives
from pumacli.methods.vae.one_class import ONE_CLASS_MODELS, likeness
from pumacli.methods.vae.plain import train
from pumacli.methods.vae.settings import OCC_DEFAULTS as DEFAULTS
from pumacli.methods.vae.settings import OCC_PAPER as PAPER
from pumacli.methods.vae.settings import OccSettings

__all__ = ["DEFAULTS", "PAPER", "fit"]


def published_loop(task: Task, prepared: PreparedTask, settings: OccSettings) -> tuple[Classifier, int]:
    """Trains g as the slides do. Returns it, and the number of cycles that it has had."""
    sample, rng = prepared.sample, task.rng
    steps = sample.epoch_steps(settings.batch)
    # 1. VAE-PU trains the generator and g.
    vae = train(task, sample, settings) if settings.generate else None
    g = vae.classifier if vae else Classifier(sample, settings.classifier, settings.classifier_rate, rng)
    best, best_cycle, best_weights = -np.inf, 0, {}
    for cycle in task.progress(range(settings.cycles), "Picking hidden positives"):
        if cycle == 0 or settings.repick == "generator":
            # 2. A one-class model is fitted on generated rows, and gives each unlabeled row a p-value.
            generated = to_numpy(like_hidden_positives(sample, vae, rng))
            p_ranks = likeness(settings.occ, generated, to_numpy(sample.unlabeled), rng)
        # 3. Those with the highest take the place of the generated rows in g's risk, for an epoch.
        g.learn(p_ranks, trusted=1, steps=steps, batch=settings.batch, jitter=0)
        # 4. The best g is kept. Within its own noise the criterion cannot choose, and the later g has seen more.
        criterion, error = _held_out_criterion(task, prepared, g)
        if criterion >= best - error or not settings.patience:
            best, best_cycle, best_weights = max(best, criterion), cycle, deepcopy(g.network.state_dict())
        elif cycle - best_cycle >= settings.patience:
            break
        # 5. In the slides, the generator then learns from the new g.
        if vae and settings.repick == "generator":
            for _ in range(steps):
                vae.generator_step()
    g.network.load_state_dict(best_weights)
    return g, best_cycle + 1


def _held_out_criterion(task: Task, prepared: PreparedTask, g: Classifier) -> tuple[float, float]:
    held = prepared.held[task.bags.row_bag]
    logits = g.logits(tensor(prepared.x[held], task.device))
    # The model is calibrated to the prior afterwards, so it is judged at the cut that this will give it.
    return pu_criterion(ranks(logits) > 1 - prepared.sample.prior, prepared.labelled[held])


def pu_criterion(called: np.ndarray, labelled: np.ndarray) -> tuple[float, float]:
    """Recall squared over the share called positive (Lee and Liu 2003), and its standard error."""
    if not labelled.any():
        return 0.0, 0.0
    recall, share = called[labelled].mean(), max(called.mean(), 1 / len(called))
    smoothed = (called[labelled].sum() + 1) / (labelled.sum() + 2)
    relative_variance = 4 * (1 - smoothed) / smoothed / labelled.sum() + (1 - share) / share / len(called)
    return recall**2 / share, smoothed**2 / share * np.sqrt(relative_variance)


def fit(task: Task, settings: OccSettings) -> Fit:
    if settings.occ not in ONE_CLASS_MODELS:
        pyod_detectors.require_learning(pyod_detectors.named(settings.occ))  # before the long part
    if task.views:
        return additions.fit_on_series(task, settings)
    prepared = PreparedTask.of(task, settings.components, settings.rows, settings.soften)
    if settings.repick == "classifier":
        g, cycles = additions.best_self_trained(task, prepared.sample, settings), settings.cycles
    else:
        g, cycles = published_loop(task, prepared, settings)
    return prepared.as_fit(task, g.network, cycles=cycles)
