"""What training found usual for each machine and sensor."""

from dataclasses import dataclass

import bottleneck
import numpy as np

from pumacli.core.errors import require
from pumacli.core.numeric import NORMAL_QUANTILES, centre_and_spread, quantile

BORROWED_ROWS = 50  # a machine with little history takes its spread from the fleet


@dataclass(frozen=True)
class Norm:
    """Each sensor's centre and spread, (machines, sensors). The last row is for machines that training never saw.

    `cold_spread` is what must be added to the spread while a machine has no recent past, when its `coldness` is 1.
    """

    centre: np.ndarray
    spread: np.ndarray
    cold_spread: np.ndarray

    def __post_init__(self) -> None:
        is_whole = self.centre.shape == self.spread.shape == self.cold_spread.shape
        require(is_whole and (self.spread > 0).all(), "each sensor has a spread")

    @property
    def typical_spread(self) -> np.ndarray:
        return np.median(self.spread[:-1], axis=0)

    def centred(self, values: np.ndarray, row: int) -> np.ndarray:
        return values - self.centre[row, :, None]

    def spread_of(self, row: int, coldness: np.ndarray | float = 0.0) -> np.ndarray:
        return np.sqrt(self.spread[row, :, None] ** 2 + (coldness * self.cold_spread[row, :, None]) ** 2)

    def standardised(self, values: np.ndarray, row: int) -> np.ndarray:
        return self.centred(values, row) / self.spread_of(row)


def fit_norm(values: np.ndarray, machines: list[np.ndarray], least: np.ndarray | float, widened: bool = True) -> Norm:
    """Returns the norm of `values`, (sensors, rows). `machines` has each machine's rows to learn from.

    The fleet's spread also covers how far apart its machines lie.
    A sensor whose readings are mostly calm and sometimes wild, like rain, has its spread `widened` to match.
    """
    centres, spreads = np.stack([centre_and_spread(values.take(rows, axis=1)) for rows in machines], axis=1)
    fleet_centre = np.nan_to_num(bottleneck.nanmedian(centres, axis=0))
    fleet_spread = np.nan_to_num(bottleneck.nanmedian(spreads, axis=0))
    between = np.nan_to_num(bottleneck.nanstd(centres, axis=0))
    own_rows = np.array([len(rows) for rows in machines])[:, None]
    blended = (own_rows * spreads + BORROWED_ROWS * fleet_spread) / (own_rows + BORROWED_ROWS)
    centres = np.vstack([np.where(np.isnan(centres), fleet_centre, centres), fleet_centre])
    spreads = np.vstack([np.where(np.isnan(blended), fleet_spread, blended), np.hypot(fleet_spread, between)])
    norm = Norm(centres, np.maximum(spreads, least), np.zeros_like(spreads))
    if not widened:
        return norm
    sizes = np.hstack([np.abs(norm.standardised(values.take(rows, 1), row)) for row, rows in enumerate(machines)])
    widening = np.fmax(quantile(sizes, 0.995) / NORMAL_QUANTILES[0.995], 1)
    return Norm(centres, norm.spread * widening, norm.cold_spread)


def with_cold_spread(warm: Norm, cold: Norm) -> Norm:
    """Returns `warm` with a cold spread. `cold` is the norm of the same view without its baseline."""
    return Norm(warm.centre, warm.spread, np.sqrt(np.maximum(cold.spread**2 - warm.spread**2, 0)))
