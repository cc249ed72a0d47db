"""Which sensors raise a row's score, and by which columns. It asks only for scores, so it serves every method."""

from typing import NamedTuple

import numpy as np

from pumacli.alerts.departures import GROSS, NOTABLE
from pumacli.expected.views.swing import Swing
from pumacli.model.model import Model
from pumacli.model.scorers.base import Scorer
from pumacli.windows.features.feature import Feature
from pumacli.windows.statistics import Kind

FEWEST_TRIED, MOST_TRIED = 3, 12  # of a row's most deviant sensors
PROBES = np.array([-64, -16, -8, -4, -2, 0, 2, 4, 8, 16, 64])  # standard deviations, at which a column is tried
CELLS_AT_ONCE = 2**22


class Suspect(NamedTuple):
    """`weight` is what a sensor adds to the score of a usual row, times its largest deviation, which is its `size`.

    That row then has this `probability`. `move` is its change since the last window, in standard deviations.
    """

    sensor: str
    weight: float
    probability: float
    size: float
    move: float


class InputCell(NamedTuple):
    """One of the model's inputs, with its value in a row."""

    feature: Feature
    deviation: float


class Blame:
    """Takes rows of the inputs of a model that scores single rows. In those, 0 is as usual."""

    def __init__(self, model: Model, scorer: Scorer | None = None) -> None:
        self.model, self.scorer = model, scorer or model.detector.scorer
        self.sensors, self.owner = np.unique([feature.sensor for feature in model.inputs], return_inverse=True)
        self._by_sensor = np.argsort(self.owner, kind="stable")
        self._firsts = np.searchsorted(self.owner[self._by_sensor], np.arange(len(self.sensors)))
        self._is_change = np.array(
            [one.kind is Kind.CHANGE if model.scaling else one.statistic == Swing.name for one in model.inputs]
        )
        self._responses: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def on(self, machine: str) -> "Blame":
        """Returns the blame for this machine, whose scorer may have answers of its own."""
        scorer = self.scorer.on(machine)
        return self if scorer is self.scorer else Blame(self.model, scorer)

    def _gains(self, x: np.ndarray, rows: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Returns the scores of these rows, each with only the sensor of that number."""
        parts = np.array_split(np.arange(len(rows)), len(rows) * x.shape[1] // CELLS_AT_ONCE + 1)
        return np.concatenate(
            [self.scorer.score(x[rows[some]] * (self.owner == numbers[some, None])) for some in parts]
        )

    def suspects(self, x: np.ndarray) -> list[list[Suspect]]:
        """Returns for each row the sensors that stand out, with the one that adds most first."""
        if not len(x):
            return []
        sizes = np.maximum.reduceat(np.abs(x[:, self._by_sensor]), self._firsts, axis=1)
        rank = np.argsort(np.argsort(-sizes, axis=1, kind="stable"), axis=1)
        is_tried = (sizes > 0) & ((rank < FEWEST_TRIED) | ((sizes >= NOTABLE) & (rank < MOST_TRIED)))
        usual = self.scorer.score(np.zeros((1, x.shape[1])))[0]
        scores = np.full(sizes.shape, usual)
        scores[is_tried] = self._gains(x, *np.nonzero(is_tried))
        probabilities = np.where(is_tried, self.model.instance(scores), sizes >= GROSS)
        # Scores level off, and a faulty sensor makes those that it explains look nearly as wrong. But they stay put.
        moves = np.maximum.reduceat(np.abs(x * self._is_change)[:, self._by_sensor], self._firsts, axis=1)
        weights = (np.maximum(scores - usual, 0) + 1e-9) * (sizes + moves)
        found: list[list[Suspect]] = [[] for _ in x]
        rows, numbers = np.nonzero(is_tried | (sizes >= GROSS))
        order = np.argsort(-weights[rows, numbers], kind="stable")
        cells = (one[rows[order], numbers[order]].tolist() for one in (weights, probabilities, sizes, moves))
        for row, *suspect in zip(rows[order].tolist(), self.sensors[numbers[order]].tolist(), *cells, strict=True):
            found[row].append(Suspect(*suspect))
        return found

    def _response(self, sensor: str) -> tuple[np.ndarray, np.ndarray]:
        """Returns the sensor's columns, and the score that each alone gives at each of the `PROBES`."""
        if sensor not in self._responses:
            columns = np.flatnonzero(self.sensors[self.owner] == sensor)
            rows = np.kron(columns[:, None] == np.arange(len(self.owner)), PROBES[:, None])
            scores = self.scorer.score(rows.astype(np.float64)).reshape(len(columns), -1)
            self._responses[sensor] = columns, scores + 1e-6 * np.abs(PROBES)  # of equals, the larger deviation
        return self._responses[sensor]

    def channel(self, sensor: str, row: np.ndarray) -> InputCell:
        """Returns the sensor's input that adds most to a row's score."""
        columns, scores = self._response(sensor)
        place = np.interp(row[columns], PROBES, np.arange(len(PROBES)))
        column = columns[(scores * np.maximum(1 - np.abs(place[:, None] - np.arange(len(PROBES))), 0)).sum(1).argmax()]
        return InputCell(self.model.inputs[column], float(row[column]))
