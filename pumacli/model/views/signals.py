"""What the views read from a table: each sensor's level and movement, as (sensors, windows) for one machine."""

from dataclasses import dataclass

import numpy as np

from pumacli.features import trailing
from pumacli.features.angles import FULL_TURN, shortest_turn
from pumacli.features.feature import column_name
from pumacli.table import Table


@dataclass(frozen=True)
class Signals:
    """A counter's `level` is its rate, and an angle has none. `directions` has the sines and cosines of the angles.

    `low` and `high` are a window's extreme readings, and `change` is its level less that of the window before.
    """

    start: np.ndarray
    position: np.ndarray
    level: np.ndarray
    low: np.ndarray
    high: np.ndarray
    change: np.ndarray
    directions: np.ndarray

    @property
    def swing(self) -> np.ndarray:
        """How far a sensor moved, within the window and since the last."""
        return self.high - self.low + np.nan_to_num(np.abs(self.change))

    def jitter(self, has_range: np.ndarray) -> np.ndarray:
        """The movement that no trend explains. With one reading in a window, that is the change of the change."""
        within = np.maximum(self.high - self.low - np.abs(self.change), 0)
        between = np.abs(self.change - trailing.previous(self.change, self.position))
        return np.where(has_range[:, None], within, between)


def _slow_rate(counts: np.ndarray, position: np.ndarray, patience: int) -> np.ndarray:
    """A counter's rise in a window, since its last reading. Where it fell back, there is none."""
    read, rate = np.flatnonzero(~np.isnan(counts)), np.full(len(counts), np.nan)
    rise, windows = np.diff(counts[read]), np.diff(position[read])
    rate[read[1:]] = np.where((rise >= 0) & (windows <= patience), rise / windows, np.nan)
    return rate


@dataclass(frozen=True)
class Sources:
    """`columns` has the column of each sensor's level. `has_extremes` says that the table has their min and max too."""

    sensors: list[str]
    columns: list[str]
    has_extremes: bool
    counters: list[str]
    angles: list[str]
    window: int

    def _extremes(self, end: str) -> list[str]:
        return [column_name(sensor, end) for sensor in self.sensors] if self.has_extremes else self.columns

    @property
    def needed(self) -> list[str]:
        return list(dict.fromkeys([*self.columns, *self._extremes("min"), *self._extremes("max")]))

    def read(self, table: Table, longest: int, patience: np.ndarray) -> Signals:
        """`longest` is the most windows that anything will look back, and `patience` how long each may be silent."""
        start = table.instants("start")
        position = trailing.grid_positions(start, self.window, longest)
        level, low, high = (table.matrix(names).T for names in (self.columns, *map(self._extremes, ("min", "max"))))
        change = level - trailing.previous(level, position)
        for i in map(self.sensors.index, self.counters):
            level[i] = low[i] = high[i] = _slow_rate(level[i], position, patience[i]) if patience[i] else change[i]
            change[i] = level[i] - trailing.previous(level[i], position)
        directions = np.empty((0, len(start)))
        for i in map(self.sensors.index, self.angles):
            wraps = high[i] - low[i] > FULL_TURN / 2  # in a table that was made without knowing it for an angle
            level[i, wraps] = low[i, wraps] = high[i, wraps] = np.nan
            change[i] = shortest_turn(level[i] - trailing.previous(level[i], position))
            directions = np.vstack([directions, np.sin(np.radians(level[i])), np.cos(np.radians(level[i]))])
            level[i] = np.nan
        return Signals(start, position, level, low, high, change, directions)
