"""The time of day and the weekend, on the plant's own clock."""

from dataclasses import dataclass

import numpy as np

from pumacli.core.clock.durations import DAY
from pumacli.core.clock.zones import day_of_week, offsets_at
from pumacli.core.errors import require
from pumacli.expected.series import Series

WEEKEND_HARMONICS = 2
FEWEST_WINDOWS_A_DAY, FEWEST_DAYS, FEWEST_DAYS_FOR_WEEKENDS = 6, 3, 13
SAME_HOUR_DAYS, SAME_HOUR_WINDOWS = 14, 8192  # the most of each that a state is to hold


@dataclass(frozen=True)
class Calendar:
    """A day has `parts`, such as its hours. `days` is how far back a window is compared with the same time of day."""

    zone: str | None
    parts: int
    harmonics: int
    knows_weekends: bool
    days: int

    def __post_init__(self) -> None:
        require(self.parts > 0 and self.harmonics > 0 and self.days >= 0, "a day has parts")

    def day_and_time(self, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.divmod(start + offsets_at(start, self.zone), DAY)

    def _is_weekend(self, day: np.ndarray) -> np.ndarray:
        return (day_of_week(day) >= 5) & self.knows_weekends

    def part_of_week(self, start: np.ndarray) -> np.ndarray:
        """Returns each window's part: from 0 on a working day, and from `parts` at a weekend."""
        day, time = self.day_and_time(start)
        return time * self.parts // DAY + self.parts * self._is_weekend(day)

    def regressors(self, start: np.ndarray) -> np.ndarray:
        """Returns (terms, windows): smooth waves over the day, and what the weekend adds to them."""
        day, time = self.day_and_time(start)
        angle = 2 * np.pi * time / DAY
        waves = np.array([wave(n * angle) for n in range(1, self.harmonics + 1) for wave in (np.sin, np.cos)])
        weekend = self._is_weekend(day)
        return np.vstack([waves, weekend, weekend * waves[: 2 * WEEKEND_HARMONICS]])


def fit_calendar(series: Series) -> Calendar | None:
    """Returns a calendar, or None if the windows are too long, or the history too short, to learn a day from."""
    per_day, days = DAY // series.window, np.ptp(series.timeline.start) / DAY
    if DAY % series.window or per_day < FEWEST_WINDOWS_A_DAY or days < FEWEST_DAYS:
        return None
    return Calendar(
        zone=series.zone,
        parts=min(per_day, 24),
        harmonics=min(per_day // 3, 4),
        knows_weekends=bool(days >= FEWEST_DAYS_FOR_WEEKENDS),
        days=int(np.clip(SAME_HOUR_WINDOWS // per_day - 2, 0, SAME_HOUR_DAYS)),
    )
