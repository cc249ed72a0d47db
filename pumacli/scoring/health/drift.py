"""Signs that a machine's readings are no longer like those of training, gathered over as many runs as it takes."""

from dataclasses import dataclass

import numpy as np

from pumacli.errors import listing
from pumacli.features.feature import level_columns
from pumacli.log import log
from pumacli.model.model import Model
from pumacli.scoring.rows import Scored

FAR_DEVIATIONS, MOST = 4.0, 0.7
FEWEST_ROWS, RECENT_SPANS = 24, 4
RATE_FACTOR = 2


def _enough_rows(model: Model) -> int:
    return max(FEWEST_ROWS, model.recipe.history if model.recipe else 0)


def _signs(model: Model, part: Scored) -> np.ndarray:
    """(rows, features + 2): whether each feature is far from its level, the row alerts, and its rate is another."""
    alerting = part.table[model.detector.alert_column] > 0
    other_rate = np.zeros_like(alerting)
    if (usual := model.training.readings) and "readings" in part.levels:
        readings = part.levels["readings"]
        other_rate = (readings * RATE_FACTOR <= usual[0]) | (readings >= usual[1] * RATE_FACTOR)
    far = np.abs(part.x[:, : len(model.features)]) > FAR_DEVIATIONS
    return np.column_stack([far, alerting, other_rate])


@dataclass
class Drift:
    """How many of `rows` showed each sign. `latest` has the signs of a run's last windows, which are yet to count."""

    far: np.ndarray
    rows: int = 0
    alerting: int = 0
    other_rate: int = 0
    latest: np.ndarray | None = None

    @classmethod
    def none(cls, model: Model) -> "Drift":
        return cls(np.zeros(len(model.features), dtype=np.int64))

    def see(self, model: Model, part: Scored) -> None:
        """Of a series only the latest windows count, so that a long past cannot hide how things stand now."""
        scored = np.flatnonzero(~np.isnan(part.table["bag_prob"]))
        if "start" not in part.levels:
            self._count(_signs(model, part.take(scored)))
            return
        recent = RECENT_SPANS * _enough_rows(model)
        signs = _signs(model, part.take(scored[-recent:]))
        self.latest = signs if self.latest is None else np.vstack([self.latest, signs])[-recent:]
        if len(self.latest) == recent:
            self._restart()

    def warn(self, model: Model, entity: str) -> None:
        """Judges once there is enough to judge by, and then counts anew."""
        if self.latest is not None:
            self._count(self.latest)
            self.latest = None
        if self.rows < _enough_rows(model):
            return
        if complaint := self._complaint(model):
            log.warning(f"{entity}: {complaint}" if entity else complaint)
        self._restart()

    def _count(self, signs: np.ndarray) -> None:
        counts = signs.sum(axis=0)
        self.rows += len(signs)
        self.far = self.far + counts[:-2]
        self.alerting += int(counts[-2])
        self.other_rate += int(counts[-1])

    def _restart(self) -> None:
        self.far, self.rows, self.alerting, self.other_rate = np.zeros_like(self.far), 0, 0, 0

    def _complaint(self, model: Model) -> str | None:
        lately, counts = f"most of the last {self.rows:,} windows", dict(zip(model.features, self.far, strict=True))
        if model.training.readings and self.other_rate > MOST * self.rows:
            low, high = model.training.readings
            usual = f"{low:,}" if low == high else f"{low:,} to {high:,}"
            return (
                f"the logging rate has changed: {lately} hold far more or fewer readings than the {usual} of training, "
                "which shifts their spread and extremes. Export at the old rate, or retrain."
            )
        if far := [sensor for sensor, name in level_columns(counts).items() if counts[name] > MOST * self.rows]:
            return (
                f"{listing(far)} drifted: far from the training level in {lately}. "
                "If that is the new normal and no fault, it is time to retrain."
            )
        if self.alerting > MOST * self.rows:
            return f"{lately} alert, so a new fault would not stand out. If this is the new normal, retrain."
        return None
