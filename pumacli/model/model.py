"""A trained model, and the probabilities that it gives."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np

from pumacli.alerts.policy import AlertPolicy
from pumacli.alerts.reasons import Explainer, Symptom
from pumacli.alerts.signs import LoggedFaults
from pumacli.bags import Bags, Scores
from pumacli.errors import counted
from pumacli.features.feature import Feature, Kind, sensors_of
from pumacli.features.featuriser import is_running
from pumacli.model.lookback import Band, Lookback, band_column
from pumacli.model.recalibration import Recalibration, on_latest_scales
from pumacli.model.record import TrainingRecord
from pumacli.model.routines import Routines
from pumacli.model.scaling import Scaling
from pumacli.model.scorers.base import require, sigmoid
from pumacli.model.scorers.combined import TailScale
from pumacli.model.scorers.detector import Detector
from pumacli.table import Table, as_slice
from pumacli.windows.recipe import Recipe

PLAIN_LOGITS = 15.0


@dataclass(frozen=True)
class Calibration:
    """Scores to probabilities, at one level, and the probability at which that level alerts, at each sensitivity."""

    scale: TailScale | None = None
    slope: float = 1.0
    intercept: float = 0.0
    threshold: float = 0.5
    low_sensitivity: float = 0.75
    high_sensitivity: float = 0.25

    def __post_init__(self) -> None:
        require(self.slope > 0 and 0 <= self.threshold <= 1, "a calibration rises, and its threshold is a probability")

    def at(self, sensitivity: str) -> float:
        return {"low": self.low_sensitivity, "normal": self.threshold, "high": self.high_sensitivity}[sensitivity]

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        logits = self.slope * (self.scale(scores) if self.scale else scores) + self.intercept
        # Far out, logits grow only slowly, so that probabilities never round to 0 or 1 and ranks survive.
        plain = np.clip(logits, -PLAIN_LOGITS, PLAIN_LOGITS)
        with np.errstate(invalid="ignore"):
            return sigmoid(plain + np.sign(logits) * np.log1p(np.abs(logits - plain)))


@dataclass(frozen=True)
class Model:
    """A trained model: what it reads, how it scores, and when it alerts.

    Attributes:
        sensors: The names of the sensors that it reads.
        threshold: The probability at which it alerts.
        training: The method, the prior, the verdict and the rest of what `puad info` shows.
        format: That of the file from which it was read, if any.
    """

    features: list[str]
    recipe: Recipe | None
    scaling: Scaling
    detector: Detector
    instance: Calibration
    bag: Calibration
    flat_limits: np.ndarray  # for each of the recipe's sensors, the flat windows in a row that mean frozen; 0 for never
    training: TrainingRecord
    policy: AlertPolicy
    routines: Routines | None = None
    recalibrations: list[Recalibration] = field(default_factory=list)
    lookback: Lookback | None = None
    logged_faults: LoggedFaults | None = None
    fingerprint: str = ""  # of the file that it was read from
    format: int | None = None
    retired: tuple[str, ...] = ()  # sensors that are expected to have no readings; for one run, and not stored

    def __post_init__(self) -> None:
        require(len(self.features) == self.scaling.centre.shape[1], "each feature is scaled")
        require(
            len(self.flat_limits) == len(self.recipe.sensors if self.recipe else ()), "each sensor has a flat limit"
        )

    def __repr__(self) -> str:
        training, recipe = self.training, self.recipe
        reads = f"{counted(len(recipe.sensors), 'sensor')}, {recipe.grid_text()}" if recipe else ""
        return (
            f"<Model {training.method}: {reads or counted(len(self.features), 'feature')}; "
            f"trained on {counted(training.bags, 'bag')}, {training.flagged_bags:,} flagged; "
            f"threshold {self.threshold:.3g}>"
        )

    @property
    def threshold(self) -> float:
        """Of the finest level that it scores."""
        return (self.bag if self.detector.bags_only else self.instance).threshold

    @cached_property
    def inputs(self) -> list[Feature]:
        """What each column that the scorer sees shows."""
        return [*map(Feature.named, self.features), *(self.lookback.features if self.lookback else ())]

    @property
    def history(self) -> int:
        """How many rows before a row its probability and status may depend on."""
        steps = sum(step.history for step in (self.routines, self.lookback) if step)
        return max(int(self.flat_limits.max(initial=0)), steps)

    @cached_property
    def columns(self) -> list[str]:
        """Those of a bag table that it reads."""
        needed = (name for step in (self.routines, self.lookback) if step for name in step.needed)
        return list(dict.fromkeys([*self.features, *needed]))

    @property
    def sensors(self) -> Sequence[str]:
        return self.recipe.sensors if self.recipe else sensors_of(self.columns)

    def explainer(self) -> Explainer | None:
        if self.detector.bags_only:
            return None
        return Explainer(self.inputs, self.detector.scorer.score, self._symptom, self._prominence)

    def _prominence(self, row: np.ndarray) -> dict[str, float]:
        return self.lookback.prominence(row[len(self.features) :]) if self.lookback else {}

    def _symptom(self, sensor: str, rows: np.ndarray, machine: str) -> Symptom:
        width, row = len(self.features), rows.mean(axis=0)
        if self.lookback and (symptom := self.lookback.symptom(sensor, rows[0, width:])):
            return symptom
        own = {i: feature for i, feature in enumerate(self.inputs[:width]) if feature.sensor == sensor}
        levels, spreads = ([i for i in own if own[i].kind is kind] for kind in (Kind.LEVEL, Kind.SPREAD))
        level, spread = (row[numbers].mean() if numbers else 0.0 for numbers in (levels, spreads))
        if abs(spread) > 3 * abs(level):
            return Symptom("erratic" if spread > 0 else "flat")
        word = "high" if level > 0 else "low"
        # Only a mean that was read, and that lies on the same side, bears out the word.
        shown = [i for i in levels if own[i].statistic in ("mean", "") and rows[0, i] * level > 0]
        return (
            Symptom(word, *self.scaling.value_and_centre(shown[0], rows[0, shown[0]], machine))
            if shown
            else Symptom(word)
        )

    def _machines(self, table: Table, history: int) -> Iterator[tuple[str, Table, int, np.ndarray | slice]]:
        """Each machine's running rows, as the model takes them.

        With the number of them that lie in the table's first `history` rows, and the others' places after those.
        """
        running = is_running(table)
        machines, table = table.machines(), table.select("start", "end", "readings", *self.columns)
        for machine, rows in machines:
            rows = rows[running[rows]]
            if (is_new := rows >= history).any():
                own = on_latest_scales(table.take(as_slice(rows)), machine, self.recalibrations)
                own = self.routines(own) if self.routines else own
                yield machine, own, int(is_new.argmax()), as_slice(rows[is_new] - history)

    def scorer_inputs(self, table: Table, history: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """(rows, inputs) for the rows after the first `history`, and a mask of the features that were imputed."""
        x = np.zeros((len(table) - history, len(self.inputs)))
        imputed = np.zeros((len(x), len(self.features)), dtype=bool)
        for machine, own, past, places in self._machines(table, history):
            features, first = own.matrix(self.features, slice(past, None)), len(self.features)
            x[places, :first] = self.scaling(features, machine)
            imputed[places] = np.isnan(features)
            for block in self.lookback(own, machine, past) if self.lookback else ():
                x[places, first : first + len(block)] = block.T
                first += len(block)
        return x, imputed

    def bands(self, table: Table, history: int = 0) -> Table:
        """For plots of the same rows: each part of each `Band`, in the column that `band_column` names."""
        columns: dict[str, np.ndarray] = defaultdict(lambda: np.full(len(table) - history, np.nan))
        if self.lookback:
            for machine, own, past, places in self._machines(table, history):
                sensors, bands = self.lookback.bands(own, machine)
                for (view, band), part, (number, sensor) in product(bands.items(), Band._fields, enumerate(sensors)):
                    columns[band_column(sensor, view, part)][places] = getattr(band, part)[number, past:]
        return Table(dict(columns))

    def probabilities(self, bags: Bags) -> Scores:
        """`bags.x` is from `scorer_inputs`."""
        scores = self.detector.score(bags)
        return Scores(self.instance(scores.instance), self.bag(scores.bag))
