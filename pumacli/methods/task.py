"""What a method is given and what it returns. Ground truth has no field here, and so no way in."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pumacli.core.bags import Bags, Scores
from pumacli.core.log import Progress, no_progress
from pumacli.expected.series import Series
from pumacli.expected.views.views import Views
from pumacli.model.scorers.detector import Detector

FOLDS = 4


@dataclass(frozen=True)
class Task:
    """`bags.x` is scaled and finite. `flagged` and `episode` have an entry for each bag.

    Flagged bags that adjoin in time share an `episode` number; unflagged ones have -1.
    A `series` has its bags in time order. `features` names the columns of `bags.x`.
    `healthy` is a mask of the rows that are known to be sound.
    `answer` numbers the stretches of bags that a person was shown, and has -1 for the others. Flagged ones got a yes.
    With `views`, `bags.x` holds their held-out channels, and `set_aside` is a mask of the likely faults without a flag.
    """

    bags: Bags
    flagged: np.ndarray
    episode: np.ndarray
    fold: np.ndarray
    rng: np.random.Generator
    prior: float | None = None
    features: list[str] = field(default_factory=list)
    series: Series | None = None
    healthy: np.ndarray | None = None
    answer: np.ndarray | None = None
    views: Views | None = None
    set_aside: np.ndarray | None = None
    device: str = "cpu"
    progress: Progress = no_progress

    @cached_property
    def flagged_rows(self) -> np.ndarray:
        return self.flagged[self.bags.row_bag]

    @property
    def healthy_rows(self) -> np.ndarray:
        return np.zeros(len(self.bags.x), dtype=bool) if self.healthy is None else self.healthy

    @property
    def answers(self) -> np.ndarray:
        return np.full(len(self.bags), -1) if self.answer is None else self.answer

    @property
    def logged(self) -> np.ndarray:
        """A mask of the bags that a log flags. A yes is no such sample of the faults: a model chose what to ask."""
        return self.flagged & (self.answers < 0)

    @cached_property
    def normal_rows(self) -> np.ndarray:
        """A mask of the reliable negatives: neither flagged nor set aside."""
        return ~self.flagged_rows if self.set_aside is None else ~self.flagged_rows & ~self.set_aside

    @cached_property
    def normal(self) -> np.ndarray:
        """A mask of the bags whose rows are all normal, or if there are none, of the unflagged ones."""
        whole = np.logical_and.reduceat(self.normal_rows, self.bags.offsets[:-1])
        return whole if whole.any() else ~self.flagged

    @cached_property
    def ordinary_rows(self) -> np.ndarray:
        """A mask of the rows that show how far a sensor usually strays. A dismissed alert is healthy, not usual."""
        return self.normal_rows & ~self.series.dismissed if self.series else self.normal_rows

    def seed(self) -> int:
        """Draws a seed, for libraries that take no generator."""
        return int(self.rng.integers(2**31))

    def take(self, bags: np.ndarray) -> "Task":
        rows = self.bags.rows_of(bags)
        return replace(
            self,
            bags=self.bags.take(bags),
            flagged=self.flagged[bags],
            episode=self.episode[bags],
            fold=self.fold[bags],
            healthy=self.healthy_rows[rows],
            answer=self.answers[bags],
            set_aside=None if self.set_aside is None else self.set_aside[rows],
            series=self.series and replace(self.series, table=self.series.table.take(rows)),
        )

    def outside(self, fold: int) -> np.ndarray:
        """Returns the bags to train on when `fold` is held out. With next to no data, that has to be all of them."""
        others = self.fold != fold
        return np.flatnonzero(others if (others & ~self.flagged).any() else self.fold >= 0)

    def rows_in(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self.fold[self.bags.row_bag] == fold)

    def sample(self, numbers: np.ndarray, most: int) -> np.ndarray:
        """Returns `numbers`, or a random `most` of them, in their order."""
        return numbers if len(numbers) <= most else np.sort(self.rng.choice(numbers, most, replace=False))


@dataclass(frozen=True)
class Fit:
    """`held_out` has the scores that rows got from parts of the model not trained on them, and NaN for other rows.

    A method that leaves it out is fitted again, fold by fold, to get them.
    `baseline` is a fit that owes nothing to the flags, by which to tell whether they helped. `learned` says how,
    and `doubted` what the answers speak against.
    """

    detector: Detector
    held_out: Scores | None = None
    prior: float | None = None
    baseline: "Fit | None" = None
    learned: str | None = None
    doubted: str | None = None
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class NoSettings:
    pass
