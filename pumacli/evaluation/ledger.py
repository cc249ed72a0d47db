"""Which faults the alerts caught, and which alerts were false. Figures, lists and pages all take that from here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pumacli.core.bags import run_offsets
from pumacli.core.clock.durations import SECOND
from pumacli.core.table import Table
from pumacli.core.timeline import Timeline
from pumacli.evaluation.faults import Faults
from pumacli.evaluation.spans import NONE, first_met, joined, meets, on_one_axis, table_spans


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
        return int((self.first != NONE).sum())

    @property
    def false_alarms(self) -> int:
        return int(self.false.sum())


@dataclass(frozen=True)
class Ledger:
    """`alerts` has a row for each. Where it goes `by_flags`, a false one may be a fault that nobody logged.

    `time` has the scored rows, if they are known, in the order of the machines.
    `known_at` is when each of those rows could first be told of, if that is later than its start.
    """

    faults: Faults
    alerts: Table
    by_flags: bool
    time: Timeline | None = None
    known_at: np.ndarray | None = None

    @cached_property
    def spans(self) -> Timeline:
        return table_spans(self.alerts, self.faults.machines)

    @cached_property
    def matches(self) -> Matches:
        """An alert on a fault that is left out is not false either."""
        told = self.spans.start if self.known_at is None else self.known_at[self.first_rows]
        return self._matched(self.spans, told, true=joined([self.faults.spans, self.faults.left_out]))

    def _matched(self, alerts: Timeline, told: np.ndarray, true: Timeline) -> Matches:
        """An alert catches each fault that it overlaps. Delay and warning go by the logged start."""
        first = first_met(self.faults.spans, alerts)
        late = np.full(len(first), np.nan)
        late[first != NONE] = (told[first[first != NONE]] - self.faults.logged_starts[first != NONE]) / SECOND
        return Matches(first, np.maximum(late, 0), np.maximum(-late, 0) + 0.0, false=~meets(alerts, true))

    @property
    def scored(self) -> Timeline:
        assert self.time is not None
        return self.time

    @cached_property
    def in_alert(self) -> np.ndarray:
        """A mask of the scored rows."""
        return meets(self.scored, self.spans)

    @cached_property
    def in_fault(self) -> np.ndarray:
        return meets(self.scored, self.faults.spans)

    @cached_property
    def _rows(self) -> tuple[np.ndarray, np.ndarray]:
        (row_start, row_end), (start, end) = on_one_axis(self.scored, self.spans)
        firsts = np.searchsorted(row_end, start, side="right").clip(max=len(row_start) - 1)
        return firsts, (np.searchsorted(row_start, end) - firsts).clip(min=1)

    @property
    def first_rows(self) -> np.ndarray:
        """Each alert's first among the scored rows."""
        return self._rows[0]

    def slid(self, shift: int) -> Matches:
        """With the alerts so many rows later. One that slides off its machine goes on in the next, counted once."""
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
        told = pieces.start if self.known_at is None else self.known_at[piece_firsts]
        found = self._matched(pieces, told, true=self.faults.spans)
        is_false = np.bincount(alert[~found.false], minlength=len(firsts)) == 0
        return Matches(found.first, found.delays, found.warnings, is_false)
