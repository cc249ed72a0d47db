"""For how many windows each sensor has stood still, against how long it usually rests."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pumacli.expected.sensors.frozen import flat_limits
from pumacli.expected.views.baselines import BASELINE_BAGS
from pumacli.expected.views.basis import Basis, Observed, TrainingWindows
from pumacli.expected.views.view import Comparison, View
from pumacli.windows import trailing
from pumacli.windows.statistics import Kind

RECENT_RESTS = 30  # times its mean run lately: coarse sensors often rest in calm weeks, and then get longer
STUCK_DEVIATIONS = 4  # what a flat run at its limit counts as


@dataclass(frozen=True)
class Stuck(View):
    name = "stuck"
    kind = Kind.FLATNESS
    against = "against its usual rests"
    lasts = False

    limits: np.ndarray

    @classmethod
    def fit(cls, past: TrainingWindows) -> Self:
        return cls(flat_limits(past.series.table, past.basis.sources.sensors))

    def history(self, basis: Basis) -> int:
        return (BASELINE_BAGS + 1) * basis.bag + trailing.LONGEST_FLAT

    def compare(self, observed: Observed) -> Comparison:
        signals, bag, limits = observed.signals, observed.basis.bag, self.limits[:, None]
        runs = np.minimum(trailing.flat_runs(signals.low, signals.high), trailing.LONGEST_FLAT).astype(np.float64)
        lately = trailing.means(runs, signals.position, BASELINE_BAGS * bag, before=bag)
        allowed = np.maximum(limits + RECENT_RESTS * lately, 1)
        is_unusual = (limits > 0) & (3 * runs > limits)
        z_scores = np.where(is_unusual, STUCK_DEVIATIONS * np.minimum(runs / allowed, 2), 0)
        return Comparison(z_scores, expected=lately, spread=allowed / STUCK_DEVIATIONS)
