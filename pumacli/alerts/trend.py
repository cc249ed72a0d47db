"""The trend of a finding's departure."""

from dataclasses import dataclass, field

import numpy as np

from pumacli.core.clock.durations import DAY

TREND_BAGS, FEWEST_TREND_BAGS = 24, 6  # a trend goes by whole bags, since neighbouring windows are much alike
TREND_ERRORS = 4  # a smaller slope, in standard errors, is within noise


@dataclass
class Trend:
    """`bags` has, for each of the latest, its count of windows, their mean time and their mean residual."""

    bags: list[tuple[int, float, float]] = field(default_factory=list)

    def add(self, time: int, residual: float, bag: int) -> None:
        if not self.bags or self.bags[-1][0] >= bag:
            self.bags = [*self.bags[-TREND_BAGS:], (0, 0.0, 0.0)]
        windows, mean_time, mean = self.bags[-1]
        windows += 1
        self.bags[-1] = windows, mean_time + (time - mean_time) / windows, mean + (residual - mean) / windows

    @property
    def per_day(self) -> float | None:
        """The slope in the sensor's units, or None where it is within noise."""
        if len(whole := self.bags[:-1]) < FEWEST_TREND_BAGS:
            return None
        _, times, residuals = np.array(whole).T
        days, residuals = (times - times.mean()) / DAY, residuals - residuals.mean()
        slope = days @ residuals / (days @ days)
        variance = np.sum((residuals - slope * days) ** 2) / (len(whole) - 2) / (days @ days)
        return float(slope) if slope**2 > TREND_ERRORS**2 * variance else None
