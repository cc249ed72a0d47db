"""What blends are made of: scorers that come with a held-out score for every training row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from pumacli.core.bags import Bags, Scores
from pumacli.core.table import as_slice
from pumacli.methods.task import FOLDS, Task
from pumacli.model.scorers.base import Scorer
from pumacli.model.scorers.combined import Blend, Either, TailScale
from pumacli.model.scorers.pooling import top_pool

S = TypeVar("S", bound=Scorer)


@dataclass(frozen=True)
class Member:
    """A scorer with its held-out scores. `run_length` is how many rows in a row share much the same score.

    With `has_steep_tail`, its tail scale stays steep past the highest score in training.
    """

    scorer: Scorer
    held_out: np.ndarray
    run_length: int = 1
    has_steep_tail: bool = False

    def scores(self, task: Task) -> Scores:
        return Scores(self.held_out, top_pool(self.held_out, task.bags.offsets))


def cross_fit(task: Task, fit: Callable[[np.ndarray], S]) -> tuple[list[S], np.ndarray]:
    """Returns a scorer for each fold, fitted on the bags outside it, and each row's score from its own fold's."""
    scorers, held_out = [], np.empty(len(task.bags.x))
    for fold in range(FOLDS):
        if len(rows := task.rows_in(fold)):
            scorers.append(fit(task.outside(fold)))
            held_out[rows] = scorers[-1].score(task.bags.x[rows])
    return scorers, held_out


def refitted(task: Task, fit: Callable[[np.ndarray], Scorer]) -> Member:
    return Member(fit(np.arange(len(task.bags))), cross_fit(task, fit)[1])


def on_tail_scales(task: Task, members: Sequence[Member]) -> tuple[list[TailScale], np.ndarray]:
    """Returns each member's scale, set by the normal rows, and the held-out scores on it, as (members, rows)."""
    scales = []
    for member in members:
        scale = TailScale.fit(member.held_out[task.normal_rows], member.run_length)
        scales.append(scale.with_steep_tail() if member.has_steep_tail else scale)
    return scales, np.array([scale(member.held_out) for scale, member in zip(scales, members, strict=True)])


def blend(task: Task, members: Sequence[Member], weights: np.ndarray) -> Member:
    """Returns the weighted mean of the members' rarities. A blend joins with its own members, so none is nested."""
    parts, weights = [_as_blend(task, member) for member in members], weights / weights.sum()
    scorer = Blend(
        [inner for part, _ in parts for inner in part.members],
        [scale for part, _ in parts for scale in part.scales],
        np.concatenate([weight * part.weights for weight, (part, _) in zip(weights, parts, strict=True)]),
    )
    held_out = weights @ np.array([rarities for _, rarities in parts])
    return Member(scorer, held_out, has_steep_tail=any(member.has_steep_tail for member in members))


def _as_blend(task: Task, member: Member) -> tuple[Blend, np.ndarray]:
    """Returns the member as a blend, with its held-out rarities."""
    if isinstance(member.scorer, Blend) and not isinstance(member.scorer, Either):
        return member.scorer, member.held_out
    scales, [rarities] = on_tail_scales(task, [member])
    return Blend([member.scorer], scales, np.ones(1)), rarities


def on_columns(task: Task, columns: np.ndarray) -> Task:
    """Returns the task with only these columns."""
    return replace(task, bags=Bags(task.bags.x[:, as_slice(columns)], task.bags.offsets), views=None)


def normal_rows(task: Task, bags: np.ndarray, most: int) -> np.ndarray:
    """Returns a sample of the features in the normal rows of these bags."""
    rows = task.bags.rows_of(bags[~task.flagged[bags]])
    return task.bags.x[task.sample(rows[task.normal_rows[rows]] if task.normal_rows[rows].any() else rows, most)]
