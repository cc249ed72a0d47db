"""Picks the hidden positives by a neighbour graph, and trains a classifier on them. For labels that are biased."""

from dataclasses import dataclass

import numpy as np

from pumacli.methods.monitored import MonitoredTask
from pumacli.methods.settings import components_setting, setting
from pumacli.methods.shared.classifier import Classifier, trusted_shares
from pumacli.methods.shared.neighbour_graph import NeighbourGraph
from pumacli.methods.shared.sample import PreparedTask, Sample
from pumacli.methods.task import Fit, Task


@dataclass(frozen=True)
class GraphPuSettings:
    components: int = components_setting()
    rows: int = setting(20_000, "the most rows trained on; 0 for all")
    neighbours: int = setting(10, "links from each row", least=1)
    classifier: tuple[int, ...] = setting((128, 64), "widths of the classifier", least=1)
    classifier_rate: float = setting(1e-3, "Adam's learning rate")
    batch: int = setting(256, "labelled and picked rows in a batch, besides half as many others", least=4)
    cycles: int = setting(8, "cycles of picking and training", least=1)
    cycle_steps: int = setting(50, "batches in a cycle", least=1)
    jitter: float = setting(0.2, "noise on the classifier's inputs, in standard deviations")
    confident: float = setting(0.8, "share of the picks, and of the rest, trusted at first", least=0.01, below=1.001)
    views: bool = setting(True, "on a series, learn from how far sensors are from their expected values")


DEFAULTS, PAPER = GraphPuSettings(), None


def fit(task: Task, settings: GraphPuSettings) -> Fit:
    if task.views:
        monitored = MonitoredTask.of(task)
        return monitored.fit_on_picks(lambda sample: NeighbourGraph(sample, settings.neighbours).closeness())
    prepared = PreparedTask.of(task, settings.components, settings.rows)
    graph = NeighbourGraph(prepared.sample, settings.neighbours)
    starts = graph.starts()
    classifiers = [
        _self_trained(prepared.sample, graph, starts[number], settings, task.rng)
        for number in task.progress(range(len(starts)), "Picking hidden positives")
    ]
    return prepared.as_fit(task, min(classifiers, key=Classifier.final_risk).network)


def _self_trained(
    sample: Sample, graph: NeighbourGraph, evidence: np.ndarray, settings: GraphPuSettings, rng: np.random.Generator
) -> Classifier:
    classifier = Classifier(sample, settings.classifier, settings.classifier_rate, rng)
    for trusted in trusted_shares(settings.confident, settings.cycles):
        classifier.learn(graph.settle(evidence), trusted, settings.cycle_steps, settings.batch, settings.jitter)
        evidence = classifier.logits(sample.unlabeled)
    return classifier
