"""Where to cut held-out scores. A series is cut by its alerts, since those are what an operator counts."""

from dataclasses import dataclass
from functools import cached_property

import bottleneck
import numpy as np

from pumacli.alerts.policy import CLEARING_DROP, AlertPolicy
from pumacli.timeline import Timeline

RARITY_STEP, LOWEST_RARITY = 0.1, 1.0
USUAL_RARITY = 1.2  # a higher median is something that lasts. In training it is 0.7
MOST_TIME_IN_ALERT = 0.3
LOGGED_SHARE = 0.25  # of faults, as supposed
FOUND_SOFTNESS = 0.4  # in rarity: an episode that only just reaches the threshold might as well not have
TIME_IN_ALERT_WEIGHT = 2
MERIT_TOLERANCE = 0.03
ALERTS_FOR_AN_EPISODE = 3.5
ANSWERED_WEIGHT = 1 / 3  # where alerts are answered, a flag stands for hardly more faults than its own


def _just_above(score: float) -> float:
    return float(score + 1e-6 * max(abs(score), 1))


def cut_at_share(scores: np.ndarray, share: float) -> float:
    """The score that about this share of `scores` reach. Rows that tie there stay below it."""
    descending = np.sort(scores)[::-1]
    wanted = max(round(share * len(scores)), 1)
    first_quiet = descending[min(wanted, len(scores) - 1)]
    louder = descending[descending > first_quiet]
    return float((louder[-1] + first_quiet) / 2) if len(louder) else _just_above(first_quiet)


def flag_count(timeline: Timeline, episode: np.ndarray, dismissed: np.ndarray) -> float:
    """The flagged episodes, each standing for several faults in an incomplete log, and for fewer among answers.

    People have been answering alerts since they first dismissed one.
    """
    numbers, firsts = np.unique(episode, return_index=True)
    answered_since = timeline.start[dismissed].min(initial=np.iinfo(np.int64).max)
    return float(np.where(timeline.start[firsts[numbers >= 0]] < answered_since, 1, ANSWERED_WEIGHT).sum())


@dataclass(frozen=True)
class Replay:
    """Held-out windows, on which the policy is tried at any threshold. Thresholds here are rarities.

    `episode` has the number of each window's flagged episode, or -1. `healthy` is a mask of the windows known to be
    sound. `left_out` counts alerts that are not among these windows, and would be raised at any likely threshold.
    """

    policy: AlertPolicy
    timeline: Timeline
    rarity: np.ndarray
    episode: np.ndarray
    healthy: np.ndarray
    left_out: int = 0

    def alerts(self, threshold: float) -> np.ndarray:
        lately, for_long, highest = self._lasting
        was_told = highest >= threshold
        raises = self.rarity - lately * was_told >= threshold
        holds = self.rarity - for_long * was_told >= threshold - CLEARING_DROP
        return self.policy.episodes(self.timeline, raises, raises | holds)

    @cached_property
    def _lasting(self) -> np.ndarray:
        """Before each window: the median rarity above the usual, lately and for long, and the highest lately.

        Following findings at every threshold would take too long. So what has lasted stands in for what they set aside.
        """
        assert self.policy.holding is not None
        memory, found = self.policy.holding.memory, []
        for own in np.split(self.rarity, np.flatnonzero(np.diff(self.timeline.machine)) + 1):
            before = np.concatenate([np.zeros(memory), own[:-1]])
            medians = [bottleneck.move_median(before, length) - USUAL_RARITY for length in (memory // 3, memory)]
            found.append(np.maximum([*medians, bottleneck.move_max(before, memory // 3)], 0)[:, memory - 1 :])
        return np.hstack(found)

    def in_alert(self, threshold: float) -> np.ndarray:
        """A mask of the windows that lie within an alert."""
        first, last = self.alerts(threshold).T
        edges = np.bincount(first, minlength=len(self.rarity) + 1) - np.bincount(
            last + 1, minlength=len(self.rarity) + 1
        )
        return np.cumsum(edges)[:-1] > 0

    @cached_property
    def _candidates(self) -> np.ndarray:
        return np.arange(LOWEST_RARITY, max(self.rarity.max(), LOWEST_RARITY) + 1.5, RARITY_STEP)

    @cached_property
    def _loads(self) -> tuple[np.ndarray, np.ndarray]:
        """At each candidate, the number of alerts and the share of time in alert."""
        found = [self.alerts(threshold) for threshold in self._candidates]
        windows = np.array([(alerts[:, 1] - alerts[:, 0] + 1).sum() for alerts in found])
        return np.array([len(alerts) for alerts in found]), windows / len(self.rarity)

    @property
    def _known_false(self) -> np.ndarray:
        """At each candidate, the number of alerts that were raised on healthy time."""
        if not self.healthy.any():
            return np.zeros(len(self._candidates))
        return np.array([self.healthy[self.alerts(threshold)[:, 0]].sum() for threshold in self._candidates])

    def share_of(self, alerts: float) -> float:
        """What is left of so many alerts for these windows."""
        return max(alerts - self.left_out, min(alerts, 1))

    def threshold_for(self, alerts: float) -> float:
        """The lowest from which there are at most so many. Far lower, they would merge into few long ones.

        For less than one alert, it lies as far past the highest score as makes that rarer by as much.
        """
        counts, time_in_alert = self._loads
        too_many = np.flatnonzero((counts > alerts) | (time_in_alert > MOST_TIME_IN_ALERT))
        lowest = self._candidates[too_many[-1] + 1 if len(too_many) else 0]
        return float(lowest - np.log(min(alerts, 1)))

    def threshold_for_flags(self, flags: float) -> float:
        """Midway between two choices that err in different ways: by likely incident F1, and by a plain count."""
        counts, time_in_alert = self._loads
        counts = counts + self.left_out
        flagged = self.episode >= 0
        numbers, which = np.unique(self.episode[flagged], return_inverse=True)
        peaks = np.full(len(numbers), -np.inf)
        np.maximum.at(peaks, which, (self.rarity - self._lasting[0])[flagged])
        recall = (0.5 + 0.5 * np.tanh((peaks - self._candidates[:, None]) / FOUND_SOFTNESS / 2)).mean(axis=1)
        true = np.minimum(recall * flags / LOGGED_SHARE, counts - self._known_false)
        merit = recall * true / (recall * counts + true + 1e-9) * (1 - time_in_alert) ** TIME_IN_ALERT_WEIGHT
        by_merit = np.average(self._candidates, weights=np.exp((merit - merit.max()) / MERIT_TOLERANCE))
        return float(by_merit + self.threshold_for(self.share_of(ALERTS_FOR_AN_EPISODE * flags))) / 2
