"""Which sensors make a row score high, and how. It asks only for scores, so it serves every method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pumacli.features.feature import Feature, Kind
from pumacli.table import Table, texts

MOST_NAMED, LEAST_SHARE = 3, 0.1
CELLS_AT_ONCE = 2**22
MOST_SENSORS_TRIED, SHORTLIST = 128, 12  # with more sensors, only so many of the most deviant are tried
CLEARLY = 1.2  # a ratio
FEWEST_DIGITS, MOST_DIGITS = 3, 9


@dataclass(frozen=True)
class Symptom:
    """How one sensor is odd: `word` is high, low, erratic or flat. The numbers are in its own units, if known."""

    word: str
    value: float | None = None
    expected: float | None = None
    is_movement: bool = False
    is_rate: bool = False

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
        if self.is_movement:
            return f"{sensor} {self.word}: moves {value} in a window against {expected} expected"
        return f"{sensor} {self.word}: {value}{' a window' if self.is_rate else ''} against {expected} expected"


def _told_apart(value: float, expected: float) -> tuple[str, str]:
    """Both with the same decimals: three digits of the larger, or as many more as it takes to show the difference."""
    size = np.floor(np.log10(max(abs(value), abs(expected)) or 1))
    difference = np.floor(np.log10(abs(value - expected) or 10**size))
    decimals = int(max(min(max(FEWEST_DIGITS - 1 - size, -difference), MOST_DIGITS - 1 - size), 0))
    return f"{value:z.{decimals}f}", f"{expected:z.{decimals}f}"


class Reason(NamedTuple):
    """The two columns: like `flow low 62%; pressure erratic 21%`, and like `flow low: 31.0 against 50.2 expected`."""

    sensors: str = ""
    reason: str = ""


class Explainer:
    """`features` describe the rows that `score` takes.

    `symptom` reads a sensor's from some rows of a machine, and `prominence` is that of a `Lookback`.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        score: Callable[[np.ndarray], np.ndarray],
        symptom: Callable[[str, np.ndarray, str], Symptom],
        prominence: Callable[[np.ndarray], dict[str, float]],
    ) -> None:
        self.score = score
        self.symptom = symptom
        self.prominence = prominence
        self.sensors = list(dict.fromkeys(feature.sensor for feature in features))
        numbers = {sensor: number for number, sensor in enumerate(self.sensors)}
        self.owner = np.array([numbers[feature.sensor] for feature in features])
        self.is_scored = np.array([feature.kind not in (Kind.QUOTED, Kind.DEPARTURE) for feature in features])

    def _squares(self, row: np.ndarray) -> np.ndarray:
        """Their sum, for each sensor."""
        return np.bincount(self.owner, self.is_scored * row**2)

    def _candidates(self, row: np.ndarray) -> np.ndarray:
        if len(self.sensors) <= MOST_SENSORS_TRIED:
            return np.arange(len(self.sensors))
        return np.argsort(-self._squares(row), kind="stable")[:SHORTLIST]

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """(rows, sensors), from scaled rows, where 0 is a feature's usual value.

        A sensor's part is what the score loses when it alone is usual, plus what it gains when it alone is not.
        """
        parts = np.zeros((len(x), len(self.sensors)))
        if not len(x):
            return parts
        usual, whole = self.score(np.zeros((1, x.shape[1])))[0], self.score(x)
        candidates = np.array([self._candidates(row) for row in x])
        pairs = np.column_stack([np.repeat(np.arange(len(x)), candidates.shape[1]), candidates.ravel()])
        for some in np.array_split(pairs, len(pairs) * x.shape[1] // CELLS_AT_ONCE + 1):
            rows, sensors = some.T
            is_its = (self.owner == sensors[:, None]) & self.is_scored
            loss, gain = whole[rows] - self.score(x[rows] * ~is_its), self.score(x[rows] * is_its) - usual
            parts[rows, sensors] = np.maximum(loss, 0) + np.maximum(gain, 0)
        return parts

    def _reason(self, parts: np.ndarray, rows: np.ndarray, machine: str) -> Reason:
        factors = self.prominence(rows[0])
        parts = parts * [factors.get(sensor, 1) for sensor in self.sensors]
        parts = parts**2  # every sensor adds a little; squaring lets the leading ones show
        parts = parts if parts.any() else self._squares(rows.mean(axis=0)) + 1e-12
        shares = parts / parts.sum()
        first, *others = np.argsort(-shares, kind="stable")[:MOST_NAMED]
        named = {self.sensors[i]: shares[i] for i in (first, *(i for i in others if shares[i] >= LEAST_SHARE))}
        symptoms = {sensor: self.symptom(sensor, rows, machine) for sensor in named}
        return Reason(
            sensors="; ".join(f"{sensor} {symptoms[sensor].word} {share:.0%}" for sensor, share in named.items()),
            reason="; ".join(symptom.text(sensor) for sensor, symptom in symptoms.items()),
        )

    def columns(self, x: np.ndarray, table: Table, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The fields of `Reason`, for these rows of a table whose inputs are `x`. The others' are empty."""
        machines = table["entity"] if "entity" in table else texts("", len(table))
        columns = {name: texts("", len(table)) for name in Reason._fields}
        for row, parts in zip(rows, self.contributions(x[rows]), strict=True):
            columns["sensors"][row], columns["reason"][row] = self._reason(parts, x[[row]], machines[row])
        return columns

    def together(self, x: np.ndarray, machine: str) -> Reason:
        """For the strongest rows of one episode, the very strongest first."""
        return self._reason(self.contributions(x).sum(axis=0), x, machine)
