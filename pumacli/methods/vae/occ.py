"""VAE-PU+OCC: a one-class model finds the hidden positives among the unlabeled rows, and g learns from those."""

from dataclasses import dataclass

import numpy as np

from pumacli.methods.monitored import Monitored
from pumacli.methods.shared import pyod_detectors
from pumacli.methods.shared.classifier import Classifier, trusted_shares
from pumacli.methods.shared.neighbour_graph import NeighbourGraph, ranks
from pumacli.methods.shared.nets import tensor, to_numpy
from pumacli.methods.shared.sample import Prepared, Sample
from pumacli.methods.task import Fit, Task
from pumacli.methods.vae.model import VaePu
from pumacli.methods.vae.one_class import ONE_CLASS_MODELS, distance_to, likeness
from pumacli.methods.vae.plain import train
from pumacli.methods.vae.settings import OCC_PAPER as PAPER
from pumacli.methods.vae.settings import OccSettings as Settings

__all__ = ["PAPER", "Settings", "fit"]

FEWEST_GENERATED = 512


def fit(task: Task, settings: Settings) -> Fit:
    if settings.occ not in ONE_CLASS_MODELS:
        pyod_detectors.require_learning(pyod_detectors.named(settings.occ))  # before the long part
    if task.views:
        return _fit_on_series(task, settings)
    prepared = Prepared.of(task, settings.components, settings.rows, settings.soften)
    graph = NeighbourGraph(prepared.sample, settings.neighbours) if settings.neighbours else None
    graph_starts = graph.starts() if graph else []
    results = []
    for _ in range(settings.tries):
        vae = train(task, prepared.sample, settings) if settings.generate else None
        picking = _Picking(task, prepared, settings, vae, graph)
        starts = [*_evidence(prepared.sample, vae, settings, task.rng), *graph_starts]
        for number in task.progress(range(len(starts)), "Picking hidden positives"):
            results.append(picking.refine(starts[number]))
    classifier, cycles = min(results, key=lambda result: result[0].final_risk())
    return prepared.as_fit(task, classifier.network, cycles=cycles)


def _fit_on_series(task: Task, settings: Settings) -> Fit:
    """One VAE is enough here, since a linear g cannot be led far astray."""
    monitored = Monitored.of(task)
    vae = train(task, monitored.whole_sample(), settings) if settings.generate else None

    def mean_rank(sample: Sample) -> np.ndarray:
        return np.mean([ranks(evidence) for evidence in _evidence(sample, vae, settings, task.rng)], axis=0)

    return monitored.fit_on_picks(mean_rank)


def _evidence(sample: Sample, vae: VaePu | None, settings: Settings, rng: np.random.Generator) -> list[np.ndarray]:
    """How much each unlabeled row is like the generated ones: by the one-class model first, and then by distances."""
    count = max(len(sample.labelled) + len(sample.unlabeled), FEWEST_GENERATED)
    view = vae.code if vae and settings.occ_input == "code" else to_numpy
    generated = view(vae.generate(count, sample.labelled)) if vae else rng.permutation(view(sample.labelled))
    unlabeled = view(sample.unlabeled)
    evidence = [likeness(settings.occ, generated, unlabeled, rng)]
    if settings.distances:
        distance = distance_to(generated, unlabeled, rng)
        evidence += [-distance, distance_to(unlabeled, unlabeled, rng) / distance]
    return evidence


@dataclass(frozen=True)
class _Picking:
    task: Task
    prepared: Prepared
    settings: Settings
    vae: VaePu | None
    graph: NeighbourGraph | None

    def refine(self, evidence: np.ndarray) -> tuple[Classifier, int]:
        """g, trained on picks that begin from this evidence, and the number of cycles that it has had."""
        settings, sample, vae = self.settings, self.prepared.sample, self.vae
        classifier = Classifier(sample, settings.classifier, settings.classifier_rate, self.task.rng)
        if vae and not settings.fresh_classifier:
            classifier.network.load_state_dict(vae.classifier.network.state_dict())
        steps = settings.cycle_epochs * sample.epoch_steps(settings.batch) or settings.cycle_steps
        best, best_cycle, best_weights = -np.inf, 0, {}
        for cycle, trusted in enumerate(trusted_shares(settings.confident, settings.cycles)):
            picks = self.graph.settle(evidence) if self.graph else evidence
            classifier.learn(picks, trusted, steps, settings.batch, settings.jitter)
            criterion, error = self._held_out_criterion(classifier) if settings.patience else (0.0, 0.0)
            # Within its own noise the criterion cannot choose, and the later cycle has seen more of the rows.
            if criterion >= best - error:
                best, best_cycle = max(best, criterion), cycle
                best_weights = {name: value.clone() for name, value in classifier.network.state_dict().items()}
            elif cycle - best_cycle >= settings.patience:
                break
            if settings.repick == "classifier":
                evidence = classifier.logits(sample.unlabeled)
            elif settings.repick == "generator" and vae:
                evidence = self._from_retrained(vae, classifier, steps)
        classifier.network.load_state_dict(best_weights)
        return classifier, best_cycle + 1

    def _from_retrained(self, vae: VaePu, classifier: Classifier, steps: int) -> np.ndarray:
        vae.classifier = classifier
        for _ in range(steps):
            vae.generator_step()
        return _evidence(vae.sample, vae, self.settings, self.task.rng)[0]

    def _held_out_criterion(self, classifier: Classifier) -> tuple[float, float]:
        prepared = self.prepared
        held = prepared.held[self.task.bags.row_bag]
        logits = classifier.logits(tensor(prepared.x[held], self.task.device))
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
