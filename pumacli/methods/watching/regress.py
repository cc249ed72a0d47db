"""Ridge regressions of each sensor on all the others. One precision matrix gives them all."""

import bottleneck
import numpy as np
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.spatial.distance import squareform

from pumacli.methods.watching.usual import centre_and_spread, quantile
from pumacli.model.views.regression import Blocks, GroupedRegression, Regression, Terms, terms_of

RIDGE = 0.003
TRIMMED_SHARE = 0.05
MOST_ROWS = 12_000
MOST_SENSORS_WITH_CURVES = 60
LARGEST_GROUP = 128
KNOTS, LAGS = (0.25, 0.5, 0.75), [3, 12]


def fit_terms(levels: np.ndarray) -> Terms:
    """`levels` are (sensors, rows), in standard deviations."""
    lowest, highest, *knots = np.nan_to_num([quantile(levels, share) for share in (0.001, 0.999, *KNOTS)])
    within = np.clip(levels[:, :: levels.shape[1] // MOST_ROWS + 1], lowest[:, None], highest[:, None])
    if len(levels) > LARGEST_GROUP:
        groups = _groups(within)
        blocks = Blocks(groups, [_slopes(within[group]) for group in groups])
        return Terms(lowest, highest, np.empty((0, len(levels))), [], blocks)
    slopes = _slopes(within)
    if len(levels) > MOST_SENSORS_WITH_CURVES:
        return Terms(lowest, highest, np.empty((0, len(levels))), [], slopes)
    return Terms(lowest, highest, np.array(knots), LAGS, slopes)


def _slopes(levels: np.ndarray) -> np.ndarray:
    return _ridge(levels, len(levels), per_sensor=1).weights.astype(np.float32)


def _groups(levels: np.ndarray) -> list[np.ndarray]:
    """Sensors that move together, in groups that are small enough for a regression on few rows, and for its cost."""
    standard = np.nan_to_num(levels - bottleneck.nanmean(levels, axis=1)[:, None]).astype(np.float32)
    standard /= np.maximum(np.linalg.norm(standard, axis=1, keepdims=True), 1e-9)
    distances = squareform(np.maximum(1 - np.abs(standard @ standard.T), 0), checks=False)
    left, groups = [to_tree(linkage(distances, "average"))], [np.zeros(0, dtype=np.int64)]
    while left:
        cluster = left.pop()
        if cluster.count > LARGEST_GROUP:
            left += [cluster.left, cluster.right]
        elif len(groups[-1]) + cluster.count <= LARGEST_GROUP:
            groups[-1] = np.append(groups[-1], cluster.pre_order())
        else:
            groups.append(np.array(cluster.pre_order()))
    return groups


def fit_regression(offered: Terms, terms: np.ndarray, rows: np.ndarray) -> Regression | GroupedRegression:
    """`terms` is (terms, the task's rows), and is learned from in these `rows`."""
    terms, sensors = terms[:, rows[:: len(rows) // MOST_ROWS + 1]], len(offered.lowest)
    if not isinstance(offered.slopes, Blocks):
        return _trimmed_ridge(terms, sensors, offered.per_sensor)
    groups = offered.slopes.groups
    return GroupedRegression(groups, [_trimmed_ridge(terms_of(one, terms, sensors), len(one), 1) for one in groups])


def _trimmed_ridge(terms: np.ndarray, sensors: int, per_sensor: int) -> Regression:
    """Fitted twice, the second time without the worst rows, which are the likeliest faults that nobody flagged."""
    first = _ridge(terms, sensors, per_sensor)
    residuals = terms[: sensors * per_sensor : per_sensor] - first.expected(terms)
    centre, spread = centre_and_spread(residuals)
    squares = np.minimum(((residuals - centre[:, None]) / np.fmax(spread, 1e-3)[:, None]) ** 2, 100)
    badness = np.nan_to_num(bottleneck.nanmean(squares, axis=0))
    return _ridge(terms[:, badness <= np.quantile(badness, 1 - TRIMMED_SHARE)], sensors, per_sensor)


def _ridge(terms: np.ndarray, sensors: int, per_sensor: int) -> Regression:
    mean = np.nan_to_num(bottleneck.nanmean(terms, axis=1))
    precision = np.linalg.inv(_covariance(terms - mean[:, None]) + RIDGE * np.eye(len(terms)))
    weights = np.empty((sensors, len(terms)))
    for sensor in range(sensors):
        own = slice(sensor * per_sensor, (sensor + 1) * per_sensor)
        weights[sensor] = -np.linalg.solve(precision[own, own], precision[own])[0]
        weights[sensor, own] = 0
    return Regression(mean, precision.astype(np.float32), weights, mean[: sensors * per_sensor : per_sensor])


def _covariance(centred: np.ndarray) -> np.ndarray:
    """Of each pair, over the rows that have both. So a sensor that came late is still tied to the others."""
    present = ~np.isnan(centred)
    centred = np.where(present, centred, 0)
    if present.all():
        return centred @ centred.T / centred.shape[1]
    present = present.astype(np.float32)
    variances, axes = np.linalg.eigh(centred @ centred.T / np.maximum(present @ present.T, 1))
    # Pairs from different rows can contradict each other. That shows as negative variance, and is a measure of doubt.
    return (axes * np.maximum(variances, -variances[0])) @ axes.T
