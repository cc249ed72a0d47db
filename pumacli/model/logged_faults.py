"""What the logged faults looked like, so that an alert can name the one that it is most like."""

from dataclasses import dataclass

import numpy as np

from pumacli.core.errors import require

NOISE = 2  # standard deviations, within which a sensor shows nothing
LEAST_SIMILARITY = 0.7


def pattern(z_scores: np.ndarray) -> np.ndarray:
    """Returns the z-scores of a fault's strongest rows as one direction of unit length. Their size hardly counts."""
    mean = z_scores.mean(axis=0)
    clear = np.sign(mean) * np.log1p(np.maximum(np.abs(mean) - NOISE, 0))
    return clear / (np.linalg.norm(clear) or 1)


@dataclass(frozen=True)
class LoggedFaults:
    """The flagged episodes that the sensors showed, each in words and as a `pattern`."""

    descriptions: list[str]
    patterns: np.ndarray

    def __post_init__(self) -> None:
        require(0 < len(self.descriptions) == len(self.patterns), "each logged fault has a pattern")

    def most_similar(self, z_scores: np.ndarray) -> str:
        """Returns the description of the logged fault that is most like these rows, or "" if none is much like them."""
        similarity = self.patterns @ pattern(z_scores)
        return self.descriptions[similarity.argmax()] if similarity.max() >= LEAST_SIMILARITY else ""
