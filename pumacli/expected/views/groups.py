"""Splits a wide plant into groups of sensors. It needs SciPy, so only training imports it."""

import bottleneck
import numpy as np
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.spatial.distance import squareform


def moving_together(levels: np.ndarray, largest: int) -> list[np.ndarray]:
    """Returns groups of correlated sensors, each small enough for a quick regression on few rows."""
    standard = np.nan_to_num(levels - bottleneck.nanmean(levels, axis=1)[:, None]).astype(np.float32)
    standard /= np.maximum(np.linalg.norm(standard, axis=1, keepdims=True), 1e-9)
    distances = squareform(np.maximum(1 - np.abs(standard @ standard.T), 0), checks=False)
    left, groups = [to_tree(linkage(distances, "average"))], [np.zeros(0, dtype=np.int64)]
    while left:
        cluster = left.pop()
        if cluster.count > largest:
            left += [cluster.left, cluster.right]
        elif len(groups[-1]) + cluster.count <= largest:
            groups[-1] = np.append(groups[-1], cluster.pre_order())
        else:
            groups.append(np.array(cluster.pre_order()))
    return groups
