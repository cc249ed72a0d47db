"""A task as labelled and unlabeled rows for a network: all of them, or with some bags kept back for its thresholds."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor, nn

from pumacli.core.bags import Bags, Scores
from pumacli.methods.shared.culprits import FEWEST_LABELLED, labels_and_prior
from pumacli.methods.shared.nets import export, tensor
from pumacli.methods.shared.projection import Projection
from pumacli.methods.task import Fit, Task
from pumacli.model.scorers.combined import Softened
from pumacli.model.scorers.detector import Detector

MOST_HELD_OUT_ROWS, FEWEST_SAMPLED = 2500, 200


@dataclass(frozen=True)
class Sample:
    """The rows that are trained on. `labelled_share` and `prior` are shares of all rows."""

    labelled: Tensor
    unlabeled: Tensor
    labelled_share: float
    prior: float

    @property
    def hidden_share(self) -> float:
        """The share of the unlabeled rows that are positive."""
        return (self.prior - self.labelled_share) / (1 - self.labelled_share)

    def epoch_steps(self, batch: int) -> int:
        return -(-(len(self.labelled) + len(self.unlabeled)) // batch)


@dataclass(frozen=True)
class ProjectedRows:
    """All of a task's rows on its device, as a network sees them, and a mask of the `labelled` ones."""

    x: Tensor
    labelled: np.ndarray
    prior: float
    projection: Projection

    @classmethod
    def of(cls, task: Task, components: int) -> "ProjectedRows":
        labelled, prior = labels_and_prior(task)
        projection = Projection.fit(task, components)
        return cls(tensor(projection.apply(task.bags.x), task.device), labelled, prior, projection)

    def where(self, mask: np.ndarray) -> Tensor:
        return self.x[tensor(np.flatnonzero(mask), self.x.device)]

    def as_fit(self, network: nn.Sequential) -> Fit:
        return Fit(Detector(self.projection.before(export(network))), prior=self.prior)


@dataclass(frozen=True)
class PreparedTask:
    """`x` is every row as a network sees it, and `labelled` a mask of them. `held` marks the bags kept back."""

    sample: Sample
    projection: Projection
    is_softened: bool
    x: np.ndarray
    labelled: np.ndarray
    held: np.ndarray

    @classmethod
    def of(cls, task: Task, components: int, most_rows: int, soften: bool = True) -> "PreparedTask":
        """Prepares a task. With `soften`, features go by their arcsinh, so that no long tail rules a distance."""
        labelled, prior = labels_and_prior(task)
        held = _held_bags(task, labelled)
        if soften:
            task = replace(task, bags=Bags(np.arcsinh(task.bags.x), task.bags.offsets))
        projection = Projection.fit(task, components)
        x, training = projection.apply(task.bags.x), ~held[task.bags.row_bag]
        kept = min(most_rows / training.sum(), 1) if most_rows else 1
        sides = [np.flatnonzero(training & side) for side in (labelled, ~labelled)]
        positives, others = (
            tensor(x[task.sample(rows, max(round(kept * len(rows)), FEWEST_SAMPLED))], task.device) for rows in sides
        )
        return cls(Sample(positives, others, float(labelled.mean()), prior), projection, soften, x, labelled, held)

    def as_fit(self, task: Task, network: nn.Sequential, **details: object) -> Fit:
        scorer = self.projection.before(export(network))
        detector = Detector(Softened(scorer) if self.is_softened else scorer)
        scores = detector.score(task.bags)
        held_out = Scores(
            np.where(self.held[task.bags.row_bag], scores.instance, np.nan), np.where(self.held, scores.bag, np.nan)
        )
        return Fit(detector, held_out, self.sample.prior, details=details)


def _held_bags(task: Task, labelled: np.ndarray) -> np.ndarray:
    """Returns a mask of the bags to keep back: part of a fold, flagged ones only if enough labelled rows remain."""
    held = np.zeros(len(task.bags), dtype=bool)
    held[task.sample(np.flatnonzero(task.fold == 0), max(int(MOST_HELD_OUT_ROWS / task.bags.sizes.mean()), 8))] = True
    held |= np.isin(task.episode, task.episode[held & task.flagged])
    left = (labelled & ~held[task.bags.row_bag]).sum()
    return held & (~task.flagged | (left >= max(FEWEST_LABELLED, labelled.sum() / 2)))
