"""Loads, and the sensors that follow them. A load beyond all that training saw carries those along, and is no fault."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import bottleneck
import numpy as np

from pumacli.core.errors import require
from pumacli.expected.views.regression import LAGS, LARGEST_GROUP, MOST_ROWS
from pumacli.windows import trailing

FOLLOWS = 0.7  # a correlation
FEWEST_LEADERS = 3  # of a load that nobody named. Two sensors that rise together may share a fault
THIN = 0.02  # of training, at either end of a load's range: too little to learn its effects from
STRAY, RECORD = 0.001, 0.05  # a record lies past all but that share of training, by this share of its range
LEEWAY = 0.25  # of how far a sensor is carried
UNUSUAL = 2  # standard deviations


@dataclass(frozen=True)
class Load:
    """A load is the median of its `leaders`' estimates: each its level, less its `offsets`, over its `gains`.

    Each of `followers` goes by a straight line with its `slopes`, to which a parabola adds its `bends`.
    Sensors are numbers, and levels are on the basis's scale. `usual` and `known` are ranges of the load.
    Clearly outside the second lies a record, which counts for `memory` windows.
    """

    leaders: np.ndarray
    offsets: np.ndarray
    gains: np.ndarray
    usual: np.ndarray
    known: np.ndarray
    followers: np.ndarray
    slopes: np.ndarray
    bends: np.ndarray
    memory: int

    def __post_init__(self) -> None:
        is_led = self.leaders.shape == self.offsets.shape == self.gains.shape and self.gains.all()
        require(is_led and self.followers.shape == self.slopes.shape == self.bends.shape, "a load has its lines")

    @property
    def history(self) -> int:
        return max(self.memory, *LAGS)

    @property
    def is_context(self) -> bool:
        return len(self.leaders) == 1

    def _load_and_record(self, levels: np.ndarray, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the load, and a mask of the windows before which it has lately set a record."""
        load = np.median(_estimates(levels[self.leaders], self.offsets, self.gains), axis=0)
        # Only context sets a low record: when all sensors fall together, the machine may have tripped.
        margin = RECORD * np.ptp(self.known)
        is_record = (load > self.known[1] + margin) | ((load < self.known[0] - margin) & self.is_context)
        return load, trailing.sums(is_record[None], position, self.memory)[0] > 0

    def unexplained(self, residuals: np.ndarray, levels: np.ndarray, position: np.ndarray) -> np.ndarray:
        """Returns the regression's `residuals`, less what a record load explains.

        Beyond the range of the load, a follower may level off, go straight on or curve, and may take a while over it.
        """
        load, is_record = self._load_and_record(levels, position)
        if not is_record.any():
            return residuals
        down, up = is_record * self._extrapolated(load, self.known, position)
        leeway = is_record * LEEWAY * self._extrapolated(load, self.usual, position).sum(axis=0)
        return self._shrunk(residuals, -down - leeway, up + leeway)

    def _extrapolated(self, load: np.ndarray, ends: np.ndarray, position: np.ndarray) -> np.ndarray:
        """Returns how far the load beyond `ends` lately moved each follower: (down and up, followers, windows)."""
        edge = np.clip(load, ends[0] if self.is_context else None, ends[1])
        straight = self.slopes[:, None] * (load - edge)
        curved = straight + self.bends[:, None] * (load**2 - edge**2)
        furthest = (np.maximum(sign * straight, sign * curved).clip(0) for sign in (-1, 1))
        return np.array([trailing.maxima(one, position, max(LAGS)) for one in furthest])

    def without_load(
        self, z_scores: np.ndarray, spread: np.ndarray, levels: np.ndarray, position: np.ndarray, is_movement: bool
    ) -> np.ndarray:
        """Returns a view's `z_scores`, in units of its `spread`, less what the followers owe to those of the load.

        That also counts on the way to a record. But unless the load is context, which never alerts, it then counts
        only for movement at a high load: a level that is wrong for its hour may be a leak.
        """
        load, is_record = self._load_and_record(levels, position)
        sizes = np.abs(np.nan_to_num(z_scores[self.leaders]))
        is_unusual = np.median(sizes, axis=0) > UNUSUAL
        may_explain = self.is_context | (is_movement & (load > 0))
        applies = is_record | (is_unusual & may_explain)
        moved = applies * np.median(sizes * spread[self.leaders] / np.abs(self.gains[:, None]), axis=0)
        slopes = np.maximum(np.abs(self.slopes[:, None]), np.abs(self.slopes[:, None] + 2 * self.bends[:, None] * load))
        owed = (1 + LEEWAY) * slopes * moved / spread[self.followers]
        return self._shrunk(z_scores, -owed, owed)

    def _shrunk(self, values: np.ndarray, least: np.ndarray, most: np.ndarray) -> np.ndarray:
        """Returns the values with the followers' moved towards 0, by as much as lies between `least` and `most`."""
        left = values.copy()
        left[self.followers] -= np.clip(values[self.followers], least, most)
        return left


def _estimates(levels: np.ndarray, offsets: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Returns the load as each leader estimates it. One without a reading gives 0, the average."""
    return np.nan_to_num((levels - offsets[:, None]) / gains[:, None])


def fit_loads(levels: np.ndarray, sensors: Sequence[str], context: Collection[str], memory: int) -> list[Load]:
    """Returns a load for each `context` sensor that others follow, or else one for what moves most sensors, if any.

    `levels` are (sensors, unflagged rows).
    """
    if len(levels) > LARGEST_GROUP:
        return []
    levels = levels[:, :: levels.shape[1] // MOST_ROWS + 1]
    centred = np.nan_to_num(levels - bottleneck.nanmean(levels, axis=1)[:, None])
    covariance = centred @ centred.T
    variance, is_context = covariance.diagonal(), np.isin(sensors, list(context))
    is_close = covariance**2 > FOLLOWS**2 * np.outer(variance, variance)
    follows = is_close & ~is_context
    named = np.flatnonzero(is_context & follows.any(axis=1))
    if len(named):
        return [_fit(levels, np.array([i]), np.ones(1), np.flatnonzero(follows[i]), memory) for i in named]
    central = is_close.sum(axis=1).argmax()
    group = np.flatnonzero(is_close[central])
    if len(group) < max(FEWEST_LEADERS, len(levels) / 2):
        return []
    gains = covariance[central, group] / variance[central]
    return [_fit(levels, group, gains if np.sign(gains).sum() >= 0 else -gains, group, memory)]


def _fit(levels: np.ndarray, leaders: np.ndarray, gains: np.ndarray, followers: np.ndarray, memory: int) -> Load:
    offsets = bottleneck.nanmean(levels[leaders], axis=1)
    estimates = np.sort(_estimates(levels[leaders], offsets, gains), axis=0)
    load = np.median(estimates, axis=0)
    usual, known = (np.quantile(load, [share, 1 - share]) for share in (THIN, STRAY))
    # One faulty leader moves the median up by a place, and that must set no record.
    known[1] = np.quantile(estimates[min(len(estimates) // 2 + 1, len(estimates) - 1)], 1 - STRAY)
    terms = np.vander(load, 3)
    fits = [np.linalg.lstsq(terms[~np.isnan(own)], own[~np.isnan(own)])[0] for own in levels[followers]]
    bends, slopes, _ = np.transpose(fits).copy()
    return Load(leaders, offsets, gains, usual, known, followers, slopes, bends, memory)
