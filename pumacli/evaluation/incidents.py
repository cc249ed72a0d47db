"""Figures in the terms that operators use: faults caught, false alarms a week, delay and warning time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pumacli.core.clock.intervals import Intervals
from pumacli.core.errors import counted
from pumacli.core.table import HEALTHY, Table
from pumacli.core.timeline import Timeline
from pumacli.evaluation.alerts import distinct_alerts
from pumacli.evaluation.fault_rows import false_alert_rows, left_out_rows
from pumacli.evaluation.metrics import Figures, alert_figures, defined_values, intervals, ratio
from pumacli.evaluation.records import (
    LEVEL_FIGURES,
    ConfidenceIntervals,
    Evaluation,
    IncidentFigures,
    MarkFigures,
    Undefined,
)
from pumacli.io.formats.writers import records
from pumacli.ledger.faults import FaultLog, Faults
from pumacli.ledger.ledger import Ledger, Matches
from pumacli.ledger.spans import log_spans, machine_names, table_spans

SHIFTS = 40
NO_SCORES = "a list of alerts holds no scores; give the rows of the windows"
NO_PERIOD = "false alarms a week, time in alert and chance need the scored period, which a list of alerts lacks"
ALL_SCORED = (
    "Every entry of the log is taken to lie in the scored period and on a scored machine, "
    "so any other counts as missed."
)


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


def _counted_figures(matches: Matches) -> dict[str, Any]:
    """The figures that do not depend on how long was scored."""
    return {
        "caught": matches.caught,
        "false_alarms": matches.false_alarms,
        "alerts": len(matches.false),
        **_of_faults(matches.delays, matches.warnings),
        **_precision_and_f1(matches.caught, matches.false_alarms, len(matches.delays)),
    }


def _counted_intervals(matches: Matches) -> ConfidenceIntervals:
    """Returns bootstrap intervals. Faults are drawn singly; for precision and F1, from one pool with false alarms."""
    faults = len(matches.delays)

    def of_faults(weights: np.ndarray) -> Figures:
        return _of_faults(np.repeat(matches.delays, weights), np.repeat(matches.warnings, weights))

    def of_incidents(weights: np.ndarray) -> Figures:
        caught = weights[:faults] @ np.isfinite(matches.delays)
        return _precision_and_f1(caught, weights[faults:].sum(), weights[:faults].sum())

    found = intervals(of_faults, np.arange(faults)) | intervals(of_incidents, np.arange(faults + matches.false_alarms))
    return found if faults > 1 else dict.fromkeys(found)


def _assumptions(ledger: Ledger) -> Iterator[str]:
    if ledger.by_flags:
        yield "The flags stand in for the faults, so a false alarm may be a fault that nobody logged."
    if count := ledger.faults.unlogged:
        unit, option = ("bags", "--events") if ledger.by_flags else ("rows", "--truth")
        yield f"For {counted(count, 'fault')}, only whole {unit} are known. Give the log with {option} for exact times."


def _listed(ledger: Ledger) -> dict[str, Any]:
    return {"false_alerts": records(false_alert_rows(ledger)), "left_out": records(left_out_rows(ledger))}


def incident_figures(ledger: Ledger, group: np.ndarray | None) -> IncidentFigures:
    """Returns the figures of a series. Chance is the same alerts slid along in time, and so unrelated to the faults."""
    weeks = ledger.scored.weeks

    def figures(matches: Matches) -> dict[str, Any]:
        return _counted_figures(matches) | {"false_alarms_per_week": ratio(matches.false_alarms, weeks.sum())}

    shifts = np.random.default_rng(0).integers(len(weeks), size=SHIFTS)
    shifted = defined_values([figures(ledger.slid(shift)) for shift in shifts])
    matches = ledger.matches
    return IncidentFigures(
        faults=len(matches.delays),
        **figures(matches),
        chance={name: float(values.mean()) if len(values) else None for name, values in shifted.items()},
        time_in_alert=ledger.time_in_alert,
        interval={} if group is None else _counted_intervals(matches) | _rate_interval(ledger, group),
        reason=_why_undefined(matches, "no fault lies in the scored time"),
        assumes=" ".join(_assumptions(ledger)) or None,
        **_listed(ledger),
    )


def _rate_interval(ledger: Ledger, group: np.ndarray) -> ConfidenceIntervals:
    """Returns the interval of false alarms a week. Each is drawn with the group of rows in which it begins."""
    weeks = ledger.scored.weeks
    false_alarms = np.bincount(ledger.first_rows[ledger.matches.false], minlength=len(weeks))

    def of_rows(weights: np.ndarray) -> Figures:
        return {"false_alarms_per_week": ratio(weights @ false_alarms, weights @ weeks)}

    return intervals(of_rows, group)


def _why_undefined(matches: Matches, no_faults: str) -> str | None:
    if not len(matches.delays):
        return no_faults
    if not len(matches.false):
        return "there is no alert, so no fault was caught"
    return None if matches.caught else "no fault was caught"


def judge_alerts(rows: Table, log: FaultLog, are_flags: bool, healthy: Intervals) -> Evaluation:
    """Returns the figures of a list of alerts, which tells nothing of the time between them."""
    alerts = distinct_alerts(rows)
    machines = log.with_machines(machine_names(alerts))  # a machine that never alerted may still have had faults
    ledger = Ledger(Faults.all_of(log, machines), alerts, are_flags)
    matches = ledger.matches
    figures = _counted_figures(matches)
    event = IncidentFigures(
        faults=len(matches.delays),
        **figures,
        false_alarms_per_week=None,
        time_in_alert=None,
        chance=dict.fromkeys([*figures, "false_alarms_per_week"]),
        interval=_counted_intervals(matches) | {"false_alarms_per_week": None},
        reason="; ".join(filter(None, [_why_undefined(matches, "the log holds no fault"), NO_PERIOD])),
        assumes=" ".join([ALL_SCORED, *_assumptions(ledger)]),
        **_listed(ledger),
    )
    level = Undefined(LEVEL_FIGURES, NO_SCORES)
    marks = _mark_figures(ledger, ledger.faults.spans, log_spans(healthy, machines)) if healthy else None
    return Evaluation(level, level, event, pu=None, unscored_rows=0, marks=marks, ledger=ledger)


def _mark_figures(ledger: Ledger, yes: Timeline, healthy: Timeline) -> MarkFigures:
    """Counts the alerts by their answers. Where people answer both ways, that measures precision without truth."""
    counts = ledger.answers(yes, healthy)
    return MarkFigures(*counts, precision=ratio(counts.confirmed, counts.confirmed + counts.dismissed))


def marks_in_scores(scores: Table, ledger: Ledger) -> MarkFigures | None:
    """Counts the alerts by the marks in the scores. None unless those name their alerts, and have healthy marks."""
    healthy = scores.marked(HEALTHY)
    if "alert_id" not in scores or not healthy.any():
        return None
    windows = table_spans(scores, ledger.faults.machines)
    # Against the truth, the ledger knows nothing of the flags.
    flagged = np.zeros_like(healthy) if ledger.by_flags else scores.marked("label") & ~healthy
    return _mark_figures(ledger, windows.take(flagged), windows.take(healthy))
