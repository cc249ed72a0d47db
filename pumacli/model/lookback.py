"""The slot for a fitted step that looks back in time, between a table's features and the scorer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from pumacli.alerts.reasons import Symptom
from pumacli.features.feature import Feature
from pumacli.table import Table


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
    def prominence(self, columns: np.ndarray) -> dict[str, float]:
        """A factor of at least 1 on each sensor's part in a reason, from one row of its columns."""

    @abstractmethod
    def __call__(self, table: Table, machine: str) -> Iterator[np.ndarray]:
        """One machine's rows in time order -> (some features, rows), block by block, which spares a copy of them all.

        The values are finite, and 0 where all is as usual.
        """
