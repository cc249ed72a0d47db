"""The sensors behind some scores, each beside what the model expected of it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from pumacli.core.table import Table, concat, padded
from pumacli.expected.views.expected import BAND_DEVIATIONS, Band, band_column, is_band_column
from pumacli.windows.features.feature import level_columns

_NAMED = re.compile(r"(.+?) (high|low|erratic|flat|missing|drifted) \d+%(?:; |$)", re.DOTALL)


def named_in(sensors: str) -> dict[str, str]:
    """Each sensor in an alert's `sensors`, with its word."""
    return dict(_NAMED.findall(sensors))


@dataclass(frozen=True)
class SensorBands:
    """The sensors' levels, as in a bag table, with their `band_columns`. `counters` go by their rate."""

    table: Table
    counters: Sequence[str] = ()

    @classmethod
    def joined(cls, pieces: Sequence[Table], counters: Sequence[str] = ()) -> "SensorBands | None":
        """Joins the pieces, keeping a window's first. What a piece lacks is unknown there. None without times."""
        pieces = [piece for piece in pieces if len(piece) and "start" in piece]
        if not pieces:
            return None
        table = concat(padded(pieces))
        once = [rows[np.unique(table["start"][rows], return_index=True)[1]] for _, rows in table.machines()]
        return cls(table.take(np.concatenate(once)), counters)

    @cached_property
    def columns(self) -> dict[str, str]:
        """The name of each sensor's level column."""
        return level_columns([name for name in self.table.features if not is_band_column(name)])

    @cached_property
    def _machines(self) -> Mapping[str, np.ndarray]:
        return dict(self.table.machines())

    def between(self, machine: str, start: int, end: int) -> "SensorBands":
        """One machine's windows that meet this time."""
        rows = self._machines.get(machine, np.zeros(0, dtype=np.int64))
        return replace(self, table=self.table.take(self.table.meeting(rows, start, end)))

    def band(self, sensor: str, of: str) -> Band | None:
        """Returns the band of a sensor's "level" or "movement", or None if nothing was expected of it."""
        names = [band_column(sensor, of, part.name) for part in fields(Band)]
        return Band(*(self.table[name] for name in names)) if self.table.has_numbers(names[0]) else None

    def most_deviant(self) -> dict[str, str]:
        """The sensors of which something was expected, furthest out first. "erratic" says that it is by movement."""
        sizes = {sensor: (self._peak(sensor, "level"), self._peak(sensor, "movement")) for sensor in self.columns}
        ranked = sorted((sensor for sensor in sizes if any(sizes[sensor])), key=lambda sensor: -max(sizes[sensor]))
        return {
            sensor: "erratic" if sizes[sensor][1] > max(sizes[sensor][0], BAND_DEVIATIONS) else "" for sensor in ranked
        }

    def _peak(self, sensor: str, of: str) -> float:
        band = self.band(sensor, of)
        return float(np.abs(band.deviation[np.isfinite(band.deviation)]).max(initial=0)) if band else 0.0
