"""The members of the blend that learn from flagged bags: on a table's features, or on all of a series' channels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from sklearn.tree import ExtraTreeRegressor

from pumacli.core.bags import Bags
from pumacli.core.numeric import arcsinh, sigmoid
from pumacli.core.scratch import in_turn
from pumacli.methods.shared.members import Member, S, cross_fit, refitted
from pumacli.methods.shared.trees import export_trees
from pumacli.methods.task import FOLDS, Task
from pumacli.model.scorers.combined import Softened
from pumacli.model.scorers.discriminant import Discriminant
from pumacli.model.scorers.forest import Forest
from pumacli.model.scorers.kernel import Kernel, kernel_matrix
from pumacli.model.scorers.pooling import max_pool

TREES, TREE_DEPTH, TREE_ROWS, MOST_SPLIT_FEATURES = 32, 14, 6000, 24
FLAGGED_CENTRES, UNFLAGGED_CENTRES, KERNEL_ROWS, KERNEL_PENALTY = 192, 64, 24_000, 0.02
MOST_COLUMNS, USUAL_ROWS = 512, 4000
CELLS_AT_ONCE, ROWS_AT_ONCE = 2**22, 2**15
LEAST_SPREAD = 0.05  # of a column, which is in standard deviations
FEATURE_SHARE = 0.33  # that a split tries
SHRINKAGE = 0.3  # of the columns' correlations, towards none


def _some_bags(task: Task, bags: np.ndarray, rows: int, share: float, ratio: float) -> np.ndarray:
    """Returns a `share` of the flagged among `bags`, and `ratio` unflagged ones for each, in about `rows` at most.

    Those that got a no are always there too: they are the ones that look like faults.
    """
    room = max(int(rows / task.bags.sizes.mean()), 8)
    flagged = bags[task.flagged[bags]]
    flagged = task.sample(flagged, min(int(np.ceil(share * len(flagged))), room // 3))
    unflagged = task.sample(bags[task.normal[bags]], min(max(60, int(ratio * len(flagged))), room - len(flagged)))
    dismissed = task.sample(bags[(task.answers[bags] >= 0) & ~task.flagged[bags]], room // 3)
    return np.concatenate([flagged, unflagged, dismissed])


def _grow_trees(
    task: Task,
    read: Callable[[np.ndarray], np.ndarray],
    target: np.ndarray,
    bags: np.ndarray,
    leaf: int,
    share: float,
    ratio: float,
) -> Forest:
    """Returns a forest whose trees each see whole bags, so that none gains by recognising a bag by its other rows.

    `read` gives the features of some rows, and a split tries about this `share` of them.
    """
    trees, state = [], np.random.RandomState(task.seed())
    samples = [task.bags.rows_of(_some_bags(task, bags, TREE_ROWS, 0.8, ratio)) for _ in range(TREES)]
    sampled = np.unique(np.concatenate(samples))
    x = read(sampled)
    features = max(int(max(np.sqrt(x.shape[1]), min(share * x.shape[1], MOST_SPLIT_FEATURES))), 1)
    for rows in samples:
        tree = ExtraTreeRegressor(
            min_samples_leaf=leaf, max_features=features, max_depth=TREE_DEPTH, random_state=state
        )
        own = x.T.take(np.searchsorted(sampled, rows), axis=1).T  # column by column, as a split reads them
        trees.append(tree.fit(own, target[rows], check_input=False).tree_)
    return export_trees(trees, [tree.value[:, 0, 0] for tree in trees])


def extra_trees(task: Task, target: np.ndarray, leaf: int, feature_share: float, ratio: float) -> Member:
    """Returns a forest on a table's features, with its held-out scores."""
    # The last forest is no larger than those of the folds, or it would be calmer than its threshold supposes.

    def read(rows: np.ndarray) -> np.ndarray:
        return np.asfortranarray(task.bags.x[rows])

    return refitted(task, lambda bags: _grow_trees(task, read, target, bags, leaf, feature_share, ratio))


def bag_loss(parameters: np.ndarray, bags: Bags, flagged: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
    """Returns the logistic loss on the log-mean-exp of each bag's linear scores, and its gradient.

    Both classes are weighted alike.
    """
    bias, weights = parameters[0], parameters[1:]
    scores = (bags.x @ weights.astype(bags.x.dtype)).astype(np.float64)
    top = max_pool(scores, bags.offsets)
    exponentials = np.exp(scores - top[bags.row_bag])
    totals = np.add.reduceat(exponentials, bags.offsets[:-1])
    logits = top + np.log(totals / bags.sizes) + bias
    weight = np.where(flagged, 1, flagged.sum() / max((~flagged).sum(), 1))
    loss = weight @ (np.logaddexp(0, logits) - flagged * logits) + penalty / 2 * weights @ weights
    by_logit = weight * (sigmoid(logits) - flagged)
    by_weights = (exponentials * (by_logit / totals)[bags.row_bag]).astype(bags.x.dtype) @ bags.x + penalty * weights
    return loss, np.append(by_logit.sum(), by_weights)


def kernel_model(task: Task) -> Member:
    """Returns a sum of Gaussian bumps, mostly around flagged rows, fitted in a basis that makes its norm plain."""
    x = task.bags.x
    sides = ((task.flagged_rows, FLAGGED_CENTRES), (~task.flagged_rows, UNFLAGGED_CENTRES))
    centres = np.arcsinh(x[np.concatenate([task.sample(np.flatnonzero(side), most) for side, most in sides])])
    bags = _some_bags(task, np.arange(len(task.bags)), KERNEL_ROWS, 1, len(task.bags))
    part = task.take(bags)
    softened = np.arcsinh(part.bags.x.astype(np.float64))
    gamma = float(1 / max(softened.var(axis=0).sum(), 1e-6))
    strengths, directions = np.linalg.eigh(kernel_matrix(centres.astype(np.float64), centres, "gaussian", gamma))
    basis = directions[:, strengths > 1e-4] / np.sqrt(strengths[strengths > 1e-4])
    features = kernel_matrix(softened, centres, "gaussian", gamma) @ basis
    middle = features.mean(axis=0)
    mapped = Bags((features - middle).astype(np.float32), part.bags.offsets)

    def as_scorer(weights: np.ndarray) -> Softened:
        return Softened(Kernel("gaussian", centres, basis @ weights, float(-middle @ weights), gamma))

    solutions = []

    def fit(outside: np.ndarray) -> Softened:
        used = np.flatnonzero(np.isin(bags, outside))
        arguments = mapped.take(used), part.flagged[used], KERNEL_PENALTY
        start = np.zeros(basis.shape[1] + 1)
        solutions.append(minimize(bag_loss, start, arguments, "L-BFGS-B", jac=True, options={"maxiter": 40}).x[1:])
        return as_scorer(solutions[-1])

    _, held_out = cross_fit(task, fit)
    return Member(as_scorer(np.mean(solutions, axis=0)), held_out)


@dataclass(frozen=True)
class TrainingSet:
    """A series for learners that read all of its channels together, and so find what no single monitor shows.

    `target` has each row's part in a fault, and 0 for the unflagged.
    """

    task: Task
    target: np.ndarray

    def _read(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Returns some of the scorer's inputs, laid out column by column. `columns` rise."""
        read = np.empty((len(columns), len(rows)), dtype=np.float32)
        for some in in_turn(np.array_split(np.arange(len(columns)), len(columns) // 64 + 1)):
            for place in some:
                self.task.bags.x.T[columns[place]].take(rows, out=read[place], mode="clip")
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
            x, own = arcsinh(self._read(usual, columns)), arcsinh(self._read(flagged, columns))
            means = np.add.reduceat(weights * own, firsts) / np.add.reduceat(weights, firsts)
            found.append((means - x.mean(axis=0)) / np.maximum(x.std(axis=0), LEAST_SPREAD))
        return np.hstack(found)

    def _agreed_shift(self, bags: np.ndarray) -> np.ndarray:
        """Returns the mean shift of these bags' episodes, less its standard error."""
        # What they disagree on counts for nothing.
        task = self.task
        shifts = self._shifts[np.isin(np.unique(task.episode[task.flagged]), task.episode[bags])]
        if len(shifts) < 2:
            return shifts.sum(axis=0)
        mean, error = shifts.mean(axis=0), shifts.std(axis=0, ddof=1) / np.sqrt(len(shifts))
        return np.sign(mean) * np.maximum(np.abs(mean) - error, 0)

    def _fitted(
        self, fit: Callable[[np.ndarray, np.ndarray], S], among: np.ndarray | None = None
    ) -> tuple[S, np.ndarray, np.ndarray]:
        """Returns the scorer for all bags, its columns, and the held-out scores.

        `fit` gets bags, and the columns in which their episodes stand out most. Each fold chooses its own.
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
        """Returns a forest, which reads only the columns `among` these numbers, if any are given."""

        def fit(bags: np.ndarray, columns: np.ndarray) -> Forest:
            def read(rows: np.ndarray) -> np.ndarray:
                return arcsinh(self._read(rows, columns))

            forest = _grow_trees(self.task, read, self.target, bags, leaf, FEATURE_SHARE, ratio=8)
            # Softening keeps the order, so undoing it in the thresholds spares doing it to every window that is scored.
            return replace(forest, threshold=np.sinh(forest.threshold))

        forest, columns, held_out = self._fitted(fit, among)
        return Member(forest.reading(columns), held_out)

    def discriminant(self) -> Member:
        """Returns a linear scorer, in standard deviations of the unflagged rows, so that folds compare."""

        def fit(bags: np.ndarray, columns: np.ndarray) -> Discriminant:
            x = arcsinh(self._read(self._usual_rows(bags), columns)).astype(np.float64)
            centre, spread = x.mean(axis=0), np.maximum(x.std(axis=0), LEAST_SPREAD)
            x = (x - centre) / spread
            correlation = (1 - SHRINKAGE) * x.T @ x / len(x) + SHRINKAGE * np.eye(len(columns))
            weights = np.linalg.solve(correlation, self._agreed_shift(bags)[columns])
            weights /= spread * ((x @ weights).std() or 1)
            return Discriminant(np.arange(len(columns)), weights, float(-centre @ weights))

        discriminant, columns, held_out = self._fitted(fit)
        return Member(replace(discriminant, columns=columns), held_out)
