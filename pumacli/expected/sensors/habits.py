"""What each machine did on the same occasion all through training, like a weekly flush or a warm-up.

An occasion is a time on the clock, a start, or a change of state. Each gives every window a phase.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pumacli.core.clock.durations import DAY, in_words
from pumacli.core.clock.zones import day_of_week, offsets_at
from pumacli.core.errors import listing, require
from pumacli.windows import trailing

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
NO_PHASE = -1  # of a window that follows no such occasion


class Extremes(NamedTuple):
    """One machine's running windows in time order. `low` and `high` are (sensors, windows); a counter has its rate."""

    sensors: list[str]
    window: int
    start: np.ndarray
    position: np.ndarray
    low: np.ndarray
    high: np.ndarray


def since_monday(start: np.ndarray, zone: str | None) -> np.ndarray:
    """Returns the local time since Monday's midnight."""
    day, time = np.divmod(start + offsets_at(start, zone), DAY)
    return day_of_week(day) * DAY + time


@dataclass(frozen=True)
class Timer:
    """An occasion that comes round every `period`, which is a day or a week, on the plant's own clock."""

    period: int
    zone: str | None

    history = 0

    def __post_init__(self) -> None:
        require(self.period > 0, "a timer has a period")

    def phases(self, window: int) -> int:
        return -(-self.period // window)

    def phase(self, read: Extremes) -> np.ndarray:
        return since_monday(read.start, self.zone) % self.period // read.window

    def words(self, phase: int, window: int) -> str:
        day, time = divmod(phase * window, DAY)
        hour, minute = divmod(time * 1440 // DAY, 60)
        return f"each {'day' if self.period == DAY else WEEKDAYS[day]} from {hour:02}:{minute:02}"


@dataclass(frozen=True)
class Onset:
    """The beginning of a state, after `rest` windows without it. Its phases are the next `length` windows.

    The state is that `sensor` lies over `cut`, or under it. With no sensor, it is that the machine runs.
    A file's first window is an onset too, since it may lie just after one.
    """

    rest: int
    length: int
    sensor: str = ""
    cut: float = 0.0
    is_over: bool = True

    def __post_init__(self) -> None:
        require(self.rest > 0 and self.length > 0, "an onset has windows around it")

    @property
    def history(self) -> int:
        return self.rest + self.length

    def phases(self, window: int) -> int:
        return self.length

    def holds(self, read: Extremes) -> np.ndarray:
        if not self.sensor:
            return np.ones(len(read.start), dtype=bool)
        i = read.sensors.index(self.sensor)
        return read.high[i] > self.cut if self.is_over else read.low[i] < self.cut

    def phase(self, read: Extremes) -> np.ndarray:
        holds, position = self.holds(read), read.position
        begins = holds & (trailing.sums(holds[None], position, self.rest, before=1)[0] == 0)
        since = position - np.maximum.accumulate(np.where(begins, position, -self.length))
        return np.where(since < self.length, since, NO_PHASE)

    def words(self, phase: int, window: int) -> str:
        change = f"{self.sensor} {'rises' if self.is_over else 'falls'}" if self.sensor else "a start"
        return f"{in_words(phase * window)} after {change}" if phase else f"after {change}"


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
        """Returns a mask, (its sensors, windows), of when the habit is due. A timer's may run over midnight."""
        phase = self.occasion.phase(read)
        return (phase >= 0) & ((phase - self.first) % self.occasion.phases(read.window) < self.lengths[:, None])

    def words(self, window: int) -> str:
        where = f" on {self.machine}" if self.machine else ""
        return f"{self.occasion.words(self.first, window)}{where} ({listing(self.sensors, 3)})"


def within_habits(habits: list[Habit], read: Extremes) -> np.ndarray:
    """Returns a mask, (sensors, windows), of where a sensor does no more than one of these habits."""
    found = np.zeros(read.low.shape, dtype=bool)
    for habit in habits:
        own = [read.sensors.index(sensor) for sensor in habit.sensors]
        is_within = (read.low[own] >= habit.low[:, None]) & (read.high[own] <= habit.high[:, None])
        found[own] |= habit.is_due(read) & is_within
    return found
