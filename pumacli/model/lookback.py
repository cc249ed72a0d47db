"""The slot for a fitted step that looks back in time, between a table's features and the scorer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pumacli.alerts.reasons import Symptom
from pumacli.features.feature import Feature
from pumacli.table import Table


class Band(NamedTuple):
    """What was `expected` of some `values`, and the `spread` that counts as one standard deviation from that.

    Each is (judged sensors, rows), in the sensors' own units, with NaN for what is unknown.
    """

    values: np.ndarray
    expected: np.ndarray
    spread: np.ndarray


RANGE = "range"  # the name of the band of a sensor's movement. The others are of its level


def band_column(sensor: str, view: str, part: str) -> str:
    return f"{part} in {view} of {sensor}"


class Lookback(ABC):
    """A dataclass of arrays that adds columns to what the scorer sees. It keeps no state of its own."""

    @property
    @abstractmethod
    def history(self) -> int:
        """How many windows before a row its columns may depend on."""

    @property
    @abstractmethod
    def features(self) -> list[Feature]:
        """What each of its columns shows."""

    @property
    @abstractmethod
    def needed(self) -> list[str]:
        """The columns that it reads."""

    @abstractmethod
    def symptom(self, sensor: str, columns: np.ndarray) -> Symptom | None:
        """How a sensor is odd in one row of its columns; None for a sensor that it does not judge."""

    @abstractmethod
    def bands(self, table: Table, machine: str) -> tuple[list[str], dict[str, Band]]:
        """For plots, from one machine's rows in time order: the judged sensors, and the bands of each view."""

    @abstractmethod
    def prominence(self, columns: np.ndarray) -> dict[str, float]:
        """A factor of at least 1 on each sensor's part in a reason, from one row of its columns."""

    @abstractmethod
    def __call__(self, table: Table, machine: str, first: int) -> Iterator[np.ndarray]:
        """One machine's rows in time order -> (some features, the rows from `first` on), block by block.

        The values are finite, and 0 where all is as usual.
        """
