"""What is ordinary for each sensor, and must not look like a fault. It is taken out before anything is scored."""

from dataclasses import dataclass

import numpy as np

from pumacli.features import trailing
from pumacli.features.feature import Feature, column_name
from pumacli.model.scorers.base import require
from pumacli.table import Table

FEWER_READINGS = 0.75  # of the window before: a counter has then had less time to count


@dataclass(frozen=True)
class Routines:
    """The arrays have an entry for each of `sensors`.

    A sensor that is logged slowly may be silent for `patience` windows. One that held steady in training counts as
    at its `steady` value while it stays within `dead_band` of it, which is 0 for the others.
    Features that are relative to the recent past are left out until that spans `warm_up` windows.
    """

    sensors: list[str]
    counters: list[str]
    angles: list[str]
    patience: np.ndarray
    steady: np.ndarray
    dead_band: np.ndarray
    window: int
    warm_up: int

    def __post_init__(self) -> None:
        shape = (len(self.sensors),)
        require(self.patience.shape == self.steady.shape == self.dead_band.shape == shape, "each sensor has a routine")
        require(self.window > 0 and {*self.counters, *self.angles} <= set(self.sensors), "a routine is a sensor's")

    @property
    def history(self) -> int:
        return max(2 * self.warm_up, int(self.patience.max()) + 1, 2)

    @property
    def needed(self) -> list[str]:
        return [column_name(sensor, statistic) for sensor in self.sensors for statistic in ("mean", "min", "max")]

    def patience_of(self, sensors: list[str]) -> np.ndarray:
        known = dict(zip(self.sensors, self.patience, strict=True))
        return np.array([known.get(sensor, 0) for sensor in sensors], dtype=np.int64)

    def _positions(self, table: Table) -> np.ndarray:
        return trailing.grid_positions(table.instants("start"), self.window, self.history)

    def is_warming_up(self, table: Table) -> np.ndarray:
        """For one machine's rows in time order."""
        position = self._positions(table)
        return position - position[np.searchsorted(position, position - 2 * self.warm_up)] < self.warm_up

    def overdue(self, table: Table) -> np.ndarray:
        """For the same rows, (rows, sensors): whether a sensor has been silent for longer than is usual for it."""
        position = self._positions(table)
        levels = table.matrix([column_name(sensor, "mean") for sensor in self.sensors]).T
        # Where readings begin, or begin again after a gap, a slow sensor's turn is yet to come.
        begins = np.isnan(trailing.previous(position, position)) & (self.patience[:, None] > 0)
        return np.isnan(trailing.held(np.where(begins, 0, levels), position, self.patience)).T

    def __call__(self, table: Table) -> Table:
        """The same rows, with NaN for features that say nothing about a fault."""
        warming_up = self.is_warming_up(table)
        glitches = {sensor: self._glitches(table, sensor) for sensor in self.counters}
        at_rest = {
            self.sensors[i]: (self._at_rest(table, i), self.steady[i]) for i in np.flatnonzero(self.dead_band).tolist()
        }
        changed = {}
        for name in table.features:
            feature, values = Feature.named(name), table[name]
            if feature.sensor in at_rest:
                rows, value = at_rest[feature.sensor]
                values = np.where(rows, value if feature.is_absolute_level else 0, values)
            if feature.sensor in glitches:
                values = np.where(glitches[feature.sensor], np.nan, values)
            if feature.is_relative and warming_up.any():
                values = np.where(warming_up, np.nan, values)
            changed[name] = values
        return table.with_columns(**changed)

    def _at_rest(self, table: Table, number: int) -> np.ndarray:
        extremes = table.matrix([column_name(self.sensors[number], end) for end in ("min", "max")])
        return (np.abs(extremes - self.steady[number]) <= self.dead_band[number]).all(axis=1)

    def _glitches(self, table: Table, counter: str) -> np.ndarray:
        """Where it wraps, is reset, drops out or is cut short; and the next window, whose change starts from there."""
        position = self._positions(table)
        low, high = table[column_name(counter, "min")], table[column_name(counter, "max")]
        glitch = (low == 0) | (low < trailing.previous(high, position))
        if not self.patience_of([counter])[0]:
            glitch |= np.isnan(trailing.previous(high, position))  # after a silence it may return late in the window
        if "readings" in table:
            glitch |= table["readings"] < FEWER_READINGS * trailing.previous(table["readings"], position)
        return glitch | (trailing.previous(glitch, position) > 0)
