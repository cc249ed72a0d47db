"""The statistics of a window, by name. Each is a column of the bag table for every sensor."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pumacli.windows import trailing
from pumacli.windows.angles import shortest_turn


class Kind(Enum):
    """What a feature shows of its sensor."""

    LEVEL = auto()
    SPREAD = auto()
    CHANGE = auto()
    FLATNESS = auto()
    FIXED = auto()  # a level or spread that follows nothing, and so is no fault unless flags say so


@dataclass(frozen=True)
class Summary:
    """One machine's windows in time order. The first four are (sensors, windows), with NaN for no reading.

    `position` is each window's place on the grid, and `history` how many places a statistic may look back.
    Nobody reads the relative statistics of the first `past` windows.
    """

    mean: np.ndarray
    std: np.ndarray
    min: np.ndarray
    max: np.ndarray
    is_angle: np.ndarray
    is_off: np.ndarray
    position: np.ndarray
    history: int
    past: int = 0

    def while_running(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.is_off, np.nan, values)

    @cached_property
    def change(self) -> np.ndarray:
        mean = self.while_running(self.mean)
        change = mean - trailing.previous(mean, self.position)
        change[self.is_angle] = shortest_turn(change[self.is_angle])
        return change

    def less_recent_median(self, values: np.ndarray) -> np.ndarray:
        first = max(self.past - self.history, 0)
        values, position = self.while_running(values), self.position[first:] - self.position[first : first + 1]
        values[:, first:] -= trailing.past_medians(values[:, first:], position, self.history)
        values[:, : self.past] = np.nan
        return values


class Statistic(NamedTuple):
    """How to compute a feature from a `Summary`. One that `is_relative` is taken against the recent past."""

    kind: Kind
    of: Callable[[Summary], np.ndarray]
    is_relative: bool = False


# A new recipe takes them all, and a stored one keeps those that it names. So a name never changes its meaning.
STATISTICS = {
    "mean": Statistic(Kind.LEVEL, lambda w: w.mean),
    "std": Statistic(Kind.SPREAD, lambda w: w.std),
    "min": Statistic(Kind.LEVEL, lambda w: w.min),
    "max": Statistic(Kind.LEVEL, lambda w: w.max),
    "change": Statistic(Kind.CHANGE, lambda w: w.change),
    "mean_rel": Statistic(Kind.LEVEL, lambda w: w.less_recent_median(w.mean), is_relative=True),
    "std_rel": Statistic(Kind.SPREAD, lambda w: w.less_recent_median(w.std), is_relative=True),
    "min_rel": Statistic(Kind.LEVEL, lambda w: w.less_recent_median(w.min), is_relative=True),
    "max_rel": Statistic(Kind.LEVEL, lambda w: w.less_recent_median(w.max), is_relative=True),
    "change_rel": Statistic(Kind.CHANGE, lambda w: w.less_recent_median(w.change), is_relative=True),
}
