"""Figures in the terms that operators use: faults caught, false alarms a week, delay to the first alert."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pumacli.clock.durations import SECOND, WEEK
from pumacli.evaluation.metrics import Figures, defined_values, intervals, ratio
from pumacli.evaluation.records import IncidentFigures
from pumacli.table import Table, factorize

SHIFTS = 40


@dataclass(frozen=True)
class Timeline:
    """Scored windows, machine by machine and in time order."""

    start: np.ndarray
    end: np.ndarray
    machine: np.ndarray

    @classmethod
    def of(cls, table: Table) -> "Timeline":
        machine = factorize(table["entity"])[1] if "entity" in table else np.zeros(len(table), dtype=np.int64)
        return cls(table.instants("start"), table.instants("end"), machine)

    def runs(self, marked: np.ndarray, bridged_windows: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The marked rows, and the number of the stretch that each belongs to."""
        rows = np.flatnonzero(marked)
        later, earlier = rows[1:], rows[:-1]
        allowed = bridged_windows * (self.end - self.start)[earlier]
        apart = (self.start[later] - self.end[earlier] > allowed) | (self.machine[later] != self.machine[earlier])
        return rows, np.append(0, np.cumsum(apart))[: len(rows)]


def _firsts(stretch: np.ndarray) -> np.ndarray:
    """Where each numbered stretch begins."""
    return np.flatnonzero(np.diff(stretch, prepend=-1))


def _delays(time: Timeline, truth: np.ndarray, alert: np.ndarray) -> np.ndarray:
    """For each fault, the seconds from its first window to its first alerting one; infinite if it was missed."""
    rows, fault = time.runs(truth)
    if not len(rows):
        return np.zeros(0)
    firsts = _firsts(fault)
    began = time.start[rows[firsts]]
    since = (time.start[rows] - began[fault]) / SECOND
    return np.minimum.reduceat(np.where(alert[rows], since, np.inf), firsts)


def _false_alarms(time: Timeline, truth: np.ndarray, alert: np.ndarray) -> np.ndarray:
    """A mask of the first rows of alert episodes that meet no fault."""
    rows, episode = time.runs(alert, bridged_windows=1)
    is_false = np.bincount(episode, truth[rows]) == 0
    first_rows = rows[_firsts(episode)]
    return np.bincount(first_rows[is_false], minlength=len(alert))


def _of_faults(delays: np.ndarray) -> Figures:
    caught = delays[np.isfinite(delays)]
    return {
        "recall": ratio(len(caught), len(delays)),
        "median_delay_seconds": float(np.median(caught)) if len(caught) else None,
    }


def incident_figures(table: Table, truth: np.ndarray, alert: np.ndarray, group: np.ndarray | None) -> IncidentFigures:
    """Chance is the same alerts, slid along in time: as many and as long, but unrelated to the faults."""
    time = Timeline.of(table)
    weeks = (time.end - time.start) / WEEK

    def figures(alert: np.ndarray) -> Figures:
        delays = _delays(time, truth, alert)
        false = int(_false_alarms(time, truth, alert).sum())
        return {
            "caught": int(np.isfinite(delays).sum()),
            "false_alarms": false,
            **_of_faults(delays),
            "false_alarms_per_week": ratio(false, weeks.sum()),
        }

    shifts = np.random.default_rng(0).integers(len(alert), size=SHIFTS)
    shifted = defined_values([figures(np.roll(alert, shift)) for shift in shifts])
    chance = {name: float(values.mean()) if len(values) else None for name, values in shifted.items()}
    delays = _delays(time, truth, alert)
    found: dict[str, Any] = figures(alert)
    return IncidentFigures(
        faults=len(delays),
        **found,
        chance=chance,
        time_in_alert=ratio(weeks @ alert, weeks.sum()),
        interval={} if group is None else _intervals(delays, _false_alarms(time, truth, alert), weeks, group),
        reason=_why_undefined(delays),
    )


def _intervals(
    delays: np.ndarray, false_alarms: np.ndarray, weeks: np.ndarray, group: np.ndarray
) -> dict[str, list[float] | None]:
    """Faults are drawn one by one, and false alarms with their group of rows."""

    def of_faults(weights: np.ndarray) -> Figures:
        return _of_faults(np.repeat(delays, weights))

    def of_rows(weights: np.ndarray) -> Figures:
        return {"false_alarms_per_week": ratio(weights @ false_alarms, weights @ weeks)}

    return intervals(of_faults, np.arange(len(delays))) | intervals(of_rows, group)


def _why_undefined(delays: np.ndarray) -> str | None:
    if not len(delays):
        return "no window is truly faulty"
    return None if np.isfinite(delays).any() else "no fault was caught"
