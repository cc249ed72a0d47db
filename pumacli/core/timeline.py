"""When and on which machine each row of a series lies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pumacli.core.clock.durations import WEEK
from pumacli.core.table import Table, factorize

NEVER = -(2**62)
# Machines come and go if so many, and this share of all, have left before the last twentieth of the time.
FEWEST_GONE, GONE_SHARE, LATE_SHARE = 3, 0.5, 0.05


def counted_pause(pause: np.ndarray | int, longest_pause: int) -> np.ndarray:
    """Returns each pause that outlasts `longest_pause` or is negative, as where windows overlap; else 0."""
    return np.where((pause > longest_pause) | (pause < 0), pause, 0)


@dataclass(frozen=True)
class Timeline:
    """The start, end and machine of each row. Rows go machine by machine, and in time order."""

    start: np.ndarray
    end: np.ndarray
    machine: np.ndarray

    @classmethod
    def of(cls, table: Table) -> "Timeline":
        machine = factorize(table["entity"])[1] if "entity" in table else np.zeros(len(table), dtype=np.int64)
        return cls(table.instants("start"), table.instants("end"), machine)

    @property
    def weeks(self) -> np.ndarray:
        """How long each row lasts."""
        return (self.end - self.start) / WEEK

    @property
    def usual_length(self) -> int:
        return int(np.median(self.end - self.start))

    @cached_property
    def has_turnover(self) -> bool:
        """Whether machines wear out and are replaced, so that a model will mostly meet new ones.

        None then gets a normal of its own, which would erase its age.
        """
        last = np.maximum.reduceat(self.end, np.flatnonzero(np.diff(self.machine, prepend=-1)))
        is_gone = last < last.max() - LATE_SHARE * (last.max() - self.start.min())
        return bool(is_gone.sum() >= FEWEST_GONE and is_gone.mean() >= GONE_SHARE)

    def take(self, rows: np.ndarray | slice) -> "Timeline":
        return Timeline(self.start[rows], self.end[rows], self.machine[rows])

    def of_bags(self, offsets: np.ndarray) -> "Timeline":
        return Timeline(self.start[offsets[:-1]], self.end[offsets[1:] - 1], self.machine[offsets[:-1]])

    def waits(self, previous_end: int, longest_pause: int) -> np.ndarray:
        """The time that passes before each row."""
        pauses = self.start - np.append(previous_end, self.end[:-1])
        return counted_pause(pauses, longest_pause)

    def without_pauses(self, longest_pause: int) -> "Timeline":
        """Returns the timeline on a clock that stops during each pause of up to `longest_pause`."""
        if not longest_pause:
            return self
        end = np.cumsum(self.waits(self.start[0], longest_pause) + self.end - self.start)
        return Timeline(end - (self.end - self.start), end, self.machine)

    def adjoins(self, earlier: np.ndarray, later: np.ndarray, gap: int) -> np.ndarray:
        """Whether each pair of rows is on one machine, and at most `gap` apart."""
        return (self.start[later] - self.end[earlier] <= gap) & (self.machine[later] == self.machine[earlier])

    def stretches(self, marked: np.ndarray) -> list[np.ndarray]:
        """The numbers of the marked rows, split where another row lies between. A gap in the readings splits none."""
        rows = np.flatnonzero(marked)
        is_apart = (np.diff(rows) > 1) | (np.diff(self.machine[rows]) != 0)
        return np.split(rows, np.flatnonzero(is_apart) + 1) if len(rows) else []

    def runs(self, marked: np.ndarray, gap: int = 0) -> list[np.ndarray]:
        """The numbers of the marked rows, split wherever two are more than `gap` apart."""
        rows = np.flatnonzero(marked)
        return np.split(rows, np.flatnonzero(~self.adjoins(rows[:-1], rows[1:], gap)) + 1) if len(rows) else []
