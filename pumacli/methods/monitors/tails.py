"""Each row of a series as a few dozen monitors see it: features for methods that know nothing of time or sensors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pumacli.methods.monitors.panel import Panel
from pumacli.methods.monitors.without_flags import without_flags
from pumacli.methods.shared.members import Member, on_tail_scales
from pumacli.methods.task import Task
from pumacli.model.scorers.base import Scorer
from pumacli.model.scorers.combined import Blend, OnTails, TailScale

LEAST_WEIGHT = 0.002


@dataclass(frozen=True)
class Tails:
    """`x` is (rows, monitors), held out, each on its tail scale. The first is the method `novelty`."""

    task: Task
    scorers: list[Scorer]
    scales: list[TailScale]
    x: np.ndarray

    @classmethod
    def of(cls, task: Task) -> "Tails":
        panel = Panel.of(task)
        candidates = [panel.everyone(length) for length in panel.lengths]
        for number, direction in panel.on_one_view():
            view, length = panel.views.channels[number]
            candidates.append(panel.everyone(length, direction, view.name))
        members = [without_flags(task), *map(panel.member, candidates)]
        scales, held_out = on_tail_scales(task, members)
        return cls(task, [member.scorer for member in members], scales, held_out.T)

    @cached_property
    def without_flags(self) -> np.ndarray:
        """The weights to begin with."""
        return np.pad([1.0], (0, len(self.scorers) - 1))

    def standard(self, rows: np.ndarray) -> np.ndarray:
        """A tail scale has mean 1 and spread 1 on unflagged rows. Odd ones spread about twice as far."""
        return (self.x[rows] - 2) / 2

    def from_standard(self, x: np.ndarray) -> np.ndarray:
        return 2 * x + 2

    def weighted(self, weights: np.ndarray) -> Member:
        """On a tail scale again, so that all weightings can be compared."""
        kept = np.flatnonzero(weights >= LEAST_WEIGHT * weights.max())
        scorer = Blend([self.scorers[i] for i in kept], [self.scales[i] for i in kept], weights[kept])
        [scale], [held_out] = on_tail_scales(
            self.task, [Member(scorer, self.x[:, kept] @ weights[kept], has_steep_tail=True)]
        )
        return Member(Blend([scorer], [scale], np.ones(1)), held_out)

    def before(self, scorer: Scorer) -> Scorer:
        """For a scorer that was fitted on `x`."""
        return OnTails(self.scorers, self.scales, scorer)
