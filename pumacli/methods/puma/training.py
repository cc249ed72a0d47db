"""PUMA (Perini, Vercruyssen and Davis, KDD 2023): an autoencoder that learns from flagged and unlabeled bags."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from pumacli.core.bags import Bags, Scores
from pumacli.methods.monitors.panel import Panel
from pumacli.methods.monitors.tails import Tails
from pumacli.methods.monitors.weighing import weigh
from pumacli.methods.puma.losses import Array
from pumacli.methods.puma.network import Backend, Ensemble
from pumacli.methods.puma.objective import Objective
from pumacli.methods.settings import setting
from pumacli.methods.shared.adam import Adam
from pumacli.methods.shared.members import Member, on_columns
from pumacli.methods.task import FOLDS, Fit, Task
from pumacli.model.scorers.combined import Chosen
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.networks import Autoencoders
from pumacli.windows.statistics import Kind

BATCH_ROWS = 640
BAGS_SCORED_AT_ONCE = 1024


@dataclass(frozen=True)
class Settings:
    pooling: str = setting(
        "top",
        "how rows make a bag; top trains as weighted-noisy-or, but scores by the highest rows",
        choices=("top", "weighted-noisy-or", "noisy-or", "max", "mean"),
    )
    negatives: float = setting(0.0, "reliable negatives for each flagged bag; 0 takes every unlabeled bag")
    trim: float = setting(0.0, "share of the highest errors left out of Lu", below=1)
    members: int = setting(12, "autoencoders whose logits are averaged", least=1)
    layers: tuple[int, ...] = setting((16, 4), "encoder widths, mirrored in the decoder", least=1)
    leak: float = setting(0.1, "slope of the leaky ReLU below 0", below=1)
    squared: bool = setting(False, "score by the squared distance, not the distance")
    rate: float = setting(0.01, "Adam's learning rate")
    epochs: int = setting(0, "passes over shuffled bags; 0 takes `steps` balanced batches instead")
    steps: int = setting(300, "batches, when epochs is 0", least=1)
    batch: int = setting(64, "the most bags in a batch", least=2)
    label_weight: float = setting(0.2, "weight of Lp against Lu")
    per_feature: bool = setting(True, "divide Lu by the number of features, so that its weight ignores the width")
    views: bool = setting(True, "on a series, also learn from how far sensors are from their expected values")


PAPER = Settings(
    pooling="weighted-noisy-or",
    negatives=1.0,
    members=1,
    layers=(4, 2),
    leak=0.0,
    squared=True,
    rate=0.005,
    epochs=300,
    label_weight=1.0,
    per_feature=False,
    views=False,
)


def fit(task: Task, settings: Settings, ranking: bool = False) -> Fit:
    """With `ranking`, Lp is the inexact autoencoder's smoothed AUC."""
    if settings.members < FOLDS:
        trains_on = training_bags(task, settings.members)
        return Fit(Detector(train(task, settings, trains_on, ranking).export(), settings.pooling))
    if task.views:
        member, shares = _on_views(task, lambda other: cross_fitted(other, settings, ranking))
    else:
        member, shares = cross_fitted(task, settings, ranking), {}
    detector = Detector(member.scorer, settings.pooling)
    held_out = Scores(member.held_out, detector.pool(member.held_out, task.bags.offsets))
    return Fit(detector, held_out, details={"weights": shares} if shares else {})


def cross_fitted(task: Task, settings: Settings, ranking: bool = False) -> Member:
    """An ensemble with a member for each fold, or more."""
    scorer = train(task, settings, training_bags(task, settings.members), ranking).export()
    return Member(scorer, held_out_scores(task, scorer))


def _on_views(task: Task, ensemble_for: Callable[[Task], Member]) -> tuple[Member, dict[str, float]]:
    """One ensemble reads each window's levels and spreads, and one the monitors. The flagged episodes weigh the two."""
    columns, tails = Panel.of(task).columns_of(Kind.FIXED), Tails.of(task)
    on_levels = ensemble_for(on_columns(task, columns))
    on_tails = ensemble_for(replace(task, bags=Bags(tails.x.astype(np.float32), task.bags.offsets)))
    members = {
        "features": replace(on_levels, scorer=Chosen(on_levels.scorer, columns)),
        "views": replace(on_tails, scorer=tails.before(on_tails.scorer)),
    }
    return weigh(task, members, dict.fromkeys(members, 1.0))


def training_bags(task: Task, members: int) -> np.ndarray:
    """(members, bags). In a large enough ensemble each member skips one fold, which it can then score fairly."""
    if members < FOLDS:
        return np.ones((members, len(task.bags)), dtype=bool)
    return np.array([np.isin(np.arange(len(task.bags)), task.outside(member % FOLDS)) for member in range(members)])


def held_out_scores(task: Task, scorer: Autoencoders) -> np.ndarray:
    instance = np.empty(len(task.bags.x))
    for fold in range(FOLDS):
        rows = task.rows_in(fold)
        instance[rows] = scorer.members(np.arange(fold, len(scorer.slope), FOLDS)).score(task.bags.x[rows])
    return instance


def train(task: Task, settings: Settings, trains_on: np.ndarray, ranking: bool = False) -> Ensemble:
    backend, bags, width = Backend(task.device), task.bags, task.bags.x.shape[1]
    ensemble = Ensemble(backend, settings.members, [width, *settings.layers], settings.leak, settings.squared, task.rng)
    objective = Objective(ensemble, bags, settings.pooling, settings.trim, ranking)
    optimiser = Adam(ensemble.flat, settings.rate)

    flagged, unlabeled = trains_on & task.flagged, trains_on & ~task.flagged
    unlabeled_count = np.maximum(unlabeled.sum(axis=1, keepdims=True), 1)
    size = settings.batch if settings.epochs else int(np.clip(BATCH_ROWS // bags.sizes.mean(), 4, settings.batch))
    epoch_steps = -(-len(bags) // size)
    # The weights of the whole loss, divided by how often a bag is drawn, make each batch an unbiased estimate of it.
    draw_rate, batches = (_shuffled if settings.epochs else _balanced)(task, size)
    label_weight = settings.label_weight / draw_rate
    reconstruction = backend.put(
        unlabeled / unlabeled_count / bags.sizes / (width if settings.per_feature else 1) / draw_rate
    )
    positive = backend.put(flagged * label_weight)
    negative = backend.put(unlabeled * flagged.sum(axis=1, keepdims=True) / unlabeled_count * label_weight)
    candidates, negative_weight = backend.put(unlabeled), backend.put(label_weight)
    wanted = backend.put(np.ceil(settings.negatives * flagged.sum(axis=1, keepdims=True)))

    for step in task.progress(range(settings.epochs * epoch_steps or settings.steps), "Training"):
        if settings.negatives and step % epoch_steps == 0:
            negative = reliable_negatives(objective, candidates, wanted) * negative_weight
        chosen = next(batches)
        columns = backend.put(chosen)
        weights = reconstruction[:, columns], positive[:, columns], negative[:, columns]
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):  # divergence is caught on export
            optimiser.step(objective(objective.batch(chosen), *weights)[1])
    return ensemble


def reliable_negatives(objective: Objective, candidates: Array, wanted: Array) -> Array:
    """(members, bags): true for the `wanted` candidates to which each member gives the lowest probability."""
    xp, total = objective.ensemble.backend.xp, len(objective.bags)
    pooled = []
    for start in range(0, total, BAGS_SCORED_AT_ONCE):
        batch = objective.batch(np.arange(start, min(start + BAGS_SCORED_AT_ONCE, total)))
        pooled.append(objective.pool(batch, objective.ensemble.forward(batch.x)[1])[0])
    ranks = xp.where(candidates, xp.concatenate(pooled, axis=1), np.inf).argsort(-1).argsort(-1)
    return candidates & (ranks < wanted)


def _shuffled(task: Task, size: int) -> tuple[np.ndarray, Iterator[np.ndarray]]:
    """How often each bag is in a batch, and the batches: each bag once an epoch."""
    total = len(task.bags)
    starts = range(0, total, size)
    orders = (task.rng.permutation(total) for _ in count())
    return np.full(total, 1 / len(starts)), (order[start : start + size] for order in orders for start in starts)


def _balanced(task: Task, size: int) -> tuple[np.ndarray, Iterator[np.ndarray]]:
    """The same with flagged bags in every batch, however rare they are."""
    flagged, unlabeled = np.flatnonzero(task.flagged), np.flatnonzero(~task.flagged)
    few = min(len(flagged), max(size // 4, 1))
    many = min(len(unlabeled), size - few)
    batches = (np.concatenate([task.sample(flagged, few), task.sample(unlabeled, many)]) for _ in count())
    return np.where(task.flagged, few / len(flagged), many / len(unlabeled)), batches
