"""The envelopes of alerts that were marked as no fault."""

import numpy as np

from pumacli.clock.zones import show_time
from pumacli.errors import counted, listing
from pumacli.features.feature import Feature
from pumacli.log import log
from pumacli.methods.task import Fit, Series, Task
from pumacli.model.scorers.base import Scorer
from pumacli.model.scorers.dismissed import Dismissing, within_envelope
from pumacli.training.levels import Levels

CLEAR_DEVIATIONS = 3  # a column that stays within this has no part in an alert
SLACK = 1.5  # the next one may be this much larger
KNOCK_ON_SLACK = 2.5  # and its effect on what is expected of other sensors, which varies with the load
AFTERMATH_WINDOWS = 3  # the step back to normal stands out too
MOST_ENVELOPES = 100


def with_dismissals(scorer: Scorer, task: Task, series: Series, fitted: Fit, levels: Levels) -> Scorer:
    """An envelope is left out if it would hide a logged fault: the sensors cannot tell those two apart."""
    deviations = task.bags.x if fitted.deviations is None else fitted.deviations
    probability = levels.probabilities.instance
    is_notable = probability > levels.instance(np.array([levels.quiet_score]))
    alerts = series.timeline.runs(is_notable & series.healthy, gap=levels.policy.bridge)
    alerts = sorted(alerts, key=lambda rows: -series.timeline.start[rows[0]])[:MOST_ENVELOPES]
    features = fitted.lookback.features if fitted.lookback else map(Feature.named, task.features)
    sensors = np.array([feature.sensor for feature in features])[: deviations.shape[1]]
    envelopes = {int(rows[0]): _envelope(deviations, sensors, series, rows) for rows in alerts}
    envelopes = {row: (low, high) for row, (low, high) in envelopes.items() if low.any() or high.any()}

    is_found = (probability >= levels.instance.threshold) & task.flagged_rows & ~series.healthy
    found, episode = deviations[is_found], task.episode[task.bags.row_bag[is_found]]
    kept, alike, is_hidden = [], [], np.zeros(len(found), dtype=bool)
    for row, (low, high) in envelopes.items():
        would_be_hidden = is_hidden | within_envelope(found, low, high)
        if set(episode[~would_be_hidden]) == set(episode):
            kept.append((low, high))
            is_hidden = would_be_hidden
        else:
            alike.append(show_time(series.timeline.start[row], series.table.zone))
    if envelopes:
        but = f", except for {len(alike):,} that the sensors cannot tell from a logged fault ({listing(alike, 3)})"
        log.info(
            f"What stood out in {counted(len(envelopes), 'healthy period')} will not alert again{but if alike else ''}."
        )
    if not kept:
        return scorer
    first_column = 0 if fitted.deviations is None else task.bags.x.shape[1]
    low, high = np.array(kept, dtype=np.float32).transpose(1, 0, 2).copy()
    return Dismissing(scorer, first_column + np.arange(deviations.shape[1]), low, high, levels.quiet_score)


def _envelope(
    deviations: np.ndarray, sensors: np.ndarray, series: Series, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    timeline, last = series.timeline, rows[-1]
    span = np.arange(rows[0], min(last + 1 + AFTERMATH_WINDOWS, len(deviations)))
    is_aftermath = (span > last) & (timeline.machine[span] == timeline.machine[last])
    own = deviations[span[series.healthy[span] | is_aftermath]]
    low, high = own.min(axis=0), own.max(axis=0)
    slack = np.where(sensors == sensors[np.maximum(-low, high).argmax()], SLACK, KNOCK_ON_SLACK)
    return slack * low * (low <= -CLEAR_DEVIATIONS), slack * high * (high >= CLEAR_DEVIATIONS)
