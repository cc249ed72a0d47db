"""How far each sensor moves, within a window and since the last, against how far it did in training."""

from dataclasses import dataclass
from typing import Self

from pumacli.expected.views.basis import Basis, Observed, TrainingWindows
from pumacli.expected.views.norms import Norm
from pumacli.expected.views.view import Comparison, View
from pumacli.windows.statistics import Kind

LEAST_SPREAD = 2e-2  # as a share of the sensor's own


@dataclass(frozen=True)
class Swing(View):
    name = "swing"
    kind = Kind.SPREAD
    against = "against its usual movement"
    lasts = False
    is_guarded = True
    follows_load = True

    norm: Norm

    @classmethod
    def fit(cls, past: TrainingWindows) -> Self:
        least = LEAST_SPREAD * past.basis.scale.spread
        return cls(past.norm(lambda observed: observed.held(observed.signals.swing), least))

    def history(self, basis: Basis) -> int:
        return 0

    def compare(self, observed: Observed) -> Comparison:
        norm, row = self.norm, observed.row
        return Comparison(
            norm.standardised(observed.signals.swing, row), norm.centre[row, :, None], norm.spread_of(row)
        )
