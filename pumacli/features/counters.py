"""Meters and run-hour counters. Their level only ever rises, so it would soon lie outside all that training saw."""

import numpy as np

from pumacli.errors import listing
from pumacli.features.feature import Feature, column_name, sensors_of
from pumacli.log import log
from pumacli.table import Table

FEWEST_RISES = 20
RISES_FOR_A_RESET = 200


def without_counter_levels(table: Table, features: list[str]) -> list[str]:
    """What remains of a counter, such as its change and its spread, shows its rate."""
    machines = [rows for _, rows in table.machines()]
    counters = [sensor for sensor in sensors_of(features) if _only_rises(table, sensor, machines)]
    if counters:
        log.info(f"{listing(counters)} only ever rose in training: taken for counters, and judged by rate, not level.")
    described = zip(features, map(Feature.named, features), strict=True)
    return [name for name, feature in described if not (feature.sensor in counters and feature.is_absolute_level)]


def _only_rises(table: Table, sensor: str, machines: list[np.ndarray]) -> bool:
    """No reading is below one of the window before, but for one reset on each machine.

    Any noise would break that, and a sensor that falls back again and again stays within its range.
    """
    if not all(column_name(sensor, statistic) in table for statistic in ("min", "max", "change")):
        return False
    low, high = table[column_name(sensor, "min")], table[column_name(sensor, "max")]
    rises = sum(np.count_nonzero(high[rows[1:]] > high[rows[:-1]]) for rows in machines)
    falls = sum(np.count_nonzero(low[rows[1:]] < high[rows[:-1]]) for rows in machines)
    return bool(falls <= len(machines) and rises >= max(FEWEST_RISES, RISES_FOR_A_RESET * falls))
