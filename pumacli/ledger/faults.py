"""The faults that alerts are judged by: each entry of a log is one, however many gaps its readings have."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pumacli.core.clock.intervals import ALL_MACHINES, Intervals
from pumacli.core.timeline import Timeline
from pumacli.ledger.spans import joined, meets


@dataclass(frozen=True)
class FaultLog:
    """`entries` begin with their `--lead`, and `starts` has when each began as it was logged."""

    entries: Intervals = field(default_factory=Intervals.joined)
    starts: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.int64))

    def with_machines(self, machines: Sequence[str]) -> list[str]:
        """Returns a fleet's `machines`, and after them those that only the log knows."""
        if list(machines) == [ALL_MACHINES]:
            return [ALL_MACHINES]
        named = self.entries.entity[self.entries.entity != ALL_MACHINES]
        return list(dict.fromkeys([*machines, *named])) or [ALL_MACHINES]

    def spans(self, machines: Sequence[str]) -> tuple[Timeline, np.ndarray]:
        """Returns the faults' spans and their logged starts. Entries that overlap as they were logged are one fault."""
        parts, logged_starts = [], [self.starts[:0]]
        for number, name in enumerate(machines):
            own = np.flatnonzero(self.entries.applies_to(name))
            own = own[np.argsort(self.starts[own], kind="stable")]
            if len(own):
                reach = np.maximum.accumulate(self.entries.end[own])
                firsts = np.flatnonzero(np.append(True, self.starts[own][1:] >= reach[:-1]))
                start, end = np.minimum.reduceat(self.entries.start[own], firsts), np.maximum.reduceat(reach, firsts)
                parts.append(Timeline(start, end, np.full(len(firsts), number)))
                logged_starts.append(self.starts[own][firsts])
        return joined(parts), np.concatenate(logged_starts)


@dataclass(frozen=True)
class Faults:
    """The faults that count, machine by machine and in time order; and those `left_out`, each for a reason in `why`.

    `unlogged` counts those that are known only from marked rows, and so start with a window or a bag.
    """

    machines: list[str]
    spans: Timeline
    logged_starts: np.ndarray
    left_out: Timeline
    why: list[str]
    unlogged: int = 0

    def __len__(self) -> int:
        return len(self.logged_starts)

    @classmethod
    def all_of(cls, log: FaultLog, machines: list[str]) -> "Faults":
        """Returns all of the log's faults, for where nothing says what was scored."""
        return cls(machines, *log.spans(machines), joined([]), [])

    @classmethod
    def within(cls, scored: Timeline, marked: Timeline, log: FaultLog, machines: list[str]) -> "Faults":
        """Returns the faults that meet a `scored` row. A `marked` stretch stands in where the log has no entry."""
        spans, logged_starts = log.spans(machines)
        unlogged, counts = marked.take(~meets(marked, spans)), meets(spans, scored)
        left_out = Timeline(logged_starts, spans.end, spans.machine).take(~counts)
        spans = joined([spans.take(counts), unlogged])
        logged_starts = np.concatenate([logged_starts[counts], unlogged.start])
        order = np.lexsort((logged_starts, spans.machine))
        span = scored.start.min(), scored.end.max()
        why = [
            _why_left_out(scored, span, *entry)
            for entry in zip(left_out.start, left_out.end, left_out.machine, strict=True)
        ]
        return cls(machines, spans.take(order), logged_starts[order], left_out, why, len(unlogged.start))


def _why_left_out(scored: Timeline, span: tuple[int, int], start: int, end: int, machine: int) -> str:
    if machine > scored.machine[-1]:  # those that were scored come first
        return "on a machine that was not scored"
    if end <= span[0] or start >= span[1]:
        return "outside the scored time"
    return "in a gap of the readings, or in time off"
