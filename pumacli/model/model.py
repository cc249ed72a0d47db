"""A trained model, and the probabilities that it gives."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pumacli.bags import Bags, Scores
from pumacli.model.scaling import Scaling
from pumacli.model.scorers.base import require, sigmoid
from pumacli.model.scorers.combined import TailScale
from pumacli.model.scorers.detector import Detector
from pumacli.windows.recipe import Recipe

PLAIN_LOGITS = 15.0


@dataclass(frozen=True)
class Calibration:
    """Scores to probabilities, at one level, and the probability at which that level alerts."""

    scale: TailScale | None = None
    slope: float = 1.0
    intercept: float = 0.0
    threshold: float = 0.5

    def __post_init__(self) -> None:
        require(self.slope > 0 and 0 <= self.threshold <= 1, "a calibration rises, and its threshold is a probability")

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        logits = self.slope * (self.scale(scores) if self.scale else scores) + self.intercept
        # Far out, logits grow only slowly, so that probabilities never round to 0 or 1 and ranks survive.
        plain = np.clip(logits, -PLAIN_LOGITS, PLAIN_LOGITS)
        with np.errstate(invalid="ignore"):
            return sigmoid(plain + np.sign(logits) * np.log1p(np.abs(logits - plain)))


@dataclass(frozen=True)
class Model:
    """`flat_limits` has, for each of the recipe's sensors, the flat windows in a row that mean frozen; 0 for never.

    `training` is the record of how the model came about: method, settings, seed, counts, prior and verdict.
    `fingerprint` is that of the file as it was read, so it stays the same however a later release would write it.
    """

    features: list[str]
    recipe: Recipe | None
    scaling: Scaling
    detector: Detector
    instance: Calibration
    bag: Calibration
    flat_limits: np.ndarray
    training: dict[str, Any]
    fingerprint: str = field(default="", metadata={"stored": False})

    def __post_init__(self) -> None:
        require(len(self.features) == self.scaling.centre.shape[1], "each feature is scaled")
        require(
            len(self.flat_limits) == len(self.recipe.sensors if self.recipe else ()), "each sensor has a flat limit"
        )

    @property
    def threshold(self) -> float:
        """Of the finest level that it scores."""
        return (self.bag if self.detector.bags_only else self.instance).threshold

    def probabilities(self, bags: Bags) -> Scores:
        """`bags.x` is already scaled."""
        scores = self.detector.score(bags)
        return Scores(self.instance(scores.instance), self.bag(scores.bag))
