"""Flags, healthy marks, true faults and excluded time, laid over the windows."""

from dataclasses import dataclass, replace

import numpy as np

from pumacli.core.clock.intervals import Intervals, overlaps
from pumacli.core.errors import counted
from pumacli.core.table import ASKED, HEALTHY, Table, as_times, bag_codes, texts
from pumacli.io.fault_logs.events import EventLog, LogContext, read_events
from pumacli.io.options import EventOptions, Logs
from pumacli.io.readings.stream import Readings
from pumacli.windows.grid import Grid
from pumacli.windows.recipe import Recipe
from pumacli.windows.recipe_format import recipe_of
from pumacli.windows.tally import Windows


@dataclass(frozen=True)
class Marks:
    events: EventLog | None
    truth: EventLog | None
    exclude: EventLog | None
    healthy: EventLog | None = None

    @classmethod
    def read(cls, logs: Logs, context: LogContext) -> "Marks":
        of_truth = EventOptions() if len(logs.events) else replace(logs.options, lead=None)
        given = (
            (logs.events, logs.options),
            (logs.truth, of_truth),
            (logs.exclude, EventOptions(any_kind=True)),
            (logs.healthy, EventOptions(any_kind=True, lists_healthy_time=True)),
        )
        events, truth, exclude, healthy = (
            read_events(inputs, context, options) if len(inputs) else None for inputs, options in given
        )
        return cls(events, truth, exclude, _with_dismissed(healthy, events))

    def with_asked(self, table: Table, is_logged: np.ndarray | bool = False) -> Table:
        """Returns the table with a column for the rows that were asked about, if there are any.

        `is_logged` masks the rows that an earlier log has flagged. A logged fault is no answer, if confirmed too.
        """
        if self.events is None or not (len(self.events.asked) or ASKED in table):
            return table
        is_logged = is_logged | bags_met(table, self.events.logged)
        asked = (table.marked(ASKED) | bags_met(table, self.events.asked)) & ~is_logged
        return table.with_columns(**{ASKED: asked.astype(np.float64)})

    def with_healthy(self, table: Table) -> Table:
        """Returns the table with its healthy marks, if any. Where a logged fault says otherwise, that wins."""
        if self.healthy is None:
            return table
        marked = table.marked(HEALTHY) | rows_met(table, self.healthy.intervals)
        if self.events:
            marked &= ~rows_met(table, self.events.intervals)
        return table.with_columns(**{HEALTHY: marked.astype(np.float64)})

    def on(self, windows: Windows, entity: str, recipe: Recipe) -> Windows:
        """Returns the windows with their marks. A flag marks each bag that it meets; the others mark windows."""

        def met(events: EventLog | None, grid: Grid) -> np.ndarray | bool:
            starts = grid.floor(windows.start)
            return events is not None and events.intervals.overlap(entity, starts, grid.end(starts))

        return replace(
            windows,
            label=windows.label | met(self.events, recipe.bag_grid),
            truth=windows.truth | met(self.truth, recipe.window_grid),
            excluded=windows.excluded | met(self.exclude, recipe.window_grid),
        )


def _with_dismissed(healthy: EventLog | None, events: EventLog | None) -> EventLog | None:
    if events is None or not len(events.dismissed):
        return healthy
    name = f"{events.name} (marked no)"
    intervals, entries = events.dismissed, len(events.dismissed)
    if healthy:
        name = f"{healthy.name}, {name}"
        intervals, entries = Intervals.joined(healthy.intervals, intervals), healthy.entries + entries
    return EventLog(name, intervals, entries, texts("", len(intervals)), intervals.start)


def rows_met(table: Table, intervals: Intervals) -> np.ndarray:
    met = np.zeros(len(table), dtype=bool)
    for entity, rows in table.machines():
        met[rows] = intervals.overlap(entity, table.instants("start")[rows], table.instants("end")[rows])
    return met


def bags_met(table: Table, intervals: Intervals) -> np.ndarray:
    """Returns a mask of the rows whose bag meets an interval, also where the bag has no readings."""
    if recipe := recipe_of(table):
        start = recipe.bag_grid.floor(table.instants("start"))
        return rows_met(table.with_columns(start=as_times(start), end=as_times(recipe.bag_grid.end(start))), intervals)
    codes = bag_codes(table)
    return np.isin(codes, codes[rows_met(table, intervals)])


@dataclass(frozen=True)
class LogCoverage:
    """How a log meets the data: `cells` are the bags or windows that it marks."""

    read: int
    used: int
    outside: int
    cells: int
    of_cells: int

    def sentence(self, name: str, cell: str) -> str:
        filtered = self.read - self.used - self.outside
        left_out = f"{filtered:,} left out, " if filtered else ""
        return (
            f"{name}: {counted(self.read, 'entry', 'entries')} read, {left_out}{self.used:,} used, "
            f"{self.outside:,} outside the data; they mark {self.cells:,} of {counted(self.of_cells, cell)}."
        )


def entries_met(events: EventLog, starts: dict[str, np.ndarray], grid: Grid) -> np.ndarray:
    """Returns a mask of the entries that meet a cell of the grid with one of their machine's `starts`."""
    intervals, met = events.intervals, np.zeros(len(events.intervals), dtype=bool)
    for entity, windows in starts.items():
        cells = np.unique(grid.floor(windows))
        met |= intervals.applies_to(entity) & overlaps(cells, grid.end(cells), intervals.start, intervals.end)
    return met


def coverage(events: EventLog, starts: dict[str, np.ndarray], grid: Grid) -> LogCoverage:
    used, marked, total = entries_met(events, starts, grid), 0, 0
    for entity, windows in starts.items():
        cells = np.unique(grid.floor(windows))
        marked += int(events.intervals.overlap(entity, cells, grid.end(cells)).sum())
        total += len(cells)
    return LogCoverage(events.entries, int(used.sum()), int((~used).sum()), marked, total)


def log_context(readings: Readings) -> LogContext:
    summary = readings.summary
    dayfirst = summary.conventions.dayfirst if readings.options.dayfirst is None else readings.options.dayfirst
    moved_to_utc = summary.has_local_times and not readings.options.tz
    return LogContext(
        readings.zone,
        readings.options.entity,
        dayfirst,
        moved_to_utc=moved_to_utc,
        sheet=readings.options.sheet,
        encoding=readings.options.encoding,
        workbooks=tuple(source.name for source in readings.sources if source.kind == "xlsx"),
    )
