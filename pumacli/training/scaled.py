"""Fits the scaling of a dataset's features, and applies it without a second copy of the table."""

import warnings
from dataclasses import replace

import numpy as np

from pumacli.core import scratch
from pumacli.core.numeric import MEAN_DEVIATION_TO_SIGMA
from pumacli.model.scaling import Scaling, above_baseline
from pumacli.training.dataset import Dataset
from pumacli.windows.features.feature import Feature, column_name

ROBUST_SOFTNESS = 20.0
CONSTANT_SCALE = 1e-4  # of its value: the deviation that a feature which never moved is credited with
BORROWED_ROWS = 20
SAMPLED_ROWS = 100_000
CANDIDATES, FEWEST_EXAMPLES, MOST_EXAMPLES = 4096, 64, 256
CELLS_AT_ONCE = 2**18


def scaled(data: Dataset, robust: bool, pooled: bool) -> tuple[Scaling, np.ndarray]:
    """Fits a scaling, and returns it with the scaled features.

    It goes by the median and mean absolute deviation if `robust`, else by the mean and standard deviation, as in the
    papers. If `pooled`, all machines have the fleet's scale, old and new alike.
    """
    machines = dict(data.table.machines())
    scaling = _fit(data, {"": np.arange(len(data.rows))} if pooled else machines, robust)
    if pooled:
        centre, scale = (np.repeat(one, len(machines) + 1, axis=0) for one in (scaling.centre, scaling.scale))
        itself = np.tile(np.arange(len(data.features)), (2, 1))
        scaling = Scaling(list(machines), centre, scale, itself, scaling.softness)
    if robust:
        scaling = replace(scaling, examples=_examples(data, scaling))
    x = scratch.empty((len(data.rows), len(data.features)), np.float32)
    for machine, rows in machines.items():
        for some in np.array_split(rows, len(rows) * len(data.features) // CELLS_AT_ONCE + 1):
            x[some] = scaling(data.table.matrix(data.features, some), machine)
    return scaling, x


def _evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).astype(np.int64)]


def _examples(data: Dataset, scaling: Scaling) -> np.ndarray:
    """Returns the most complete unflagged rows, scaled. Their missing values are filled from other rows in turn."""
    unflagged = np.flatnonzero(~data.flagged_rows)
    candidates = data.table.take(_evenly(unflagged, CANDIDATES))
    z = np.empty((len(candidates), len(data.features)), dtype=np.float32)
    for machine, rows in candidates.machines():
        x = candidates.matrix(data.features, rows)
        z[rows] = np.where(np.isnan(x), np.nan, scaling(x, machine))
    lacking = np.isnan(z).sum(axis=1)
    examples = z[_evenly(np.flatnonzero(lacking <= np.sort(lacking)[:FEWEST_EXAMPLES][-1]), MOST_EXAMPLES)]
    for own, everyones in zip(examples.T, z.T, strict=True):
        own[np.isnan(own)] = np.resize(everyones[~np.isnan(everyones)], np.isnan(own).sum())  # zeros, if none has it
    return examples


def _centre_and_spread(data: Dataset, rows: np.ndarray, robust: bool) -> tuple[np.ndarray, np.ndarray]:
    """Returns both for each feature: NaN for one that is never there, and a spread of 0 for one that never moves."""
    rows = rows[:: len(rows) // SAMPLED_ROWS + 1]
    step = max(CELLS_AT_ONCE // len(rows), 1)
    centres, spreads = [], []
    for first in range(0, len(data.features), step):
        x = data.table.matrix(data.features[first : first + step], rows)
        if robust:
            median = np.nanmedian(x, axis=0)
            centres.append(median)
            spreads.append(MEAN_DEVIATION_TO_SIGMA * np.nanmean(np.abs(x - median), axis=0))
        else:
            centres.append(np.nanmean(x, axis=0))
            spreads.append(np.nanstd(x, axis=0))
    centre, spread = np.concatenate(centres), np.concatenate(spreads)
    return centre, np.where(spread <= 1e-13 * np.abs(centre), 0, spread)


def _baselines(features: list[str]) -> np.ndarray:
    """Returns the columns of each level's mean and relative mean. Any other has its own twice, which cancels."""
    position = {name: i for i, name in enumerate(features)}
    pairs = []
    for i, feature in enumerate(map(Feature.named, features)):
        pair = [position.get(column_name(feature.sensor, name)) for name in ("mean", "mean_rel")]
        pairs.append(pair if feature.is_absolute_level and None not in pair else [i, i])
    return np.array(pairs).T


def _fit(data: Dataset, machines: dict[str, np.ndarray], robust: bool) -> Scaling:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of features that are never there
        centres, spreads = np.stack([_centre_and_spread(data, rows, robust) for rows in machines.values()], axis=1)
        fleet_centre = np.nan_to_num(np.nanmedian(centres, axis=0))
        fleet_spread = np.nan_to_num(np.nanmean(spreads, axis=0))
    # A machine with little history borrows its spread from the fleet.
    own_rows = np.array([len(rows) for rows in machines.values()])[:, None]
    blended = (own_rows * spreads + BORROWED_ROWS * fleet_spread) / (own_rows + BORROWED_ROWS)
    spreads = np.where(np.isnan(spreads), fleet_spread, blended)
    centres = np.where(np.isnan(centres), fleet_centre, centres)
    names = [name for name in machines if name]
    baseline = _baselines(data.features)
    if names:  # a last row, for machines that training never saw
        centres = np.vstack([centres, np.median(above_baseline(centres, baseline), axis=0)])
        spreads = np.vstack([spreads, fleet_spread])
    scales = np.where(spreads > 0, spreads, CONSTANT_SCALE * np.maximum(np.abs(centres), 1))
    return Scaling(names, centres, scales, baseline, ROBUST_SOFTNESS if robust else 0.0)
