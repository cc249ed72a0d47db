"""Features in the sensors' own units to comparable, finite numbers, against each machine's own normal."""

from dataclasses import dataclass

import numpy as np

from pumacli.scorers.base import arcsinh, require

LARGEST = 1e6


@dataclass(frozen=True)
class Scaling:
    """`centre` and `scale` have a row for each of `machines`, and a last row for any other.

    A machine with no known normal is judged against its recent past: from feature `j` it loses feature
    `baseline[0, j]` less feature `baseline[1, j]`, which for a level is the recent median of the sensor's mean.
    With `softness`, values beyond that many deviations grow only logarithmically.
    """

    machines: list[str]
    centre: np.ndarray
    scale: np.ndarray
    baseline: np.ndarray
    softness: float

    def __post_init__(self) -> None:
        shape = (len(self.machines) + 1, self.baseline.shape[1])
        require(self.centre.shape == self.scale.shape == shape and (self.scale > 0).all(), "each feature has a scale")
        require(self.baseline.min() >= 0 and self.baseline.max() < shape[1], "a baseline is made of features")

    def __call__(self, x: np.ndarray, machine: str = "") -> np.ndarray:
        """(rows, features) of one machine. A missing value becomes the usual one."""
        known = machine in self.machines
        row = self.machines.index(machine) if known else -1
        z = (x if known or not self.machines else above_baseline(x, self.baseline)) - self.centre[row]
        z /= self.scale[row] * (self.softness or 1)
        z[np.isnan(z)] = 0
        return self.softness * arcsinh(z) if self.softness else np.clip(z, -LARGEST, LARGEST)


def above_baseline(x: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    return x - (x[:, baseline[0]] - x[:, baseline[1]])
