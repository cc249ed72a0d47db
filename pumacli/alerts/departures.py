"""How far a sensor is from its reference, in words and numbers, and how much that matters."""

from typing import NamedTuple

import numpy as np

HIGH, LOW, ERRATIC, FLAT = "high", "low", "erratic", "flat"
SLIGHT, NOTABLE, FAR, DISTINCT, GROSS = 2, 3, 4, 6, 15  # standard deviations
GROWTH = 2  # a departure that has grown by this factor is news, and one that has shrunk by it is back
SEVERITIES = {"high": 5, "medium": 2, "low": 0}  # each from so many tolerances


def severity_of(tolerances: float) -> str:
    return next(name for name, least in SEVERITIES.items() if not tolerances < least or not least)


class Departure(NamedTuple):
    """A sensor's `reading` against what was `expected`, both averaged over the `span` of windows up to that at `time`.

    For the words erratic and flat, they are how far it moved in a window. `size` and its standard deviation `spread`
    are in the sensor's units, as are the `tolerance` under which it is no matter and the reference's `leeway`.
    `tolerances` is the size as severity counts it.

    The rest is of the last window alone: the `level` expected, how far the sensor lay above that, and the `noise` of
    this `residual`. An average may outlast its cause, which then `is_present` no more.
    """

    time: int
    word: str
    reading: float = np.nan
    expected: float = np.nan
    size: float = 0.0
    spread: float = 1.0
    tolerances: float = 0.0
    level: float = np.nan
    residual: float = np.nan
    noise: float = np.nan
    has_jumped: bool = True
    tolerance: float = 0.0
    is_as_in_training: bool = False
    is_still: bool = False
    leeway: float = 0.0
    is_present: bool = True
    span: int = 1

    @property
    def deviation(self) -> float:
        return self.size / self.spread

    @property
    def weight(self) -> float:
        """Its part in an alert, which is capped so that a wild reading leaves the other sensors one."""
        return 1 + min(self.deviation, GROWTH * GROSS)

    @property
    def side(self) -> int:
        """1 for high, -1 for low, and 0 for a departure in movement."""
        return (self.word == HIGH) - (self.word == LOW)

    @property
    def is_gross_step(self) -> bool:
        """Whether it is a gross movement in one window, which has left the level far off too."""
        is_gross_move = self.word == ERRATIC and self.span == 1 and self.deviation >= GROSS
        return is_gross_move and self.noise > 0 and GROWTH * abs(self.residual) >= self.size

    def outweighs(self, other: "Departure") -> bool:
        return (self.deviation >= NOTABLE, self.size) > (other.deviation >= NOTABLE, other.size)


class Excess(NamedTuple):
    """A sensor's level or its movement in some windows, against what is `expected`, with the departure's `spread`."""

    reading: np.ndarray
    expected: np.ndarray
    spread: np.ndarray


def symptoms(level: Excess, movement: Excess, raised_as: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns each window's word, with the size and the spread of that departure.

    A step moves a sensor too, by up to twice its size. So movement counts half, and a clear departure in level is the
    symptom unless the movement is far larger still.
    """
    size, excess = np.abs(level.reading - level.expected), (movement.reading - movement.expected) / 2
    is_clear = size >= NOTABLE * level.spread
    moves_more = ~(excess <= 0) if raised_as == ERRATIC else excess >= NOTABLE * movement.spread / 2
    is_erratic = moves_more & ~(is_clear & (GROWTH * size >= excess))
    is_flat = (raised_as == FLAT) & ~(excess >= 0) & ~(is_clear & (movement.reading > movement.expected / 2))
    number = np.where(is_flat, 3, np.where(is_erratic, 2, level.reading > level.expected))
    size = number.choose([size, size, excess, -2 * excess])
    spread = number.choose([level.spread, level.spread, movement.spread / 2, movement.expected / FAR])
    return np.array([LOW, HIGH, ERRATIC, FLAT], dtype=object)[number], np.fmax(size, 0), np.fmax(spread, 1e-12)
