"""Keeps quiet about what a person has looked at, and called no fault."""

from dataclasses import dataclass

import numpy as np

from pumacli.clock.zones import show_time
from pumacli.errors import counted, listing, require
from pumacli.features.feature import Feature
from pumacli.learning.task import Fit, Series, Task
from pumacli.log import log
from pumacli.scorers.base import Scorer

BACKGROUND = 5.0  # standard deviations, which some column or other reaches in a healthy window
CLEAR_DEVIATIONS = 3  # a column that stays within this has no part in an alert
SLACK = 1.5  # the next one may be this much larger
KNOCK_ON_SLACK = 2.5  # and its effect on what is expected of other sensors, which varies with the load
AFTERMATH_WINDOWS = 3  # the step back to normal stands out too
MOST_ENVELOPES = 100


def within_envelope(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """For each row: whether the envelope explains its largest deviation, and leaves no clear one unexplained."""
    leading = np.abs(values).argmax(axis=1)
    largest = values[np.arange(len(values)), leading]
    is_inside = (values >= np.minimum(low, -BACKGROUND)) & (values <= np.maximum(high, BACKGROUND))
    return (low[leading] <= largest) & (largest <= high[leading]) & is_inside.all(axis=1)


@dataclass(frozen=True)
class Dismissing(Scorer):
    """Scores at most `ceiling` within an envelope. `low` and `high` are (envelopes, `columns`), and 0 where calm."""

    inner: Scorer
    columns: np.ndarray
    low: np.ndarray
    high: np.ndarray
    ceiling: float

    def __post_init__(self) -> None:
        require(self.low.shape == self.high.shape and self.low.shape[1:] == self.columns.shape, "envelopes are whole")

    def score_block(self, x: np.ndarray) -> np.ndarray:
        scores = self.inner.score_block(x)
        rows = np.flatnonzero(scores > self.ceiling)
        values = x[rows][:, self.columns]
        for low, high in zip(self.low, self.high, strict=True):
            scores[rows[within_envelope(values, low, high)]] = self.ceiling
        return scores


def with_dismissals(
    scorer: Scorer, task: Task, fitted: Fit, notable: np.ndarray, alerting: np.ndarray, bridge: int, ceiling: float
) -> Scorer:
    """For the healthy rows that are still `alerting`, a mask, after all that the answers have taught.
    `notable` is a mask of the rows that score above the `ceiling`.

    An envelope is left out if it would hide any part of a known fault: the sensors cannot tell those two apart.
    """
    series, deviations = task.series, task.bags.x if fitted.deviations is None else fitted.deviations
    assert series is not None
    alerts = series.timeline.runs(alerting & series.healthy, gap=bridge)
    alerts = sorted(alerts, key=lambda rows: -series.timeline.start[rows[0]])[:MOST_ENVELOPES]
    features = fitted.views.features if fitted.views else map(Feature.named, task.features)
    sensors = np.array([feature.sensor for feature in features])[: deviations.shape[1]]
    envelopes = {int(rows[0]): _envelope(deviations, sensors, series, rows) for rows in alerts}
    envelopes = {row: (low, high) for row, (low, high) in envelopes.items() if low.any() or high.any()}

    found, kept, alike = deviations[notable & task.flagged_rows & ~series.healthy], [], []
    for row, (low, high) in envelopes.items():
        if within_envelope(found, low, high).any():
            alike.append(show_time(series.timeline.start[row], series.table.zone))
        else:
            kept.append((low, high))
    if kept:
        log.info(f"What stood out in {counted(len(kept), 'healthy period')} will not alert again.")
    if alike:
        periods = counted(len(alike), "healthy period")
        log.info(f"The sensors cannot tell {periods} from a known fault ({listing(alike, 3)}), so the like may alert.")
    if not kept:
        return scorer
    first_column = 0 if fitted.deviations is None else task.bags.x.shape[1]
    low, high = np.array(kept, dtype=np.float32).transpose(1, 0, 2).copy()
    return Dismissing(scorer, first_column + np.arange(deviations.shape[1]), low, high, ceiling)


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
