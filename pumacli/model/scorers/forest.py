"""Decision trees, all stored in the same flat arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pumacli.core.errors import require
from pumacli.model.scorers.base import Scorer

TREES_AT_ONCE = 32


@dataclass(frozen=True)
class Forest(Scorer):
    """The mean of the leaf values that a row reaches.

    `children[node]` is (left, right), and a row goes right where its `feature` exceeds the `threshold`.
    A leaf is its own child.
    """

    roots: np.ndarray
    children: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    value: np.ndarray

    def __post_init__(self) -> None:
        nodes = np.arange(len(self.value))[:, None]
        require(self.children.shape == (len(nodes), 2), "a node has two children")
        require(self.feature.shape == self.threshold.shape == self.value.shape, "a node has one split and one value")
        is_leaf = (self.children == nodes).all(axis=1)
        follows = ((self.children > nodes) & (self.children < len(nodes))).all(axis=1)
        require((is_leaf | follows).all(), "a child follows its parent")
        require(len(self.roots) and self.roots.min() >= 0 and self.roots.max() < len(nodes), "a root is a node")
        require(self.feature.min() >= 0, "a feature's number is not negative")

    def reading(self, columns: np.ndarray) -> "Forest":
        """Returns the forest for a wider table, given the columns of that table on which it was grown."""
        return replace(self, feature=columns[self.feature].astype(np.int32))

    @cached_property
    def _groups(self) -> list[tuple[np.ndarray, int]]:
        """Roots of trees that are walked together, and the steps that the deepest of them needs."""
        groups = []
        for roots in np.split(self.roots.astype(np.intp), range(TREES_AT_ONCE, len(self.roots), TREES_AT_ONCE)):
            level, depth = roots, 0
            while len(splits := level[self.children[level, 0] != level]):
                level, depth = np.unique(self.children[splits]), depth + 1
            groups.append((roots, depth))
        return groups

    @cached_property
    def _read(self) -> np.ndarray:
        """The features on which some tree splits."""
        return np.unique(self.feature)

    @cached_property
    def _slots(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Child, place in `_read`, and threshold. A node has two slots, so that adding 1 leads from left to right."""
        # scikit-learn splits float32 values, which a threshold that is rounded down parts in the same place.
        rounded = self.threshold.astype(np.float32)
        threshold = np.where(rounded > self.threshold, np.nextafter(rounded, np.float32(-np.inf)), rounded)
        child = 2 * self.children.astype(np.intp).ravel()
        return child, np.repeat(np.searchsorted(self._read, self.feature), 2), np.repeat(threshold, 2)

    def score_block(self, x: np.ndarray) -> np.ndarray:
        # Feature by feature, so that the rows at one node read neighbouring memory.
        cells, rows = x.T[self._read].astype(np.float32, order="C").ravel(), np.arange(len(x))
        child, feature, threshold = self._slots
        column = feature * len(x)
        total = np.zeros(len(x))
        for roots, depth in self._groups:
            slot = np.repeat(2 * roots[:, None], len(x), axis=1)
            for _ in range(depth):  # every index is known to be in range, and clipping is quicker than checking
                cell = column.take(slot, mode="clip")
                cell += rows
                slot += cells.take(cell, mode="clip") > threshold.take(slot, mode="clip")
                slot = child.take(slot, mode="clip")
            total += self.value.take(slot // 2).sum(axis=0)
        return total / len(self.roots)
