"""What blends are made of: scorers that come with a held-out score for every training row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from pumacli.core.bags import Scores
from pumacli.methods.task import FOLDS, Task
from pumacli.model.scorers.base import Scorer
from pumacli.model.scorers.combined import Blend, TailScale
from pumacli.model.scorers.pooling import top_pool

S = TypeVar("S", bound=Scorer)


@dataclass(frozen=True)
class Member:
    """`run_length` is how many rows in a row share much the same score.

    With `has_steep_tail`, its tail scale stays steep past the highest score in training.
    """

    scorer: Scorer
    held_out: np.ndarray
    run_length: int = 1
    has_steep_tail: bool = False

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
    scales = [
        scale.with_steep_tail() if member.has_steep_tail else scale
        for scale, member in zip(scales, members, strict=True)
    ]
    return scales, np.array([scale(member.held_out) for scale, member in zip(scales, members, strict=True)])


def blend(task: Task, members: Sequence[Member], weights: np.ndarray) -> Member:
    scales, held_out = on_tail_scales(task, members)
    weights = weights / weights.sum()
    scorer = Blend([member.scorer for member in members], scales, weights)
    return Member(scorer, weights @ held_out, has_steep_tail=any(member.has_steep_tail for member in members))


def unflagged_rows(task: Task, bags: np.ndarray, most: int) -> np.ndarray:
    """A sample of the features in those of `bags` that are unflagged."""
    return task.bags.x[task.sample(task.bags.rows_of(bags[~task.flagged[bags]]), most)]
