"""Which faults the alerts caught and which alerts were false, as they stand or slid along in time."""

from dataclasses import dataclass

import numpy as np

from pumacli.alerts.policy import AlertPolicy
from pumacli.bags import run_offsets
from pumacli.clock.durations import SECOND
from pumacli.clock.intervals import Intervals
from pumacli.evaluation.spans import (
    NONE,
    first_met,
    log_spans,
    machine_names,
    meets,
    on_one_axis,
    run_spans,
    table_spans,
)
from pumacli.evaluation.told import told_alerts
from pumacli.table import Table
from pumacli.timeline import Timeline


@dataclass(frozen=True)
class Matches:
    """`delays` and `warnings` have the seconds for each fault, NaN if it was missed. `false` has an entry an alert."""

    delays: np.ndarray
    warnings: np.ndarray
    false: np.ndarray

    @property
    def caught(self) -> int:
        return int(np.isfinite(self.delays).sum())

    @property
    def false_alarms(self) -> int:
        return int(self.false.sum())


def match_spans(alerts: Timeline, faults: Timeline, logged_starts: np.ndarray) -> Matches:
    """An alert catches each fault that it overlaps."""
    first = first_met(faults, alerts)
    caught = first != NONE
    began = alerts.start[first[caught]]
    delays, warnings = np.full((2, len(first)), np.nan)
    delays[caught] = np.maximum(began - faults.start[caught], 0) / SECOND
    warnings[caught] = np.maximum(logged_starts[caught] - began, 0) / SECOND
    return Matches(delays, warnings, false=~meets(alerts, faults))


@dataclass(frozen=True)
class Faults:
    """Runs of the scored rows, whose times are `time`. A logged start may lie within a window."""

    time: Timeline
    runs: list[np.ndarray]
    spans: Timeline
    logged_starts: np.ndarray
    marked: np.ndarray

    @classmethod
    def of(cls, time: Timeline, runs: list[np.ndarray], logged: Timeline | None) -> "Faults":
        spans = run_spans(time, runs)
        starts = spans.start.copy()
        if logged is not None:
            entry = first_met(spans, logged)
            starts[entry != NONE] = logged.start[entry[entry != NONE]]
        marked = np.zeros(len(time.start), dtype=bool)
        for rows in runs:
            marked[rows] = True
        return cls(time, runs, spans, starts, marked)


@dataclass(frozen=True)
class WindowAlerts:
    """For scores that name no alerts: alerting windows at most one window apart make one."""

    faults: Faults
    in_alert: np.ndarray

    def _episodes(self, alerting: np.ndarray) -> list[np.ndarray]:
        return AlertPolicy(bridge=self.faults.time.usual_length).alerting_rows(self.faults.time, alerting)

    def first_rows(self) -> np.ndarray:
        return np.array([rows[0] for rows in self._episodes(self.in_alert)], dtype=np.int64)

    def matches(self) -> Matches:
        return self.slid(0)

    def slid(self, shift: int) -> Matches:
        faults, start = self.faults, self.faults.time.start
        alerting = np.roll(self.in_alert, shift)
        episodes = self._episodes(alerting)
        firsts = np.array([rows[0] for rows in episodes], dtype=np.int64)
        delays, warnings = np.full((2, len(faults.runs)), np.nan)
        for number, rows in enumerate(faults.runs):
            if len(hits := rows[alerting[rows]]):
                began = start[firsts[np.searchsorted(firsts, hits[0], side="right") - 1]]
                delays[number] = (start[hits[0]] - start[rows[0]]) / SECOND
                warnings[number] = max(faults.logged_starts[number] - began, 0) / SECOND
        return Matches(delays, warnings, np.array([not faults.marked[rows].any() for rows in episodes], dtype=bool))


class ToldAlerts:
    """The alerts that the scores name. One that meets a fault in rows without a probability is `excused`."""

    def __init__(self, faults: Faults, spans: Timeline, excused: np.ndarray) -> None:
        self.faults = faults
        self.spans = spans
        self.excused = excused
        self.in_alert = meets(faults.time, spans)
        (row_start, row_end), (start, end) = on_one_axis(faults.time, spans)
        self.firsts = np.searchsorted(row_end, start, side="right").clip(max=len(row_start) - 1)
        self.lengths = (np.searchsorted(row_start, end) - self.firsts).clip(min=1)

    def first_rows(self) -> np.ndarray:
        return self.firsts

    def matches(self) -> Matches:
        found = match_spans(self.spans, self.faults.spans, self.faults.logged_starts)
        return Matches(found.delays, found.warnings, found.false & ~self.excused)

    def slid(self, shift: int) -> Matches:
        """An alert that slides off the end of a machine's rows goes on in the next's, and still counts once."""
        time, rows = self.faults.time, len(self.faults.time.start)
        offsets = run_offsets(time.machine)
        edges = np.concatenate([offsets, offsets[1:] + rows])  # twice round, for those that wrap
        firsts = (self.firsts + shift) % rows
        lasts = firsts + self.lengths - 1
        first_machine, last_machine = (np.searchsorted(edges, row, side="right") - 1 for row in (firsts, lasts))
        alert = np.repeat(np.arange(len(firsts)), last_machine - first_machine + 1)
        machine = first_machine[alert] + np.arange(len(alert)) - np.searchsorted(alert, alert)
        piece_firsts = np.maximum(firsts[alert], edges[machine]) % rows
        piece_lasts = np.minimum(lasts[alert], edges[machine + 1] - 1) % rows
        pieces = Timeline(time.start[piece_firsts], time.end[piece_lasts], time.machine[piece_firsts])
        found = match_spans(pieces, self.faults.spans, self.faults.logged_starts)
        return Matches(found.delays, found.warnings, np.bincount(alert[~found.false], minlength=len(firsts)) == 0)


Alerts = WindowAlerts | ToldAlerts


def alerts_against(
    scores: Table,
    rows: Table,
    runs: list[np.ndarray],
    column: str,
    alerting: np.ndarray | None,
    logged: Intervals | None = None,
) -> Alerts | None:
    """The alerts of a series, set against its faults. None if it neither names alerts nor marks windows.

    Args:
        scores: The whole table.
        rows: Its scored rows, machine by machine and in time order.
        runs: The numbers of each fault's `rows`.
        column: The column that marks the faults, "truth" or "label".
        alerting: Which `rows` alert, for scores without an `alert_id`.
        logged: The log that `column` was filled from, if it is at hand.
    """
    machines = machine_names(rows)
    machines = list(dict.fromkeys([*machines, *machine_names(scores)]))  # numbered as `rows` run
    faults = Faults.of(table_spans(rows, machines), runs, None if logged is None else log_spans(logged, machines))
    if "alert_id" not in scores:
        return None if alerting is None else WindowAlerts(faults, alerting)
    spans = table_spans(told_alerts(scores), machines)
    marked = table_spans(scores.select("entity", "start", "end").take(scores[column] > 0), machines)
    return ToldAlerts(faults, spans, excused=meets(spans, marked))
