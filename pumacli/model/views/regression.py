"""Each sensor's expected level, given the other sensors, their last few windows, and the calendar."""

from dataclasses import dataclass

import numpy as np

from pumacli.features import trailing
from pumacli.model.scorers.base import require


@dataclass(frozen=True)
class Blocks:
    """A square matrix over the sensors that is 0 between `groups`. It has one of `matrices` for each."""

    groups: list[np.ndarray]
    matrices: list[np.ndarray]

    def __matmul__(self, values: np.ndarray) -> np.ndarray:
        product = np.zeros(values.shape)
        for group, matrix in zip(self.groups, self.matrices, strict=True):
            product[group] = matrix @ values[group]
        return product


@dataclass(frozen=True)
class Terms:
    """What each sensor offers the regression: its level, a bend at each of `knots`, and a mean over each of `lags`.

    Levels are first kept between `lowest` and `highest`, the range of training. Beyond that there are only `slopes`,
    (sensors, sensors), of the straight lines that fit best.
    """

    lowest: np.ndarray
    highest: np.ndarray
    knots: np.ndarray
    lags: list[int]
    slopes: np.ndarray | Blocks

    @property
    def per_sensor(self) -> int:
        return 1 + len(self.knots) + len(self.lags)

    def __call__(self, levels: np.ndarray, position: np.ndarray) -> np.ndarray:
        """(sensors, windows) -> (sensors * per_sensor, windows), sensor by sensor. NaN where a sensor is missing."""
        levels = np.clip(levels, self.lowest[:, None], self.highest[:, None])
        bends = [np.maximum(levels - knot[:, None], 0) for knot in self.knots]
        recent = [np.where(np.isnan(levels), np.nan, trailing.means(levels, position, lag)) for lag in self.lags]
        return np.stack([levels, *bends, *recent], axis=1).reshape(-1, len(position))

    def residuals(self, levels: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """Where other sensors leave the range of training, a sensor may follow them in a straight line, or not at all.

        So a record load or a hot summer is no fault, and one wild sensor does not make the others look wrong.
        """
        beyond = np.nan_to_num(levels - np.clip(levels, self.lowest[:, None], self.highest[:, None]))
        onward = self.slopes @ beyond
        residuals = levels - expected
        return residuals - np.clip(residuals, np.minimum(onward, 0), np.maximum(onward, 0))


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


@dataclass(frozen=True)
class GroupedRegression:
    """For a wide plant: a sensor is explained by its own group alone. Each sensor has one term."""

    groups: list[np.ndarray]
    regressions: list[Regression]

    def expected(self, terms: np.ndarray) -> np.ndarray:
        sensors = sum(map(len, self.groups))
        expected = np.zeros((sensors, terms.shape[1]))
        for group, regression in zip(self.groups, self.regressions, strict=True):
            expected[group] = regression.expected(terms_of(group, terms, sensors))
        return expected


def terms_of(group: np.ndarray, terms: np.ndarray, sensors: int) -> np.ndarray:
    """Those of its sensors, and then those that are no sensor's."""
    return np.vstack([terms[group], terms[sensors:]])
