"""What training expects of each sensor, with no regard to the recent past. Unlike a view, it never follows a fault."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pumacli.core.table import as_slice
from pumacli.expected.views.basis import Observed
from pumacli.expected.views.expected import Band
from pumacli.expected.views.hour import Hour
from pumacli.expected.views.recent import Recent
from pumacli.expected.views.views import Views


@dataclass(frozen=True)
class TrainingResiduals:
    """The residual from each reference (`values`), and its standard deviation, as (references, judged sensors,
    windows).

    The first reference is what the other sensors imply, and the last the sensor's own usual level, at that hour if
    known. A machine that training never saw may stand far from both, and has a smaller `scatter` around where it does.
    `span` is each sensor's standard deviation over all of training. The last reference may be off by its `leeway`. All
    are in the sensors' own units.
    """

    values: np.ndarray
    spread: np.ndarray
    scatter: np.ndarray
    span: np.ndarray
    leeway: np.ndarray

    @classmethod
    def of(cls, views: Views, observed: Observed) -> Self:
        residuals, judged = [observed.residuals * observed.inflation, observed.levels], as_slice(views.judged)
        spreads: list[np.ndarray] = [observed.residual_spread * observed.inflation, np.ones_like(observed.unit)]
        scatters, leeway = spreads.copy(), np.zeros_like(observed.levels)
        for view in views.members:
            if isinstance(view, Recent):
                scatters[0] = view.norm.spread_of(observed.row) * observed.inflation
            elif isinstance(view, Hour):
                residuals[-1], by_hour = view.profile.beyond(observed), view.profile.spread_at(observed)
                leeway = view.profile.step_at(observed)
                spreads[-1], scatters[-1] = (view.norm.spread_of(observed.row, cold) * by_hour for cold in (1, 0))

        def in_units(values: list[np.ndarray]) -> np.ndarray:
            found = np.empty((len(values), len(views.judged), observed.levels.shape[1]))
            for own, one in zip(found, values, strict=True):
                np.multiply(one[judged], observed.unit[judged], out=own)
            return found

        held, spread = in_units(list(map(observed.held, residuals))), in_units(spreads)
        scatter = spread if observed.is_known else in_units(scatters)
        return cls(held, spread, scatter, observed.unit[judged, 0], in_units([leeway])[0])

    @classmethod
    def from_usual(cls, usual: Band) -> Self:
        """Returns the residuals of a model without views, which has only the last reference."""
        residuals, spread = (usual.reading - usual.expected).T[None], usual.spread.T[None]
        return cls(residuals, spread, spread, usual.spread[0], np.zeros_like(residuals[0]))


@dataclass(frozen=True)
class Accepted:
    """The lowest and highest residuals that lasted through a healthy period, (machines, references, sensors)."""

    machines: list[str]
    low: np.ndarray
    high: np.ndarray

    def beyond(self, residuals: np.ndarray, machine: str) -> np.ndarray:
        """Returns the part of these residuals that lies outside the accepted range."""
        if machine not in self.machines:
            return residuals
        row = self.machines.index(machine)
        return residuals - np.clip(residuals, self.low[row, ..., None], self.high[row, ..., None])
