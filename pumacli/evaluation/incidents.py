"""Figures in the terms that operators use: faults caught, false alarms a week, delay to the first alert."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pumacli.durations import SECOND, WEEK
from pumacli.evaluation.metrics import Figures, intervals, ratio
from pumacli.io.table import Table, factorize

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


def _delays(time: Timeline, truth: np.ndarray, alert: np.ndarray) -> np.ndarray:
    """For each fault, the seconds from its first window to its first alerting one; infinite if it was missed."""
    rows, fault = time.runs(truth)
    firsts = np.flatnonzero(np.diff(fault, prepend=-1))
    since = (time.start[rows] - time.start[rows[firsts]][fault]) / SECOND
    return np.minimum.reduceat(np.where(alert[rows], since, np.inf), firsts) if len(rows) else since


def _false_alarms(time: Timeline, truth: np.ndarray, alert: np.ndarray) -> np.ndarray:
    """A mask of the first rows of alert episodes that meet no fault."""
    rows, episode = time.runs(alert, bridged_windows=1)
    firsts = rows[np.flatnonzero(np.diff(episode, prepend=-1))]
    return np.bincount(firsts[np.bincount(episode, truth[rows]) == 0], minlength=len(alert))


def _of_faults(delays: np.ndarray) -> Figures:
    caught = delays[np.isfinite(delays)]
    return {
        "recall": ratio(len(caught), len(delays)),
        "median_delay_seconds": float(np.median(caught)) if len(caught) else None,
    }


def incident_figures(table: Table, truth: np.ndarray, alert: np.ndarray, group: np.ndarray | None) -> dict[str, Any]:
    """Chance is the same alerts, slid along in time: as many and as long, but unrelated to the faults."""
    time = Timeline.of(table)
    weeks = (time.end - time.start) / WEEK

    def figures(alert: np.ndarray) -> Figures:
        delays, false = _delays(time, truth, alert), int(_false_alarms(time, truth, alert).sum())
        counts = {"caught": int(np.isfinite(delays).sum()), "false_alarms": false}
        return counts | _of_faults(delays) | {"false_alarms_per_week": ratio(false, weeks.sum())}

    delays, result = _delays(time, truth, alert), figures(alert)
    shifted = [figures(np.roll(alert, shift)) for shift in np.random.default_rng(0).integers(len(alert), size=SHIFTS)]
    chance = {name: [one[name] for one in shifted if one[name] is not None] for name in result}
    report: dict[str, Any] = {"faults": len(delays), **result}
    report["chance"] = {name: float(np.mean(np.array(values))) if values else None for name, values in chance.items()}
    if group is not None:
        false = _false_alarms(time, truth, alert)
        report["interval"] = intervals(lambda weights: _of_faults(np.repeat(delays, weights)), np.arange(len(delays)))
        report["interval"] |= intervals(
            lambda weights: {"false_alarms_per_week": ratio(weights @ false, weights @ weeks)}, group
        )
    report["reason"] = (
        None if result["caught"] else "no fault was caught" if len(delays) else "no window is truly faulty"
    )
    return report
