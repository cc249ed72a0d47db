"""What the views read from a table: each sensor's level and movement, as (sensors, windows) for one machine."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pumacli.core.table import PEERS, Table
from pumacli.expected.sensors.kinds import slow_counter_rate
from pumacli.expected.series import Series
from pumacli.windows import trailing
from pumacli.windows.angles import FULL_TURN, shortest_turn
from pumacli.windows.features.feature import column_name, has_statistics, level_columns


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
    std: np.ndarray
    change: np.ndarray
    directions: np.ndarray

    def take(self, windows: slice) -> "Signals":
        start, position, *rest = (values[..., windows] for values in vars(self).values())
        return Signals(start, position - position[0], *rest)

    @property
    def swing(self) -> np.ndarray:
        """How far a sensor moved, within the window and since the last."""
        return self.high - self.low + np.nan_to_num(np.abs(self.change))


@dataclass(frozen=True)
class Sources:
    """`columns` has the column of each sensor's level.

    `has_extremes` says that their min and max are read too, and `has_std` their standard deviation.
    """

    sensors: list[str]
    columns: list[str]
    has_extremes: bool
    counters: list[str]
    angles: list[str]
    window: int
    has_std: bool

    @cached_property
    def peers(self) -> list[str]:
        """Those of the `sensors` that are what the other machines read of one. Each is its own column."""
        return [sensor for sensor in self.sensors if sensor.startswith(PEERS)]

    def _columns_of(self, statistic: str) -> list[str]:
        """Returns each sensor's column for a statistic, or that of its level if it has no other."""
        if not self.has_extremes:
            return self.columns
        return [sensor if sensor.startswith(PEERS) else column_name(sensor, statistic) for sensor in self.sensors]

    @property
    def _stds(self) -> list[str]:
        return self._columns_of("std") if self.has_std else []

    @property
    def needed(self) -> list[str]:
        return list(dict.fromkeys([*self.columns, *self._columns_of("min"), *self._columns_of("max"), *self._stds]))

    def read(self, table: Table, longest: int, max_silence: np.ndarray) -> Signals:
        """Returns one machine's signals.

        `longest` is the most windows that anything will look back, and `max_silence` how long each may be silent.
        """
        start = table.instants("start")
        position = trailing.grid_positions(start, self.window, longest)
        level = table.matrix(self.columns).T
        low, high = table.matrix(self._columns_of("min")).T, table.matrix(self._columns_of("max")).T
        std = table.matrix(self._stds).T if self.has_std else np.broadcast_to(0.0, level.shape)
        change = level - trailing.previous(level, position)
        for i in map(self.sensors.index, self.counters):
            rate = slow_counter_rate(level[i], position, max_silence[i]) if max_silence[i] else change[i]
            level[i] = low[i] = high[i] = rate
            change[i] = level[i] - trailing.previous(level[i], position)
        directions = np.empty((0, len(start)))
        for i in map(self.sensors.index, self.angles):
            wraps = high[i] - low[i] > FULL_TURN / 2  # in a table that was made without knowing it for an angle
            level[i, wraps] = low[i, wraps] = high[i, wraps] = np.nan
            change[i] = shortest_turn(level[i] - trailing.previous(level[i], position))
            directions = np.vstack([directions, np.sin(np.radians(level[i])), np.cos(np.radians(level[i]))])
            level[i] = np.nan
        return Signals(start, position, level, low, high, std, change, directions)


def sources_of(series: Series) -> Sources:
    columns, preprocessor = level_columns(series.table.features), series.preprocessor
    has_extremes = all(has_statistics(series.table, sensor, "min", "max") for sensor in columns)
    has_std = has_extremes and all(has_statistics(series.table, sensor, "std") for sensor in columns)
    columns |= {name: name for name in series.table.peers}
    sensors = sorted(columns)
    counters, angles = (preprocessor.counters, preprocessor.angles) if preprocessor else ([], [])
    return Sources(
        sensors, [columns[sensor] for sensor in sensors], has_extremes, counters, angles, series.window, has_std
    )
