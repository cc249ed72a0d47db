"""Operating modes: states to which a machine keeps coming back, like the phases of a batch.

In one, a sensor may be known far more exactly than a regression over all of them can say.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pumacli.core.numeric import NORMAL_QUANTILES

MODES, MOST_ROWS = 16, 4000
FEWEST_WINDOWS = 50
SHARPER = 3  # a mode is used for a sensor where its spread is so many times narrower than the regression's
LEAST_SPREAD = 0.02  # as a share of the sensor's own
RARE = 0.995


@dataclass(frozen=True)
class Modes:
    """`centres` is (modes, 2, sensors): the level and the swing of each, on the basis's scale.

    The rest is (modes, sensors). A sensor is expected at its `level`, give or take its `spread`, while the others are
    within `reach` of the centre. A reach of 0 says that the mode knows no more of that sensor than the regression.
    """

    centres: np.ndarray
    level: np.ndarray
    spread: np.ndarray
    reach: np.ndarray

    def nearest(self, states: np.ndarray, sensors: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yields each of these sensors, with the mode that the others are nearest to in each window, and how near.

        `states` is (2, sensors, windows). A sensor without a reading does not count.
        """

        def squares(sensor: int) -> np.ndarray:
            return np.nan_to_num((states[:, sensor] - self.centres[:, :, sensor, None]) ** 2).sum(axis=1)

        total = sum(map(squares, range(states.shape[1])))
        for sensor in sensors:
            others = total - squares(sensor)
            yield sensor, others.argmin(axis=0), others.min(axis=0)

    def expected(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the level and spread of each sensor, as (sensors, windows), with NaN where no mode applies."""
        level, spread = np.full(states.shape, np.nan)
        is_missing = np.isnan(states[0])
        others_are_read = is_missing.sum(axis=0) == is_missing  # none is missing, but perhaps the sensor itself
        for sensor, mode, distance in self.nearest(states, np.flatnonzero(self.reach.any(axis=0))):
            applies = others_are_read[sensor] & (distance < self.reach[mode, sensor])
            level[sensor, applies] = self.level[mode[applies], sensor]
            spread[sensor, applies] = self.spread[mode[applies], sensor]
        return level, spread


def fit_modes(states: np.ndarray, eighths: list[np.ndarray], regression_spread: np.ndarray) -> Modes | None:
    """Returns the modes that k-means finds, or None if none is sharper than the regression.

    `eighths` has the normal rows of each eighth of the history. A mode must come in all, as no season does.
    """
    from scipy.cluster.vq import kmeans2

    sensors, rows = states.shape[1], np.concatenate(eighths)
    eighth = np.repeat(np.arange(len(eighths)), list(map(len, eighths)))
    kept = np.flatnonzero(~np.isnan(states[0][:, rows]).any(axis=0))
    kept = kept[:: len(kept) // MOST_ROWS + 1]
    states, eighth = states[..., rows[kept]], eighth[kept]
    points = np.nan_to_num(states.reshape(2 * sensors, -1).T)
    if len(np.unique(points, axis=0)) < FEWEST_WINDOWS:
        return None
    centres = kmeans2(points, MODES, minit="++", rng=0)[0].reshape(MODES, 2, sensors)
    modes = Modes(centres, *np.zeros((3, MODES, sensors)))
    for sensor, mode, distance in modes.nearest(states, np.arange(sensors)):
        for number in np.flatnonzero(np.bincount(mode) >= FEWEST_WINDOWS):
            is_own = mode == number
            levels = states[0, sensor, is_own]
            level = np.median(levels)
            spread = max(np.quantile(np.abs(levels - level), RARE) / NORMAL_QUANTILES[RARE], LEAST_SPREAD)
            if SHARPER * spread < regression_spread[sensor] and len(np.unique(eighth[is_own])) == len(eighths):
                modes.level[number, sensor], modes.spread[number, sensor] = level, spread
                modes.reach[number, sensor] = np.quantile(distance[is_own], 0.9)
    return modes if modes.reach.any() else None
