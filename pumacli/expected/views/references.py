"""What training expects of each sensor, with no regard to the recent past. Unlike a view, it never follows a fault."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pumacli.core.table import as_slice
from pumacli.expected.views.basis import Observed
from pumacli.expected.views.expected import Band
from pumacli.expected.views.hour import Hour
from pumacli.expected.views.recent import Recent
from pumacli.expected.views.views import Views


def _in_units(views: Views, observed: Observed, *planes: np.ndarray) -> list[np.ndarray]:
    """Returns a reference's residuals, spread and scatter for the judged sensors, in their own units."""
    residuals, spread, scatter = planes
    shape, judged = observed.levels.shape, as_slice(views.judged)
    chosen = observed.held(residuals), spread, spread if observed.is_known else scatter
    return [np.broadcast_to(plane, shape)[judged] * observed.unit[judged] for plane in chosen]


def _by_others(views: Views, observed: Observed) -> list[np.ndarray]:
    recent = (view.norm.spread_of(observed.row) for view in views.members if isinstance(view, Recent))
    planes = observed.residuals, observed.residual_spread, next(recent, observed.residual_spread)
    return _in_units(views, observed, *(plane * observed.inflation for plane in planes))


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
        by_itself, leeway = np.ones((3, *observed.levels.shape)), np.zeros_like(observed.levels)
        by_itself[0] = observed.levels
        for hour in (view for view in views.members if isinstance(view, Hour)):
            by_itself[0], leeway = hour.profile.beyond(observed), hour.profile.step_at(observed)
            at_hour = hour.profile.spread_at(observed)
            by_itself[1:] = [hour.norm.spread_of(observed.row, coldness) * at_hour for coldness in (1, 0)]
        values, spread, scatter = np.stack([_by_others(views, observed), _in_units(views, observed, *by_itself)], 1)
        unit = observed.unit[views.judged]
        return cls(values, spread, scatter, unit[:, 0], leeway[views.judged] * unit)

    def masked(self, views: Views, observed: Observed, windows: slice) -> Self:
        """Returns some windows, given as `observed` with some sensors masked. That changes only the first reference."""
        own = [values[..., windows].copy() for values in (self.values, self.spread, self.scatter)]
        for values, by_others in zip(own, _by_others(views, observed), strict=True):
            values[0] = by_others
        return replace(self, values=own[0], spread=own[1], scatter=own[2], leeway=self.leeway[:, windows])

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
