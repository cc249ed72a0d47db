"""Signs that a machine's readings are no longer like those of training, gathered over as many runs as it takes."""

from dataclasses import dataclass

import numpy as np

from pumacli.errors import listing
from pumacli.log import log
from pumacli.model.model import Model
from pumacli.scoring.rows import ScoredExcerpt
from pumacli.windows.recipe import level_columns

FAR_DEVIATIONS, MOST = 4.0, 0.7
FEWEST_ROWS, RECENT_SPANS = 24, 4
RATE_FACTOR = 2


def _enough_rows(model: Model) -> int:
    return max(FEWEST_ROWS, model.recipe.history if model.recipe else 0)


@dataclass
class Drift:
    """Of the latest `rows`: how many had each feature far from its level, alerted, or were logged at another rate."""

    far: np.ndarray
    rows: int = 0
    alerting: int = 0
    other_rate: int = 0

    def restart(self) -> None:
        self.far, self.rows, self.alerting, self.other_rate = np.zeros_like(self.far), 0, 0, 0

    def see(self, model: Model, part: ScoredExcerpt) -> None:
        """Only the latest rows count, so that a long healthy past cannot hide how things stand now."""
        recent = RECENT_SPANS * _enough_rows(model)
        part = part.take(np.flatnonzero(~np.isnan(part.scored.table["bag_prob"]))[-recent:])
        if len(part.scored.table) == recent:
            self.restart()
        self.rows += len(part.scored.table)
        self.far = self.far + (np.abs(part.scored.x) > FAR_DEVIATIONS).sum(axis=0)
        self.alerting += int(part.scored.table["bag_alert" if model.detector.bags_only else "alert"].sum())
        if (usual := model.training.get("readings")) and "readings" in part.means:
            readings = part.means["readings"]
            self.other_rate += int(((readings * RATE_FACTOR <= usual[0]) | (readings >= usual[1] * RATE_FACTOR)).sum())

    def warn(self, model: Model, entity: str) -> None:
        """Judges once there is enough to judge by, and then counts anew."""
        if self.rows < _enough_rows(model):
            return
        if complaint := self._complaint(model):
            log.warning(f"{entity}: {complaint}" if entity else complaint)
        self.restart()

    def _complaint(self, model: Model) -> str | None:
        lately, counts = f"most of the last {self.rows:,} windows", dict(zip(model.features, self.far, strict=True))
        if self.other_rate > MOST * self.rows:
            low, high = model.training["readings"]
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
