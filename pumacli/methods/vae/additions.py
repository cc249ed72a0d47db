"""What the defaults add to the published VAE-PU+OCC: self-training, the best of several tries, and series."""

import numpy as np

from pumacli.methods.monitored import MonitoredTask
from pumacli.methods.shared.classifier import Classifier, trusted_shares
from pumacli.methods.shared.neighbour_graph import ranks
from pumacli.methods.shared.nets import to_numpy
from pumacli.methods.shared.sample import Sample
from pumacli.methods.task import Fit, Task
from pumacli.methods.vae.model import VaePu, like_hidden_positives
from pumacli.methods.vae.one_class import distance_to, likeness
from pumacli.methods.vae.plain import train
from pumacli.methods.vae.settings import OccSettings

FIRST_TRUSTED = 0.8  # the share of the picks, and of the rest, that the first cycle learns from


def best_self_trained(task: Task, sample: Sample, settings: OccSettings) -> Classifier:
    """Returns the g with the lowest final risk. Each VAE gives several, as a run finds a good split by chance."""
    classifiers = []
    for _ in range(settings.tries):
        vae = train(task, sample, settings) if settings.generate else None
        starts = _first_evidence(sample, vae, settings, task.rng)
        for number in task.progress(range(len(starts)), "Picking hidden positives"):
            classifiers.append(_self_trained(sample, starts[number], settings, task.rng))
    return min(classifiers, key=Classifier.final_risk)


def _first_evidence(
    sample: Sample, vae: VaePu | None, settings: OccSettings, rng: np.random.Generator
) -> list[np.ndarray]:
    """How like the generated rows each unlabeled one is, in h_y: by the one-class model, and by two distances."""
    view = vae.code if vae else to_numpy
    generated, unlabeled = view(like_hidden_positives(sample, vae, rng)), view(sample.unlabeled)
    by_one_class = likeness(settings.occ, generated, unlabeled, rng)
    distance = distance_to(generated, unlabeled, rng)
    return [by_one_class, -distance, distance_to(unlabeled, unlabeled, rng) / distance]


def _self_trained(sample: Sample, evidence: np.ndarray, settings: OccSettings, rng: np.random.Generator) -> Classifier:
    """Trains a new g, which makes the later picks itself. That of VAE-PU has learned to spot generated rows."""
    g = Classifier(sample, settings.classifier, settings.classifier_rate, rng)
    for trusted in trusted_shares(FIRST_TRUSTED, settings.cycles):
        g.learn(evidence, trusted, settings.cycle_steps, settings.batch, settings.jitter)
        evidence = g.logits(sample.unlabeled)
    return g


def fit_on_series(task: Task, settings: OccSettings) -> Fit:
    """Fits a linear g on a series' monitors. One VAE is enough, since that cannot be led far astray."""
    monitored = MonitoredTask.of(task)
    vae = train(task, monitored.whole_sample(), settings) if settings.generate else None

    def mean_rank(sample: Sample) -> np.ndarray:
        return np.mean([ranks(evidence) for evidence in _first_evidence(sample, vae, settings, task.rng)], axis=0)

    return monitored.fit_on_picks(mean_rank)
