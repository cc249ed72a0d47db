"""What each machine did on the same occasion all through training, like a weekly flush or a warm-up."""

from dataclasses import dataclass

import numpy as np

from pumacli.core.errors import listing, require
from pumacli.expected.sensors.occasions import Extremes, Onset, Timer


@dataclass(frozen=True)
class Habit:
    """On one `machine`, from phase `first` of an occasion, each of `sensors` may lie between its `low` and `high`.

    It may do so for its own number of windows, in `lengths`.
    """

    machine: str
    occasion: Timer | Onset
    first: int
    sensors: list[str]
    lengths: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def __post_init__(self) -> None:
        require(self.lengths.shape == self.low.shape == self.high.shape == (len(self.sensors),), "a habit has bounds")

    def is_due(self, read: Extremes) -> np.ndarray:
        """A mask, (its sensors, windows). A timer's habit may run over midnight."""
        phase = self.occasion.phase(read)
        return (phase >= 0) & ((phase - self.first) % self.occasion.phases(read.window) < self.lengths[:, None])

    def words(self, window: int) -> str:
        where = f" on {self.machine}" if self.machine else ""
        return f"{self.occasion.words(self.first, window)}{where} ({listing(self.sensors, 3)})"


def excused(habits: list[Habit], read: Extremes) -> np.ndarray:
    """A mask, (sensors, windows), of where a sensor does no more than one of these habits."""
    found = np.zeros(read.low.shape, dtype=bool)
    for habit in habits:
        own = [read.sensors.index(sensor) for sensor in habit.sensors]
        is_within = (read.low[own] >= habit.low[:, None]) & (read.high[own] <= habit.high[:, None])
        found[own] |= habit.is_due(read) & is_within
    return found
