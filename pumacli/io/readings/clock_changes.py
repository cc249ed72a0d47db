"""Local times to instants. Only the order of the rows can tell the two passes of autumn's repeated hour apart."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from pumacli.core.bags import run_offsets
from pumacli.core.clock.durations import DAY, HOUR
from pumacli.core.clock.zones import instants_of, show_time
from pumacli.core.errors import PuadError, UsageError, counted
from pumacli.core.log import log
from pumacli.core.timeline import NEVER
from pumacli.io.readings.chunks import Chunk, join

CHOICES = ("first", "second", "skip")


@dataclass
class _PendingRows:
    """Rows of a repeated hour, `held` until its end. `before` is the local time just ahead of them."""

    before: int | None = None
    held: list[Chunk] = field(default_factory=list)


class UtcConverter:
    """Turns the local times of one file's chunks into UTC. They must come in the order in which they were logged.

    In a feed, `read_until` has each machine's newest time so far, which tells the passes apart where the file does not.
    """

    def __init__(self, name: str, zone: str, repeated_hour: str | None, read_until: dict[str, int] | None) -> None:
        if repeated_hour not in (None, *CHOICES):
            raise UsageError(f'--repeated-hour "{repeated_hour}" is not one of {", ".join(CHOICES)}.')
        self.name, self.zone, self.repeated_hour, self.read_until = name, zone, repeated_hour, read_until
        self.series: dict[tuple[str, int, tuple[str, ...]], _PendingRows] = {}
        self.skipped = 0

    def feed(self, chunk: Chunk, tag: int = 0) -> Iterator[Chunk]:
        """Yields the chunk's rows in UTC, holding back those of a repeated hour until it is over.

        In a long table each `tag` brings a copy of the labels, which runs through the hour by itself.
        """
        early, late, exists = instants_of(chunk.times, self.zone)
        if not exists.all():
            raise PuadError(
                f"{self.name}: {show_time(chunk.times[~exists][0], None)} never was in {self.zone}, whose clocks skip "
                "that hour. If the logger keeps winter time all year, give a fixed offset, like --tz +01:00."
            )
        series = self.series.setdefault((chunk.entity, tag, chunk.sensors), _PendingRows())
        bounds = run_offsets(early != late)
        for start, end in pairwise(bounds):
            part = chunk.take(slice(start, end))
            if early[start] != late[start]:
                series.held.append(part)
                continue
            yield from self._release(series, int(part.times[0]))
            series.before = int(part.times[-1])
            yield replace(part, times=early[start:end])

    def finish(self) -> Iterator[Chunk]:
        for series in self.series.values():
            yield from self._release(series, None)
        if self.skipped:
            log.warning(
                f"{self.name}: left out {counted(self.skipped, 'row')} of the hour that {self.zone} repeats, which are "
                "ambiguous. Export times with their offset, or give --repeated-hour first or second."
            )

    def _release(self, series: _PendingRows, after: int | None) -> Iterator[Chunk]:
        if not series.held:
            return
        chunk, series.held = join(series.held), []
        early, late, _ = instants_of(chunk.times, self.zone)
        second_pass = _second_pass(chunk.times, series.before, after)
        if second_pass is None and self.repeated_hour is None and self.read_until is not None:
            has_had_first = early[0] <= self.read_until.get(chunk.entity, NEVER) < late[0] + HOUR
            second_pass = np.full(len(chunk), has_had_first)
            self.read_until[chunk.entity] = int((late if has_had_first else early).max())
        if second_pass is None and self.repeated_hour == "skip":
            self.skipped += len(chunk)
            return
        if second_pass is None and self.repeated_hour is None:
            raise PuadError(
                f"{self.name}: {show_time(chunk.times[0], None)} is ambiguous: {self.zone} repeats that hour, and the "
                "order of the rows does not tell the two apart. Give --repeated-hour first, second or skip."
            )
        is_late = self.repeated_hour == "second" if second_pass is None else second_pass
        yield replace(chunk, times=np.where(is_late, late, early))


def _second_pass(wall: np.ndarray, before: int | None, after: int | None) -> np.ndarray | None:
    """Returns a mask of the rows that belong to the second pass, or None if their order does not say."""
    steps = np.diff(wall)
    ends = [time for time in (before, int(wall[0]), after) if time is not None]
    direction = np.sign(ends[-1] - ends[0]) if len(ends) > 1 else np.sign(np.sign(steps).sum())
    if np.ptp(wall) > DAY or not direction:
        return None
    returns = np.flatnonzero(steps * direction < 0) if len(wall) > 2 else np.flatnonzero(steps * direction <= 0)
    if len(returns) == 1:
        return (np.arange(len(wall)) > returns[0]) == (direction > 0)
    if len(returns) or (steps == 0).any() or (before is None) == (after is None):
        return None
    # The file begins or ends inside the hour, in the pass that adjoins the rest of it.
    return np.full(len(wall), (before is None) == (direction > 0))
