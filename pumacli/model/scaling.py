"""Features in the sensors' own units to comparable, finite numbers, against each machine's own normal."""

import warnings
from dataclasses import dataclass

import numpy as np

from pumacli.scorers.base import arcsinh, require

ROBUST_SOFTNESS = 20.0
MEAN_DEVIATION_TO_SIGMA = 1.25
CONSTANT_SCALE = 1e-4  # of its value: the deviation that a feature which never moved is credited with
BORROWED_ROWS = 20
LARGEST = 1e6
SAMPLED_ROWS = 100_000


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
        z = (x if known or not self.machines else _above_baseline(x, self.baseline)) - self.centre[row]
        z /= self.scale[row] * (self.softness or 1)
        z[np.isnan(z)] = 0
        return self.softness * arcsinh(z) if self.softness else np.clip(z, -LARGEST, LARGEST)


def _above_baseline(x: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    return x - (x[:, baseline[0]] - x[:, baseline[1]])


def _centre_and_spread(x: np.ndarray, robust: bool) -> tuple[np.ndarray, np.ndarray]:
    """NaN for a feature that is never there; a spread of 0 for one that never moves."""
    x = x[:: len(x) // SAMPLED_ROWS + 1]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        centre = np.nanmedian(x, axis=0) if robust else np.nanmean(x, axis=0)
        spread = MEAN_DEVIATION_TO_SIGMA * np.nanmean(np.abs(x - centre), axis=0) if robust else np.nanstd(x, axis=0)
    return centre, np.where(spread <= 1e-13 * np.abs(centre), 0, spread)


def fit_scaling(by_machine: dict[str, np.ndarray], baseline: np.ndarray, robust: bool) -> Scaling:
    """The median and mean absolute deviation if `robust`, else the mean and standard deviation, as in the papers."""
    centres, spreads = map(np.array, zip(*(_centre_and_spread(x, robust) for x in by_machine.values()), strict=True))
    rows = np.array([len(x) for x in by_machine.values()])[:, None]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        centre, spread = np.nan_to_num(np.nanmedian(centres, axis=0)), np.nan_to_num(np.nanmean(spreads, axis=0))
    # A machine with little history borrows its spread from the fleet.
    spreads = np.where(np.isnan(spreads), spread, (rows * spreads + BORROWED_ROWS * spread) / (rows + BORROWED_ROWS))
    centres = np.where(np.isnan(centres), centre, centres)
    machines = [name for name in by_machine if name]
    if machines:
        centres = np.vstack([centres, np.median(_above_baseline(centres, baseline), axis=0)])
        spreads = np.vstack([spreads, spread])
    scales = np.where(spreads > 0, spreads, CONSTANT_SCALE * np.maximum(np.abs(centres), 1))
    return Scaling(machines, centres, scales, baseline, ROBUST_SOFTNESS if robust else 0.0)
