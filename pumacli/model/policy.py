"""When an alert is raised, how long it is held, and when it clears. Training, scoring and evaluation all go by this."""

from dataclasses import dataclass, replace

import numpy as np

from pumacli.core.errors import require
from pumacli.core.numeric import log_odds, sigmoid
from pumacli.core.timeline import Timeline


@dataclass(frozen=True)
class Hysteresis:
    """Measures a probability by its rarity: -log of how often unflagged training windows reached it.

    `logits` and `rarities` are points on that curve. A pause of over `memory` windows ends an alert.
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


@dataclass(frozen=True)
class AlertPolicy:
    """When alerts begin and end.

    An alert is raised at the threshold, ends after more than `bridge` without a window that reaches it, and counts once
    it has lasted `min_length`.
    Without `hysteresis` that is all: the plain rule. With it the engine follows findings, and time off and gaps do not
    count toward `bridge`, unless they outlast `longest_pause`.
    """

    bridge: int = 0
    min_length: int = 0
    hysteresis: Hysteresis | None = None
    window: int = 0

    @property
    def longest_pause(self) -> int:
        return self.hysteresis.memory * self.window if self.hysteresis else 0

    def stepped(self, threshold: float, rarer: float) -> float:
        """Returns the threshold whose rarity is higher by `rarer`. Without hysteresis it stays as it is."""
        if not self.hysteresis:
            return threshold
        return self.hysteresis.probability(float(self.hysteresis.rarity(threshold)) + rarer)

    def plain(self, bridge: int) -> "AlertPolicy":
        return replace(self, bridge=bridge, hysteresis=None)

    def runs(self, timeline: Timeline, alerting: np.ndarray) -> np.ndarray:
        """Returns (runs, 2): the first and the last row of each run of alerting rows, however short."""
        rows = np.flatnonzero(alerting)
        joins = timeline.without_pauses(self.longest_pause).adjoins(rows[:-1], rows[1:], self.bridge)
        is_first, is_last = np.append(True, ~joins)[: len(rows)], np.append(~joins, True)[: len(rows)]
        return np.column_stack([rows[is_first], rows[is_last]])
