"""Alerts, by what people said of them. Where they answer both ways, precision can be measured without truth."""

import numpy as np

from pumacli.core.clock.intervals import Intervals
from pumacli.core.table import HEALTHY, MARKS, Table, texts
from pumacli.core.timeline import Timeline
from pumacli.evaluation.metrics import ratio
from pumacli.evaluation.records import MarkFigures
from pumacli.ledger.ledger import Ledger
from pumacli.ledger.spans import table_spans
from pumacli.windows.marks import rows_met


def mark_figures(ledger: Ledger, yes: Timeline, healthy: Timeline) -> MarkFigures:
    counts = ledger.answers(yes, healthy)
    return MarkFigures(*counts, precision=ratio(counts.confirmed, counts.confirmed + counts.dismissed))


def marks_in_scores(scores: Table, ledger: Ledger) -> MarkFigures | None:
    """None unless the scores name their alerts, and have healthy marks."""
    healthy = scores.marked(HEALTHY)
    if "alert_id" not in scores or not healthy.any():
        return None
    windows = table_spans(scores, ledger.faults.machines)
    # Against the truth, the ledger knows nothing of the flags.
    flagged = scores.marked("label") & ~healthy & (not ledger.by_flags)
    return mark_figures(ledger, windows.take(flagged), windows.take(healthy))


def with_marks_of(table: Table, scores: Table) -> Table:
    """Scores with the marks of the bag table that they came from."""
    for name in filter(table.__contains__, MARKS):
        marked = table.take(table.marked(name))
        machines = marked["entity"] if "entity" in marked else texts("", len(marked))
        met = rows_met(scores, Intervals(marked.instants("start"), marked.instants("end"), machines))
        scores = scores.with_columns(**{name: met.astype(np.float64)})
    return scores
