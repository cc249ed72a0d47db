"""What `eval` says about a list of alerts, which tells nothing of the time between them."""

from pumacli.core.clock.intervals import Intervals
from pumacli.core.table import Table
from pumacli.evaluation.answers import mark_figures
from pumacli.evaluation.figures import LEVEL_FIGURES
from pumacli.evaluation.incidents import assumptions, counted_figures, counted_intervals, listed, why_undefined
from pumacli.evaluation.records import Evaluation, IncidentFigures, Undefined
from pumacli.evaluation.told import distinct_alerts
from pumacli.ledger.faults import FaultLog, Faults
from pumacli.ledger.ledger import Ledger
from pumacli.ledger.spans import log_spans, machine_names

NO_SCORES = "a list of alerts holds no scores; give the rows of the windows"
NO_PERIOD = "false alarms a week, time in alert and chance need the scored period, which a list of alerts lacks"
ALL_SCORED = (
    "Every entry of the log is taken to lie in the scored period and on a scored machine, "
    "so any other counts as missed."
)


def judge_alerts(rows: Table, log: FaultLog, are_flags: bool, healthy: Intervals) -> Evaluation:
    alerts = distinct_alerts(rows)
    machines = log.with_machines(machine_names(alerts))  # a machine that never alerted may still have had faults
    ledger = Ledger(Faults.all_of(log, machines), alerts, are_flags)
    matches = ledger.matches
    figures = counted_figures(matches)
    event = IncidentFigures(
        faults=len(matches.delays),
        **figures,
        false_alarms_per_week=None,
        time_in_alert=None,
        chance=dict.fromkeys([*figures, "false_alarms_per_week"]),
        interval=counted_intervals(matches) | {"false_alarms_per_week": None},
        reason="; ".join(filter(None, [why_undefined(matches, "the log holds no fault"), NO_PERIOD])),
        assumes=" ".join([ALL_SCORED, *assumptions(ledger)]),
        **listed(ledger),
    )
    level = Undefined(LEVEL_FIGURES, NO_SCORES)
    marks = mark_figures(ledger, ledger.faults.spans, log_spans(healthy, machines)) if healthy else None
    return Evaluation(level, level, event, pu=None, unscored_rows=0, marks=marks, ledger=ledger)
