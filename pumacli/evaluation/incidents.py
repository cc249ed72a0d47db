"""Figures in the terms that operators use: faults caught, false alarms a week, delay and warning time."""

from typing import Any

import numpy as np

from pumacli.evaluation.matching import Alerts, Matches
from pumacli.evaluation.metrics import Figures, alert_figures, defined_values, intervals, ratio
from pumacli.evaluation.records import IncidentFigures, Intervals

SHIFTS = 40


def _median(seconds: np.ndarray) -> float | None:
    caught = seconds[np.isfinite(seconds)]
    return float(np.median(caught)) if len(caught) else None


def _of_faults(delays: np.ndarray, warnings: np.ndarray) -> Figures:
    return {
        "recall": ratio(np.isfinite(delays).sum(), len(delays)),
        "median_delay_seconds": _median(delays),
        "median_warning_seconds": _median(warnings),
    }


def _precision_and_f1(caught: float, false_alarms: float, faults: float) -> Figures:
    figures = alert_figures(caught, caught + false_alarms, faults)
    return {"precision": figures["precision"], "f1": figures["f1"]}


def counted_figures(matches: Matches) -> dict[str, Any]:
    """The figures that do not depend on how long was scored."""
    return {
        "caught": matches.caught,
        "false_alarms": matches.false_alarms,
        "alerts": len(matches.false),
        **_of_faults(matches.delays, matches.warnings),
        **_precision_and_f1(matches.caught, matches.false_alarms, len(matches.delays)),
    }


def counted_intervals(matches: Matches) -> Intervals:
    """Faults are drawn one by one; for precision and F1, from one pool with the false alarms."""
    faults = len(matches.delays)

    def of_faults(weights: np.ndarray) -> Figures:
        return _of_faults(np.repeat(matches.delays, weights), np.repeat(matches.warnings, weights))

    def of_incidents(weights: np.ndarray) -> Figures:
        caught = weights[:faults] @ np.isfinite(matches.delays)
        return _precision_and_f1(caught, weights[faults:].sum(), weights[:faults].sum())

    return intervals(of_faults, np.arange(faults)) | intervals(of_incidents, np.arange(faults + matches.false_alarms))


def incident_figures(alerts: Alerts, group: np.ndarray | None) -> IncidentFigures:
    """Chance is the same alerts, slid along in time: as many and as long, but unrelated to the faults."""
    weeks = alerts.faults.time.weeks

    def figures(matches: Matches) -> dict[str, Any]:
        return counted_figures(matches) | {"false_alarms_per_week": ratio(matches.false_alarms, weeks.sum())}

    shifts = np.random.default_rng(0).integers(len(weeks), size=SHIFTS)
    shifted = defined_values([figures(alerts.slid(shift)) for shift in shifts])
    matches = alerts.matches()
    return IncidentFigures(
        faults=len(matches.delays),
        **figures(matches),
        chance={name: float(values.mean()) if len(values) else None for name, values in shifted.items()},
        time_in_alert=ratio(weeks @ alerts.in_alert, weeks.sum()),
        interval={} if group is None else counted_intervals(matches) | _rate_interval(alerts, matches, group),
        reason=why_undefined(matches, "no window is truly faulty"),
    )


def _rate_interval(alerts: Alerts, matches: Matches, group: np.ndarray) -> Intervals:
    """False alarms are drawn with the group of rows in which they begin."""
    weeks = alerts.faults.time.weeks
    false_alarms = np.bincount(alerts.first_rows()[matches.false], minlength=len(weeks))

    def of_rows(weights: np.ndarray) -> Figures:
        return {"false_alarms_per_week": ratio(weights @ false_alarms, weights @ weeks)}

    return intervals(of_rows, group)


def why_undefined(matches: Matches, no_faults: str) -> str | None:
    if not len(matches.delays):
        return no_faults
    if not len(matches.false):
        return "there is no alert, so no fault was caught"
    return None if matches.caught else "no fault was caught"
