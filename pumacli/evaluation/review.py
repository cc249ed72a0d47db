"""The likeliest stretches, for a person to look at."""

from itertools import count

import numpy as np

from pumacli.core.table import MARKS, Table, texts
from pumacli.evaluation.alerts import numbered, runs_of, score_columns
from pumacli.evaluation.figures import scored_bags
from pumacli.evaluation.readings import named_in

MOST_TO_REVIEW = 20
NOTABLE_QUANTILE = 0.98


def with_answer_column(rows: Table) -> Table:
    """Adds an empty `fault` column, for yes or no. As a fault log, the table then flags the rows marked yes."""
    return rows.with_columns(fault=texts("", len(rows)))


def review_list(scores: Table) -> Table:
    """Returns stretches of alerting or top-scoring windows to answer, highest first. Without times, single rows."""
    rows, _ = scored_bags(numbered(scores))
    probability, notable = rows[score_columns(rows)[0]], _notable(rows)
    if "start" in rows:
        runs = runs_of(rows, notable)
        stretches = rows.spans(runs[:, 0], runs[:, 1])
        members = (first + np.flatnonzero(notable[first : last + 1]) for first, last in runs)
        peaks = np.array([own[probability[own].argmax()] for own in members], dtype=np.int64)
    else:
        peaks = np.flatnonzero(notable)
        stretches = rows.select("entity", "bag", "row").take(peaks)
    sensors = rows["sensors"][peaks] if "sensors" in rows else texts("", len(peaks))
    stretches = stretches.with_columns(peak_prob=probability[peaks], sensors=sensors)
    if "start" in rows:
        return review_alerts(stretches)
    return with_answer_column(stretches.highest_first("peak_prob").take(slice(MOST_TO_REVIEW)))


def review_alerts(alerts: Table) -> Table:
    """Returns some alerts to answer, highest first. Each leading sensor and its word has a turn before any has two."""
    alerts = alerts.select("entity", "start", "end", "peak_prob", "sensors").highest_first("peak_prob")
    kinds = [next(iter(named_in(str(named)).items()), None) for named in alerts["sensors"]]
    counters = {kind: count() for kind in kinds}
    turn = [next(counters[kind]) for kind in kinds]
    chosen = np.argsort(turn, kind="stable")[:MOST_TO_REVIEW]
    return with_answer_column(alerts.take(np.sort(chosen)))


def _notable(rows: Table) -> np.ndarray:
    """A mask of the rows that alert, or are among the highest, and that nobody has spoken of."""
    level, alert = score_columns(rows)
    eligible = ~np.any([rows.marked(name) for name in ("label", *MARKS)], axis=0)
    if not eligible.any():
        return eligible
    notable = rows[level] >= np.quantile(rows[level][eligible], NOTABLE_QUANTILE)
    if alert in rows:
        notable |= rows[alert] > 0
    return eligible & notable
