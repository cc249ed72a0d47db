"""VAE-PU+OCC: a one-class model finds the hidden positives among the unlabeled rows, and g learns from those."""

import numpy as np

from pumacli.methods.shared.nets import tensor, to_numpy
from pumacli.methods.task import Fit, Task
from pumacli.methods.vae.model import VaePu
from pumacli.methods.vae.one_class import likeness
from pumacli.methods.vae.picks import NeighbourGraph, ranks, straight_cut
from pumacli.methods.vae.plain import Trained, train
from pumacli.methods.vae.settings import OCC_PAPER as PAPER
from pumacli.methods.vae.settings import OccSettings as Settings

__all__ = ["PAPER", "Settings", "fit"]

FEWEST_CYCLE_STEPS = 100
FEWEST_GENERATED = 512
CLOSENESS_WEIGHT = 4.0
MOST_TRUSTED = 0.98


def fit(task: Task, settings: Settings) -> Fit:
    return refine(task, train(task, settings), settings)


def refine(task: Task, trained: Trained, settings: Settings) -> Fit:
    networks = trained.networks
    share = (networks.prior - networks.labelled_share) / (1 - networks.labelled_share)
    graph = NeighbourGraph(networks.labelled, networks.unlabeled, settings.neighbours) if settings.neighbours else None
    closeness = CLOSENESS_WEIGHT * graph.closeness() if graph else 0.0
    evidence = _one_class_evidence(networks, settings) + closeness
    if graph:
        cut = straight_cut(to_numpy(networks.labelled), to_numpy(networks.unlabeled), evidence, share)
        evidence = cut if cut is not None and graph.runs_through_gap(cut, share) else evidence
    if settings.fresh_classifier:
        networks.reset_classifier()
    steps = max(settings.cycle_epochs * networks.epoch_steps, FEWEST_CYCLE_STEPS if settings.steps else 1)
    trusted = np.linspace(settings.confident, max(settings.confident, MOST_TRUSTED), settings.cycles)
    best, best_cycle, best_weights = -np.inf, 0, {}

    for cycle in task.progress(range(settings.cycles), "Picking hidden positives"):
        order = np.argsort(graph.settle(evidence, share) if graph else evidence, kind="stable")
        hidden, rest = (max(round(len(order) * side * trusted[cycle]), 1) for side in (share, 1 - share))
        hidden_rows, rest_rows = (
            networks.unlabeled[tensor(rows, task.device)] for rows in (order[-hidden:], order[:rest])
        )
        for _ in range(steps):
            networks.picked_step(hidden_rows, rest_rows, settings.jitter)

        criterion, error = _held_out_criterion(task, trained)
        # Within its own noise the criterion cannot choose, and the later cycle has seen more of the rows.
        if criterion >= best - error:
            best, best_cycle = max(best, criterion), cycle
            best_weights = {name: value.clone() for name, value in networks.classifier.state_dict().items()}
        elif cycle - best_cycle >= settings.patience:
            break
        if settings.repick == "classifier":
            evidence = networks.logits(networks.unlabeled)
        elif settings.repick == "generator":
            for _ in range(steps):
                networks.generator_step()
            evidence = _one_class_evidence(networks, settings) + closeness
    networks.classifier.load_state_dict(best_weights)
    return trained.as_fit(task, cycles=best_cycle + 1)


def _one_class_evidence(networks: VaePu, settings: Settings) -> np.ndarray:
    view = networks.code if settings.occ_input == "code" else to_numpy
    generated = networks.generate(max(len(networks.labelled) + len(networks.unlabeled), FEWEST_GENERATED))
    return likeness(settings.occ, view(generated), view(networks.unlabeled), networks.rng)


def pu_criterion(called: np.ndarray, labelled: np.ndarray) -> tuple[float, float]:
    """Recall squared over the share called positive (Lee and Liu 2003), and its standard error."""
    if not labelled.any():
        return 0.0, 0.0
    recall, share = called[labelled].mean(), max(called.mean(), 1 / len(called))
    smoothed = (called[labelled].sum() + 1) / (labelled.sum() + 2)
    relative_variance = 4 * (1 - smoothed) / smoothed / labelled.sum() + (1 - share) / share / len(called)
    return recall**2 / share, smoothed**2 / share * np.sqrt(relative_variance)


def _held_out_criterion(task: Task, trained: Trained) -> tuple[float, float]:
    held = trained.held[task.bags.row_bag]
    logits = trained.networks.logits(tensor(trained.x[held], task.device))
    # The model is calibrated to the prior afterwards, so it is judged at the cut that this will give it.
    return pu_criterion(ranks(logits) > 1 - trained.networks.prior, trained.labelled[held])
