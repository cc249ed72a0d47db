"""What every view provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple, Self

import numpy as np

from pumacli.expected.views.basis import Basis, Observed, TrainingWindows
from pumacli.windows.statistics import Kind


class Comparison(NamedTuple):
    """A view's result for one machine. Each is (sensors, windows), or broadcasts to that, with NaN for no reading.

    `expected` is the view's expected value and `spread` its standard deviation, both in the sensor's own units.
    `deviation` is the z-score, which monitors read.
    """

    deviation: np.ndarray
    expected: np.ndarray
    spread: np.ndarray

    @classmethod
    def of_level(
        cls, observed: Observed, z_scores: np.ndarray, residuals: np.ndarray, spread: np.ndarray
    ) -> "Comparison":
        """Returns the comparison of a level, from `residuals` and a `spread` that are on the basis's scale."""
        return cls(z_scores, observed.signals.level - residuals * observed.unit, spread * observed.unit)


class View(ABC):
    """One way to hold each sensor against what is expected of it. It is a dataclass, and its fields are stored.

    `against` ends a sentence like "flow, high, ...". A view that `lasts` is also averaged over longer times. In one
    that `is_guarded`, a gross z-score alerts whatever the flags have taught. One that `follows_load` knows nothing of
    the others, and is spared what a record load explains.
    """

    name: ClassVar[str]
    kind: ClassVar[Kind]
    against: ClassVar[str]
    lasts: ClassVar[bool] = True
    is_guarded: ClassVar[bool] = False
    follows_load: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def fit(cls, past: TrainingWindows) -> Self | None:
        """Returns the fitted view, or None if it cannot be learned from this past."""

    @abstractmethod
    def history(self, basis: Basis) -> int:
        """Returns how many windows before a row its comparison may depend on."""

    @abstractmethod
    def compare(self, observed: Observed) -> Comparison: ...

    def held_out(self, past: TrainingWindows) -> Iterator[np.ndarray]:
        """Yields each machine's out-of-fold z-scores. A view that would know its training windows overrides this."""
        return (self.compare(observed).deviation for observed in past.machines)

    def share_of_spread(self, sensors: np.ndarray) -> np.ndarray | float:
        """Returns its standard deviation as a share of these sensors' own. Override it where that may be tiny."""
        return np.inf
