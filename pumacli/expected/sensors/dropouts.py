"""Stray readings far from all of a sensor's others, like a 0 among values near 55, that a logger keeps writing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pumacli.core.table import Table
from pumacli.windows.features.feature import column_name, low_and_high

FEWEST_DROPOUTS = 4
COMMON_SHARE = 0.005  # of the windows. Rarer ones widen no spread, and may well be faults
MOST_READINGS = 3  # in one window. More is an event in the plant
MOSTLY = 0.8


@dataclass(frozen=True)
class Dropout:
    """A `sensor` strays to between `low` and `high`, which is below its readings for a `side` of -1, or else above."""

    sensor: str
    side: int
    low: float
    high: float

    def touched(self, table: Table) -> np.ndarray:
        """Returns a mask of the windows whose extreme lies in its range."""
        extreme = table[column_name(self.sensor, "min" if self.side < 0 else "max")]
        return (self.low <= extreme) & (extreme <= self.high)

    def windows(self, table: Table) -> np.ndarray:
        """Returns a mask of one machine's windows with a brief dropout. A sensor that stays there is still judged."""
        touched, readings = self.touched(table), table.columns.get("readings", 1)
        low, high, mean, std = (table[column_name(self.sensor, name)] for name in ("min", "max", "mean", "std"))
        is_most_of_it = self.side * (mean - (low + high) / 2) >= 0
        is_most_of_it |= (self.low <= mean) & (mean <= self.high)
        # One stray reading among n makes a variance of about the range squared, over n.
        are_few = readings * std**2 <= MOST_READINGS * (high - low) ** 2
        is_isolated = (readings <= MOST_READINGS) & ~np.append(False, touched[:-1])
        return touched & np.where(is_most_of_it, is_isolated, are_few)


def _find_dropout(sensor: str, side: int, table: Table) -> Dropout | None:
    """Returns the range of a sensor's stray extremes on one side, or None if they are too rare to widen its spread.

    An extreme is stray if it lies further beyond the sensor's range than that is wide.
    The range goes by each window's other extreme, which no stray reading on this side moves.
    """
    low, high = low_and_high(table, sensor)
    outer, inner = (high, low) if side > 0 else (-low, -high)
    outer, inner = outer[~np.isnan(outer)], inner[~np.isnan(outer)]
    if len(outer) <= FEWEST_DROPOUTS:
        return None
    lowest, highest = np.quantile(inner, 0.01), np.quantile(inner, 0.98) + np.median(outer - inner)
    nearest, furthest = 2 * highest - lowest, np.quantile(outer, 1 - COMMON_SHARE, method="higher")
    if highest == lowest or furthest <= nearest or (outer > nearest).sum() < FEWEST_DROPOUTS:
        return None
    margin = (highest - lowest) / 4
    first, last = sorted([side * (outer[outer > nearest].min() - margin), side * (furthest + margin)])
    return Dropout(sensor, side, float(first), float(last))


def fit_dropouts(table: Table, unflagged: np.ndarray, sensors: Sequence[str]) -> Iterator[Dropout]:
    """Yields the dropouts that came again and again outside the flags, and nearly always briefly."""
    for sensor in sensors:
        columns = ["readings", *(column_name(sensor, name) for name in ("min", "max", "mean", "std"))]
        if all(name in table for name in columns):
            own = table.select(*columns).take(unflagged)
            for dropout in filter(None, (_find_dropout(sensor, side, own) for side in (-1, 1))):
                if dropout.windows(own).sum() >= MOSTLY * dropout.touched(own).sum():
                    yield dropout
