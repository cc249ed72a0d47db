"""Each sensor's expected level, given the other sensors, their last few windows, and the calendar."""

from dataclasses import dataclass

import numpy as np

from pumacli.features import trailing
from pumacli.model.scorers.base import require


@dataclass(frozen=True)
class Terms:
    """What each sensor offers the regression: its level, a bend at each of `knots`, and a mean over each of `lags`.

    Levels are first kept between `lowest` and `highest`, so that one wild sensor cannot upset the others without limit.
    """

    lowest: np.ndarray
    highest: np.ndarray
    knots: np.ndarray
    lags: list[int]

    @property
    def per_sensor(self) -> int:
        return 1 + len(self.knots) + len(self.lags)

    def __call__(self, levels: np.ndarray, position: np.ndarray) -> np.ndarray:
        """(sensors, windows) -> (sensors * per_sensor, windows), sensor by sensor. NaN where a sensor is missing."""
        levels = np.clip(levels, self.lowest[:, None], self.highest[:, None])
        bends = [np.maximum(levels - knot[:, None], 0) for knot in self.knots]
        recent = [np.where(np.isnan(levels), np.nan, trailing.means(levels, position, lag)) for lag in self.lags]
        return np.stack([levels, *bends, *recent], axis=1).reshape(-1, len(position))


@dataclass(frozen=True)
class Regression:
    """`weights` is (sensors, terms), with 0 for a sensor's own terms. `precision` serves to impute missing terms."""

    mean: np.ndarray
    precision: np.ndarray
    weights: np.ndarray
    intercept: np.ndarray

    def __post_init__(self) -> None:
        terms = len(self.mean)
        require(self.precision.shape == (terms, terms), "each term has a precision")
        require(self.weights.shape == (len(self.intercept), terms), "each sensor has weights")

    def expected(self, terms: np.ndarray) -> np.ndarray:
        """(terms, windows) -> (sensors, windows)."""
        return self.intercept[:, None] + self.weights @ self._imputed(terms - self.mean[:, None])

    def _imputed(self, centred: np.ndarray) -> np.ndarray:
        """A dead sensor takes the value that the others imply. Its usual one would make them look odd at full load."""
        missing = np.isnan(centred)
        centred[missing] = 0
        alike: dict[bytes, list[int]] = {}
        for window in np.flatnonzero(missing.any(axis=0)).tolist():
            alike.setdefault(missing[:, window].tobytes(), []).append(window)
        for windows in alike.values():
            lacking = np.flatnonzero(missing[:, windows[0]])
            rows = self.precision[lacking].astype(np.float64)
            centred[lacking[:, None], windows] = -np.linalg.solve(rows[:, lacking], rows @ centred[:, windows])
        return centred
