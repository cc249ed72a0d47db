"""The likeliest episodes, for a person to look at."""

from itertools import count

import numpy as np

from pumacli.core.table import MARKS, Table, texts
from pumacli.core.timeline import Timeline
from pumacli.evaluation.figures import scored_bags
from pumacli.evaluation.readings import named_in
from pumacli.evaluation.told import leading_level, numbered
from pumacli.model.policy import AlertPolicy

LISTED = 20
NOTABLE_QUANTILE = 0.98


def _notable(rows: Table) -> np.ndarray:
    """A mask of the rows that alert, or are among the highest, and that nobody has spoken of."""
    level, alert = leading_level(rows)
    eligible = ~np.any([rows.marked(name) for name in ("label", *MARKS)], axis=0)
    if not eligible.any():
        return eligible
    notable = rows[level] >= np.quantile(rows[level][eligible], NOTABLE_QUANTILE)
    if alert in rows:
        notable |= rows[alert] > 0
    return eligible & notable


def _top_episodes(scores: Table) -> Table:
    """Stretches of alerting or top-scoring windows. Without times, single rows."""
    rows, _ = scored_bags(scores)
    level, _ = leading_level(rows)
    notable = _notable(rows)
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
    return _of_every_kind(episodes) if "start" in rows else by_peak(episodes).take(slice(LISTED))


def _of_every_kind(episodes: Table) -> Table:
    """Some, highest first. Each leading sensor and its word has a turn before any has a second."""
    episodes = by_peak(episodes)
    kinds = [next(iter(named_in(str(named)).items()), None) for named in episodes["sensors"]]
    turns = {kind: count() for kind in kinds}
    return episodes.take(np.sort(np.argsort([next(turns[kind]) for kind in kinds], kind="stable")[:LISTED]))


def by_peak(episodes: Table) -> Table:
    return episodes.take(np.argsort(-episodes["peak_prob"], kind="stable"))


def review_alerts(alerts: Table) -> Table:
    """Some of a list of alerts, in the form of `review_list`."""
    listed = _of_every_kind(alerts.select("entity", "start", "end", "peak_prob", "sensors"))
    return listed.with_columns(fault=texts("", len(listed)))


def review_list(scores: Table) -> Table:
    """Its empty `fault` column is for yes or no. As a fault log, it then flags the rows marked yes."""
    episodes = _top_episodes(numbered(scores))
    return episodes.with_columns(fault=texts("", len(episodes)))
