"""Which sensors make a row score high, and how. It asks only for scores, so it serves every method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pumacli.features.feature import Feature, Kind
from pumacli.table import Table, texts

MOST_NAMED, LEAST_SHARE = 3, 0.1
ROWS_AT_ONCE = 4096
FEWEST_DIGITS, MOST_DIGITS = 3, 9


@dataclass(frozen=True)
class Symptom:
    """How one sensor is odd: `word` is high, low, erratic or flat. The numbers are in its own units, if known."""

    word: str
    value: float | None = None
    expected: float | None = None
    is_movement: bool = False
    is_rate: bool = False

    def text(self, sensor: str) -> str:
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
        self.belongs = np.array([feature.sensor for feature in features]) == np.array(self.sensors)[:, None]
        self.belongs &= [feature.kind not in (Kind.QUOTED, Kind.DEPARTURE) for feature in features]

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """(rows, sensors), from scaled rows, where 0 is a feature's usual value.

        A sensor's part is what the score loses when it alone is usual, plus what it gains when it alone is not.
        """
        parts = np.zeros((len(x), len(self.sensors)))
        usual = self.score(np.zeros((1, x.shape[1])))[0]
        step = max(ROWS_AT_ONCE // len(self.sensors), 1)
        for start in range(0, len(x), step):
            rows = x[start : start + step]
            alone = (rows[:, None] * self.belongs).reshape(-1, x.shape[1])
            without = (rows[:, None] * ~self.belongs).reshape(-1, x.shape[1])
            loss = self.score(rows)[:, None] - self.score(without).reshape(len(rows), -1)
            gain = self.score(alone).reshape(len(rows), -1) - usual
            parts[start : start + step] = np.maximum(loss, 0) + np.maximum(gain, 0)
        return parts

    def _reason(self, parts: np.ndarray, rows: np.ndarray, machine: str) -> Reason:
        factors = self.prominence(rows[0])
        parts = parts * [factors.get(sensor, 1) for sensor in self.sensors]
        parts = parts**2  # every sensor adds a little; squaring lets the leading ones show
        parts = parts if parts.any() else self.belongs @ rows.mean(axis=0) ** 2 + 1e-12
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
