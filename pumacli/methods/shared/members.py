"""What blends are made of: scorers that come with a held-out score for every training row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from pumacli.bags import Scores
from pumacli.methods.shared.projection import principal_axes
from pumacli.methods.task import FOLDS, Task
from pumacli.model.scorers.base import Scorer
from pumacli.model.scorers.combined import Blend, TailScale
from pumacli.model.scorers.distances import Mahalanobis
from pumacli.model.scorers.pooling import top_pool

S = TypeVar("S", bound=Scorer)
COVARIANCE_ROWS, MOST_AXES, LEAST_SHRINKAGE, KEPT_SHARE = 4000, 512, 0.01, 0.9
MOST_EXACT_WIDTH = 2048  # beyond it the axes are most of a model's size, and are stored in single precision
WIDE_COVARIANCE_ROWS = 800  # with more features than axes, the cost is cubic in the rows


@dataclass(frozen=True)
class Member:
    """`run_length` is how many rows in a row share much the same score.

    The tail scale of one that `is_unbroken` stays steep past the highest score in training.
    """

    scorer: Scorer
    held_out: np.ndarray
    run_length: int = 1
    is_unbroken: bool = False

    def scores(self, task: Task) -> Scores:
        return Scores(self.held_out, top_pool(self.held_out, task.bags.offsets))


def cross_fit(task: Task, fit: Callable[[np.ndarray], S]) -> tuple[list[S], np.ndarray]:
    """A scorer for each fold, fitted on the bags outside it, and the score that each row gets from its own fold's."""
    scorers, held_out = [], np.empty(len(task.bags.x))
    for fold in range(FOLDS):
        if len(rows := task.rows_in(fold)):
            scorers.append(fit(task.outside(fold)))
            held_out[rows] = scorers[-1].score(task.bags.x[rows])
    return scorers, held_out


def refitted(task: Task, fit: Callable[[np.ndarray], Scorer]) -> Member:
    return Member(fit(np.arange(len(task.bags))), cross_fit(task, fit)[1])


def on_tail_scales(task: Task, members: Sequence[Member]) -> tuple[list[TailScale], np.ndarray]:
    """Each member's scale, set by the unflagged rows, and the held-out scores on it, as (members, rows)."""
    scales = [TailScale.fit(member.held_out[~task.flagged_rows], member.run_length) for member in members]
    scales = [scale.unbroken() if member.is_unbroken else scale for scale, member in zip(scales, members, strict=True)]
    return scales, np.array([scale(member.held_out) for scale, member in zip(scales, members, strict=True)])


def blend(task: Task, members: Sequence[Member], weights: np.ndarray) -> Member:
    scales, held_out = on_tail_scales(task, members)
    weights = weights / weights.sum()
    scorer = Blend([member.scorer for member in members], scales, weights)
    return Member(scorer, weights @ held_out, is_unbroken=any(member.is_unbroken for member in members))


def unflagged_rows(task: Task, bags: np.ndarray, most: int) -> np.ndarray:
    """A sample of the features in those of `bags` that are unflagged."""
    return task.bags.x[task.sample(task.bags.rows_of(bags[~task.flagged[bags]]), most)]


def _shrunk_covariance(x: np.ndarray) -> Mahalanobis:
    """Ledoit and Wolf's estimate, computed from the eigenvalues."""
    centre = x.mean(axis=0)
    centred, (rows, width) = x - centre, x.shape
    variances, axes = principal_axes(centred, width)
    mean, squares = max(variances.sum() / width, 1e-12), (variances**2).sum()
    noise = (np.mean((centred**2).sum(axis=1) ** 2) - squares) / rows
    shrinkage = np.clip(noise / max(squares - width * mean**2, 1e-24), LEAST_SHRINKAGE, 1)
    beyond = variances[:-MOST_AXES].sum() / max(width - MOST_AXES, 1)
    shrunk = (1 - shrinkage) * np.append(variances[-MOST_AXES:], beyond) + shrinkage * mean
    kept = axes[:, -MOST_AXES:]
    return Mahalanobis(
        centre, kept.astype(np.float32) if width > MOST_EXACT_WIDTH else kept, shrunk[:-1], float(shrunk[-1])
    )


def mahalanobis(task: Task) -> Member:
    """Fitted twice, the second time without the farthest rows, which are the likeliest unflagged faults."""

    def fit(bags: np.ndarray) -> Scorer:
        most = COVARIANCE_ROWS if task.bags.x.shape[1] <= MOST_AXES else WIDE_COVARIANCE_ROWS
        x = unflagged_rows(task, bags, most).astype(np.float64)
        distance = _shrunk_covariance(x).score(x)
        return _shrunk_covariance(x[distance <= np.quantile(distance, KEPT_SHARE)])

    return refitted(task, fit)
