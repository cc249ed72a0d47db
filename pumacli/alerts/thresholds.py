"""Where to cut held-out scores. A series is cut by its runs of high ones, since an operator counts alerts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pumacli.core.timeline import Timeline
from pumacli.model.policy import AlertPolicy

RARITY_STEP, LOWEST_RARITY = 0.1, 1.0
MOST_TIME_IN_ALERT = 0.3
RUNS_FOR_AN_ALERT = 1.2  # as measured: a relapse is a run of its own, but is not told


def cut_at_share(scores: np.ndarray, share: float) -> float:
    """Returns the score that about this share of `scores` reach. Rows that tie there stay below it."""
    descending = np.sort(scores)[::-1]
    first_quiet = descending[min(max(round(share * len(scores)), 1), len(scores) - 1)]
    louder = descending[descending > first_quiet]
    return float((louder[-1] + first_quiet) / 2 if len(louder) else first_quiet + 1e-6 * max(abs(first_quiet), 1))


@dataclass(frozen=True)
class AlertRuns:
    """The alerts of held-out windows under the plain rule, at any threshold. Thresholds here are rarities."""

    policy: AlertPolicy
    timeline: Timeline
    rarity: np.ndarray

    def at(self, threshold: float) -> np.ndarray:
        """Returns the first and the last row of each run, (runs, 2)."""
        return self.policy.runs(self.timeline, self.rarity >= threshold)

    @cached_property
    def tried(self) -> dict[float, np.ndarray]:
        """The runs at each threshold, from the highest down to where they merge into a few long ones."""
        tried = {}
        for threshold in np.arange(LOWEST_RARITY, max(self.rarity.max(), LOWEST_RARITY) + 1.5, RARITY_STEP)[::-1]:
            runs = self.at(threshold)
            if (runs[:, 1] - runs[:, 0] + 1).sum() > MOST_TIME_IN_ALERT * len(self.rarity):
                break
            tried[float(threshold)] = runs
        return tried

    def threshold_for(self, alerts: float) -> float:
        """Returns the lowest threshold that allows no more alerts. For under one, it lies past the highest score."""
        allowed = round(RUNS_FOR_AN_ALERT * alerts) if alerts >= 1 else 0
        too_low = max((threshold for threshold, runs in self.tried.items() if len(runs) > allowed), default=0)
        return min(threshold for threshold in self.tried if threshold > too_low) - float(np.log(min(alerts, 1)))
