"""The monitors that the flags favour, as features for methods that know nothing of time or sensors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pumacli.methods.monitors.choice import weigh_monitors
from pumacli.methods.monitors.panel import Panel
from pumacli.methods.monitors.without_flags import without_flags
from pumacli.methods.shared.members import Member, on_tail_scales
from pumacli.methods.task import FOLDS, Task
from pumacli.model.scorers.base import Scorer
from pumacli.model.scorers.combined import Blend, OnTails, TailScale

NOVELTY_SHARE = 0.1  # of the first weights, so that a fault of a new kind still scores high


@dataclass(frozen=True)
class MonitorFeatures:
    """`x` is (rows, monitors), held out, each on its tail scale. The first monitor is the method `novelty`.

    A method begins from the `weights`, and reads no monitor whose weight is 0. `weights_without` has those that the
    flags give without each fold that has some.
    """

    task: Task
    scorers: list[Scorer]
    scales: list[TailScale]
    x: np.ndarray
    weights: np.ndarray
    weights_without: dict[int, np.ndarray]

    @classmethod
    def of(cls, task: Task) -> "MonitorFeatures":
        panel = Panel.of(task)
        candidates, posterior = weigh_monitors(task, panel)
        folds = [fold for fold in range(FOLDS) if task.flagged[task.fold == fold].any()]
        leading = [posterior.weights, *(posterior.leading(without=task.fold == fold) for fold in folds)]
        numbers = list(dict.fromkeys(number for weights in leading for number in weights))
        members = [without_flags(task), *(panel.member(candidates[number]) for number in numbers)]
        scales, held_out = on_tail_scales(task, members)
        weights, *others = (
            np.array([NOVELTY_SHARE, *((1 - NOVELTY_SHARE) * one.get(number, 0) for number in numbers)])
            for one in leading
        )
        scorers = [member.scorer for member in members]
        return cls(task, scorers, scales, held_out.T, weights, dict(zip(folds, others, strict=True)))

    def weighted(self, weights: np.ndarray) -> Member:
        kept = np.flatnonzero(weights)
        scorer = Blend([self.scorers[i] for i in kept], [self.scales[i] for i in kept], weights[kept])
        return Member(scorer, self.x @ weights, has_steep_tail=True)

    def scaled(self, factors: np.ndarray) -> tuple[np.ndarray, Callable[[Scorer], Scorer]]:
        """Returns `x` times the factors, less the columns where those are 0; and what puts that before a scorer."""
        kept = np.flatnonzero(factors)
        scales = [
            replace(scale, rarities=factor * scale.rarities, rise=float(factor * scale.rise))
            for scale, factor in zip(self.scales, factors, strict=True)
            if factor
        ]
        return (self.x * factors)[:, kept].astype(np.float32), partial(OnTails, [self.scorers[i] for i in kept], scales)

    def cross_fitted(self, learn: Callable[[np.ndarray, np.ndarray], Member]) -> Member:
        """Returns the member that `learn` makes of first weights and a mask of bags.

        A flagged row's score comes from a fit without its fold.

        Each fit is put on its own tail scale, so that their scores can be compared.
        """
        task = self.task
        whole = learn(self.weights, np.ones(len(task.bags), dtype=bool))
        [scale], [held_out] = on_tail_scales(task, [whole])
        for fold, weights in self.weights_without.items():
            rows = task.bags.rows_of(np.flatnonzero(task.flagged & (task.fold == fold)))
            _, [scores] = on_tail_scales(task, [learn(weights, task.fold != fold)])
            held_out[rows] = scores[rows]
        return replace(whole, scorer=Blend([whole.scorer], [scale], np.ones(1)), held_out=held_out)
