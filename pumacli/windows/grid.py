"""Where windows and bags begin. The grid never depends on where a file starts."""

from dataclasses import dataclass

import numpy as np

from pumacli.core.clock.durations import DAY, WEEK, in_words
from pumacli.core.clock.zones import instants_of, offsets_at
from pumacli.core.errors import PuadError
from pumacli.core.timeline import NEVER
from pumacli.io import limits

FIRST_MONDAY = 4  # days after 1970-01-01


def too_many_windows(length: int) -> PuadError:
    return PuadError(
        f"the readings make over {limits.WINDOWS:,} windows of {in_words(length)}, which is the limit. "
        "Use a longer --window, and look for a stray timestamp with --check."
    )


@dataclass(frozen=True)
class Grid:
    """Cells of time of one `length`. A day begins at local midnight plus `offset`."""

    length: int
    offset: int = 0
    zone: str | None = None

    def _day_of(self, instants: np.ndarray) -> np.ndarray:
        day = (instants + offsets_at(instants, self.zone) - self.offset) // DAY
        # Clocks that change at the very start of a day can put an instant on either side of it.
        return day + (instants >= self._day_start(day + 1)) - (instants < self._day_start(day))

    def _day_start(self, days: np.ndarray) -> np.ndarray:
        distinct, which = np.unique(days, return_inverse=True)
        return instants_of(distinct * DAY + self.offset, self.zone)[0][which]

    @property
    def _origin_day(self) -> int:
        return FIRST_MONDAY if self.length % WEEK == 0 else 0

    @property
    def _is_even(self) -> bool:
        """Whether all cells are equally long."""
        return self.zone in (None, "UTC") or bool(DAY % self.length and self.length % DAY)

    def floor(self, instants: np.ndarray) -> np.ndarray:
        """Returns the start of the cell that holds each instant."""
        if self._is_even:
            origin = self._day_start(np.array([self._origin_day]))[0]
            return (instants - origin) // self.length * self.length + origin
        day = self._day_of(instants)
        if self.length % DAY == 0:
            return self._day_start(day - (day - self._origin_day) % (self.length // DAY))
        midnight = self._day_start(day)
        return instants - (instants - midnight) % self.length

    def start_of(self, instant: int) -> int:
        """Returns `floor` of one instant, which may be `NEVER`."""
        return instant if instant == NEVER else int(self.floor(np.array([instant]))[0])

    def end(self, starts: np.ndarray) -> np.ndarray:
        if self._is_even:
            return starts + self.length
        following = self._day_start(self._day_of(starts) + max(self.length // DAY, 1))
        return following if self.length % DAY == 0 else np.minimum(starts + self.length, following)

    def edges(self, first: int, last: int) -> np.ndarray:
        """Returns every cell's start, from the one that holds `first` to the one that holds `last`."""
        if (last - first) // self.length > limits.WINDOWS:
            raise too_many_windows(self.length)
        # A clock change can leave a cell too short for any probe to hit, but it starts where another ends.
        probes = np.append(np.arange(first, last, max(self.length // 2, 1)), last)
        starts = np.unique(self.floor(probes))
        starts = np.union1d(starts, self.end(starts))
        return starts[starts <= last]
