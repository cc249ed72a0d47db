"""Learners that read all of a series' channels together. They find what no single monitor shows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pumacli.core.scratch import in_turn
from pumacli.methods.auto.learners import grow_trees
from pumacli.methods.shared.members import Member, S
from pumacli.methods.task import FOLDS, Task
from pumacli.model.scorers.discriminant import Discriminant
from pumacli.model.scorers.forest import Forest

MOST_COLUMNS, USUAL_ROWS = 512, 4000
CELLS_AT_ONCE, ROWS_AT_ONCE = 2**22, 2**15
LEAST_SPREAD = 0.05  # of a column, which is in standard deviations
FEATURE_SHARE = 0.33  # that a split tries
SHRINKAGE = 0.3  # of the columns' correlations, towards none


@dataclass(frozen=True)
class TrainingSet:
    """What the flagged episodes show. `target` has each row's part in a fault, and 0 for the unflagged."""

    task: Task
    target: np.ndarray

    def _read(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Some of the scorer's inputs, column by column. `columns` rise."""
        read = np.empty((len(columns), len(rows)), dtype=np.float32)
        for some in in_turn(np.array_split(np.arange(len(columns)), len(columns) // 64 + 1)):
            read[some] = self.task.bags.x.T[np.ix_(columns[some], rows)]
        return read.T

    def _usual_rows(self, bags: np.ndarray) -> np.ndarray:
        rows = self.task.bags.rows_of(bags[self.task.normal[bags]])
        return rows[:: len(rows) // USUAL_ROWS + 1]

    @cached_property
    def _shifts(self) -> np.ndarray:
        """(episodes, columns): how far each lies from the unflagged rows, in their standard deviations."""
        task, usual = self.task, self._usual_rows(np.arange(len(self.task.bags)))
        flagged, found = np.flatnonzero(task.flagged_rows), []
        firsts = np.flatnonzero(np.diff(task.episode[task.bags.row_bag[flagged]], prepend=-1))
        weights = self.target[flagged, None]
        width = task.bags.x.shape[1]
        for columns in np.array_split(np.arange(width), width * (len(usual) + len(flagged)) // CELLS_AT_ONCE + 1):
            x, own = np.arcsinh(self._read(usual, columns)), np.arcsinh(self._read(flagged, columns))
            means = np.add.reduceat(weights * own, firsts) / np.add.reduceat(weights, firsts)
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
            columns = np.sort((order if among is None else order[np.isin(order, among)])[:MOST_COLUMNS])
            return fit(bags, columns), columns

        for fold in range(FOLDS):
            if len(rows := task.rows_in(fold)):
                scorer, columns = fitted(task.outside(fold))
                for some in np.split(rows, range(ROWS_AT_ONCE, len(rows), ROWS_AT_ONCE)):
                    held_out[some] = scorer.score(self._read(some, columns))
        return *fitted(np.arange(len(task.bags))), held_out

    def trees(self, leaf: int, among: np.ndarray | None = None) -> Member:
        """`among` has the numbers of the columns that they may read."""

        def fit(bags: np.ndarray, columns: np.ndarray) -> Forest:
            def read(rows: np.ndarray) -> np.ndarray:
                return np.arcsinh(self._read(rows, columns))

            forest = grow_trees(self.task, read, self.target, bags, leaf, FEATURE_SHARE, ratio=8)
            # Softening keeps the order, so undoing it in the thresholds spares doing it to every window that is scored.
            return replace(forest, threshold=np.sinh(forest.threshold))

        forest, columns, held_out = self._fitted(fit, among)
        return Member(forest.reading(columns), held_out)

    def discriminant(self) -> Member:
        """Linear, in standard deviations of the unflagged rows, so that the folds' scores can be compared."""

        def fit(bags: np.ndarray, columns: np.ndarray) -> Discriminant:
            x = np.arcsinh(self._read(self._usual_rows(bags), columns)).astype(np.float64)
            centre, spread = x.mean(axis=0), np.maximum(x.std(axis=0), LEAST_SPREAD)
            x = (x - centre) / spread
            correlation = (1 - SHRINKAGE) * x.T @ x / len(x) + SHRINKAGE * np.eye(len(columns))
            weights = np.linalg.solve(correlation, self._agreed_shift(bags)[columns])
            weights /= spread * ((x @ weights).std() or 1)
            return Discriminant(np.arange(len(columns)), weights, float(-centre @ weights))

        discriminant, columns, held_out = self._fitted(fit)
        return Member(replace(discriminant, columns=columns), held_out)
