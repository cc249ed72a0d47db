"""A sensor that was recalibrated or replaced. Its earlier readings are put on the scale of the later ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pumacli.clock.intervals import ALL_MACHINES
from pumacli.features.feature import Feature
from pumacli.table import Table


@dataclass(frozen=True)
class Recalibration:
    """It took place between `start` and `end`. Until `settled`, features that look back span both scales."""

    sensor: str
    machine: str
    start: int
    end: int
    settled: int
    gain: float
    offset: float

    def __call__(self, table: Table) -> Table:
        """For rows of its machine."""
        start, end = table.instants("start"), table.instants("end")
        is_earlier, changed = end <= self.start, {}
        for name in table.features:
            if (feature := Feature.named(name)).sensor != self.sensor:
                continue
            is_level = feature.is_absolute_level or not feature.statistic
            unknown_until = self.settled if feature.is_relative else self.end + (feature.statistic == "change")
            later = np.where(start < unknown_until, np.nan, table[name])
            changed[name] = np.where(is_earlier, self.gain * table[name] + self.offset * is_level, later)
        return table.with_columns(**changed)


def on_latest_scales(table: Table, machine: str, recalibrations: Sequence[Recalibration]) -> Table:
    """For one machine's rows. `recalibrations` are in time order."""
    for recalibration in recalibrations:
        if recalibration.machine in (machine, ALL_MACHINES):
            table = recalibration(table)
    return table
