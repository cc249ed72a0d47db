"""Sensors that stand still for longer than they ever rested in training."""

from collections.abc import Sequence

import numpy as np

from pumacli.core.table import Table
from pumacli.windows.features.feature import has_statistics, low_and_high
from pumacli.windows.trailing import LONGEST_FLAT, flat_runs

NO_FLAT_LIMIT, SHORTEST_LIMIT = 0, 3


def flat_limits(table: Table, sensors: Sequence[str]) -> np.ndarray:
    """Returns, for each sensor, the flat windows in a row from which it counts as frozen, or `NO_FLAT_LIMIT`."""
    return np.array([_limit(table, sensor) for sensor in sensors], dtype=np.int64)


def _limit(table: Table, sensor: str) -> int:
    """Returns three times as many flat windows as were usual for the sensor in training."""
    if not has_statistics(table, sensor, "min", "max"):
        return NO_FLAT_LIMIT
    runs = flat_runs(*low_and_high(table, sensor))
    limit = SHORTEST_LIMIT * max(int(np.quantile(runs, 0.98)), 1)
    return limit if limit <= min(LONGEST_FLAT, len(runs) // 2) else NO_FLAT_LIMIT


def is_frozen(table: Table, sensor: str, limit: int) -> np.ndarray:
    """Returns a mask of the rows at which a flat run has reached the limit. They are one machine's, in time order."""
    runs = flat_runs(*low_and_high(table, sensor))
    return (runs >= limit) & (limit != NO_FLAT_LIMIT)
