"""When an alert is raised, how long it is held, and when it clears. Training, scoring and evaluation all go by this."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import bottleneck
import numpy as np

from pumacli.errors import require
from pumacli.numeric import log_odds, sigmoid
from pumacli.timeline import Timeline

CLEARING_DROP = 0.5  # in rarity: an alert stands while its windows are within this of the threshold
USUAL_RARITY = 1.2  # a machine's recent median may be this high before it lifts the threshold. In training it is 0.7
RAISING_MEMORY = 3  # new alerts go by the last third of the memory, so a plateau raises no more once it is told


class Background(NamedTuple):
    """The rarities that led up to each window: their median lately and for long, and their highest lately."""

    lately: np.ndarray
    for_long: np.ndarray
    highest: np.ndarray

    def raises_and_holds(self, rarity: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """A lasting high level lifts the threshold, but only once it has been reached: a slow creep must alert."""
        was_reached = self.highest >= threshold
        lift_lately, lift_for_long = (np.maximum(level - USUAL_RARITY, 0) * was_reached for level in self[:2])
        raises = rarity - lift_lately >= threshold
        return raises, raises | (rarity - lift_for_long >= threshold - CLEARING_DROP)


@dataclass(frozen=True)
class Holding:
    """Measures a probability by its rarity: -log of how often unflagged training windows reached it.

    `logits` and `rarities` are points on that curve. What has lasted for half of `memory` windows is the new normal.
    """

    logits: np.ndarray
    rarities: np.ndarray
    memory: int

    def __post_init__(self) -> None:
        rises = self.logits.shape == self.rarities.shape and (np.diff(self.logits) > 0).all()
        require(rises and self.memory > 0, "rarity rises with probability")

    def rarity(self, probability: np.ndarray | float) -> np.ndarray:
        logits = log_odds(probability)
        return np.interp(logits, self.logits, self.rarities) + np.maximum(logits - self.logits[-1], 0)

    def probability(self, rarity: float) -> float:
        logit = np.interp(rarity, self.rarities, self.logits) + max(rarity - self.rarities[-1], 0)
        return float(sigmoid(logit))

    def background(self, rarity: np.ndarray, recent: np.ndarray) -> Background:
        """For one machine's windows. `recent` are the rarities of those before them."""
        padded = np.concatenate([np.zeros(self.memory), recent, rarity])[-self.memory - len(rarity) : -1]
        lately = max(self.memory // RAISING_MEMORY, 1)
        trailing = (
            bottleneck.move_median(padded, lately),
            bottleneck.move_median(padded, self.memory),
            bottleneck.move_max(padded, lately),
        )
        return Background(*(values[self.memory - 1 :] for values in trailing))


@dataclass(frozen=True)
class AlertPolicy:
    """An alert is raised at the threshold, ends after more than `bridge` without a window that holds it, and counts
    once it has lasted `min_length`.

    Without `holding`, only a window at the threshold holds an alert. With it a slightly lower one does, and time off
    and gaps do not count toward `bridge`, unless they outlast `longest_pause`.
    `lists_conditions` makes sick sensors and drift alerts too, and not only warnings.
    """

    bridge: int = 0
    min_length: int = 0
    holding: Holding | None = None
    window: int = 0
    lists_conditions: bool = False

    @property
    def longest_pause(self) -> int:
        return self.holding.memory * self.window if self.holding else 0

    def plain(self, bridge: int) -> "AlertPolicy":
        return replace(self, bridge=bridge, holding=None)

    def alerting_rows(self, timeline: Timeline, alerting: np.ndarray) -> list[np.ndarray]:
        """Those of each episode, where nothing else holds one."""
        return [first + np.flatnonzero(alerting[first : last + 1]) for first, last in self.episodes(timeline, alerting)]

    def episodes(self, timeline: Timeline, raises: np.ndarray, holds: np.ndarray | None = None) -> np.ndarray:
        """(episodes, 2): the first and the last row of each, however short."""
        rows = np.flatnonzero(raises if holds is None else holds)
        timeline = timeline.without_pauses(self.longest_pause)
        is_first = np.concatenate([[True], ~timeline.adjoins(rows[:-1], rows[1:], self.bridge)])[: len(rows)]
        run = np.cumsum(is_first) - 1
        raised, first = np.unique(run[raises[rows]], return_index=True)
        return np.column_stack([rows[raises[rows]][first], rows[np.searchsorted(run, raised, "right") - 1]])
