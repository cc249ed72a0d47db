"""Alerts, by what people said of them. Where they answer both ways, precision can be measured without truth."""

import numpy as np

from pumacli.core.clock.intervals import Intervals
from pumacli.core.table import HEALTHY, MARKS, Table, texts
from pumacli.core.timeline import Timeline
from pumacli.evaluation.metrics import ratio
from pumacli.evaluation.records import MarkFigures
from pumacli.evaluation.spans import machine_names, meets, table_spans
from pumacli.evaluation.told import alerts_in
from pumacli.windows.marks import rows_met


def mark_figures(alerts: Timeline, faults: Timeline, healthy: Timeline) -> MarkFigures:
    is_confirmed = meets(alerts, faults)
    confirmed, dismissed = int(is_confirmed.sum()), int((meets(alerts, healthy) & ~is_confirmed).sum())
    unanswered = len(is_confirmed) - confirmed - dismissed
    return MarkFigures(confirmed, dismissed, unanswered, precision=ratio(confirmed, confirmed + dismissed))


def marks_in_scores(scores: Table) -> MarkFigures | None:
    """None unless the scores name their alerts, and have healthy marks."""
    healthy = scores.marked(HEALTHY)
    if "alert_id" not in scores or not healthy.any() or (alerts := alerts_in(scores)) is None:
        return None
    machines = machine_names(scores)
    windows = table_spans(scores, machines)
    flagged = scores.marked("label") & ~healthy
    return mark_figures(table_spans(alerts, machines), windows.take(flagged), windows.take(healthy))


def with_marks_of(table: Table, scores: Table) -> Table:
    """Scores with the marks of the bag table that they came from."""
    for name in filter(table.__contains__, MARKS):
        marked = table.take(table.marked(name))
        machines = marked["entity"] if "entity" in marked else texts("", len(marked))
        met = rows_met(scores, Intervals(marked.instants("start"), marked.instants("end"), machines))
        scores = scores.with_columns(**{name: met.astype(np.float64)})
    return scores
