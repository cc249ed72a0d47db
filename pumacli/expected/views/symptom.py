"""How a sensor is odd, in words and in its own units."""

from dataclasses import dataclass

import numpy as np

CLEARLY = 1.2  # a ratio
FEWEST_DIGITS, MOST_DIGITS = 3, 9


@dataclass(frozen=True)
class Symptom:
    """How one sensor is odd: `word` is high, low, erratic or flat. The numbers are in its own units, if known.

    One that `is_wear` shows only against all of training.
    """

    word: str
    value: float | None = None
    expected: float | None = None
    is_movement: bool = False
    is_rate: bool = False
    when: str = ""
    is_wear: bool = False

    @classmethod
    def of_movement(cls, word: str, value: float, expected: float) -> "Symptom":
        """The word may come from an average. The window's own numbers are then left out, unless they bear it out."""
        bears_out = value > CLEARLY * expected if word == "erratic" else CLEARLY * value <= expected
        return cls(word, value, expected, is_movement=True) if bears_out else cls(word, is_movement=True)

    def text(self, sensor: str) -> str:
        if self.value is None and self.is_movement:
            return f"{sensor} {self.word}: has lately moved {'more' if self.word == 'erratic' else 'less'} than usual"
        if self.value is None or self.expected is None:
            return f"{sensor} {self.word}"
        value, expected = _told_apart(self.value, self.expected)
        read = f"moves {value} in a window" if self.is_movement else f"{value} a window" if self.is_rate else value
        return f"{sensor} {self.word}: {read} against {expected} expected{f' at {self.when}' if self.when else ''}"


def _told_apart(value: float, expected: float) -> tuple[str, str]:
    """Both with the same decimals: three digits of the larger, or as many more as it takes to show the difference."""
    size = np.floor(np.log10(max(abs(value), abs(expected)) or 1))
    difference = np.floor(np.log10(abs(value - expected) or 10**size))
    decimals = int(max(min(max(FEWEST_DIGITS - 1 - size, -difference), MOST_DIGITS - 1 - size), 0))
    return f"{value:z.{decimals}f}", f"{expected:z.{decimals}f}"
