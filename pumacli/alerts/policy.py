"""What an alert episode is. Training, scoring and evaluation all count by this one rule."""

from dataclasses import dataclass

import numpy as np

from pumacli.alerts.timeline import Timeline


@dataclass(frozen=True)
class AlertPolicy:
    """Alerting windows at most `bridge` apart make one episode, which counts once it has lasted `min_length`."""

    bridge: int = 0
    min_length: int = 0

    def episodes(self, timeline: Timeline, alerting: np.ndarray) -> list[np.ndarray]:
        """The alerting rows of each episode, however short."""
        return timeline.runs(alerting, self.bridge)

    def has_ended(self, last_alert_end: int, time: int) -> bool:
        """Whether an episode is over, once every window before `time` is known."""
        return time - last_alert_end > self.bridge

    def counts(self, start: int, end: int) -> bool:
        return end - start >= self.min_length

    def episodes_at(self, timeline: Timeline, scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """`len(self.episodes(timeline, scores >= threshold))` for many thresholds at once."""
        highest_before = np.full(len(scores), -np.inf)
        for back in range(1, len(scores)):
            later, earlier = np.arange(back, len(scores)), np.arange(len(scores) - back)
            near = later[timeline.adjoins(earlier, later, self.bridge)]
            if not len(near):
                break
            highest_before[near] = np.maximum(highest_before[near], scores[near - back])
        continuing = np.minimum(scores, highest_before)
        return np.searchsorted(np.sort(continuing), thresholds) - np.searchsorted(np.sort(scores), thresholds)
