"""How long each sensor may stay flat before scoring takes it for frozen."""

from collections.abc import Sequence

import numpy as np

from pumacli.features.feature import column_name
from pumacli.features.featuriser import LONGEST_FLAT, flat_runs
from pumacli.table import Table

NEVER, SHORTEST_LIMIT = 0, 3


def flat_limits(table: Table, sensors: Sequence[str]) -> np.ndarray:
    """A number of windows for each sensor."""
    return np.array([_limit(table, sensor) for sensor in sensors], dtype=np.int64)


def _limit(table: Table, sensor: str) -> int:
    """Three times as many flat windows as were usual for the sensor in training."""
    low, high = column_name(sensor, "min"), column_name(sensor, "max")
    if low not in table or high not in table:
        return NEVER
    runs = flat_runs(table[low], table[high])
    limit = SHORTEST_LIMIT * max(int(np.quantile(runs, 0.98)), 1)
    return limit if limit <= min(LONGEST_FLAT, len(runs) // 2) else NEVER
