"""Lets methods that want a label for each row learn from flagged bags, whose rows are mostly healthy."""

import numpy as np
from sklearn.tree import ExtraTreeRegressor

from pumacli.core.errors import PuadError, counted
from pumacli.methods.task import FOLDS, Task
from pumacli.model.scorers.distances import Neighbours
from pumacli.model.scorers.pooling import max_pool

REFERENCE_ROWS = 1024
ODD_QUANTILE = 0.9
FEWEST_LABELLED = 3
MOST_ROWS = 20_000
PRIOR_ROWS, PRIOR_TREES = 8000, 15


def labelled_rows(task: Task) -> np.ndarray:
    """Returns a mask of the likely culprits: each flagged bag's oddest row, and any that few unflagged rows outdo."""
    labelled = task.flagged_rows
    if (task.bags.sizes[task.flagged] > 1).any():
        x, unflagged = task.bags.x, task.rng.permutation(np.flatnonzero(~labelled))
        reference = unflagged[: min(REFERENCE_ROWS, (len(unflagged) + 1) // 2)]
        distance = Neighbours(x[reference], min(5, len(reference)))
        oddness = np.zeros(len(x))
        oddness[labelled] = distance.score(x[labelled])
        usual = np.quantile(distance.score(x[unflagged[-len(reference) :]]), ODD_QUANTILE)
        labelled = labelled & (oddness >= np.minimum(max_pool(oddness, task.bags.offsets), usual)[task.bags.row_bag])
    if labelled.sum() < FEWEST_LABELLED:
        raise PuadError(
            f"this method needs at least {FEWEST_LABELLED} labelled rows, and the flags give "
            f"{counted(int(labelled.sum()), 'row')}. Flag more faults, or use --method auto."
        )
    return labelled


def labels_and_prior(task: Task) -> tuple[np.ndarray, float]:
    """Returns a mask of the labelled rows, and a share of positives that leaves room for unlabeled ones."""
    labelled = labelled_rows(task)
    if task.prior is None:
        return labelled, best_bin_prior(task, labelled)
    if labelled.mean() >= task.prior:  # the user knows better than the adapter: keep one culprit for each bag
        rows = np.flatnonzero(labelled)
        oddest_first = rows[np.argsort(-np.abs(task.bags.x[rows]).sum(axis=1), kind="stable")]
        kept = oddest_first[np.unique(task.bags.row_bag[oddest_first], return_index=True)[1]]
        labelled = np.isin(np.arange(len(labelled)), kept)
    return labelled, max(task.prior, min(1.02 * labelled.mean(), 0.999))


def some_rows(task: Task, labelled: np.ndarray) -> np.ndarray:
    """Returns the numbers of as many rows as a linear model needs, some of which are sure to be labelled."""
    return np.union1d(task.sample(np.arange(len(labelled)), MOST_ROWS), np.flatnonzero(labelled)[:10])


def best_bin_prior(task: Task, labelled: np.ndarray) -> float:
    """Returns the share of positives, by best-bin estimation (Garg et al. 2021) on held-out trees.

    Where scores are high enough for all rows to be positive, the labelled share shows how many positives go unlabelled.
    That assumes labels fall at random among positives. If they favour the obvious ones, it gives too low a prior.
    """
    rows = np.concatenate([task.sample(np.flatnonzero(side), PRIOR_ROWS // 2) for side in (labelled, ~labelled)])
    x, y, fold = task.bags.x[rows], labelled[rows], task.fold[task.bags.row_bag[rows]]
    scores = np.zeros(len(rows))
    for held in (fold == number for number in range(FOLDS)):
        if held.all() or not held.any():
            continue
        for _ in range(PRIOR_TREES):
            tree = ExtraTreeRegressor(min_samples_leaf=5, max_features="sqrt", random_state=task.seed())
            scores[held] += tree.fit(x[~held], y[~held]).predict(x[held])
    cuts = np.quantile(scores[y], np.linspace(0, 0.8, 17))
    of_labelled, of_unlabeled = ((scores[side] >= cuts[:, None]).mean(axis=1) for side in (y, ~y))
    margin = np.sqrt(np.log(40) / (2 * y.sum())) + np.sqrt(np.log(40) / (2 * (~y).sum()))
    best = np.argmin((of_unlabeled + margin) / of_labelled)
    share = labelled.mean()
    # The bound is loose when the labelled rows are few, so it is kept to a label frequency of 5% to 90%.
    prior = np.clip(share + (1 - share) * of_unlabeled[best] / of_labelled[best], share / 0.9, share / 0.05)
    return float(min(prior, share + 0.9 * (1 - share)))
