"""Each sensor's expected level, given the other sensors, their last few windows, and the calendar."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import bottleneck
import numpy as np

from pumacli.core.errors import require
from pumacli.core.numeric import centre_and_spread, quantile
from pumacli.core.table import PEERS, as_slice
from pumacli.expected.views.signals import Sources
from pumacli.windows import trailing

RIDGE = 0.003
TRIMMED_SHARE = 0.05  # the worst rows are left out of a second fit, since unflagged time holds faults too
FILLED_SHARE = 0.25  # of a term's rows: so few holes are imputed for the second fit, or they would blur every relation
MOST_ROWS = 12_000
MOST_SENSORS_WITH_CURVES = 60
LARGEST_GROUP = 128
KNOTS, LAGS = (0.25, 0.5, 0.75), [3, 12]
LEAST_UNEXPLAINED = 1e-4
HOLE = 3  # windows without a reading, after which a sensor's last few are not known
RELIANT_SHARE = 0.1  # peers explain more than this of the variance that the machine's own sensors leave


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

    @property
    def T(self) -> "Blocks":
        return Blocks(self.groups, [matrix.T for matrix in self.matrices])


@dataclass(frozen=True)
class Terms:
    """What each sensor offers the regression: its level, a bend at each of `knots`, and a mean over each of `lags`.

    Levels are first kept between `lowest` and `highest`, the range of training. Beyond that there are only `slopes`,
    (sensors, sensors), of the straight lines that fit best. With `waits`, a mean counts only once it is whole.
    """

    lowest: np.ndarray
    highest: np.ndarray
    knots: np.ndarray
    lags: list[int]
    slopes: np.ndarray | Blocks
    waits: bool = True

    @property
    def per_sensor(self) -> int:
        return 1 + len(self.knots) + len(self.lags)

    def __call__(self, levels: np.ndarray, position: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Returns the regressors, (terms, windows): sensor by sensor, with NaN for no reading, and then `others`."""
        own = len(levels) * self.per_sensor
        terms = np.empty((own + len(others), len(position)))
        terms[own:] = others
        clipped, *rest = terms[:own].reshape(len(levels), -1, len(position)).swapaxes(0, 1)
        np.clip(levels, self.lowest[:, None], self.highest[:, None], out=clipped)
        for bend, knot in zip(rest, self.knots, strict=False):
            np.maximum(clipped - knot[:, None], 0, out=bend)
        for recent, lag in zip(rest[len(self.knots) :], self.lags, strict=True):
            recent[:] = np.where(np.isnan(clipped), np.nan, trailing.means(clipped, position, lag))
        return terms

    def incomplete(self, levels: np.ndarray, position: np.ndarray) -> np.ndarray:
        """Returns a mask of the sensors' own terms: the means that reach back before a file, or into a gap in readings.

        The few windows that they have would say that the plant has long been as it is now.
        """
        mask, has_reading = np.zeros((len(levels), self.per_sensor, len(position)), dtype=bool), ~np.isnan(levels)
        if self.waits and self.lags:
            resumes = has_reading & (trailing.counts(has_reading, position, HOLE, before=1) == 0)
            for number, lag in enumerate(self.lags, start=1 + len(self.knots)):
                mask[:, number] = trailing.counts(resumes, position, lag - 1) > 0
        return mask.reshape(-1, len(position))

    def residuals(self, levels: np.ndarray, expected: np.ndarray, explaining: np.ndarray) -> np.ndarray:
        """Returns `levels` less `expected`, less what extrapolation explains. `expected` came from `explaining`.

        Where other sensors leave the range of training, a sensor may follow them in a straight line, or not at all.
        So a record load or a hot summer is no fault, and one wild sensor does not make the others look wrong.
        """
        beyond = np.fmax(explaining - self.highest[:, None], 0) + np.fmin(explaining - self.lowest[:, None], 0)
        extrapolated, residuals = self.slopes @ beyond, levels - expected
        return residuals - np.minimum(np.maximum(residuals, np.minimum(extrapolated, 0)), np.maximum(extrapolated, 0))

    def masking_effect(
        self, masked: list[int], centre: np.ndarray, spread: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the residuals' `centre` without the `masked` sensors, and how many times their `spread` grows."""
        moved = np.zeros((len(centre), len(masked)))
        moved[masked, np.arange(len(masked))] = 1
        extrapolated, back = self.slopes @ moved, self.slopes.T @ moved
        inverse = np.linalg.pinv((moved - extrapolated)[masked])
        # What the masked ones explained of another sensor's variance is its squared partial correlation with them.
        growth = 1 / np.clip(1 - (extrapolated @ inverse * back).sum(axis=1), LEAST_UNEXPLAINED, 1)
        growth[masked] = 1
        centre = growth * (centre + extrapolated @ inverse @ centre[masked])
        growth[masked] = np.maximum(inverse.diagonal(), 1)
        # That is the growth of the variance as the fit saw it, with its ridge.
        return centre, np.sqrt(1 + (growth - 1) * (1 + RIDGE / spread**2))


@dataclass(frozen=True)
class PeerReliance:
    """The sensors that have no residual in windows where a machine lacks its peers.

    The regression would impute the peers from the machine itself, and so expect it to read like the average machine.
    Any that does not would alert. `peers` has, for each such sensor, the peers' columns of which it needs one: its own,
    or else any. All go by their numbers.
    """

    peers: dict[int, list[int]]

    @classmethod
    def of(cls, sources: Sources, terms: Terms) -> Self:
        if not sources.peers:
            return cls({})
        number = {sensor: i for i, sensor in enumerate(sources.sensors)}
        peers, slopes = [number[name] for name in sources.peers], terms.slopes @ np.eye(len(number))
        # The squared partial correlation of each sensor with all the peers' columns.
        extrapolated = np.linalg.pinv(np.eye(len(peers)) - slopes[np.ix_(peers, peers)]) @ slopes[peers]
        share = (slopes[:, peers] * extrapolated.T).sum(axis=1)
        needed = {}
        for name, i in number.items():
            if share[i] > RELIANT_SHARE and not name.startswith(PEERS):
                needed[i] = [number[PEERS + name]] if PEERS + name in number else peers
        return cls(needed)

    def blank(self, residuals: np.ndarray, levels: np.ndarray) -> None:
        """Sets to NaN, in place, the residuals that lack their peers. Both arrays are (sensors, windows)."""
        for sensor, peers in self.peers.items():
            residuals[sensor, np.isnan(levels[peers]).all(axis=0)] = np.nan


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
        """Returns the expected levels, (sensors, windows), from (terms, windows)."""
        return self.intercept[:, None] + self.weights @ self.imputed(terms - self.mean[:, None])

    def masking(self, is_masked: np.ndarray, per_sensor: int) -> "Regression":
        """Returns the regression in which the masked terms, which must be given as NaN, explain no other sensor.

        Imputing them would not do: they would be imputed from that sensor too, and so expect whatever it reads.
        """
        if not is_masked.any():
            return self
        precision, weights = self.precision.astype(np.float64), self.weights.copy()
        masked = precision[is_masked]
        marginal = precision - masked.T @ np.linalg.solve(masked[:, is_masked], masked)
        others = np.flatnonzero(~is_masked[: len(weights) * per_sensor : per_sensor])
        weights[others] = _weights(marginal, others, per_sensor)
        return replace(self, weights=weights)

    def imputed(self, centred: np.ndarray) -> np.ndarray:
        """Fills missing terms, in place, with what the others imply. Usual values would look odd at full load."""
        missing = np.isnan(centred)
        np.copyto(centred, 0, where=missing)
        changes = np.flatnonzero((missing[:, 1:] != missing[:, :-1]).any(axis=0)) + 1
        alike: dict[bytes, list[np.ndarray]] = {}
        for first, last in pairwise([0, *changes.tolist(), missing.shape[1]]):
            if missing[:, first:last].any():
                alike.setdefault(missing[:, first].tobytes(), []).append(np.arange(first, last))
        for windows in map(np.concatenate, alike.values()):
            lacking = np.flatnonzero(missing[:, windows[0]])
            rows, columns = self.precision[lacking].astype(np.float64), as_slice(windows)
            own = centred[:, columns]
            own[lacking] = np.linalg.solve(rows[:, lacking], -rows) @ own
            centred[:, columns] = own  # which copies nothing where the windows adjoin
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
            expected[group] = regression.expected(_group_terms(group, terms, sensors))
        return expected

    def masking(self, is_masked: np.ndarray, per_sensor: int) -> "GroupedRegression":
        sensors = sum(map(len, self.groups))
        by_group = zip(self.groups, self.regressions, strict=True)
        masked = [own.masking(_group_terms(group, is_masked, sensors), per_sensor) for group, own in by_group]
        return GroupedRegression(self.groups, masked)


def _group_terms(group: np.ndarray, terms: np.ndarray, sensors: int) -> np.ndarray:
    """Returns the terms of a group's sensors, and then those that are no sensor's."""
    return np.concatenate([terms[group], terms[sensors:]])


def fit_terms(levels: np.ndarray) -> Terms:
    """Chooses the terms for these `levels`, which are (sensors, rows), in standard deviations."""
    lowest, highest, *knots = np.nan_to_num([quantile(levels, share) for share in (0.001, 0.999, *KNOTS)])
    within = np.clip(levels[:, :: levels.shape[1] // MOST_ROWS + 1], lowest[:, None], highest[:, None])
    if len(levels) > LARGEST_GROUP:
        from pumacli.expected.views.groups import moving_together

        groups = moving_together(within, LARGEST_GROUP)
        blocks = Blocks(groups, [_slopes(within[group]) for group in groups])
        return Terms(lowest, highest, np.empty((0, len(levels))), [], blocks)
    slopes = _slopes(within)
    if len(levels) > MOST_SENSORS_WITH_CURVES:
        return Terms(lowest, highest, np.empty((0, len(levels))), [], slopes)
    return Terms(lowest, highest, np.array(knots), LAGS, slopes)


def _slopes(levels: np.ndarray) -> np.ndarray:
    return _ridge(levels, len(levels), per_sensor=1).weights.astype(np.float32)


def fit_regression(offered: Terms, terms: np.ndarray) -> Regression | GroupedRegression:
    """Fits each sensor on the others. `terms` is (terms, rows)."""
    sensors = len(offered.lowest)
    if not isinstance(offered.slopes, Blocks):
        return _trimmed_ridge(terms, sensors, offered.per_sensor)
    groups = offered.slopes.groups
    return GroupedRegression(groups, [_trimmed_ridge(_group_terms(one, terms, sensors), len(one), 1) for one in groups])


def _trimmed_ridge(terms: np.ndarray, sensors: int, per_sensor: int) -> Regression:
    """Fits twice, the second time without the worst rows, which are the likeliest faults that nobody flagged."""
    first = _ridge(terms, sensors, per_sensor)
    residuals = terms[: sensors * per_sensor : per_sensor] - first.expected(terms)
    centre, spread = centre_and_spread(residuals)
    squares = np.minimum(((residuals - centre[:, None]) / np.fmax(spread, 1e-3)[:, None]) ** 2, 100)
    mean_square = np.nan_to_num(bottleneck.nanmean(squares, axis=0))
    is_missing = np.isnan(terms)
    is_filled = is_missing & (is_missing.mean(axis=1, keepdims=True) <= FILLED_SHARE)
    if is_filled.any():
        terms = np.where(is_filled, first.mean[:, None] + first.imputed(terms - first.mean[:, None]), terms)
    return _ridge(terms[:, mean_square <= np.quantile(mean_square, 1 - TRIMMED_SHARE)], sensors, per_sensor)


def _ridge(terms: np.ndarray, sensors: int, per_sensor: int) -> Regression:
    """Fits each sensor on all the others. One precision matrix gives every such regression."""
    mean = np.nan_to_num(bottleneck.nanmean(terms, axis=1))
    precision = np.linalg.inv(_covariance(terms - mean[:, None]) + RIDGE * np.eye(len(terms)))
    weights = _weights(precision, np.arange(sensors), per_sensor)
    return Regression(mean, precision.astype(np.float32), weights, mean[: sensors * per_sensor : per_sensor])


def _weights(precision: np.ndarray, sensors: np.ndarray, per_sensor: int) -> np.ndarray:
    """Returns the weights that predict each of these sensors' levels from all terms but its own, (sensors, terms)."""
    own = sensors[:, None] * per_sensor + np.arange(per_sensor)
    first_rows = np.linalg.inv(precision[own[:, :, None], own[:, None, :]])[:, :1]
    weights = -(first_rows @ precision[own])[:, 0]
    np.put_along_axis(weights, own, 0, axis=1)
    return weights


def _covariance(centred: np.ndarray) -> np.ndarray:
    """Returns each pair's covariance over the rows that have both, so that a sensor which came late still has one."""
    present = ~np.isnan(centred)
    centred = np.where(present, centred, 0)
    if present.all():
        return centred @ centred.T / centred.shape[1]
    present = present.astype(np.float32)
    variances, axes = np.linalg.eigh(centred @ centred.T / np.maximum(present @ present.T, 1))
    # Pairs from different rows can contradict each other. That shows as negative variance, a measure of uncertainty.
    return (axes * np.maximum(variances, -variances[0])) @ axes.T
