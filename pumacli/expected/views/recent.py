"""Each sensor against what the others imply, and what it has lately added to that."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pumacli.expected.views.baselines import BASELINE_BAGS, Baseline, recent_baseline
from pumacli.expected.views.basis import LEAST_RESIDUAL, Basis, Observed, TrainingWindows
from pumacli.expected.views.norms import Norm, with_cold_spread
from pumacli.expected.views.view import Comparison, View
from pumacli.windows.statistics import Kind


def _residuals(observed: Observed) -> tuple[np.ndarray, Baseline]:
    baseline = recent_baseline(observed.residuals, observed)
    return baseline.subtracted_from(observed.residuals, observed.residual_spread), baseline


@dataclass(frozen=True)
class Recent(View):
    name = "recent"
    kind = Kind.LEVEL
    against = "against its recent level under like conditions"
    is_guarded = True

    norm: Norm

    @classmethod
    def fit(cls, past: TrainingWindows) -> Self:
        warm = past.norm(lambda observed: observed.held(_residuals(observed)[0]), LEAST_RESIDUAL)
        return cls(with_cold_spread(warm, cold=past.basis.residual))

    def history(self, basis: Basis) -> int:
        return BASELINE_BAGS * basis.bag

    def compare(self, observed: Observed) -> Comparison:
        residuals, baseline = _residuals(observed)
        spread = self.norm.spread_of(observed.row, baseline.coldness)
        z_scores = self.norm.centred(residuals, observed.row) / spread
        return Comparison.of_level(observed, z_scores, residuals * observed.inflation, spread * observed.inflation)

    def share_of_spread(self, sensors: np.ndarray) -> np.ndarray:
        return self.norm.typical_spread[sensors]
