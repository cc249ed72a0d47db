"""Where to cut held-out scores. A series is cut by its alerts, since those are what an operator counts."""

from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import bottleneck
import numpy as np

from pumacli.core.timeline import NEVER, Timeline
from pumacli.model.policy import CLEARING_DROP, AlertPolicy

RARITY_STEP, LOWEST_RARITY = 0.1, 1.0
USUAL_RARITY = 1.2  # a higher median is something that lasts. In training it is 0.7
MOST_TIME_IN_ALERT = 0.3
# Of faults, as believed beforehand, and worth so many alerts. It is low, since the best of many cuts errs upwards.
SUPPOSED_SHARE, SUPPOSED_WORTH = 0.2, 4
FEWEST_FOR_A_WHOLE_LOG = 3


def _just_above(score: float) -> float:
    return float(score + 1e-6 * max(abs(score), 1))


def cut_at_share(scores: np.ndarray, share: float) -> float:
    """The score that about this share of `scores` reach. Rows that tie there stay below it."""
    descending = np.sort(scores)[::-1]
    wanted = max(round(share * len(scores)), 1)
    first_quiet = descending[min(wanted, len(scores) - 1)]
    louder = descending[descending > first_quiet]
    return float((louder[-1] + first_quiet) / 2) if len(louder) else _just_above(first_quiet)


@dataclass(frozen=True)
class Replay:
    """Held-out windows, on which the policy is tried at any threshold. Thresholds here are rarities.

    `episode` has the number of each window's flagged episode, or -1. `healthy` is a mask of the windows known to be
    sound. `left_out` counts alerts that are not among these windows, and would be raised at any likely threshold.
    `leader` numbers the sensor that is furthest out in each window. For a time of `silence` after an alert, its sensor
    is only told again if it `is_far`.
    """

    policy: AlertPolicy
    timeline: Timeline
    rarity: np.ndarray
    episode: np.ndarray
    healthy: np.ndarray
    left_out: int
    leader: np.ndarray
    is_far: np.ndarray
    silence: int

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

    def told(self, threshold: float) -> int:
        """How many of the alerts would be told."""
        count = 0
        silent_until: dict[tuple[int, int], int] = {}
        for first, last in self.alerts(threshold).tolist():
            subject = self.timeline.machine[first], self.leader[first]
            is_silent = self.timeline.start[first] < silent_until.get(subject, NEVER)
            count += bool(not is_silent or self.is_far[first : last + 1].any())
            silent_until[subject] = self.timeline.end[last] + self.silence
        return count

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
    def _found(self) -> list[np.ndarray]:
        return [self.alerts(threshold) for threshold in self._candidates]

    @cached_property
    def _loads(self) -> tuple[np.ndarray, np.ndarray]:
        """At each candidate, the number of alerts and the share of time in alert."""
        windows = np.array([(alerts[:, 1] - alerts[:, 0] + 1).sum() for alerts in self._found])
        return np.array([len(alerts) for alerts in self._found]), windows / len(self.rarity)

    def share_of(self, alerts: float) -> float:
        """What is left of so many alerts for these windows."""
        return max(alerts - self.left_out, min(alerts, 1))

    def _lowest_for(self, alerts: float) -> float:
        """The lowest threshold from which there are at most so many. Far lower, they would merge into few long ones."""
        counts, time_in_alert = self._loads
        too_many = np.flatnonzero((counts > alerts) | (time_in_alert > MOST_TIME_IN_ALERT))
        return float(self._candidates[too_many[-1] + 1 if len(too_many) else 0])

    def threshold_for(self, alerts: float) -> float:
        """For less than one alert, it lies as far past the highest score as makes that rarer by as much."""
        return self._lowest_for(alerts) - float(np.log(min(alerts, 1)))

    def threshold_to_tell(self, alerts: float) -> float:
        """Lower than `threshold_for` by what is never told."""
        highest = self.threshold_for(alerts)
        if alerts < 1:
            return highest
        lower = self._candidates[(self._candidates < highest) & (self._candidates >= self._lowest_for(np.inf))]
        return float(min(takewhile(lambda one: self.told(one) <= alerts, lower[::-1]), default=highest))

    @cached_property
    def _peaks(self) -> np.ndarray:
        """The highest threshold at which each flagged episode raises an alert."""
        flagged = self.episode >= 0
        numbers, which = np.unique(self.episode[flagged], return_inverse=True)
        peaks = np.full(len(numbers), -np.inf)
        np.maximum.at(peaks, which, (self.rarity - self._lasting[0])[flagged])
        return peaks

    def _unknown(self, alerts: np.ndarray) -> int:
        """How many of them meet neither a flag nor healthy time."""
        known = np.concatenate([[0], np.cumsum((self.episode >= 0) | self.healthy)])
        return int((known[alerts[:, 1] + 1] == known[alerts[:, 0]]).sum()) + self.left_out

    @cached_property
    def _trade(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The candidates that are not too low, and at each the flagged episodes found and the unknown alerts."""
        first = np.searchsorted(self._candidates, self._lowest_for(np.inf))
        found = (self._peaks >= self._candidates[first:, None]).sum(axis=1)
        return self._candidates[first:], found, np.array(list(map(self._unknown, self._found[first:])))

    @property
    def _covers_fleet(self) -> bool:
        """A log that is kept for one machine says nothing of the others, whose faults have become their normal."""
        machine = self.timeline.machine
        return len(np.unique(machine[self.episode >= 0])) >= min(len(np.unique(machine)), FEWEST_FOR_A_WHOLE_LOG)

    def logged_share(self) -> float:
        """Of faults: about the flagged share of the highest alerts, and 1 where the logged ones outscore all else."""
        _, found, unknown = self._trade
        outscore_all_else = ((found == len(self._peaks)) & (unknown == 0)).any()
        if outscore_all_else and len(self._peaks) >= FEWEST_FOR_A_WHOLE_LOG and self._covers_fleet:
            return 1.0
        return float(((found + SUPPOSED_WORTH * SUPPOSED_SHARE) / (found + unknown + SUPPOSED_WORTH)).max())

    def only_flags_have(self, windows: np.ndarray) -> bool:
        """Whether each flagged episode has a window of this mask, and no unknown time does."""
        all_have = len(np.unique(self.episode[windows & (self.episode >= 0)])) == len(self._peaks)
        return all_have and self._covers_fleet and not self._unknown(self.policy.episodes(self.timeline, windows))

    def threshold_for_unknown(self, alerts: float) -> float:
        """For so many, less than one, beside the flagged. But it loses none of those that outscore all else."""
        candidates, found, unknown = self._trade
        quiet = np.flatnonzero(unknown).max(initial=-1) + 1
        finds_as_many = candidates[quiet:][found[quiet:] == found[quiet]][-1] if found[quiet] else np.inf
        return float(min(candidates[quiet] - np.log(alerts), finds_as_many))

    def threshold_for_flags(self, logged_share: float) -> float:
        """As many alerts as there should have been faults. It lies midway between the last of them and the next."""
        alerts = round(self.share_of(len(self._peaks) / logged_share))
        return (self._lowest_for(alerts) + self._lowest_for(alerts - 1)) / 2
