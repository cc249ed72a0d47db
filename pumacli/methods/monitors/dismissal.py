"""Keeps quiet about what a person has looked at, and called no fault."""

import numpy as np

from pumacli.core.clock.zones import show_time
from pumacli.core.errors import counted, listing
from pumacli.core.log import log
from pumacli.expected.series import Series
from pumacli.methods.task import Task
from pumacli.model.scorers.base import Scorer
from pumacli.model.scorers.dismissing import Dismissing, within_envelope
from pumacli.windows.features.feature import Feature

CLEAR_DEVIATIONS = 3  # a column that stays within this has no part in an alert
SLACK = 1.5  # the next one may be this much larger
KNOCK_ON_SLACK = 2.5  # and its effect on what is expected of other sensors, which varies with the load
AFTERMATH_WINDOWS = 3  # the step back to normal stands out too
MOST_ENVELOPES = 100


def with_dismissals(
    scorer: Scorer, task: Task, notable: np.ndarray, alerting: np.ndarray, bridge: int, ceiling: float
) -> Scorer:
    """Returns the scorer with an envelope for each healthy stretch that is still `alerting`, a mask of rows.

    That is after all that the answers have taught. `notable` is a mask of the rows that score above the `ceiling`.

    An envelope is left out if it would hide any part of a known fault: the sensors cannot tell those two apart.
    """
    series, deviations = task.series, task.bags.x
    assert series is not None
    alerts = series.timeline.runs(alerting & series.healthy, gap=bridge)
    alerts = sorted(alerts, key=lambda rows: -series.timeline.start[rows[0]])[:MOST_ENVELOPES]
    features = task.views.features if task.views else map(Feature.named, task.features)
    sensors = np.array([feature.sensor for feature in features])
    envelopes = {int(rows[0]): _envelope(deviations, sensors, series, rows) for rows in alerts}
    envelopes = {row: (low, high) for row, (low, high) in envelopes.items() if low.any() or high.any()}

    found, kept, alike = deviations[notable & task.flagged_rows & ~series.healthy], {}, []
    for row, (low, high) in envelopes.items():
        if within_envelope(found, low, high).any():
            alike.append(show_time(series.timeline.start[row], series.table.zone))
        else:
            kept[row] = low, high
    if kept:
        log.info(f"What stood out in {counted(len(kept), 'healthy period')} will not alert again.")
    if alike:
        periods = counted(len(alike), "healthy period")
        log.info(f"The sensors cannot tell {periods} from a known fault ({listing(alike, 3)}), so the like may alert.")
    if not kept:
        return scorer
    low, high = np.array(list(kept.values()), dtype=np.float32).transpose(1, 0, 2).copy()
    machines = series.table["entity"][list(kept)].tolist() if "entity" in series.table else []
    return Dismissing(scorer, np.arange(deviations.shape[1]), low, high, ceiling, machines)


def _envelope(
    deviations: np.ndarray, sensors: np.ndarray, series: Series, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    timeline, last = series.timeline, rows[-1]
    span = np.arange(rows[0], min(last + 1 + AFTERMATH_WINDOWS, len(deviations)))
    is_aftermath = (span > last) & (timeline.machine[span] == timeline.machine[last])
    own = deviations[span[series.healthy[span] | is_aftermath]]
    low, high = own.min(axis=0), own.max(axis=0)
    slack = np.where(sensors == sensors[np.maximum(-low, high).argmax()], SLACK, KNOCK_ON_SLACK)
    is_low, is_high = low <= -CLEAR_DEVIATIONS, high >= CLEAR_DEVIATIONS
    return slack * low * is_low, slack * high * is_high
