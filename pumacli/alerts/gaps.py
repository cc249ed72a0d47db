"""How far one sensor is from its reference in one window, and how much that matters."""

from typing import NamedTuple

CLEAR_DEVIATIONS = 3
SEVERITIES = {"high": 0.5, "medium": 0.2, "low": 0.0}  # each from this `weight`


def severity_of(weight: float) -> str:
    return next(name for name, least in SEVERITIES.items() if weight >= least)


class Gap(NamedTuple):
    """`word` is high, low, erratic or flat. With the last two, `reading` and `expected` are how far the sensor moved.

    `size` and its standard deviation `spread` are in the sensor's units, so that a step outweighs the movement that it
    makes. `size` is NaN without a reading. `weight` is the size as a share of what would matter greatly.
    `level` is the reference's level, and `signed` how far the sensor's lies above that, whatever the word.
    """

    time: int
    word: str
    reading: float
    expected: float
    size: float
    spread: float
    weight: float
    level: float
    signed: float
    tolerance: float
    is_as_in_training: bool
    is_still: bool

    @property
    def is_clear(self) -> bool:
        return self.size >= CLEAR_DEVIATIONS * self.spread

    @property
    def is_tolerated(self) -> bool:
        return self.size < self.tolerance

    @property
    def is_of_level(self) -> bool:
        return self.word in ("high", "low")

    def outweighs(self, other: "Gap") -> bool:
        return (self.is_clear, self.size) > (other.is_clear, other.size)
