"""What a model's inputs show of a fault: its size, its sensor, its pattern, and whether it is still there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pumacli.features.feature import Feature
from pumacli.windows.statistics import Kind

NOISE = 2  # standard deviations, within which a sensor shows nothing
LEAST_SIMILARITY = 0.6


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
        self.departures = np.flatnonzero([feature.kind is Kind.DEPARTURE for feature in features])

    def sizes(self, row: np.ndarray, with_averages: bool = False) -> np.ndarray:
        """Each sensor's largest deviation."""
        return np.maximum.reduceat(np.abs(row[self._by_sensor]) * (with_averages | ~self._is_average), self._firsts)

    def leading_sensor(self, row: np.ndarray) -> str:
        return str(self.sensors[self.sizes(row, with_averages=True).argmax()])

    def is_still_there(self, peak: np.ndarray, later: np.ndarray) -> bool:
        """Whether the sensor that was furthest from its training in the row `peak` is still a third as far."""
        if not len(self.departures):
            return False
        column = self.departures[np.abs(peak[self.departures]).argmax()]
        return bool(later[column] * np.sign(peak[column]) >= max(NOISE, abs(peak[column]) / 3))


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
