"""What `eval` says about a list of alerts, which tells nothing of the time between them."""

from dataclasses import dataclass

import numpy as np

from pumacli.clock.intervals import ALL_MACHINES, Intervals
from pumacli.evaluation.answers import mark_figures
from pumacli.evaluation.figures import LEVEL_FIGURES
from pumacli.evaluation.incidents import counted_figures, counted_intervals, why_undefined
from pumacli.evaluation.matching import match_spans
from pumacli.evaluation.records import Evaluation, IncidentFigures, Undefined
from pumacli.evaluation.spans import log_spans, machine_names, table_spans
from pumacli.evaluation.told import distinct_alerts
from pumacli.table import Table

NO_SCORES = "a list of alerts holds no scores; give the instance rows"
NO_PERIOD = "false alarms a week, time in alert and chance need the scored period, which a list of alerts lacks"
ALL_SCORED = (
    "Every entry of the log is taken to lie in the scored period and on a scored machine, "
    "so any other counts as missed."
)
FLAGS_AS_FAULTS = "The flags stand in for the faults, so a false alarm may be a fault that nobody logged."


@dataclass(frozen=True)
class Judged:
    """`alerts` has one row for each, and `false` marks those that meet no entry of the log."""

    figures: Evaluation
    alerts: Table
    false: np.ndarray


def judge_alerts(
    listed: Table, faults: Intervals, are_flags: bool = False, lead: int = 0, healthy: Intervals | None = None
) -> Judged:
    """Sets alerts against a log, whose entries have been made to start `lead` earlier than they were logged."""
    alerts = distinct_alerts(listed)
    machines = machine_names(alerts)
    if "entity" in alerts:  # a machine that never alerted may still have had faults
        machines = list(dict.fromkeys([*machines, *faults.entity[faults.entity != ALL_MACHINES]])) or [ALL_MACHINES]
    spans = log_spans(faults, machines)
    matches = match_spans(table_spans(alerts, machines), spans, logged_starts=spans.start + lead)
    figures = counted_figures(matches)
    event = IncidentFigures(
        faults=len(matches.delays),
        **figures,
        false_alarms_per_week=None,
        time_in_alert=None,
        chance=dict.fromkeys([*figures, "false_alarms_per_week"]),
        interval=counted_intervals(matches) | {"false_alarms_per_week": None},
        reason="; ".join(filter(None, [why_undefined(matches, "the log holds no fault"), NO_PERIOD])),
        assumes=f"{ALL_SCORED} {FLAGS_AS_FAULTS}" if are_flags else ALL_SCORED,
    )
    level = Undefined(LEVEL_FIGURES, NO_SCORES)
    marks = mark_figures(table_spans(alerts, machines), spans, log_spans(healthy, machines)) if healthy else None
    return Judged(Evaluation(level, level, event, pu=None, unscored_rows=0, marks=marks), alerts, matches.false)
