"""A machine's windows, scored again as if the sensors of its findings had no readings."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pumacli.core.timeline import Timeline
from pumacli.expected.views.basis import Observed
from pumacli.expected.views.expected import Expected
from pumacli.model.model import Model


@dataclass(frozen=True)
class ScoredWindows:
    """One machine's, in time order. Each has a probability, and its `place` among any that were `observed`."""

    machine: str
    timeline: Timeline
    probability: np.ndarray
    x: np.ndarray
    imputed: np.ndarray
    expected: Expected
    observed: Observed | None
    place: np.ndarray
    has_times: bool

    def __len__(self) -> int:
        return len(self.probability)

    def take(self, rows: slice) -> "ScoredWindows":
        names = "probability", "x", "imputed", "expected", "place"
        return replace(self, timeline=self.timeline.take(rows), **{name: getattr(self, name)[rows] for name in names})


class Aside:
    """Some `windows`, with some `sensors` set aside. Only those that reach `hold_level` as they are get a new score.

    Of those sensors, the `mended` ones read true again, so they still explain the others.
    """

    def __init__(
        self, model: Model, windows: ScoredWindows, sensors: frozenset[str], mended: frozenset[str], hold_level: float
    ) -> None:
        self.model, self.windows, self.sensors, self.mended = model, windows, sensors, mended
        self.notable = np.flatnonzero(windows.probability >= hold_level)
        self._probabilities: dict[frozenset[str], np.ndarray] = {}

    @cached_property
    def observed(self) -> Observed | None:
        """The windows, and before them as many as their residuals look back on."""
        views, whole, place = self.model.views, self.windows.observed, self.windows.place
        if views is None or whole is None:
            return None
        history = views.history_of(view for view in views.members if view.reads_residuals)
        own = whole.take(slice(max(place[0] - history, 0), place[-1] + 1))
        if not (away := self.sensors - self.mended):
            return own
        return replace(views.basis.observe(own.signals, self.windows.machine, list(away)), slack=own.slack)

    @cached_property
    def _x(self) -> np.ndarray:
        """No sensor is expected to follow those aside."""
        x = self.windows.x.copy(order="F")
        if (away := self.sensors - self.mended) and self.model.views and self.observed:
            self.model.views.renew(x[:, len(self.model.features) :], self.observed, list(away))
        return x

    def inputs(self, rows: np.ndarray | list[int], restored: Collection[str] = ()) -> np.ndarray:
        """The scorer's, in which the sensors aside are as usual, except for those `restored`."""
        if self.sensors <= set(restored):
            return self.windows.x[rows]
        return self._x[rows] * ~self.model.columns_of(self.sensors.difference(restored))

    def probability(self, row: int, restored: frozenset[str] = frozenset()) -> float:
        """Never more than that of the window as it is."""
        if self.sensors <= restored or not len(self.notable):
            return float(self.windows.probability[row])
        if restored not in self._probabilities:
            model, rows, width = self.model, self.notable, len(self.model.features)
            x, probability = self.inputs(rows, restored), self.windows.probability.copy()
            lacking = self.windows.imputed[rows] | model.columns_of(self.sensors - restored)[:width]
            model.scaling.imputed(x[:, :width], lacking)
            probability[rows] = np.minimum(model.instance(model.detector.scorer.score(x)), probability[rows])
            self._probabilities[restored] = probability
        return float(self._probabilities[restored][row])
