"""Stretches of time, each for one machine or for all."""

from dataclasses import dataclass

import numpy as np

ALL_MACHINES = ""
OPEN_END = 2**62


@dataclass(frozen=True)
class Intervals:
    """Stretches of time, without their ends. They may overlap, and come in any order."""

    start: np.ndarray
    end: np.ndarray
    entity: np.ndarray

    @classmethod
    def joined(cls, *parts: "Intervals") -> "Intervals":
        no_time = np.zeros(0, dtype=np.int64)
        return cls(
            np.concatenate([no_time, *(part.start for part in parts)]),
            np.concatenate([no_time, *(part.end for part in parts)]),
            np.concatenate([no_time.astype(object), *(part.entity for part in parts)]),
        )

    def __len__(self) -> int:
        return len(self.start)

    def applies_to(self, entity: str) -> np.ndarray:
        return (self.entity == entity) | (self.entity == ALL_MACHINES) | (entity == ALL_MACHINES)

    def merged(self, entity: str) -> tuple[np.ndarray, np.ndarray]:
        """One machine's starts and ends, ascending, with overlapping intervals joined."""
        mine = np.flatnonzero(self.applies_to(entity))
        mine = mine[np.argsort(self.start[mine])]
        start, end = self.start[mine], np.maximum.accumulate(self.end[mine])
        apart = start[1:] > end[:-1]
        return start[np.r_[True, apart][: len(start)]], end[np.r_[apart, True][: len(start)]]

    def overlap(self, entity: str, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Which of these stretches of one machine's time meet an interval."""
        return overlaps(*self.merged(entity), start, end)


def overlaps(starts: np.ndarray, ends: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """For each `start` and `end`: does it meet one of the ascending, disjoint `starts` and `ends`?"""
    return np.searchsorted(starts, end, side="left") > np.searchsorted(ends, start, side="right")
