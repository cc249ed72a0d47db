"""Alerts and faults as stretches of time on numbered machines, and which of them meet."""

from collections.abc import Sequence

import numpy as np

from pumacli.core.clock.intervals import Intervals
from pumacli.core.table import Table, factorize
from pumacli.core.timeline import Timeline

NO_MATCH = -1


def machine_names(table: Table) -> list[str]:
    return factorize(table["entity"])[0] if "entity" in table else [""]


def table_spans(table: Table, machines: Sequence[str]) -> Timeline:
    """Returns a span for each row. A machine's number is its place in `machines`, so that tables can be compared."""
    machine = np.zeros(len(table), dtype=np.int64)
    if "entity" in table:
        numbers = {name: number for number, name in enumerate(machines)}
        names, codes = factorize(table["entity"])
        machine = np.array([numbers[name] for name in names], dtype=np.int64)[codes]
    return Timeline(table.instants("start"), table.instants("end"), machine)


def log_spans(entries: Intervals, machines: Sequence[str]) -> Timeline:
    """Returns each machine's entries of a log, with those that overlap joined."""
    starts, ends = zip(*map(entries.merged, machines), strict=True)
    machine = np.repeat(np.arange(len(machines)), list(map(len, starts)))
    return Timeline(np.concatenate(starts), np.concatenate(ends), machine)


def joined(parts: Sequence[Timeline]) -> Timeline:
    nothing = np.zeros(0, dtype=np.int64)
    return Timeline(
        *(np.concatenate([nothing, *(getattr(one, name) for one in parts)]) for name in ("start", "end", "machine"))
    )


def run_spans(time: Timeline, runs: Sequence[np.ndarray]) -> Timeline:
    """Returns a span for each run of rows."""
    firsts = np.array([rows[0] for rows in runs], dtype=np.int64)
    lasts = np.array([rows[-1] for rows in runs], dtype=np.int64)
    return Timeline(time.start[firsts], time.end[lasts], time.machine[firsts])


def on_one_axis(*spans: Timeline) -> list[tuple[np.ndarray, np.ndarray]]:
    """Returns the starts and ends of each timeline, as numbers that sort by machine and then by time."""
    times = np.unique(np.concatenate([edge for one in spans for edge in (one.start, one.end)]))

    def place(machine: np.ndarray, instants: np.ndarray) -> np.ndarray:
        return machine * len(times) + np.searchsorted(times, instants)

    return [(place(one.machine, one.start), place(one.machine, one.end)) for one in spans]


def first_met(spans: Timeline, others: Timeline) -> np.ndarray:
    """Returns for each span the number of the earliest of the `others` that overlaps it, or NONE."""
    if not len(others.start):
        return np.full(len(spans.start), NO_MATCH)
    (start, end), (other_start, other_end) = on_one_axis(spans, others)
    order = np.argsort(other_start, kind="stable")
    reach = np.maximum.accumulate(other_end[order])
    first = order[np.searchsorted(reach, start, side="right").clip(max=len(order) - 1)]
    return np.where((other_start[first] < end) & (other_end[first] > start), first, NO_MATCH)


def meets(spans: Timeline, others: Timeline) -> np.ndarray:
    return first_met(spans, others) != NO_MATCH
