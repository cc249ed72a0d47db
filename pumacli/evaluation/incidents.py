"""Figures in the terms that operators use: faults caught, false alarms a week, delay and warning time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pumacli.core.errors import counted
from pumacli.evaluation.fault_rows import false_alert_rows, left_out_rows
from pumacli.evaluation.metrics import Figures, alert_figures, defined_values, intervals, ratio
from pumacli.evaluation.records import IncidentFigures, Intervals
from pumacli.io.formats.writers import records
from pumacli.ledger.ledger import Ledger, Matches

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

    found = intervals(of_faults, np.arange(faults)) | intervals(of_incidents, np.arange(faults + matches.false_alarms))
    return found if faults > 1 else dict.fromkeys(found)


def assumptions(ledger: Ledger) -> Iterator[str]:
    if ledger.by_flags:
        yield "The flags stand in for the faults, so a false alarm may be a fault that nobody logged."
    if count := ledger.faults.unlogged:
        unit, option = ("bags", "--events") if ledger.by_flags else ("rows", "--truth")
        yield f"For {counted(count, 'fault')}, only whole {unit} are known. Give the log with {option} for exact times."


def listed(ledger: Ledger) -> dict[str, Any]:
    return {"false_alerts": records(false_alert_rows(ledger)), "left_out": records(left_out_rows(ledger))}


def incident_figures(ledger: Ledger, group: np.ndarray | None) -> IncidentFigures:
    """Chance is the same alerts, slid along in time: as many and as long, but unrelated to the faults."""
    weeks = ledger.scored.weeks

    def figures(matches: Matches) -> dict[str, Any]:
        return counted_figures(matches) | {"false_alarms_per_week": ratio(matches.false_alarms, weeks.sum())}

    shifts = np.random.default_rng(0).integers(len(weeks), size=SHIFTS)
    shifted = defined_values([figures(ledger.slid(shift)) for shift in shifts])
    matches = ledger.matches
    return IncidentFigures(
        faults=len(matches.delays),
        **figures(matches),
        chance={name: float(values.mean()) if len(values) else None for name, values in shifted.items()},
        time_in_alert=ledger.time_in_alert,
        interval={} if group is None else counted_intervals(matches) | _rate_interval(ledger, group),
        reason=why_undefined(matches, "no fault lies in the scored time"),
        assumes=" ".join(assumptions(ledger)) or None,
        **listed(ledger),
    )


def _rate_interval(ledger: Ledger, group: np.ndarray) -> Intervals:
    """False alarms are drawn with the group of rows in which they begin."""
    weeks = ledger.scored.weeks
    false_alarms = np.bincount(ledger.first_rows[ledger.matches.false], minlength=len(weeks))

    def of_rows(weights: np.ndarray) -> Figures:
        return {"false_alarms_per_week": ratio(weights @ false_alarms, weights @ weeks)}

    return intervals(of_rows, group)


def why_undefined(matches: Matches, no_faults: str) -> str | None:
    if not len(matches.delays):
        return no_faults
    if not len(matches.false):
        return "there is no alert, so no fault was caught"
    return None if matches.caught else "no fault was caught"
