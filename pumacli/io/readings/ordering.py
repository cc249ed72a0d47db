"""Puts each sensor's readings in time order, with repeated rows taken once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from pumacli.io.readings.chunks import Chunk, join
from pumacli.io.readings.runs import RunStore, SortedRun

SeriesKey = tuple[str, tuple[str, ...]]


class OutOfOrderError(Exception):
    """The readings go back in time, so they must be sorted before they are used."""


@dataclass
class Repeats:
    """Counts of rows that share a time: `merged` ones agree and count once, and `conflicts` differ and are kept.

    `is_key` says of each sensor whether it told all conflicting rows apart, with a few whole numbers.
    """

    rows: int = 0
    merged: int = 0
    conflicts: int = 0
    first_conflict: int | None = None
    is_key: dict[str, bool] = field(default_factory=dict)

    def sort_and_merge(self, chunk: Chunk) -> Chunk:
        """Sorts the rows, and merges those that share a time and agree wherever both have a value."""
        if not chunk.holds_marks:
            self.rows += len(chunk)
        if (chunk.times[1:] > chunk.times[:-1]).all():
            return chunk
        chunk = chunk.take(np.argsort(chunk.times, kind="stable"))
        same_time = np.concatenate([[False], chunk.times[1:] == chunk.times[:-1]])
        if not same_time.any():
            return chunk
        tied = np.flatnonzero(same_time | np.roll(same_time, -1))
        values = chunk.values
        by_time_and_values = np.lexsort((*values[::-1, tied], chunk.times[tied]))
        values[:, tied] = values[:, tied[by_time_and_values]]
        later = np.flatnonzero(same_time)
        a, b = values[:, later - 1], values[:, later]
        # Files that overlap may differ in their last digit, having passed through different programs.
        agree = (np.isclose(a, b, rtol=1e-12, atol=0) | np.isnan(a) | np.isnan(b)).all(axis=0)
        if not chunk.holds_marks:
            self.merged += int(agree.sum())
            self.conflicts += int((~agree).sum())
            if self.first_conflict is None and not agree.all():
                self.first_conflict = int(chunk.times[later[~agree][0]])
            if len(chunk.sensors) > 1 and not agree.all():
                self._note_keys(chunk.sensors, a[:, ~agree], b[:, ~agree])
        firsts = np.delete(np.arange(len(chunk)), later[agree])
        return replace(chunk, times=chunk.times[firsts], values=np.fmax.reduceat(values, firsts, axis=1))

    def _note_keys(self, sensors: tuple[str, ...], first: np.ndarray, second: np.ndarray) -> None:
        for sensor, one, other in zip(sensors, first, second, strict=True):
            values = np.union1d(one, other)
            is_key = (one != other).all() and len(values) < len(one) / 4 and (values == np.round(values)).all()
            self.is_key[sensor] = self.is_key.get(sensor, True) and bool(is_key)


def assume_sorted(chunks: Iterable[Chunk], repeats: Repeats) -> Iterator[Chunk]:
    """Yields the chunks, each sorted by itself. Raises OutOfOrderError when one reaches back into an earlier one."""
    latest: dict[tuple[str, str], int] = {}
    for chunk in map(repeats.sort_and_merge, chunks):
        first, keys = int(chunk.times[0]), [(chunk.entity, sensor) for sensor in chunk.sensors]
        if any(latest.get(key, first - 1) >= first for key in keys):
            raise OutOfOrderError
        latest.update(dict.fromkeys(keys, int(chunk.times[-1])))
        yield chunk


def merge_sorted(chunks: Iterable[Chunk], repeats: Repeats) -> Iterator[Chunk]:
    """Yields the readings in time order, whatever order they came in, by a merge sort through a scratch file."""
    with RunStore[SeriesKey]() as store:
        for chunk in chunks:
            order = np.argsort(chunk.times, kind="stable")
            store.add((chunk.entity, chunk.sensors), chunk.times[order], chunk.values.T[order])
        for runs in _sharing_sensors(store.runs):
            for parts in store.slices(runs):
                yield repeats.sort_and_merge(
                    join([Chunk(*series, times, records.T) for series, times, records in parts])
                )


def _sharing_sensors(runs: list[SortedRun[SeriesKey]]) -> list[list[SortedRun[SeriesKey]]]:
    """Returns the groups of runs that may repeat each other's readings."""
    group_of: dict[tuple[str, str], SeriesKey] = {}
    for entity, sensors in dict.fromkeys(run.tag for run in runs):
        touched = {group_of[entity, sensor] for sensor in sensors if (entity, sensor) in group_of}
        members = [key for key, group in group_of.items() if group in touched] if touched else []
        members += [(entity, sensor) for sensor in sensors]
        group_of |= dict.fromkeys(members, (entity, sensors))
    groups = defaultdict(list)
    for run in runs:
        entity, sensors = run.tag
        groups[group_of[entity, sensors[0]]].append(run)
    return list(groups.values())
