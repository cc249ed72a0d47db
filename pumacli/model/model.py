"""A trained model, and the probabilities that it gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pumacli.core.bags import Bags, Scores
from pumacli.core.errors import counted, require
from pumacli.core.numeric import sigmoid
from pumacli.core.table import PEERS, Table, as_slice
from pumacli.core.text import html_table
from pumacli.expected.sensors.limits import Limit, SignsOfRunning, Tolerance, limits_of, tolerances_of
from pumacli.expected.sensors.preprocessor import Preprocessor
from pumacli.expected.sensors.recalibrated import Recalibration, on_latest_scales
from pumacli.expected.views.basis import Observed
from pumacli.expected.views.expected import BAND_DEVIATIONS, USUAL, Band, Expected
from pumacli.expected.views.references import Accepted
from pumacli.expected.views.views import Views
from pumacli.model.logged_faults import LoggedFaults
from pumacli.model.policy import AlertPolicy
from pumacli.model.record import TrainingRecord
from pumacli.model.scaling import Scaling
from pumacli.model.scorers.combined import TailScale
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.guarded import Bounds
from pumacli.model.summary import summary_rows
from pumacli.windows.features.feature import Feature, level_columns, sensors_of
from pumacli.windows.features.featuriser import running_rows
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


class Inputs(NamedTuple):
    """`x` is what the scorer sees, (rows, inputs). `imputed` is a mask of the features that were missing.

    `observed` has what the views made of each machine's running windows, and `place` each row's number among those.
    """

    x: np.ndarray
    imputed: np.ndarray
    expected: Expected
    observed: dict[str, Observed]
    place: np.ndarray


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
    scaling: Scaling | None  # None where the scorer reads the views alone
    detector: Detector
    instance: Calibration
    bag: Calibration
    flat_limits: np.ndarray  # for each of the recipe's sensors, the flat windows in a row that mean frozen; 0 for never
    training: TrainingRecord
    policy: AlertPolicy
    preprocessor: Preprocessor | None = None
    recalibrations: list[Recalibration] = field(default_factory=list)
    views: Views | None = None
    bounds: Bounds | None = None  # two windows in a row beyond them are told, whatever their probability
    logged_faults: LoggedFaults | None = None
    accepted: Accepted | None = None
    usual_gaps: np.ndarray | None = None  # a mask, (hours of the week, the recipe's sensors)
    signs_of_running: SignsOfRunning | None = None
    fingerprint: str = ""  # of the file that it was read from
    format: int | None = None
    retired: tuple[str, ...] = ()  # sensors that are expected to have no readings; for one run, and not stored

    def __post_init__(self) -> None:
        is_scaled = self.scaling and len(self.features) == self.scaling.centre.shape[1]
        require(is_scaled if self.scaling else self.views, "each feature is scaled")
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

    def _repr_html_(self) -> str:
        """Returns its summary as a table, for a notebook."""
        verdict = self.training.verdict
        said = " ".join(filter(None, [*verdict.sentences(), verdict.warning()]))
        return html_table([*summary_rows(self).items(), ("verdict", f"{verdict.word}. {said}")])

    @property
    def threshold(self) -> float:
        """The threshold of the finest level that it scores."""
        return (self.bag if self.detector.bags_only else self.instance).threshold

    @property
    def data_id(self) -> str:
        """The id of the asset that it was trained on, or the file's fingerprint if its record has none."""
        return self.training.data_id or self.fingerprint

    @property
    def bag_windows(self) -> int:
        """The time scale of its views, or else the windows in a bag."""
        if self.views:
            return self.views.basis.bag
        return self.recipe.bag // self.recipe.window if self.recipe else 1

    @property
    def machines(self) -> list[str]:
        """The names of the machines that it was trained on."""
        fitted = self.views.basis if self.views else self.scaling
        return [machine for machine in fitted.machines if machine] if fitted else []

    @property
    def scaled_features(self) -> list[str]:
        """The features that the scorer sees, ahead of any views' columns."""
        return self.features if self.scaling else []

    @cached_property
    def inputs(self) -> list[Feature]:
        """What each column that the scorer sees shows."""
        return [*map(Feature.named, self.scaled_features), *(self.views.features if self.views else ())]

    @property
    def history(self) -> int:
        """How many rows before a row its probability and status may depend on."""
        steps = sum(step.history for step in (self.preprocessor, self.views) if step)
        return max(int(self.flat_limits.max(initial=0)), steps)

    @cached_property
    def columns(self) -> list[str]:
        """The columns of a bag table that it reads. The peers' are worked out from them."""
        needed = (name for step in (self.preprocessor, self.views) if step for name in step.needed)
        limited = (name for limit in self.limits for name in limit.columns)
        return [name for name in dict.fromkeys([*self.features, *needed, *limited]) if not name.startswith(PEERS)]

    @cached_property
    def _peers_columns(self) -> list[str]:
        return self.views.basis.sources.peers if self.views else []

    @cached_property
    def peers(self) -> list[str]:
        """The sensors that it holds against the other machines'."""
        sensors = (name.removeprefix(PEERS) for name in self._peers_columns)
        return [sensor for sensor in sensors if sensor not in self.retired]

    @cached_property
    def limits(self) -> list[Limit]:
        return limits_of(self.training.options.limit, self.recipe.sensors if self.recipe else ())

    @cached_property
    def tolerances(self) -> dict[str, Tolerance]:
        return tolerances_of(self.training.options.tolerance, self.judged)

    @property
    def sensors(self) -> Sequence[str]:
        return self.recipe.sensors if self.recipe else sensors_of(self.columns)

    @property
    def counters(self) -> Sequence[str]:
        return self.preprocessor.counters if self.preprocessor else ()

    @cached_property
    def judged(self) -> list[str]:
        """The sensors of which it expects a level."""
        return self.views.sensors if self.views else list(level_columns(self.features))

    @cached_property
    def judged_number(self) -> dict[str, int]:
        return {sensor: number for number, sensor in enumerate(self.judged)}

    def _machines(self, table: Table, history: int) -> Iterator[tuple[str, Table, int, np.ndarray | slice]]:
        """Yields each machine's name and running rows, on its sensors' latest scales.

        With the number of them that lie in the table's first `history` rows, and the others' places after those.
        """
        peers = {name: table.columns.get(name, np.full(len(table), np.nan)) for name in self._peers_columns}
        needed = table.select("start", "end", "readings", *self.columns).with_columns(**peers)
        for machine, rows in running_rows(table):
            is_new = rows >= history
            if is_new.any():
                own = on_latest_scales(needed.take(as_slice(rows)), machine, self.recalibrations)
                yield machine, own, int(is_new.argmax()), as_slice(rows[is_new] - history)

    def _preprocessed(self, read: Table, machine: str) -> Table:
        return self.preprocessor(read, machine) if self.preprocessor else read

    def observe(self, table: Table, machine: str) -> Observed:
        """Returns the levels and residuals of one machine's running rows, of which there must be some."""
        [(_, read, _, _)] = self._machines(table, history=0)
        return self._observed(self._preprocessed(read, machine), machine)

    def _observed(self, own: Table, machine: str) -> Observed:
        assert self.views is not None
        slack = self.preprocessor.steady.slack(machine) if self.preprocessor else {}
        return replace(self.views.observe(own, machine), slack=slack)

    def scorer_inputs(self, table: Table, history: int = 0) -> Inputs:
        """Returns what the scorer sees of the rows after the first `history`."""
        x = np.zeros((len(table) - history, len(self.inputs)), order="F")
        width = len(self.scaled_features)
        imputed = np.zeros((len(x), width), dtype=bool, order="F")
        expected = Expected.unknown(len(x), len(self.judged))
        observed, place = {}, np.zeros(len(x), dtype=np.int64)
        for machine, read, past, rows in self._machines(table, history):
            own = self._preprocessed(read, machine)
            inputs = x[rows] if isinstance(rows, slice) else np.empty((len(rows), x.shape[1]), order="F")
            place[rows] = np.arange(past, len(own))
            if self.scaling:
                features = own.matrix(self.features, slice(past, None))
                self.scaling(features, machine, out=inputs[:, :width])
                imputed[rows] = np.isnan(features)
            if self.views:
                observed[machine] = self._observed(own, machine)
                found = self.views(observed[machine], inputs[:, width:])
            else:
                found = self._usual(features, machine)
            self._show_steady_sensors(found.level, read, machine, past)
            x[rows], expected[rows] = inputs, found  # NumPy copies nothing where a slice is given its own cells
        return Inputs(x, imputed, expected, observed, place)

    def _show_steady_sensors(self, level: Band, read: Table, machine: str, past: int) -> None:
        """Puts a resting sensor's true readings into `level`, and widens its band to take them in.

        It was scored as if at its steady value.
        """
        if not self.preprocessor:
            return
        for sensor, steady, dead_band, readings in self.preprocessor.steady_sensors(read, machine):
            if sensor in self.judged:
                i = self.judged_number[sensor]
                rests = level.reading[:, i] == steady
                level.reading[rests, i] = readings[past:][rests]
                level.spread[rests, i] = np.maximum(level.spread[rests, i], dead_band / BAND_DEVIATIONS)

    def _usual(self, features: np.ndarray, machine: str) -> Expected:
        """Returns what a model without views expects: each sensor's usual level."""
        assert self.scaling is not None
        columns = [self.features.index(name) for name in level_columns(self.features).values()]
        level = Band(*(values[:, columns] for values in (features, *self.scaling.usual(features, machine))))
        return Expected(level, Band.unknown(*level.reading.shape), np.full(level.reading.shape, USUAL, dtype=object))

    def probabilities(self, bags: Bags, machine: str = "") -> Scores:
        """Returns the probabilities of rows and bags. `bags.x` is from `scorer_inputs`."""
        scores = replace(self.detector, scorer=self.detector.scorer.on(machine)).score(bags)
        return Scores(self.instance(scores.instance), self.bag(scores.bag))
