"""What a feature is. This is the one place that builds or takes apart a name like `flow__mean_rel`."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pumacli.core.table import Table
from pumacli.windows.recipe import Recipe
from pumacli.windows.statistics import STATISTICS, Kind


@dataclass(frozen=True)
class Feature:
    """What a column shows. One that was made elsewhere is its own sensor, and has no `statistic`."""

    sensor: str
    statistic: str = ""
    kind: Kind = Kind.LEVEL
    length: int = 0  # for a view, the windows that it averages over

    @staticmethod
    @lru_cache(maxsize=2**16)  # each batch asks for every column's
    def named(name: str) -> "Feature":
        sensor, _, statistic = name.rpartition("__")
        if not sensor or statistic not in STATISTICS:
            return Feature(name)
        return Feature(sensor, statistic, STATISTICS[statistic].kind)

    @property
    def is_absolute_level(self) -> bool:
        """Whether it moves with the sensor's level, and is not taken against the recent past."""
        return self.statistic in STATISTICS and self.kind is Kind.LEVEL and not self.is_relative

    @property
    def is_relative(self) -> bool:
        return self.statistic in STATISTICS and STATISTICS[self.statistic].is_relative


def column_name(sensor: str, statistic: str) -> str:
    return f"{sensor}__{statistic}"


def low_and_high(table: Table, sensor: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns a sensor's `min` and `max` columns."""
    return table[column_name(sensor, "min")], table[column_name(sensor, "max")]


def statistic_of(table: Table, sensors: Iterable[str], statistic: str) -> np.ndarray:
    """Returns one statistic of these sensors, as (sensors, rows)."""
    return table.matrix([column_name(sensor, statistic) for sensor in sensors]).T


def has_statistics(table: Table, sensor: str, *statistics: str) -> bool:
    return all(column_name(sensor, statistic) in table for statistic in statistics)


def feature_names(recipe: Recipe) -> list[str]:
    return [column_name(sensor, statistic) for sensor in recipe.sensors for statistic in recipe.statistics]


def sensors_of(names: Iterable[str]) -> list[str]:
    """Returns the sensors of these columns, in order of first appearance."""
    return list(dict.fromkeys(Feature.named(name).sensor for name in names))


def level_columns(names: Iterable[str]) -> dict[str, str]:
    """Returns, for each sensor, the column that shows its level."""
    described = {name: Feature.named(name) for name in names}
    return {feature.sensor: name for name, feature in described.items() if feature.statistic in ("mean", "")}
