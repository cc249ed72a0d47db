"""Which sensors make a row score high, and how. It asks only for scores, so it serves every method."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from pumacli.core.table import Table, texts
from pumacli.expected.views.symptom import Symptom
from pumacli.model.model import Model
from pumacli.windows.statistics import Kind

MOST_NAMED, LEAST_SHARE = 3, 0.1
CELLS_AT_ONCE = 2**21
MOST_SENSORS_TRIED, SHORTLIST = 128, 12  # with more sensors, only so many of the most deviant are tried


class Reason(NamedTuple):
    """The two columns: like `flow low 62%; pressure erratic 21%`, and like `flow low: 31.0 against 50.2 expected`."""

    sensors: str = ""
    reason: str = ""

    @classmethod
    def of(cls, parts: Mapping[str, float], symptom_of: Callable[[str], Symptom]) -> "Reason":
        """Names the sensors with the largest `parts`."""
        shares = {sensor: part / sum(parts.values()) for sensor, part in parts.items()}
        first, *others = sorted(shares, key=lambda sensor: -shares[sensor])[:MOST_NAMED]
        named = {
            sensor: symptom_of(sensor) for sensor in (first, *(one for one in others if shares[one] >= LEAST_SHARE))
        }
        return cls(
            sensors="; ".join(f"{sensor} {symptom.word} {shares[sensor]:.0%}" for sensor, symptom in named.items()),
            reason="; ".join(symptom.text(sensor) for sensor, symptom in named.items()),
        )


class Explainer:
    """Explains rows of a model's inputs. The model must score single rows, and not only bags."""

    def __init__(self, model: Model) -> None:
        features = model.inputs
        self.model, self.score = model, model.detector.scorer.score
        self.sensors = list(dict.fromkeys(feature.sensor for feature in features))
        numbers = {sensor: number for number, sensor in enumerate(self.sensors)}
        self.owner = np.array([numbers[feature.sensor] for feature in features])
        self.is_scored = np.array([feature.kind is not Kind.QUOTED for feature in features])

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
        candidates = np.array([self._candidates(row) for row in x])
        pairs = np.column_stack([np.repeat(np.arange(len(x)), candidates.shape[1]), candidates.ravel()])
        for some in np.array_split(pairs, len(pairs) * x.shape[1] // CELLS_AT_ONCE + 1):
            rows, sensors = some.T
            is_its = (self.owner == sensors[:, None]) & self.is_scored
            first, last = rows[0], rows[-1] + 1
            tried = [np.zeros((1, x.shape[1])), x[first:last], x[rows] * ~is_its, x[rows] * is_its]
            usual, whole, without, alone = np.split(self.score(np.vstack(tried)), np.cumsum(list(map(len, tried[:-1]))))
            loss, gain = whole[rows - first] - without, alone - usual
            parts[rows, sensors] = np.maximum(loss, 0) + np.maximum(gain, 0)
        return parts

    def _weighed(self, parts: np.ndarray, row: np.ndarray) -> np.ndarray:
        views = self.model.views
        factors = views.prominence(row[len(self.model.features) :]) if views else {}
        return parts * [factors.get(sensor, 1) for sensor in self.sensors]

    def suspects(self, row: np.ndarray) -> list[str]:
        """The sensors that stand out in a row at all, with the one that does most for its score first."""
        squares = self._squares(row)
        order = np.lexsort((-squares, -self._weighed(self.contributions(row[None])[0], row)))
        return [self.sensors[number] for number in order if squares[number]]

    def _reason(self, parts: np.ndarray, rows: np.ndarray, machine: str) -> Reason:
        parts = self._weighed(parts, rows[0]) ** 2  # every sensor adds a little; squaring lets the leading ones show
        parts = parts if parts.any() else self._squares(rows.mean(axis=0)) + 1e-12
        return Reason.of(
            dict(zip(self.sensors, parts, strict=True)), lambda sensor: self.model.symptom(sensor, rows, machine)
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


def explainer_of(model: Model) -> Explainer | None:
    return None if model.detector.bags_only else Explainer(model)
