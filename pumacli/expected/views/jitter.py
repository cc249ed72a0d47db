"""The logarithm of the movement that no trend explains, against what it has lately been."""

from dataclasses import dataclass
from typing import Self

import bottleneck
import numpy as np

from pumacli.expected.views.baselines import BASELINE_BAGS, Baseline, recent_baseline
from pumacli.expected.views.basis import Basis, Observed, TrainingWindows
from pumacli.expected.views.norms import Norm, with_cold_spread
from pumacli.expected.views.signals import Signals
from pumacli.expected.views.view import Comparison, View
from pumacli.windows import trailing
from pumacli.windows.statistics import Kind

JITTER_FLOOR = 0.5  # of the usual jitter, so that a still window is not infinitely far from usual
LEAST_SPREAD = 0.3


def _jitter(signals: Signals, has_range: np.ndarray) -> np.ndarray:
    """Returns each window's range less its change. With one reading in a window, it is the change of the change."""
    within = np.maximum(signals.high - signals.low - np.abs(signals.change), 0)
    between = np.abs(signals.change - trailing.previous(signals.change, signals.position))
    return np.where(has_range[:, None], within, between)


def _log_jitter(observed: Observed, has_range: np.ndarray, usual: np.ndarray) -> np.ndarray:
    return np.log(_jitter(observed.signals, has_range) / usual[:, None] + JITTER_FLOOR)


def _residuals(logs: np.ndarray, in_training: Norm, observed: Observed) -> tuple[np.ndarray, Baseline]:
    centred = in_training.centred(logs, observed.row)
    baseline = recent_baseline(centred, observed)
    return baseline.subtracted_from(centred, in_training.spread[observed.row, :, None]), baseline


@dataclass(frozen=True)
class Jitter(View):
    """`usual` is each sensor's mean jitter. `in_training` is the norm of its logarithm, and `norm` of its residual."""

    name = "jitter"
    kind = Kind.SPREAD
    against = "against its recent past"
    is_guarded = True

    has_range: np.ndarray
    usual: np.ndarray
    in_training: Norm
    norm: Norm

    @classmethod
    def fit(cls, past: TrainingWindows) -> Self:
        has_range = np.any([(one.signals.high > one.signals.low).any(axis=1) for one in past.machines], axis=0)
        usual = bottleneck.nanmean(past.joined(lambda one: _jitter(one.signals, has_range)), axis=1)
        usual = np.where(usual > 0, usual, past.basis.scale.spread[-1])
        cold = past.norm(lambda one: _log_jitter(one, has_range, usual), LEAST_SPREAD)

        def held_residuals(one: Observed) -> np.ndarray:
            residuals, _ = _residuals(_log_jitter(one, has_range, usual), cold, one)
            return one.held(residuals)

        warm = past.norm(held_residuals, LEAST_SPREAD)
        return cls(has_range, usual, cold, with_cold_spread(warm, cold))

    def history(self, basis: Basis) -> int:
        return BASELINE_BAGS * basis.bag

    def compare(self, observed: Observed) -> Comparison:
        logs = _log_jitter(observed, self.has_range, self.usual)
        residuals, baseline = _residuals(logs, self.in_training, observed)
        spread = self.norm.spread_of(observed.row, baseline.coldness)
        with_floor = np.exp(logs - residuals) * self.usual[:, None]
        expected = with_floor - JITTER_FLOOR * self.usual[:, None]
        return Comparison(self.norm.centred(residuals, observed.row) / spread, expected, spread * with_floor)
