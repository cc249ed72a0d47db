"""What training expects of each sensor, with no regard to the recent past. Unlike a view, it never follows a fault."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pumacli.views.basis import Observed
from pumacli.views.expected import Band
from pumacli.views.hour import Hour
from pumacli.views.recent import Recent
from pumacli.views.views import Views


@dataclass(frozen=True)
class Departures:
    """The `gap` from each reference, and its standard deviation, as (references, judged sensors, windows).

    The first reference is what the other sensors imply, and the last the sensor's own usual level, at that hour if
    known. A machine that training never saw may stand far from both, and has a smaller `scatter` around where it does.
    `span` is each sensor's standard deviation over all of training. All are in the sensors' own units.
    """

    gap: np.ndarray
    spread: np.ndarray
    scatter: np.ndarray
    span: np.ndarray

    @classmethod
    def of(cls, views: Views, observed: Observed) -> Self:
        gaps, coldness = [observed.residuals * observed.doubt, observed.levels], float(observed.is_known)
        spreads: list[np.ndarray] = [observed.residual_spread * observed.doubt, np.ones(1)]
        scatters = spreads.copy()
        for view in views.members:
            if isinstance(view, Recent) and not observed.is_known:
                scatters[0] = view.norm.spread_of(observed.row, coldness) * observed.doubt
            elif isinstance(view, Hour):
                gaps[-1], by_hour = view.profile.beyond(observed), view.profile.spread_at(observed)
                spreads[-1], scatters[-1] = (view.norm.spread_of(observed.row, one) * by_hour for one in (1, coldness))

        def in_units(values: list[np.ndarray]) -> np.ndarray:
            return np.array([np.broadcast_to(one * observed.unit, gaps[0].shape)[views.judged] for one in values])

        gap = in_units(list(map(observed.held, gaps)))
        return cls(gap, in_units(spreads), in_units(scatters), observed.unit[views.judged, 0])

    @classmethod
    def from_usual(cls, usual: Band) -> Self:
        """For a model without views, which has only the last reference."""
        return cls(
            (usual.reading - usual.expected).T[None], usual.spread.T[None], usual.spread.T[None], usual.spread[0]
        )


@dataclass(frozen=True)
class Accepted:
    """The lowest and highest departures that lasted through a healthy period, (machines, references, sensors)."""

    machines: list[str]
    low: np.ndarray
    high: np.ndarray

    def beyond(self, gap: np.ndarray, machine: str) -> np.ndarray:
        """What is left of these departures."""
        if machine not in self.machines:
            return gap
        row = self.machines.index(machine)
        return gap - np.clip(gap, self.low[row, ..., None], self.high[row, ..., None])
