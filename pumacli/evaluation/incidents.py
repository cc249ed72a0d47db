"""Figures in the terms that operators use: faults caught, false alarms a week, delay to the first alert."""

from typing import Any

import numpy as np

from pumacli.alerts.policy import AlertPolicy
from pumacli.alerts.timeline import Timeline
from pumacli.clock.durations import SECOND
from pumacli.evaluation.metrics import Figures, defined_values, intervals, ratio
from pumacli.evaluation.records import IncidentFigures
from pumacli.table import Table

SHIFTS = 40


def _delays(time: Timeline, truth: np.ndarray, alert: np.ndarray) -> np.ndarray:
    """For each fault, the seconds from its first window to its first alerting one; infinite if it was missed."""
    since = (np.where(alert[rows], time.start[rows] - time.start[rows[0]], np.inf) for rows in time.runs(truth))
    return np.array([delay.min() / SECOND for delay in since])


def _false_alarms(time: Timeline, truth: np.ndarray, alert: np.ndarray) -> np.ndarray:
    """A mask of the first rows of alert episodes that meet no fault."""
    episodes = AlertPolicy(bridge=time.usual_length).episodes(time, alert)
    return np.bincount([rows[0] for rows in episodes if not truth[rows].any()], minlength=len(alert))


def _of_faults(delays: np.ndarray) -> Figures:
    caught = delays[np.isfinite(delays)]
    return {
        "recall": ratio(len(caught), len(delays)),
        "median_delay_seconds": float(np.median(caught)) if len(caught) else None,
    }


def incident_figures(table: Table, truth: np.ndarray, alert: np.ndarray, group: np.ndarray | None) -> IncidentFigures:
    """Chance is the same alerts, slid along in time: as many and as long, but unrelated to the faults."""
    time = Timeline.of(table)
    weeks = time.weeks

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
