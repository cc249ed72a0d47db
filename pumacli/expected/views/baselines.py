"""What a sensor has lately been, by which a view follows the season. Values are (sensors, windows) of one machine."""

from typing import NamedTuple

import numpy as np

from pumacli.expected.views.basis import Observed
from pumacli.windows import trailing

BASELINE_BAGS = 16  # a median over so many follows the seasons, and any fault that has lasted for half of them
FAR_BASELINE = 4  # standard deviations
SPARSEST = 6  # a baseline needs a reading in one window of so many


class Baseline(NamedTuple):
    """A trailing `median`, with a `trust` that rises from 0 to 1 as it takes over from what training learned."""

    median: np.ndarray
    trust: np.ndarray

    @classmethod
    def of(cls, median: np.ndarray, share_seen: np.ndarray, observed: Observed) -> "Baseline":
        """Returns a baseline that is wholly trusted once half of its length is seen, when a median follows a step too.

        Until a quarter, a known machine is judged by training alone, so that a file may begin in the middle of a fault.
        """
        waited = 1 if observed.is_known else 0
        return cls(np.where(np.isnan(median), 0, median), np.clip(4 * share_seen - waited, 0, 1))

    @property
    def coldness(self) -> np.ndarray:
        return 1 - self.trust

    def subtracted_from(self, values: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """Returns `values` less the trusted part of the baseline. They had this `spread` around 0 in training."""
        # A sensor that returns to 0 from a far baseline has been mended, and is not off.
        has_returned = (np.abs(self.median) > FAR_BASELINE * spread) & (np.abs(values) < np.abs(self.median) / 2)
        return values - self.trust * np.where(has_returned, 0, self.median)


def recent_baseline(values: np.ndarray, observed: Observed) -> Baseline:
    """Returns the trailing median over `BASELINE_BAGS` bags. What lasts for half of that becomes usual."""
    position, length = observed.signals.position, BASELINE_BAGS * observed.basis.bag
    # Time off and gaps count as seen, or a machine that seldom runs would never follow the seasons.
    span = position - position[np.searchsorted(position, position - length)]
    seen = np.minimum(span, SPARSEST * trailing.counts(~np.isnan(values), position, length, before=1))
    return Baseline.of(trailing.past_medians(values, position, length), seen / length, observed)
