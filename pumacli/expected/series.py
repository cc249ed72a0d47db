"""What views are fitted on: a series, and which of its rows may teach what is normal."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pumacli.core.table import HEALTHY, Table
from pumacli.core.timeline import Timeline
from pumacli.expected.sensors.preprocessor import Preprocessor
from pumacli.windows.features.feature import level_columns

FEWEST_FOR_VIEWS = 48
LONGEST_DISMISSAL, MOST_DISMISSED = 8, 0.1  # in bags, and as a share of all rows


@dataclass(frozen=True)
class Series:
    """Windows as they were read, with their times and machines.

    `window` is a length of time, and `bag` counts windows. `zone` is the plant's, if it was given.
    `watched` has sensors that are known to matter, with 1 for high, -1 for low or 0; `context` those that never alert.
    `unanswered` counts the alerts whose time was taken out of the table, as nobody has said whether they were faults.
    """

    table: Table
    window: int
    bag: int
    zone: str | None = None
    preprocessor: Preprocessor | None = None
    watched: dict[str, int] = field(default_factory=dict)
    context: list[str] = field(default_factory=list)
    unanswered: int = 0

    @cached_property
    def healthy(self) -> np.ndarray:
        """A mask of the rows that are known to be sound."""
        return self.table.marked(HEALTHY)

    @cached_property
    def dismissed(self) -> np.ndarray:
        """A mask of the healthy rows that are answers to alerts: brief stretches, and rare ones."""
        rows = np.zeros(len(self.table), dtype=bool)
        for run in self.timeline.stretches(self.healthy):
            rows[run] = len(run) <= LONGEST_DISMISSAL * self.bag
        return rows & (rows.mean() <= MOST_DISMISSED)

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline.of(self.table)

    def eighths(self, marked: np.ndarray) -> list[np.ndarray]:
        """Returns the numbers of the marked rows, in eight equal stretches of time."""
        rows = np.flatnonzero(marked)
        return np.array_split(rows[np.argsort(self.timeline.start[rows], kind="stable")], 8)

    def can_have_views(self, unflagged: np.ndarray) -> bool:
        """Returns whether it has some sensor's level, and enough unflagged windows to learn what to expect."""
        judged = level_columns(self.table.features).keys() - set(self.context)
        return bool(judged) and unflagged.sum() >= FEWEST_FOR_VIEWS


class TrainingRows(NamedTuple):
    """Which rows of a series to fit on. Each has an entry for every row, and `fold` numbers the cross-validation folds.

    The `normal` rows teach what to expect. Those of them that are `ordinary` show how far a sensor usually strays.
    """

    normal: np.ndarray
    ordinary: np.ndarray
    fold: np.ndarray

    def held_out(self) -> Iterator[np.ndarray]:
        """Yields a mask of each fold's rows."""
        return (self.fold == number for number in np.unique(self.fold))
