"""Sorted runs of records, kept on disk once they are many, and read back in slices of their keys."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, Self, TypeVar

import numpy as np

from pumacli.core.errors import in_scratch_space

IN_MEMORY_BYTES = 32 * 2**20
SLICE_BYTES = 4 * 2**20
FENCE_EVERY = 64
Tag = TypeVar("Tag")


@dataclass(frozen=True)
class SortedRun(Generic[Tag]):
    """Where some sorted records lie in a `RunStore`'s file. It holds none of them itself.

    `fences` is every FENCE_EVERY-th key, and `last` the last: enough to find a range without holding every key.
    """

    tag: Tag
    position: int
    rows: int
    width: int
    fences: np.ndarray
    last: int


class RunStore(Generic[Tag]):
    """The scratch file of a merge sort: takes sorted runs, and gives them back one range of keys at a time."""

    def __init__(self) -> None:
        self.file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES, prefix="puad-")  # noqa: SIM115 - closed by __exit__
        self.runs: list[SortedRun[Tag]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.file.close()

    def add(self, tag: Tag, keys: np.ndarray, records: np.ndarray) -> None:
        """Stores a run. `keys` ascend, and `records` is (keys, width)."""
        position = self.file.seek(0, 2)
        with in_scratch_space():
            self.file.write(np.column_stack([keys.astype(np.int64).view(np.float64), records]).tobytes())
            self.file.flush()
        self.runs.append(
            SortedRun(tag, position, len(keys), records.shape[1], keys[::FENCE_EVERY].copy(), int(keys[-1]))
        )

    def slices(
        self, runs: list[SortedRun[Tag]], align: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> Iterator[list[tuple[Tag, np.ndarray, np.ndarray]]]:
        """Yields, for one range of keys after another, the part of each run in it. `align` moves the cuts."""
        fences = np.concatenate([run.fences for run in runs])
        bytes_per_fence = [np.diff([*range(0, run.rows, FENCE_EVERY), run.rows]) * 8 * (run.width + 1) for run in runs]
        order = np.argsort(fences, kind="stable")
        slice_numbers = np.cumsum(np.concatenate(bytes_per_fence)[order]) // SLICE_BYTES
        cuts = np.unique(align(fences[order][1:][np.diff(slice_numbers) > 0]))
        firsts, lasts = np.array([(run.fences[0], run.last) for run in runs]).T
        for low, high in pairwise([firsts.min(), *cuts[cuts > firsts.min()], lasts.max() + 1]):
            parts = [self._read(runs[i], low, high) for i in np.flatnonzero((firsts < high) & (lasts >= low))]
            parts = [(tag, keys, records) for tag, keys, records in parts if len(keys)]
            if parts:
                yield parts

    def _read(self, run: SortedRun[Tag], low: int, high: int) -> tuple[Tag, np.ndarray, np.ndarray]:
        first = max(int(np.searchsorted(run.fences, low)) - 1, 0) * FENCE_EVERY
        last = min(int(np.searchsorted(run.fences, high)) * FENCE_EVERY, run.rows)
        size = 8 * (run.width + 1)
        self.file.seek(run.position + first * size)
        records = np.frombuffer(self.file.read((last - first) * size)).reshape(-1, run.width + 1)
        keys = records.view(np.int64)[:, 0]
        inside = slice(*np.searchsorted(keys, [low, high]))
        return run.tag, keys[inside], records[inside, 1:]
