"""Each sensor against what the others and the calendar implied in training."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pumacli.core.numeric import MEDIAN_SIZE
from pumacli.expected.views.baselines import BASELINE_BAGS, recent_baseline
from pumacli.expected.views.basis import Basis, Observed, TrainingWindows
from pumacli.expected.views.view import Comparison, View
from pumacli.windows.statistics import Kind

LASTING_DISCOUNT = 0.75  # an exponent: under 1, so that what is grossly wrong still shows


@dataclass(frozen=True)
class Residual(View):
    name = "residual"
    kind = Kind.LEVEL
    against = "against its usual level under like conditions"

    @classmethod
    def fit(cls, past: TrainingWindows) -> Self:
        return cls()

    def history(self, basis: Basis) -> int:
        return BASELINE_BAGS * basis.bag

    def compare(self, observed: Observed) -> Comparison:
        z_scores = observed.residuals / observed.residual_spread
        # After a change of season, a sensor that is always far out counts for much less.
        size, trust = recent_baseline(np.abs(z_scores), observed)
        discount = np.maximum(size / MEDIAN_SIZE, 1) ** (LASTING_DISCOUNT * trust)
        residuals, spread = observed.residuals * observed.inflation, observed.residual_spread * observed.inflation
        return Comparison.of_level(observed, z_scores / discount, residuals, spread)
