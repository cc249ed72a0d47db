"""Meters and run-hour counters. Their level only ever rises, so it would soon lie outside all that training saw."""

import numpy as np

from pumacli.errors import listing
from pumacli.log import log
from pumacli.table import Table
from pumacli.windows.recipe import LEVELS, split_feature

FEWEST_RISES = 20
RISES_FOR_A_RESET = 200


def without_counter_levels(table: Table, features: list[str]) -> list[str]:
    """What remains of a counter, such as its change and its spread, shows its rate."""
    machines = [rows for _, rows in table.machines()]
    sensors = dict.fromkeys(split_feature(name)[0] for name in features)
    counters = [sensor for sensor in sensors if _only_rises(table, sensor, machines)]
    if counters:
        log.info(f"{listing(counters)} only ever rose in training: taken for counters, and judged by rate, not level.")
    levels = {f"{sensor}__{statistic}" for sensor in counters for statistic in LEVELS}
    return [name for name in features if name not in levels]


def _only_rises(table: Table, sensor: str, machines: list[np.ndarray]) -> bool:
    """No reading is below one of the window before, but for one reset on each machine.

    Any noise would break that, and a sensor that falls back again and again stays within its range.
    """
    if not all(f"{sensor}__{statistic}" in table for statistic in ("min", "max", "change")):
        return False
    low, high = table[f"{sensor}__min"], table[f"{sensor}__max"]
    rises = sum(np.count_nonzero(high[rows[1:]] > high[rows[:-1]]) for rows in machines)
    falls = sum(np.count_nonzero(low[rows[1:]] < high[rows[:-1]]) for rows in machines)
    return bool(falls <= len(machines) and rises >= max(FEWEST_RISES, RISES_FOR_A_RESET * falls))
