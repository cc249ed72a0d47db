"""Learners that read a series' features and views together. They find what no single monitor shows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from pumacli.core.scratch import in_turn
from pumacli.methods.auto.learners import grow_trees
from pumacli.methods.monitors.panel import Panel
from pumacli.methods.shared.members import Member, S
from pumacli.methods.task import FOLDS, Task
from pumacli.model.scorers.combined import Chosen, Softened
from pumacli.model.scorers.forest import Forest
from pumacli.model.scorers.networks import Network

MOST_COLUMNS, USUAL_ROWS = 512, 4000
CELLS_AT_ONCE, ROWS_AT_ONCE = 2**22, 2**15
LEAST_SPREAD = 0.05  # of a column, which is in standard deviations
SHRINKAGE = 0.3  # of the columns' correlations, towards none


@dataclass(frozen=True)
class Lesson:
    """What the flagged episodes show. `target` has each row's part in a fault, and 0 for the unflagged."""

    task: Task
    panel: Panel
    target: np.ndarray

    def _read(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Some of the scorer's inputs, softened, column by column. `columns` rise."""
        x, first, sensors = self.task.bags.x, self.panel.first_column, len(self.panel.views.sensors)
        read, features = np.empty((len(columns), len(rows)), dtype=np.float32), columns[columns < first]
        for some in in_turn(slice(start, start + ROWS_AT_ONCE) for start in range(0, len(rows), ROWS_AT_ONCE)):
            read[: len(features), some] = x[np.ix_(rows[some], features)].T
        channel, sensor = np.divmod(columns - first, sensors)
        for number in in_turn(np.unique(channel[channel >= 0])):
            read[channel == number] = self.panel.channels[number][sensor[channel == number]].take(rows, axis=1)
        return np.arcsinh(read, out=read).T

    def _usual_rows(self, bags: np.ndarray) -> np.ndarray:
        rows = self.task.bags.rows_of(bags[~self.task.flagged[bags]])
        return rows[:: len(rows) // USUAL_ROWS + 1]

    @cached_property
    def _shifts(self) -> np.ndarray:
        """(episodes, columns): how far each lies from the unflagged rows, in their standard deviations."""
        task, usual = self.task, self._usual_rows(np.arange(len(self.task.bags)))
        flagged, found = np.flatnonzero(task.flagged_rows), []
        firsts = np.flatnonzero(np.diff(task.episode[task.bags.row_bag[flagged]], prepend=-1))
        weights = self.target[flagged, None]
        width = self.panel.first_column + self.panel.channels[..., 0].size
        for columns in np.array_split(np.arange(width), width * (len(usual) + len(flagged)) // CELLS_AT_ONCE + 1):
            x = self._read(usual, columns)
            means = np.add.reduceat(weights * self._read(flagged, columns), firsts) / np.add.reduceat(weights, firsts)
            found.append((means - x.mean(axis=0)) / np.maximum(x.std(axis=0), LEAST_SPREAD))
        return np.hstack(found)

    def _agreed_shift(self, bags: np.ndarray) -> np.ndarray:
        """The mean of these bags' episodes, less its standard error: what they disagree on counts for nothing."""
        task = self.task
        shifts = self._shifts[np.isin(np.unique(task.episode[task.flagged]), task.episode[bags])]
        if len(shifts) < 2:
            return shifts.sum(axis=0)
        mean, error = shifts.mean(axis=0), shifts.std(axis=0, ddof=1) / np.sqrt(len(shifts))
        return np.sign(mean) * np.maximum(np.abs(mean) - error, 0)

    def _fitted(
        self, fit: Callable[[np.ndarray, np.ndarray], S], among: np.ndarray | None = None
    ) -> tuple[S, np.ndarray, np.ndarray]:
        """`fit` gets bags, and the columns in which their episodes stand out most. Each fold chooses its own.

        The scorer for all bags, its columns, and the held-out scores.
        """
        task, held_out = self.task, np.empty(len(self.task.bags.x))

        def fitted(bags: np.ndarray) -> tuple[S, np.ndarray]:
            order = np.argsort(-np.abs(self._agreed_shift(bags)), kind="stable")
            columns = np.sort((order if among is None else order[among[order]])[:MOST_COLUMNS])
            return fit(bags, columns), columns

        for fold in range(FOLDS):
            if len(rows := task.rows_in(fold)):
                scorer, columns = fitted(task.outside(fold))
                for some in np.split(rows, range(ROWS_AT_ONCE, len(rows), ROWS_AT_ONCE)):
                    held_out[some] = scorer.score(self._read(some, columns))
        return *fitted(np.arange(len(task.bags))), held_out

    def trees(self, leaf: int, feature_share: float, among: np.ndarray | None = None) -> Member:
        """`among` is a mask of the columns that they may read."""

        def fit(bags: np.ndarray, columns: np.ndarray) -> Forest:
            read = partial(self._read, columns=columns)
            return grow_trees(self.task, read, self.target, bags, leaf, feature_share, ratio=8)

        forest, columns, held_out = self._fitted(fit, among)
        # Softening keeps the order, so undoing it in the thresholds spares doing it to every window that is scored.
        feature, threshold = columns[forest.feature].astype(np.int32), np.sinh(forest.threshold)
        return Member(replace(forest, feature=feature, threshold=threshold), held_out)

    def discriminant(self) -> Member:
        """Linear, in standard deviations of the unflagged rows, so that the folds' scores can be compared."""

        def fit(bags: np.ndarray, columns: np.ndarray) -> Network:
            x = self._read(self._usual_rows(bags), columns).astype(np.float64)
            centre, spread = x.mean(axis=0), np.maximum(x.std(axis=0), LEAST_SPREAD)
            x = (x - centre) / spread
            correlation = (1 - SHRINKAGE) * x.T @ x / len(x) + SHRINKAGE * np.eye(len(columns))
            weights = np.linalg.solve(correlation, self._agreed_shift(bags)[columns])
            weights /= spread * ((x @ weights).std() or 1)
            return Network([weights[:, None]], [np.array([-centre @ weights])])

        network, columns, held_out = self._fitted(fit)
        return Member(Chosen(Softened(network), columns), held_out)
