"""What a model's inputs show of a fault: its size and its sensor."""

from collections.abc import Sequence

import numpy as np

from pumacli.windows.features.feature import Feature

CLEAR_SIZE, GROSS_SIZE = 6, 15  # in standard deviations; under the plain rule, medium and high severity


def severity_of_size(size: float) -> str:
    return "high" if size >= GROSS_SIZE else "medium" if size >= CLEAR_SIZE else "low"


class Signs:
    """Reads the views where the model has them, and its scaled features otherwise. Rows are the model's inputs."""

    def __init__(self, features: Sequence[Feature]) -> None:
        lengths = np.array([feature.length for feature in features])
        self.pattern_columns = np.flatnonzero(lengths >= lengths.any())
        self.sensors, owner = np.unique(
            [features[i].sensor for i in self.pattern_columns.tolist()], return_inverse=True
        )
        self._by_sensor = self.pattern_columns[np.argsort(owner, kind="stable")]
        self._firsts = np.searchsorted(np.sort(owner), np.arange(len(self.sensors)))
        self._is_average = lengths[self._by_sensor] > 1

    def sizes(self, row: np.ndarray, with_averages: bool = False) -> np.ndarray:
        """Each sensor's largest deviation."""
        return np.maximum.reduceat(np.abs(row[self._by_sensor]) * (with_averages | ~self._is_average), self._firsts)

    def by_sensor(self, row: np.ndarray, with_averages: bool = False) -> dict[str, float]:
        return dict(zip(self.sensors.tolist(), self.sizes(row, with_averages).tolist(), strict=True))

    def largest(self, row: np.ndarray) -> float:
        return float(self.sizes(row).max())
