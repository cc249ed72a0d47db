"""scikit-learn's trees, fitted and exported to the NumPy forest."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pumacli.methods.shared.members import Member, cross_fit, normal_rows, on_columns
from pumacli.methods.task import Task
from pumacli.model.scorers.forest import Forest

ISOLATION_ROWS, ISOLATION_POOL, TREES_A_FOLD = 256, 8000, 16


def export_trees(trees: Sequence[Any], values: Sequence[np.ndarray]) -> Forest:
    """Returns a forest of fitted estimators' `tree_` attributes. `values` hold a number for each of their nodes."""
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = []
    for root, tree in zip(roots, trees, strict=True):
        links = np.column_stack([tree.children_left, tree.children_right])
        children.append(root + np.where(links < 0, np.arange(tree.node_count)[:, None], links))
    return Forest(
        roots=roots.astype(np.int32),
        children=np.concatenate(children).astype(np.int32),
        feature=np.concatenate([np.maximum(tree.feature, 0) for tree in trees]).astype(np.int32),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        value=np.concatenate(values).astype(np.float64),
    )


def join_forests(forests: Sequence[Forest]) -> Forest:
    starts = np.cumsum([0, *(len(forest.value) for forest in forests[:-1])], dtype=np.int32)
    return Forest(
        roots=np.concatenate([forest.roots + start for forest, start in zip(forests, starts, strict=True)]),
        children=np.concatenate([forest.children + start for forest, start in zip(forests, starts, strict=True)]),
        feature=np.concatenate([forest.feature for forest in forests]),
        threshold=np.concatenate([forest.threshold for forest in forests]),
        value=np.concatenate([forest.value for forest in forests]),
    )


def search_length(rows: np.ndarray) -> np.ndarray:
    """Returns the mean depth of a failed search in a binary tree of so many rows."""
    harmonic = np.log(np.maximum(rows - 1, 1)) + np.euler_gamma
    return np.where(rows > 2, 2 * harmonic - 2 * (rows - 1) / rows, rows - 1.0)


def export_isolation_trees(trees: Sequence[Any]) -> Forest:
    """Returns a forest whose score is minus the mean path length."""
    return export_trees(trees, [1 - tree.compute_node_depths() - search_length(tree.n_node_samples) for tree in trees])


def isolation_forest(x: np.ndarray, rng: np.random.Generator, trees: int = 100) -> Forest:
    """Fits a forest like scikit-learn's, but hands each tree only its sample, so the cost ignores `len(x)`."""
    from sklearn.tree import ExtraTreeRegressor  # over a second, which PUMA on a table need not wait for

    size, fitted = min(ISOLATION_ROWS, len(x)), []
    state = np.random.RandomState(rng.integers(2**31))
    for _ in range(trees):
        tree = ExtraTreeRegressor(max_features=1, max_depth=int(np.ceil(np.log2(max(size, 2)))), random_state=state)
        sample = x[rng.choice(len(x), size, replace=False)].astype(np.float32)
        fitted.append(tree.fit(sample, rng.random(size), check_input=False).tree_)
    return export_isolation_trees(fitted)


def isolation(task: Task, columns: np.ndarray | None = None) -> Member:
    """Returns an isolation forest on these columns of the normal rows, or all. Each fold holds out its own trees."""
    own = task if columns is None else on_columns(task, columns)
    forests, held_out = cross_fit(
        own, lambda bags: isolation_forest(normal_rows(own, bags, ISOLATION_POOL), task.rng, TREES_A_FOLD)
    )
    forest = join_forests(forests)
    return Member(forest if columns is None else forest.reading(columns), held_out)
