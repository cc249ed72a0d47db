"""What a method is given and what it returns. Ground truth has no field here, and so no way in."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pumacli.alerts.timeline import Timeline
from pumacli.bags import Bags, Scores
from pumacli.log import Progress, no_progress
from pumacli.model.lookback import Lookback
from pumacli.model.scorers.detector import Detector
from pumacli.table import Table

FOLDS = 4


@dataclass(frozen=True)
class Series:
    """A task's rows as they were read, with their times and machines: what a `Lookback` is fitted on."""

    table: Table

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline.of(self.table)


@dataclass(frozen=True)
class Task:
    """`bags.x` is scaled and finite. `flagged` and `episode` have an entry for each bag.

    Flagged bags that adjoin in time share an `episode` number; unflagged ones have -1.
    A `series` has its bags in time order. `features` names the columns of `bags.x`.
    """

    bags: Bags
    flagged: np.ndarray
    episode: np.ndarray
    fold: np.ndarray
    rng: np.random.Generator
    prior: float | None = None
    features: list[str] = field(default_factory=list)
    series: Series | None = None
    device: str = "cpu"
    progress: Progress = no_progress

    @cached_property
    def flagged_rows(self) -> np.ndarray:
        return self.flagged[self.bags.row_bag]

    def seed(self) -> int:
        """For libraries that take no generator."""
        return int(self.rng.integers(2**31))

    def take(self, bags: np.ndarray) -> "Task":
        return replace(
            self,
            bags=self.bags.take(bags),
            flagged=self.flagged[bags],
            episode=self.episode[bags],
            fold=self.fold[bags],
            series=self.series and Series(self.series.table.take(self.bags.rows_of(bags))),
        )

    def outside(self, fold: int) -> np.ndarray:
        """The bags to train on when `fold` is held out. With next to no data, that has to be all of them."""
        others = self.fold != fold
        return np.flatnonzero(others if (others & ~self.flagged).any() else self.fold >= 0)

    def rows_in(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self.fold[self.bags.row_bag] == fold)

    def sample(self, numbers: np.ndarray, most: int) -> np.ndarray:
        """`numbers`, or a random `most` of them, in their order."""
        return numbers if len(numbers) <= most else np.sort(self.rng.choice(numbers, most, replace=False))


@dataclass(frozen=True)
class Fit:
    """`held_out` has the scores that rows got from parts of the model not trained on them, and NaN for other rows.

    A method that leaves it out is fitted again, fold by fold, to get them.
    `baseline_scores` are held-out bag scores that owe nothing to the flags, by which to tell whether they helped.
    With a `lookback`, the detector sees its columns after the task's, and `held_out` must cover every row.
    """

    detector: Detector
    held_out: Scores | None = None
    prior: float | None = None
    baseline_scores: np.ndarray | None = None
    details: dict[str, Any] = field(default_factory=dict)
    lookback: Lookback | None = None


@dataclass(frozen=True)
class NoSettings:
    pass
