"""What a model's inputs show of a fault: its size, its sensor and its pattern."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pumacli.features.feature import Feature

NOISE = 2  # standard deviations, within which a sensor shows nothing
CLEAR_SIZE, GROSS_SIZE = 6, 15  # in standard deviations; under the plain rule, medium and high severity
LEAST_SIMILARITY = 0.6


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


def pattern(deviations: np.ndarray) -> np.ndarray:
    """A fault's strongest rows, as one direction of unit length. Its size hardly counts."""
    mean = deviations.mean(axis=0)
    clear = np.sign(mean) * np.log1p(np.maximum(np.abs(mean) - NOISE, 0))
    return clear / (np.linalg.norm(clear) or 1)


@dataclass(frozen=True)
class LoggedFaults:
    """The flagged episodes that the sensors showed, each in words and as a `pattern`."""

    descriptions: list[str]
    patterns: np.ndarray

    def __post_init__(self) -> None:
        if not 0 < len(self.descriptions) == len(self.patterns):
            raise ValueError("each logged fault has a pattern")

    def most_similar(self, deviations: np.ndarray) -> str:
        """Nothing, if none is much like these rows."""
        similarity = self.patterns @ pattern(deviations)
        return self.descriptions[similarity.argmax()] if similarity.max() >= LEAST_SIMILARITY else ""
