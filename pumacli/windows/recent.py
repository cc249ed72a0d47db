"""A machine's latest readings, which are kept so that late, repeated and corrected ones give the right windows."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from pumacli.core.timeline import NEVER
from pumacli.io.readings.chunks import Chunk
from pumacli.windows.grid import Grid
from pumacli.windows.tally import Windows

ROUNDING = 1e-6  # of a value that is exported again, perhaps by another program


@dataclass(frozen=True, eq=False)
class KeptRows:
    """Readings, as in a `Chunk`. `files` has a number for the file that each row came from, or 0 for a stream."""

    sensors: tuple[str, ...]
    times: np.ndarray
    values: np.ndarray
    files: np.ndarray

    def take(self, rows: np.ndarray) -> "KeptRows":
        return KeptRows(self.sensors, self.times[rows], self.values[:, rows], self.files[rows])

    def needed_from(self, time: int) -> "KeptRows":
        """Returns the rows from then on, and each sensor's last reading before, which may be held into them."""
        is_needed = self.times >= time
        earlier = np.where(np.isnan(self.values) | is_needed, NEVER, self.times)
        return self.take(is_needed | np.isin(self.times, earlier.max(axis=1, initial=NEVER)))


@dataclass
class RecentReadings:
    """The `blocks` hold every reading from the window of `since` on. `newest` is the time of the last one believed."""

    newest: int = NEVER
    since: int = NEVER
    blocks: list[KeptRows] = field(default_factory=list)

    @property
    def last_row(self) -> int:
        """The time of the last row with a value, believed or not."""
        times = (block.times[np.isfinite(block.values).any(axis=0)] for block in self.blocks)
        return max((int(own.max(initial=NEVER)) for own in times), default=NEVER)


def _joined(blocks: Iterable[KeptRows]) -> list[KeptRows]:
    """Returns one block for each set of sensors, in time order, and without the rows that hold nothing."""
    alike = defaultdict(list)
    for block in blocks:
        alike[block.sensors].append((block.times, block.values, block.files))
    joined = []
    for sensors, parts in alike.items():
        block = KeptRows(sensors, *(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))
        filled = np.flatnonzero(~np.isnan(block.values).all(axis=0))
        if len(filled):
            joined.append(block.take(filled[np.argsort(block.times[filled], kind="stable")]))
    return joined


def _cells_in_a_row(block: KeptRows) -> int:
    return len(block.sensors) + 2


@dataclass
class Delivered:
    """What one machine's new rows span. `final` is the time of the row that came last, and `last` the latest."""

    last: int = NEVER
    final: int = NEVER
    last_blank: int = NEVER
    file_starts: dict[int, int] = field(default_factory=dict)
    file_sensors: dict[int, set[str]] = field(default_factory=dict)

    def note(self, chunk: Chunk, file: int) -> None:
        self.last, self.final = int(chunk.times.max(initial=self.last)), int(chunk.times[-1])
        self.last_blank = int(chunk.times[~np.isfinite(chunk.values).any(axis=0)].max(initial=self.last_blank))
        self.file_starts[file] = int(chunk.times.min(initial=self.file_starts.get(file, self.final)))
        self.file_sensors.setdefault(file, set()).update(chunk.sensors)


class Merge:
    """Lays newly read chunks over one machine's `recent` readings, which it leaves as they are.

    A value that comes again replaces the earlier one, unless both are of the same file as it is now.
    """

    def __init__(self, entity: str, recent: RecentReadings, grid: Grid) -> None:
        self.entity, self.grid, self.delivered = entity, grid, Delivered()
        self.first = recent.newest  # the windows from this time on are made anew
        self.exact_from = grid.start_of(recent.since)  # earlier ones have only the new rows to go by
        self.last_before_exact = NEVER
        self.since = self.exact_from  # of the readings that stay

        self.old = [replace(block, values=block.values.copy()) for block in recent.blocks]
        self.new: list[KeptRows] = []
        self.passed_on: list[KeptRows] = []  # of the new rows that cannot stay, each sensor's last
        self.of_sensor: dict[str, dict[KeptRows, tuple[int, int]]] = defaultdict(dict)  # each with its span
        self.latest, self.new_cells = NEVER, 0
        self._index(self.old)

        self.came_again = {block: np.zeros(len(block.times), dtype=bool) for block in self.old}  # in the same file
        self.repeats: Counter[int] = Counter()  # each file's rows that were known
        self.differing: list[np.ndarray] = []  # the times at which another value was replaced
        self.wrong_from: int | None = None  # the first of the rows that were left out for their clock

    def _index(self, blocks: Iterable[KeptRows]) -> None:
        for block in (one for one in blocks if len(one.times)):
            span = int(block.times.min()), int(block.times.max())
            self.latest = max(self.latest, span[1])
            for sensor in block.sensors:
                self.of_sensor[sensor][block] = span

    def add(self, chunk: Chunk, most_cells: int) -> Iterator[Chunk]:
        """Takes in a chunk. Yields the oldest of the new rows, once there are far more than can be kept."""
        file = zlib.crc32(chunk.file.encode(errors="replace"))
        first, last = int(chunk.times.min()), int(chunk.times.max())
        rows = KeptRows(chunk.sensors, chunk.times, chunk.values.copy(), np.full(len(chunk), file))
        sharing = (self.of_sensor[sensor].items() for sensor in chunk.sensors if first <= self.latest)
        for block, span in dict(chain.from_iterable(sharing)).items():
            if span[0] <= last and first <= span[1]:
                self._replace_values(block, rows)
        self.delivered.note(chunk, file)
        self.first = min(self.first, first)
        self.last_before_exact = int(chunk.times[chunk.times < self.exact_from].max(initial=self.last_before_exact))
        self.new.append(rows)
        self._index([rows])
        self.new_cells += len(chunk) * _cells_in_a_row(rows)
        if self.new_cells > 2 * most_cells:
            yield from self._pass_on_the_oldest(most_cells)

    def _replace_values(self, block: KeptRows, rows: KeptRows) -> None:
        is_met = np.isin(block.times, rows.times)
        if block in self.came_again:
            self.came_again[block] |= is_met & (block.files == rows.files[0])
        else:
            is_met &= block.files != rows.files[0]
        _, own, theirs = np.intersect1d(block.sensors, rows.sensors, return_indices=True)
        order = np.argsort(rows.times, kind="stable")
        matches = order[np.searchsorted(rows.times[order], block.times[is_met])]
        before, now = block.values[np.ix_(own, is_met)], rows.values[np.ix_(theirs, matches)]
        block.values[np.ix_(own, is_met)] = np.where(np.isnan(now), before, np.nan)
        differs = np.isfinite(before) & np.isfinite(now) & ~np.isclose(before, now, ROUNDING, 0)
        self.differing.append(block.times[is_met][differs.any(axis=0)])
        self.repeats[int(rows.files[0])] += len(matches)

    def _pass_on_the_oldest(self, most_cells: int) -> Iterator[Chunk]:
        blocks = _joined(self.new)
        self._move_since(blocks, most_cells)
        oldest = [block.take(block.times < self.since) for block in blocks]
        yield from self._chunks(oldest)
        self.passed_on = [block.needed_from(self.since) for block in _joined([*self.passed_on, *oldest])]
        self.new = [block.take(block.times >= self.since) for block in blocks]
        self.new_cells, self.of_sensor = most_cells, defaultdict(dict)
        self._index([*self.old, *self.new])

    def _move_since(self, blocks: Sequence[KeptRows], most_cells: int) -> None:
        """Moves `since` on to the window from which the blocks hold about `most_cells`."""
        sizes = np.repeat([_cells_in_a_row(block) for block in blocks], [len(block.times) for block in blocks])
        if sizes.sum() > most_cells:
            times = np.concatenate([block.times for block in blocks])
            latest_first = np.argsort(-times, kind="stable")
            first_over = latest_first[np.searchsorted(np.cumsum(sizes[latest_first]), most_cells)]
            self.since = max(self.since, self.grid.start_of(int(times[first_over])))

    def _chunks(self, blocks: Iterable[KeptRows]) -> Iterator[Chunk]:
        return (Chunk(self.entity, one.sensors, one.times, one.values.copy()) for one in blocks if len(one.times))

    def rest(self, now: int) -> Iterator[Chunk]:
        """Returns, after the last chunk, all that the windows from `first` on need and `add` has not yielded."""
        self._drop_rows_deleted_from_files()
        self.old, self.new = _joined([*self.old, *self.new]), []
        self._drop_future_rows(now)
        return self._chunks(block.needed_from(self.grid.start_of(self.first)) for block in self.old)

    def _drop_rows_deleted_from_files(self) -> None:
        """Drops the kept rows that a corrected file no longer has.

        A file that repeats more known rows than it has lost since its first is a correction, not the next export.
        """
        for file in (one for one, repeats in self.repeats.items() if one and repeats):
            sensors, first = self.delivered.file_sensors[file], self.delivered.file_starts[file]
            own = (block for block in self.old if not sensors.isdisjoint(block.sensors))
            held = {block: (block.files == file) & (block.times >= first) for block in own}
            if self.repeats[file] > sum((rows & ~self.came_again[block]).sum() for block, rows in held.items()):
                for block, rows in held.items():
                    block.values[np.ix_([sensor in sensors for sensor in block.sensors], rows)] = np.nan

    def _drop_future_rows(self, now: int) -> None:
        """Drops the rows of a clock that was ahead.

        It was if only rows from the future, past a gap, lie beyond the one that came last.
        """
        final = self.delivered.final
        later = (block.times[block.times > final] for block in self.old)
        first = min((int(times[0]) for times in later if len(times)), default=NEVER)
        if NEVER < final <= now < first and first - final > 2 * self.grid.length:
            self.old, self.wrong_from = [block.take(block.times < first) for block in self.old], first

    def kept(self, newest: int, believed: tuple[int, int], most_cells: int) -> RecentReadings:
        """Returns the next recent readings, of the times within `believed`. Call it after `rest`."""
        blocks = _joined([*self.passed_on, *self.old])
        blocks = _joined(one.take((one.times >= believed[0]) & (one.times < believed[1])) for one in blocks)
        self._move_since(blocks, most_cells)
        since = min(self.since, max(newest, self.exact_from))  # rows from a wrong clock may have moved it further
        return RecentReadings(newest, since, [block.needed_from(self.grid.start_of(since)) for block in blocks])

    def revised(self, known: Windows, made: Windows, overwrites: bool = False) -> tuple[Windows, np.ndarray]:
        """Returns the `known` windows with those `made` of this merge, and the starts of the new, changed or gone.

        Where the readings are no longer kept, a file may hold only part of a window. So there each sensor keeps the
        window with more readings, but for any further extremes, unless the new one `overwrites` it.
        """
        first = self.grid.start_of(self.first)
        is_made_whole = (made.start >= self.exact_from) | (made.start <= self.last_before_exact)
        made = made.take((made.start >= first) & is_made_whole)
        _, old, new = np.intersect1d(known.start, made.start, assume_unique=True, return_indices=True)
        before, after = known.take(old), made.take(new)
        is_exact = (after.start >= self.exact_from) | overwrites
        is_fuller = (after.readings >= np.maximum(before.readings, 1)) & ~np.isnan(after.stats)
        extremes = np.fmin(before["min"], after["min"]), np.fmax(before["max"], after["max"])
        widened = np.stack([before["mean"], before["std"], *extremes])
        made.stats[..., new] = np.where(is_exact | is_fuller | np.isnan(before.stats), after.stats, widened)
        made.readings[new] = np.where(is_exact, after.readings, np.maximum(after.readings, before.readings))

        is_same = np.isclose(made.stats[..., new], before.stats, ROUNDING, 0, equal_nan=True).all(axis=(0, 1))
        is_same &= (made.readings[new] == before.readings) & (before.label | ~after.label)
        gone = np.setdiff1d(known.start[known.start >= max(first, self.exact_from)], made.start)
        changed = np.union1d(np.setdiff1d(made.start, after.start[is_same]), gone)
        windows = known.take(~np.isin(known.start, changed)).followed_by(made.take(np.isin(made.start, changed)))
        return windows.take(np.argsort(windows.start, kind="stable")), changed
