"""How much of the time has readings. It counts time, since one row may stand for a gap of weeks."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from pumacli.core.clock.durations import in_words
from pumacli.core.table import Table, texts
from pumacli.evaluation.display import Section
from pumacli.evaluation.readings import SensorBands
from pumacli.windows.features.featuriser import NO_DATA

MOST_SENSORS = 40


@dataclass(frozen=True)
class TimeCoverage:
    """`first` and `last` bound the time that the report covers. `read` has each machine's rows that are no gap.

    A machine is `due` from its first row until the last of any, and one without rows all the time.
    """

    first: int
    last: int
    read: dict[str, Table]
    due: dict[str, int]

    @classmethod
    def of(cls, scores: Table, machines: Collection[str] = ()) -> "TimeCoverage":
        """Returns the coverage of the scores. `machines` are further ones that should have reported."""
        first, last = int(scores.instants("start").min()), int(scores.instants("end").max())
        scores = scores.with_columns(status=scores.columns.get("status", texts("scored", len(scores))))
        own = {name: scores.take(rows) for name, rows in scores.machines()}
        own |= {name: scores.take(slice(0)) for name in machines if name not in own}
        due = {name: int(rows.instants("start")[0]) if len(rows) else first for name, rows in own.items()}
        return cls(first, last, {name: rows.take(rows["status"] != NO_DATA) for name, rows in own.items()}, due)

    def gaps(self, machine: str) -> np.ndarray:
        """Returns the start and end of each of a machine's gaps, as (gaps, 2)."""
        rows = self.read[machine]
        start, end = np.append(self.due[machine], rows.instants("end")), np.append(rows.instants("start"), self.last)
        return np.column_stack([start, end])[end > start]

    def dead_share(self, machine: str) -> float:
        return float(np.diff(self.gaps(machine)).sum() / (self.last - self.due[machine]))

    @property
    def total(self) -> int:
        return sum(self.last - due for due in self.due.values())

    @property
    def by_status(self) -> Counter[str]:
        times: Counter[str] = Counter()
        for machine, rows in self.read.items():
            lengths = rows.instants("end") - rows.instants("start")
            times.update({status: int(lengths[rows["status"] == status].sum()) for status in set(rows["status"])})
            times[NO_DATA] += int(np.diff(self.gaps(machine)).sum())
        return +times

    def sections(self, readings: SensorBands | None) -> list[Section]:
        times = sorted(self.by_status.items(), key=lambda pair: (-pair[1], pair[0]))
        rows = [[status, in_words(time), f"{time / self.total:.1%}"] for status, time in times]
        by_status = Section("Time by status", [["status", "time", "share"], *rows])
        return [by_status, self._sensors(readings)] if readings and readings.columns else [by_status]

    def _sensors(self, readings: SensorBands) -> Section:
        """Returns the table of the sensors, those with the most missing time first."""
        table = readings.table
        lengths = table.instants("end") - table.instants("start")
        levels = {sensor: table[column] for sensor, column in readings.columns.items()}
        missing = {sensor: 1 - lengths[~np.isnan(values)].sum() / self.total for sensor, values in levels.items()}
        rows = [["sensor", "time without readings", "lowest mean", "highest mean"]]
        for sensor in sorted(missing, key=lambda sensor: -missing[sensor])[:MOST_SENSORS]:
            extremes = np.fmin.reduce(levels[sensor]), np.fmax.reduce(levels[sensor])
            lowest, highest = ("" if np.isnan(one) else f"{one:.5g}" for one in extremes)
            rows.append([sensor, f"{missing[sensor]:.1%}", lowest, highest])
        return Section("Sensors", rows)
