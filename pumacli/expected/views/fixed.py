"""Each sensor against the whole fleet's training. Wear moves all sensors together, slowly, and shows only here."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Self

import bottleneck
import numpy as np

from pumacli.core.numeric import MEAN_DEVIATION_TO_SIGMA, arcsinh
from pumacli.expected.views.basis import Basis, Observed, TrainingWindows
from pumacli.expected.views.signals import Signals
from pumacli.expected.views.view import Comparison, View
from pumacli.windows.statistics import Kind

SOFTNESS = 3  # standard deviations, beyond which a z-score grows only logarithmically
SPREAD_FLOOR = 0.1  # of the usual spread, so that a still window is not infinitely far from usual


def _centre_and_spread(values: np.ndarray, past: TrainingWindows) -> tuple[np.ndarray, np.ndarray]:
    usual = values.take(np.concatenate(past.normal), axis=1)
    centre = np.nan_to_num(bottleneck.nanmedian(usual, axis=1))[:, None]
    spread = MEAN_DEVIATION_TO_SIGMA * bottleneck.nanmean(np.abs(usual - centre), axis=1)[:, None]
    return centre, np.where(spread > 1e-12 * np.abs(centre), spread, np.maximum(np.abs(centre), 1))


@dataclass(frozen=True)
class Fixed(View):
    """A view with no baseline. A season looks like wear in it, so no monitor reads it unless flags say so."""

    kind = Kind.FIXED

    centre: np.ndarray
    spread: np.ndarray

    @abstractmethod
    def values(self, signals: Signals) -> np.ndarray: ...

    def history(self, basis: Basis) -> int:
        return 0

    def compare(self, observed: Observed) -> Comparison:
        z_scores = (self.values(observed.signals) - self.centre) / self.spread
        return Comparison(SOFTNESS * arcsinh(z_scores / SOFTNESS), self.centre, self.spread)


@dataclass(frozen=True)
class FixedLevel(Fixed):
    name = "level"
    against = "in its level against all of training"

    @classmethod
    def fit(cls, past: TrainingWindows) -> Self:
        return cls(*_centre_and_spread(past.joined(lambda observed: observed.signals.level), past))

    def values(self, signals: Signals) -> np.ndarray:
        return signals.level


def _scatter(signals: Signals, has_std: np.ndarray) -> np.ndarray:
    return np.where(has_std[:, None], signals.std, signals.swing)


@dataclass(frozen=True)
class FixedSpread(Fixed):
    """The logarithm of a window's standard deviation, as a share of the `usual`. With one reading, of its swing."""

    name = "spread"
    against = "in its spread against all of training"

    has_std: np.ndarray
    usual: np.ndarray

    @classmethod
    def fit(cls, past: TrainingWindows) -> Self:
        has_std = np.any([(observed.signals.std > 0).any(axis=1) for observed in past.machines], axis=0)
        scatter = past.joined(lambda observed: _scatter(observed.signals, has_std))
        usual = bottleneck.nanmean(scatter.take(np.concatenate(past.normal), axis=1), axis=1)[:, None]
        usual = np.where(usual > 0, usual, 1)
        return cls(*_centre_and_spread(np.log(scatter / usual + SPREAD_FLOOR), past), has_std, usual)

    def values(self, signals: Signals) -> np.ndarray:
        return np.log(_scatter(signals, self.has_std) / self.usual + SPREAD_FLOOR)
