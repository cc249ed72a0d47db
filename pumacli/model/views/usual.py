"""What training found usual for each machine and sensor."""

from dataclasses import dataclass

import numpy as np

from pumacli.model.scorers.base import require
from pumacli.model.views import deviations
from pumacli.model.views.calendar import Calendar


@dataclass(frozen=True)
class Usual:
    """Each sensor's centre and spread, (machines, sensors). The last row is for machines that training never saw.

    `cold_spread` is what must be added to the spread while a machine has no recent past.
    """

    centre: np.ndarray
    spread: np.ndarray
    cold_spread: np.ndarray

    def __post_init__(self) -> None:
        is_whole = self.centre.shape == self.spread.shape == self.cold_spread.shape
        require(is_whole and (self.spread > 0).all(), "each sensor has a spread")

    def centred(self, values: np.ndarray, row: int) -> np.ndarray:
        return values - self.centre[row, :, None]

    def spread_of(self, row: int, untested: np.ndarray | float = 0.0) -> np.ndarray:
        return np.hypot(self.spread[row, :, None], untested * self.cold_spread[row, :, None])

    def standardised(self, values: np.ndarray, row: int, untested: np.ndarray | float = 0.0) -> np.ndarray:
        return self.centred(values, row) / self.spread_of(row, untested)


@dataclass(frozen=True)
class DailyProfile:
    """Each sensor's usual level in each part of the week, and its relative spread in each part of the day.

    Both are (machines, sensors, parts).
    """

    calendar: Calendar
    level: np.ndarray
    spread: np.ndarray

    def beyond(self, levels: np.ndarray, start: np.ndarray, row: int) -> np.ndarray:
        return levels - self.level[row][:, self.calendar.part_of_week(start)]

    def deviation(
        self, levels: np.ndarray, start: np.ndarray, window: int, row: int, usual: Usual
    ) -> deviations.Deviation:
        """From the usual level, and from what the same time of day has lately added to that."""
        beyond = self.beyond(levels, start, row)
        spread = np.hypot(usual.spread, usual.cold_spread)[row, :, None]
        return deviations.less_same_time_median(beyond, spread, start, self.calendar, window, is_known=row >= 0)

    def spread_at(self, start: np.ndarray, row: int) -> np.ndarray:
        return self.spread[row][:, self.calendar.part_of_week(start) % self.calendar.parts]
