"""PUMA (Perini, Vercruyssen and Davis, KDD 2023): an autoencoder that learns from flagged and unlabeled bags."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pumacli.core.bags import Bags, Scores
from pumacli.methods.monitors.features import MonitorFeatures
from pumacli.methods.monitors.weighing import weigh
from pumacli.methods.puma import losses
from pumacli.methods.puma.batches import BagBatch, BagBatches, balanced, shuffled
from pumacli.methods.puma.model import Puma
from pumacli.methods.settings import setting
from pumacli.methods.shared.members import Member
from pumacli.methods.shared.nets import Optimiser, tensor
from pumacli.methods.task import FOLDS, Fit, Task
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.networks import Autoencoders

BATCH_ROWS = 640
BAGS_SCORED_AT_ONCE = 1024
SERIES_PRIOR = {"autoencoders": 1.0, "monitors": 3.0}  # their weights before the flags have their say


@dataclass(frozen=True)
class PumaSettings:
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


DEFAULTS = PumaSettings()
PAPER = PumaSettings(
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


def fit(task: Task, settings: PumaSettings, ranking: bool = False) -> Fit:
    """Fits PUMA. With `ranking`, Lp is the inexact autoencoder's smoothed AUC."""
    if task.views:
        member, shares = _on_monitors(task, settings, ranking)
    elif settings.members < FOLDS:
        trains_on = training_bags(task, settings.members)
        return Fit(Detector(train(task, settings, trains_on, ranking).export(), settings.pooling))
    else:
        scorer = train(task, settings, training_bags(task, settings.members), ranking).export()
        member, shares = Member(scorer, held_out_scores(task, scorer)), {}
    detector = Detector(member.scorer, settings.pooling)
    held_out = Scores(member.held_out, detector.pool(member.held_out, task.bags.offsets))
    return Fit(detector, held_out, details={"weights": shares} if shares else {})


def _on_monitors(task: Task, settings: PumaSettings, ranking: bool) -> tuple[Member, dict[str, float]]:
    """Fits it on a series' monitors, and returns a blend with those, and its shares.

    The monitors stay in the blend, since an autoencoder learns to reconstruct what rises in all of them at once.
    """
    # Each fold has a fit of its own here, where on a table it has its share of the members.
    features, members = MonitorFeatures.of(task), -(-settings.members // FOLDS)
    settings = replace(settings, members=members)

    def learn(weights: np.ndarray, bags: np.ndarray) -> Member:
        # Each monitor's part in the squared error begins as its weight.
        x, before = features.scaled(np.sqrt(weights * np.count_nonzero(weights)))
        trains_on = np.tile(bags & (task.flagged | task.normal), (members, 1))
        autoencoders = train(replace(task, bags=Bags(x, task.bags.offsets)), settings, trains_on, ranking).export()
        return Member(before(autoencoders), autoencoders.score(x))

    parts = {
        "autoencoders": features.cross_fitted(learn),
        "monitors": features.cross_fitted(lambda weights, _: features.weighted(weights)),
    }
    return weigh(task, parts, SERIES_PRIOR)


def training_bags(task: Task, members: int) -> np.ndarray:
    """Returns a mask, (members, bags). In a large enough ensemble each member skips one fold, to score it fairly."""
    if members < FOLDS:
        return np.ones((members, len(task.bags)), dtype=bool)
    return np.array([np.isin(np.arange(len(task.bags)), task.outside(member % FOLDS)) for member in range(members)])


def held_out_scores(task: Task, scorer: Autoencoders) -> np.ndarray:
    instance = np.empty(len(task.bags.x))
    for fold in range(FOLDS):
        rows = task.rows_in(fold)
        instance[rows] = scorer.members(np.arange(fold, len(scorer.slope), FOLDS)).score(task.bags.x[rows])
    return instance


def train(task: Task, settings: PumaSettings, trains_on: np.ndarray, ranking: bool = False) -> Puma:
    """Minimises L = Lu + Lp, with each member on the bags that it `trains_on`."""
    bags, device = task.bags, task.device
    model = Puma(settings.members, [bags.x.shape[1], *settings.layers], settings.leak, settings.squared, task.rng)
    optimiser, batches = Optimiser(model.to(device), settings.rate), BagBatches(bags, settings.pooling, device)
    size = settings.batch if settings.epochs else int(np.clip(BATCH_ROWS // bags.sizes.mean(), 4, settings.batch))
    epoch_steps = -(-len(bags) // size)
    draw_rate, draws = (shuffled if settings.epochs else balanced)(task, size)
    weights = BagWeights.of(task, settings, trains_on, draw_rate)
    negative = weights.all_negatives
    label_loss = losses.inexact_auc_loss if ranking else losses.labelled_loss

    for step in task.progress(range(settings.epochs * epoch_steps or settings.steps), "Training"):
        if settings.negatives and step % epoch_steps == 0:
            scores = _scores_of_all(model, batches, ranking)
            negative = weights.label * losses.reliable_negatives(scores, weights.unlabeled > 0, weights.negatives)
        batch = batches.of(numbers := next(draws))
        chosen, errors = tensor(numbers, device), model.reconstruction_errors(batch.x)
        scores = _bag_scores(model.instance_logits(errors), batch, settings.pooling, ranking)
        lu = losses.unlabeled_loss(errors, weights.unlabeled[:, chosen[batch.row_bag]], settings.trim)
        lp = label_loss(scores, weights.positive[:, chosen], negative[:, chosen])
        optimiser.minimise(lu + lp + losses.penalty(model.alpha, model.beta))
    return model


@dataclass(frozen=True)
class BagWeights:
    """Each bag's weight in the whole loss, over how often it is drawn, so that a batch estimates that without bias.

    `unlabeled` is that of each of its rows in Lu. In Lp, a chosen negative has `label`. Without a choice of so many
    `negatives`, `all_negatives` weigh as much together as the `positive` bags.
    """

    unlabeled: Tensor
    positive: Tensor
    label: Tensor
    all_negatives: Tensor
    negatives: Tensor

    @classmethod
    def of(cls, task: Task, settings: PumaSettings, trains_on: np.ndarray, draw_rate: np.ndarray) -> "BagWeights":
        is_flagged, is_unlabeled = trains_on & task.flagged, trains_on & ~task.flagged
        flagged = is_flagged.sum(axis=1, keepdims=True)
        share = is_unlabeled / np.maximum(is_unlabeled.sum(axis=1, keepdims=True), 1)
        label, width = settings.label_weight / draw_rate, task.bags.x.shape[1] if settings.per_feature else 1
        return cls(
            unlabeled=tensor(share / task.bags.sizes / width / draw_rate, task.device),
            positive=tensor(is_flagged * label, task.device),
            label=tensor(label, task.device),
            all_negatives=tensor(share * flagged * label, task.device),
            negatives=tensor(np.ceil(settings.negatives * flagged), task.device),
        )


def _bag_scores(logits: Tensor, batch: BagBatch, pooling: str, ranking: bool) -> Tensor:
    """Each bag's hazard, or for `ranking` its top logit."""
    ranked = batch.ranked(logits)
    if ranking:
        return ranked[..., -1]
    return (losses.weighted_mean if pooling == "mean" else losses.weighted_noisy_or)(ranked, batch.weights)


@torch.no_grad()
def _scores_of_all(model: Puma, batches: BagBatches, ranking: bool) -> Tensor:
    total, scores = len(batches.bags), []
    for start in range(0, total, BAGS_SCORED_AT_ONCE):
        batch = batches.of(np.arange(start, min(start + BAGS_SCORED_AT_ONCE, total)))
        logits = model.instance_logits(model.reconstruction_errors(batch.x))
        scores.append(_bag_scores(logits, batch, batches.pooling, ranking))
    return torch.cat(scores, dim=1)
