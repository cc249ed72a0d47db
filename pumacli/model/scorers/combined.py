"""Scorers made of other scorers, and the one scale on which different scorers can be compared."""

from dataclasses import dataclass, replace

import numpy as np

from pumacli.core.errors import require
from pumacli.core.numeric import arcsinh, logit
from pumacli.model.scorers.base import Scorer

TAIL_KNOTS = 96


@dataclass(frozen=True)
class TailScale:
    """Turns a score into a rarity: -log of how often reference rows scored as high. 4.6 is one in a hundred.

    Past the highest reference score it goes on rising, by `rise` times the logarithm, in units of `spread`.
    """

    knots: np.ndarray
    rarities: np.ndarray
    spread: float
    rise: float = 2.0

    def __post_init__(self) -> None:
        require(self.knots.shape == self.rarities.shape and len(self.knots), "each knot has a rarity")
        require(
            (np.diff(self.knots) > 0).all() and (np.diff(self.rarities) >= 0).all() and self.spread > 0, "a scale rises"
        )

    @classmethod
    def fit(cls, reference: np.ndarray, run_length: int = 1) -> "TailScale":
        """Fits the scale to reference scores. If they come in runs, as averages do, nothing is rarer than one run."""
        ordered, size = np.sort(reference), len(reference)
        from_top = (
            np.concatenate([np.geomspace(1, size, TAIL_KNOTS), np.linspace(1, size, TAIL_KNOTS // 4)])
            .round()
            .astype(int)
        )
        knots = np.unique(ordered[size - from_top])
        middle_rank = (np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")) / 2
        spread = ordered[-1] - ordered[int(0.9 * size)] or np.ptp(ordered) or 1.0
        return cls(knots, -np.log((size - middle_rank + run_length) / (size + run_length)), float(spread))

    def with_steep_tail(self) -> "TailScale":
        """Returns the scale that leaves its highest reference score as steeply as it came through their top tenth."""
        return replace(self, rise=max(self.rarities[-1] - np.log(10), self.rise))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        above = np.log1p(np.maximum(scores - self.knots[-1], 0) / self.spread)
        below = np.log1p(np.maximum(self.knots[0] - scores, 0) / self.spread)
        return np.interp(scores, self.knots, self.rarities) + self.rise * above - 0.01 * below


@dataclass(frozen=True)
class Blend(Scorer):
    """A weighted sum of scorers, each on its own tail scale."""

    members: list[Scorer]
    scales: list[TailScale]
    weights: np.ndarray

    def __post_init__(self) -> None:
        require(len(self.members) == len(self.scales) == len(self.weights) > 0, "each member has a scale and a weight")

    def score_block(self, x: np.ndarray) -> np.ndarray:
        return self.weights @ _tails(self.members, self.scales, x)


def _tails(members: list[Scorer], scales: list[TailScale], x: np.ndarray) -> np.ndarray:
    """Returns each member's rarities, (members, rows)."""
    return np.array([scale(member.score_block(x)) for member, scale in zip(members, scales, strict=True)])


@dataclass(frozen=True)
class OnTails(Scorer):
    """A scorer whose features are other scorers, each on its own tail scale."""

    members: list[Scorer]
    scales: list[TailScale]
    inner: Scorer

    def __post_init__(self) -> None:
        require(len(self.members) == len(self.scales) > 0, "each member has a scale")

    def score_block(self, x: np.ndarray) -> np.ndarray:
        return self.inner.score_block(_tails(self.members, self.scales, x).T)


@dataclass(frozen=True)
class Affine(Scorer):
    inner: Scorer
    slope: float
    intercept: float

    def score_block(self, x: np.ndarray) -> np.ndarray:
        return self.slope * self.inner.score_block(x) + self.intercept


@dataclass(frozen=True)
class LogOdds(Scorer):
    """The logit of a scorer that gives probabilities."""

    inner: Scorer

    def score_block(self, x: np.ndarray) -> np.ndarray:
        return logit(np.clip(self.inner.score_block(x), 1e-4, 1 - 1e-4))


@dataclass(frozen=True)
class Softened(Scorer):
    """A scorer that reads the inverse hyperbolic sine of each feature, so that no outlier rules a distance."""

    inner: Scorer

    def score_block(self, x: np.ndarray) -> np.ndarray:
        return self.inner.score_block(arcsinh(x))


@dataclass(frozen=True)
class FirstColumns(Scorer):
    """A scorer that was fitted on the table's features alone, and so skips the columns of the views."""

    inner: Scorer
    count: int

    def score_block(self, x: np.ndarray) -> np.ndarray:
        return self.inner.score_block(x[:, : self.count])


@dataclass(frozen=True)
class Chosen(Scorer):
    """A scorer that reads only some `columns`."""

    inner: Scorer
    columns: np.ndarray

    def score_block(self, x: np.ndarray) -> np.ndarray:
        return self.inner.score_block(x.T[self.columns].T)


@dataclass(frozen=True)
class Either(Blend):
    """A blend that is high when any one member is: the log of the weighted mean of exponentials."""

    def score_block(self, x: np.ndarray) -> np.ndarray:
        return self.of_rarities(_tails(self.members, self.scales, x))

    def of_rarities(self, rarities: np.ndarray) -> np.ndarray:
        """Returns each row's score from its members' rarities, (members, rows)."""
        return np.logaddexp.reduce(rarities + np.log(self.weights)[:, None])
