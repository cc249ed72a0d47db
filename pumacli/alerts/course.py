"""How a finding's gap has gone lately: its present size, and its trend."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pumacli.alerts.gaps import Gap
from pumacli.core.clock.durations import DAY

LATEST_WINDOWS = 5
TREND_BAGS, FEWEST_TREND_BAGS = 24, 6  # a trend goes by whole bags, since neighbouring windows are much alike
TREND_ERRORS = 4  # a smaller slope, in standard errors, is within noise


class Mean(NamedTuple):
    """Of the level's signed gap, and of its time, over so many windows."""

    windows: int
    time: float
    gap: float


@dataclass
class Course:
    """`gaps` are those of the latest windows, and `means` those of the latest bags."""

    gaps: list[Gap] = field(default_factory=list)
    means: list[Mean] = field(default_factory=list)

    def add(self, gap: Gap, bag: int) -> None:
        self.gaps = [*self.gaps, gap][-LATEST_WINDOWS:]
        self.add_level(gap.time, gap.signed, bag)

    def add_level(self, time: int, gap: float, bag: int) -> None:
        if np.isnan(gap):
            return
        if not self.means or self.means[-1].windows >= bag:
            self.means = [*self.means[-TREND_BAGS:], Mean(0, 0.0, 0.0)]
        windows, mean_time, mean_gap = self.means[-1]
        windows += 1
        self.means[-1] = Mean(windows, mean_time + (time - mean_time) / windows, mean_gap + (gap - mean_gap) / windows)

    @property
    def present(self) -> Gap:
        """The middle one of the latest gaps, so that one odd window does not speak for the finding."""
        return sorted(self.gaps, key=lambda gap: gap.size)[len(self.gaps) // 2]

    @property
    def word(self) -> str:
        """The present gap's. Once that is within noise, its side is chance, so the side of the whole course counts."""
        if self.present.is_clear or not self.present.is_of_level or not self.means:
            return self.present.word
        return "high" if sum(mean.windows * mean.gap for mean in self.means) > 0 else "low"

    @property
    def per_day(self) -> float | None:
        """None where the trend is within noise."""
        if len(whole := self.means[:-1]) < FEWEST_TREND_BAGS:
            return None
        _, times, gaps = np.array(whole).T
        days, gaps = (times - times.mean()) / DAY, gaps - gaps.mean()
        slope = days @ gaps / (days @ days)
        variance = np.sum((gaps - slope * days) ** 2) / (len(whole) - 2) / (days @ days)
        return float(slope) if slope**2 > TREND_ERRORS**2 * variance else None
