"""Which faults the alerts caught, and which alerts were false. Figures, pages, updates and the verdict count here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pumacli.core.bags import run_offsets
from pumacli.core.clock.durations import DAY, SECOND
from pumacli.core.table import Table, texts
from pumacli.core.timeline import NEVER, Timeline
from pumacli.ledger.faults import FaultLog, Faults
from pumacli.ledger.spans import NO_MATCH, first_met, joined, machine_names, meets, on_one_axis, run_spans, table_spans

RAISED = "raised"  # a column of alerts: the start of the window whose scoring raised each, which may follow its own


@dataclass(frozen=True)
class Matches:
    """For each fault: the number of its `first` alert, and in seconds its delay and its warning; NONE or NaN if it was
    missed. `false` has an entry an alert.
    """

    first: np.ndarray
    delays: np.ndarray
    warnings: np.ndarray
    false: np.ndarray

    @property
    def caught(self) -> int:
        return int((self.first != NO_MATCH).sum())

    @property
    def false_alarms(self) -> int:
        return int(self.false.sum())


class AnswerCounts(NamedTuple):
    """Of alerts: those that got a yes or meet a flag, those that got a no or meet only healthy time, and the rest."""

    confirmed: int
    dismissed: int
    unanswered: int


@dataclass(frozen=True)
class Ledger:
    """Faults against `alerts`, a row for each. Where it goes `by_flags`, a false one may be a fault that nobody logged.

    `time` has the scored rows, if they are known, in the order of the machines.
    `known_at` is when each of those rows could first be told of, if that is later than its end.
    """

    faults: Faults
    alerts: Table
    by_flags: bool
    time: Timeline | None = None
    known_at: np.ndarray | None = None

    @classmethod
    def of_rows(
        cls,
        rows: Table,
        alerts: Table,
        log: FaultLog | None = None,
        marked: Sequence[np.ndarray] = (),
        by_flags: bool = True,
    ) -> "Ledger":
        """Returns the ledger of scored `rows`, machine by machine in time order. Runs may be `marked` as faulty."""
        log = log or FaultLog()
        machines = log.with_machines(list(dict.fromkeys([*machine_names(rows), *machine_names(alerts)])))
        time = table_spans(rows, machines)
        return cls(Faults.within(time, run_spans(time, marked), log, machines), alerts, by_flags, time)

    @cached_property
    def spans(self) -> Timeline:
        return table_spans(self.alerts, self.faults.machines)

    @cached_property
    def matches(self) -> Matches:
        """Which faults were caught, and which alerts were false. One on a fault that is left out is not false."""
        return self._matched(self.spans, self._told, true=joined([self.faults.spans, self.faults.left_out]))

    @property
    def _told(self) -> np.ndarray:
        """When each alert could be known: at the end of the window that raised it."""
        spans = self.spans
        if self.time is None:
            return spans.start + _evident_window(self.alerts)
        raised = self.alerts.instants(RAISED) if RAISED in self.alerts else spans.start
        rows, _ = self._rows_of(Timeline(raised, spans.end, spans.machine))
        # A limit may be crossed in time that is not scored.
        return np.minimum(self.time.end[rows], spans.end) if self.known_at is None else self.known_at[rows]

    @cached_property
    def _onsets(self) -> np.ndarray:
        """For each fault: its logged start, or if that was earlier, when its machine's scoring began."""
        began = np.full(len(self.faults.machines), NEVER)
        if self.time is not None:
            machines, first_rows = np.unique(self.time.machine, return_index=True)
            began[machines] = self.time.start[first_rows]
        return np.maximum(self.faults.logged_starts, began[self.faults.spans.machine])

    def _matched(self, alerts: Timeline, told: np.ndarray, true: Timeline) -> Matches:
        """Matches alerts with faults. An alert catches each fault that it overlaps."""
        first = first_met(self.faults.spans, alerts)
        is_caught, late = first != NO_MATCH, np.full(len(first), np.nan)
        late[is_caught] = (told[first[is_caught]] - self._onsets[is_caught]) / SECOND
        return Matches(first, np.maximum(late, 0), np.maximum(-late, 0) + 0.0, false=~meets(alerts, true))

    def answers(self, yes: Timeline, healthy: Timeline) -> AnswerCounts:
        """Counts the alerts by their answers. An alert's own `answer` comes first; else a flag confirms as a `yes`
        does.
        """
        own = self.alerts.columns.get("answer", texts("", len(self.alerts)))
        is_flagged = meets(self.spans, yes) | (self.by_flags & ~self.matches.false)
        words = np.where(own != "", own, np.where(is_flagged, "yes", np.where(meets(self.spans, healthy), "no", "")))
        return AnswerCounts(*(int((words == word).sum()) for word in ("yes", "no", "")))

    @property
    def scored(self) -> Timeline:
        assert self.time is not None
        return self.time

    @cached_property
    def in_alert(self) -> np.ndarray:
        """A mask of the scored rows that meet an alert."""
        return meets(self.scored, self.spans)

    @cached_property
    def in_fault(self) -> np.ndarray:
        return meets(self.scored, self.faults.spans)

    @property
    def time_in_alert(self) -> float | None:
        """The share of the scored time that lies in an alert."""
        weeks = self.scored.weeks
        return float(weeks @ self.in_alert / weeks.sum()) if weeks.any() else None

    def _rows_of(self, spans: Timeline) -> tuple[np.ndarray, np.ndarray]:
        """Returns the first scored row of each span, and how many it has."""
        (row_start, row_end), (start, end) = on_one_axis(self.scored, spans)
        firsts = np.searchsorted(row_end, start, side="right").clip(max=len(row_start) - 1)
        return firsts, (np.searchsorted(row_start, end) - firsts).clip(min=1)

    @cached_property
    def _rows(self) -> tuple[np.ndarray, np.ndarray]:
        return self._rows_of(self.spans)

    @property
    def first_rows(self) -> np.ndarray:
        """The number of each alert's first scored row."""
        return self._rows[0]

    def slid(self, shift: int) -> Matches:
        """Returns the matches with the alerts `shift` rows later.

        One that slides off its machine goes on in the next, and is counted once.
        """
        time, rows = self.scored, len(self.scored.start)
        offsets = run_offsets(time.machine)
        edges = np.concatenate([offsets, offsets[1:] + rows])  # twice round, for those that wrap
        firsts = (self.first_rows + shift) % rows
        lasts = firsts + self._rows[1] - 1
        first_machine, last_machine = (np.searchsorted(edges, row, side="right") - 1 for row in (firsts, lasts))
        alert = np.repeat(np.arange(len(firsts)), last_machine - first_machine + 1)
        machine = first_machine[alert] + np.arange(len(alert)) - np.searchsorted(alert, alert)
        piece_firsts = np.maximum(firsts[alert], edges[machine]) % rows
        piece_lasts = np.minimum(lasts[alert], edges[machine + 1] - 1) % rows
        pieces = Timeline(time.start[piece_firsts], time.end[piece_lasts], time.machine[piece_firsts])
        told = (time.end if self.known_at is None else self.known_at)[piece_firsts]
        found = self._matched(pieces, told, true=self.faults.spans)
        is_false = np.bincount(alert[~found.false], minlength=len(firsts)) == 0
        return Matches(found.first, found.delays, found.warnings, is_false)


def _evident_window(alerts: Table) -> int:
    """Returns the length of a window, as far as a list of alerts shows it: 0 if it does not count `windows`."""
    if not alerts.has_numbers("windows"):
        return 0
    lengths = alerts.instants("end") - alerts.instants("start")
    longest, whole = int(np.fmin.reduce(lengths / np.maximum(alerts["windows"], 1))), int(np.gcd.reduce(lengths))
    # If every alert has a pause in it, a window is shorter than that, and most likely a whole part of a day.
    return longest if longest and whole % longest == 0 else min(longest, math.gcd(whole, DAY))
