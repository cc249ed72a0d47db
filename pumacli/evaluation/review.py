"""The likeliest episodes, for a person to look at."""

import numpy as np

from pumacli.alerts.policy import AlertPolicy
from pumacli.evaluation.figures import scored_bags
from pumacli.table import Table, texts
from pumacli.timeline import Timeline

LISTED = 20
NOTABLE_QUANTILE = 0.98


def leading_level(scores: Table) -> tuple[str, str]:
    """The probability and alert columns to go by."""
    has_instances = scores.has_numbers("instance_prob")
    return ("instance_prob", "alert") if has_instances else ("bag_prob", "bag_alert")


def _notable(rows: Table, unflagged_only: bool) -> np.ndarray:
    """A mask of the rows that alert, or are among the highest."""
    level, alert = leading_level(rows)
    eligible = np.ones(len(rows), dtype=bool)
    if unflagged_only and "label" in rows:
        eligible = ~(rows["label"] > 0)
    if not eligible.any():
        return eligible
    notable = rows[level] >= np.quantile(rows[level][eligible], NOTABLE_QUANTILE)
    if alert in rows:
        notable |= rows[alert] > 0
    return eligible & notable


def top_episodes(scores: Table, unflagged_only: bool, most: int = LISTED) -> Table:
    """Stretches of alerting or top-scoring windows, highest first. Without times, single rows."""
    rows, _ = scored_bags(scores)
    level, _ = leading_level(rows)
    notable = _notable(rows, unflagged_only)
    if "start" in rows:
        timeline = Timeline.of(rows)
        found = AlertPolicy(bridge=timeline.usual_length).alerting_rows(timeline, notable)
        ends_and_peaks = [(one[0], one[-1], one[rows[level][one].argmax()]) for one in found]
        firsts, lasts, peaks = np.array(ends_and_peaks, dtype=np.int64).reshape(-1, 3).T
        episodes = rows.select("entity", "start").take(firsts).with_columns(end=rows["end"][lasts])
    else:
        peaks = np.flatnonzero(notable)
        episodes = rows.select("entity", "bag", "row").take(peaks)
    sensors = rows["sensors"][peaks] if "sensors" in rows else texts("", len(peaks))
    episodes = episodes.with_columns(peak_prob=rows[level][peaks], sensors=sensors)
    return episodes.take(np.argsort(-episodes["peak_prob"], kind="stable")[:most])


def review_alerts(alerts: Table) -> Table:
    """The highest of a list of alerts, in the form of `review_list`."""
    highest = np.argsort(-alerts["peak_prob"], kind="stable")[:LISTED]
    listed = alerts.select("entity", "start", "end", "peak_prob", "sensors").take(highest)
    return listed.with_columns(fault=texts("", len(listed)))


def review_list(scores: Table) -> Table:
    """Its empty `fault` column is for yes or no. As a fault log, it then flags the rows marked yes."""
    numbered = scores if "row" in scores else scores.with_columns(row=np.arange(1.0, len(scores) + 1))
    episodes = top_episodes(numbered, unflagged_only=True)
    return episodes.with_columns(fault=texts("", len(episodes)))
