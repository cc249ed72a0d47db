"""What was expected of each sensor, in its own units. Reasons, plots and `--level sensor` all quote it."""

from dataclasses import dataclass, fields
from itertools import product

import numpy as np

BAND_DEVIATIONS = 3
USUAL = "usual"  # in place of a view, for a model that has none
BEFORE = "before"  # and for the reference of a finding: what was expected before that began
BAND_MARK = "\3"  # begins the name of a band's column, as no sensor's name can


@dataclass(frozen=True)
class Band:
    """Readings with what was expected of them, each (rows, judged sensors), and NaN for what is unknown.

    `spread` is one standard deviation.
    """

    reading: np.ndarray
    expected: np.ndarray
    spread: np.ndarray

    @classmethod
    def unknown(cls, rows: int, sensors: int) -> "Band":
        return cls(*np.full((3, sensors, rows), np.nan).mT)

    @property
    def deviation(self) -> np.ndarray:
        return (self.reading - self.expected) / self.spread

    def __getitem__(self, rows: np.ndarray | slice | tuple[slice, int]) -> "Band":
        return Band(self.reading[rows], self.expected[rows], self.spread[rows])

    def __setitem__(self, rows: np.ndarray | slice, other: "Band") -> None:
        for part in fields(self):
            getattr(self, part.name)[rows] = getattr(other, part.name)


@dataclass(frozen=True)
class Expected:
    """The bands of the sensors' `level` and of their `movement` in a window. `view` names the source of the first."""

    level: Band
    movement: Band
    view: np.ndarray

    @classmethod
    def unknown(cls, rows: int, sensors: int) -> "Expected":
        view = np.full((rows, sensors), "", dtype=object, order="F")
        return cls(Band.unknown(rows, sensors), Band.unknown(rows, sensors), view)

    def __getitem__(self, rows: np.ndarray | slice) -> "Expected":
        return Expected(self.level[rows], self.movement[rows], self.view[rows])

    def __setitem__(self, rows: np.ndarray | slice, other: "Expected") -> None:
        self.level[rows], self.movement[rows], self.view[rows] = other.level, other.movement, other.view


def band_column(sensor: str, band: str, part: str) -> str:
    return f"{BAND_MARK}{part} {band} of {sensor}"


def is_band_column(name: str) -> bool:
    return name.startswith(BAND_MARK)


def band_columns(expected: Expected, sensors: list[str]) -> dict[str, np.ndarray]:
    """Returns the bands as columns of a table, for the report."""
    columns = {band_column(sensor, "level", "view"): expected.view[:, i] for i, sensor in enumerate(sensors)}
    for band, part, (i, sensor) in product(("level", "movement"), fields(Band), enumerate(sensors)):
        columns[band_column(sensor, band, part.name)] = getattr(getattr(expected, band), part.name)[:, i]
    return columns
