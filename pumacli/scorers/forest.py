"""Decision trees, all stored in the same flat arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pumacli.scorers.base import Scorer, require

TREES_AT_ONCE = 16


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

    @cached_property
    def _groups(self) -> list[tuple[np.ndarray, int]]:
        """Roots of trees that are walked together, and the steps that the deepest of them needs."""
        groups = []
        for roots in np.split(self.roots.astype(np.intp), range(TREES_AT_ONCE, len(self.roots), TREES_AT_ONCE)):
            level, depth = roots, 0
            while len(level := np.unique(self.children[level[self.children[level, 0] != level]])):
                depth += 1
            groups.append((roots, depth))
        return groups

    @cached_property
    def _links(self) -> tuple[np.ndarray, np.ndarray]:
        return self.children.astype(np.intp).ravel(), self.feature.astype(np.intp)

    def score_block(self, x: np.ndarray) -> np.ndarray:
        children, feature = self._links
        if feature.max() >= x.shape[1]:
            raise IndexError("a tree splits on a feature that the rows lack")
        cells = x.astype(np.float32).ravel()  # scikit-learn splits on float32 values
        row_starts = np.arange(len(x)) * x.shape[1]
        total = np.zeros(len(x))
        for roots, depth in self._groups:
            node = np.repeat(roots[:, None], len(x), axis=1)
            for _ in range(depth):
                goes_right = cells.take(feature.take(node) + row_starts) > self.threshold.take(node)
                node = children.take(node + node + goes_right)
            total += self.value.take(node).sum(axis=0)
        return total / len(self.roots)
