"""A name for the data of one asset, which stays the same as its history grows."""

import hashlib

import numpy as np

from pumacli.core.clock.durations import DAY
from pumacli.core.table import Table
from pumacli.windows.features.feature import Feature


def data_id(table: Table) -> str:
    """A digest of each sensor's highest reading on the first day, which no window or bag changes.

    Scores and alerts go by their highest probability.
    """
    if "start" in table and len(table):
        days = table.instants("start") // DAY
        table = table.take(days == days.min())
    names = [name for name in table.features if Feature.named(name).statistic in ("max", "")]
    names += [name for name in ("instance_prob", "bag_prob") if name in table]
    highest = {name: np.fmax.reduce(table[name], initial=-np.inf) for name in sorted(names or table.features)}
    known = [f"{name} {value:.6g}" for name, value in highest.items() if value > -np.inf]
    return hashlib.sha256(repr(known).encode()).hexdigest()[:12]
