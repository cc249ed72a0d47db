"""Features in the sensors' own units to comparable, finite numbers, against each machine's own normal."""

from dataclasses import dataclass

import numpy as np

from pumacli.core.errors import require
from pumacli.core.numeric import arcsinh, cached_slices

LARGEST = 1e6
TIE_BREAK = 1e-7  # or rounding, which depends on the other rows, would choose among equally near examples


@dataclass(frozen=True)
class Scaling:
    """`centre` and `scale` have a row for each of `machines`, and a last row for any other.

    A machine with no known normal is judged against its recent past: from feature `j` it loses feature
    `baseline[0, j]` less feature `baseline[1, j]`, which for a level is the recent median of the sensor's mean.
    With `softness`, values beyond that many deviations grow only logarithmically.
    `examples` are scaled training rows, from which missing values are imputed.
    """

    machines: list[str]
    centre: np.ndarray
    scale: np.ndarray
    baseline: np.ndarray
    softness: float
    examples: np.ndarray | None = None

    def __post_init__(self) -> None:
        shape = (len(self.machines) + 1, self.baseline.shape[1])
        require(self.centre.shape == self.scale.shape == shape and (self.scale > 0).all(), "each feature has a scale")
        require(self.baseline.min() >= 0 and self.baseline.max() < shape[1], "a baseline is made of features")
        require(self.examples is None or self.examples.shape[1:] == shape[1:], "an example has every feature")

    def _row(self, machine: str) -> int:
        return self.machines.index(machine) if machine in self.machines else -1

    def __call__(self, x: np.ndarray, machine: str = "", out: np.ndarray | None = None) -> np.ndarray:
        """Scales (rows, features) of one machine. Without examples, a missing value becomes the usual one."""
        row = self._row(machine)
        if self.machines and row < 0:
            x = above_baseline(x, self.baseline)
        if out is None:
            out = np.empty_like(x, dtype=np.float64)
        missing = np.isnan(x)
        for some in cached_slices(x.shape[1], len(x)):
            z = x[:, some] - self.centre[row, some]
            z /= self.scale[row, some] * (self.softness or 1)
            np.copyto(z, 0, where=missing[:, some])
            out[:, some] = self.softness * arcsinh(z) if self.softness else np.clip(z, -LARGEST, LARGEST)
        return self.imputed(out, missing)

    def imputed(self, z: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """Fills in scaled rows, in place. They are 0 where `missing`."""
        if self.examples is not None and missing.any():
            rows = np.flatnonzero(missing.any(axis=1))
            z[rows] = _imputed(z[rows], missing[rows], self.examples.astype(np.float64))
        return z

    def usual(self, x: np.ndarray, machine: str) -> tuple[np.ndarray, np.ndarray]:
        """Returns each feature's usual value and standard deviation in these rows, in the sensors' own units."""
        row = self._row(machine)
        lately = x - above_baseline(x, self.baseline) if self.machines and row < 0 else np.zeros_like(x)
        return lately + self.centre[row], np.broadcast_to(self.scale[row], x.shape)


def _imputed(z: np.ndarray, missing: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """Takes what is missing from the example that is nearest in the rest. `z` is 0 where missing.

    The usual value would not do: beside a motor at full load, a median vibration is itself an anomaly.
    """
    distances = ~missing @ (examples * examples).T - 2 * z @ examples.T
    distances += TIE_BREAK * np.arange(len(examples))
    return np.where(missing, examples[distances.argmin(axis=1)], z)


def above_baseline(x: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    return x - (x[:, baseline[0]] - x[:, baseline[1]])
