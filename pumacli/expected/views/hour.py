"""Each sensor against its usual level at that hour, and what the same time of day has lately added to that."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import bottleneck
import numpy as np

from pumacli.core.bags import offsets_of
from pumacli.core.clock.durations import DAY
from pumacli.core.numeric import MEAN_DEVIATION_TO_SIGMA
from pumacli.expected.views.baselines import Baseline
from pumacli.expected.views.basis import Basis, Observed, TrainingWindows, steady_offset
from pumacli.expected.views.calendar import Calendar
from pumacli.expected.views.norms import Norm, fit_norm, with_cold_spread
from pumacli.expected.views.view import Comparison, View
from pumacli.windows import trailing
from pumacli.windows.statistics import Kind

LEAST_SPREAD = 1e-2  # as a share of the sensor's own
FEWEST_FOR_A_PART = 4


@dataclass(frozen=True)
class DailyProfile:
    """Each sensor's usual level in each part of the week, and its relative spread in each part of the day.

    Both are (machines, sensors, parts).
    """

    calendar: Calendar
    level: np.ndarray
    spread: np.ndarray

    def beyond(self, observed: Observed) -> np.ndarray:
        """Returns the levels, less those that are usual at that time."""
        return observed.levels - self.level[observed.row].take(self.calendar.part_of_week(observed.signals.start), 1)

    def step_at(self, observed: Observed) -> np.ndarray:
        """Returns how far the usual level lies from that of an adjoining part. A switch may fall anywhere in one."""
        by_day = self.level[observed.row].reshape(len(observed.levels), -1, self.calendar.parts)
        steps = np.maximum(*(np.abs(by_day - np.roll(by_day, shift, axis=2)) for shift in (-1, 1)))
        return steps.reshape(len(by_day), -1).take(self.calendar.part_of_week(observed.signals.start), axis=1)

    def spread_at(self, observed: Observed) -> np.ndarray:
        part = self.calendar.part_of_week(observed.signals.start) % self.calendar.parts
        return self.spread[observed.row].take(part, axis=1)

    def with_spread_of(self, residuals: np.ndarray, past: TrainingWindows, normal: list[np.ndarray]) -> "DailyProfile":
        overall = fit_norm(residuals, normal, LEAST_SPREAD, widened=False)
        by_machine = zip(past.machines, past.split(residuals), strict=True)
        sizes = past.join(np.minimum(np.abs(overall.standardised(own, one.row)), 3) for one, own in by_machine)
        return replace(self, spread=spread_by_part(sizes, past.series.timeline.start, normal, self.calendar))


@dataclass(frozen=True)
class Hour(View):
    name = "hour"
    kind = Kind.LEVEL
    against = "against the same hour"
    is_guarded = True
    follows_load = True

    profile: DailyProfile
    norm: Norm

    @classmethod
    def fit(cls, past: TrainingWindows) -> Self | None:
        calendar, scale = past.basis.calendar, past.basis.scale
        if calendar is None:
            return None
        level = usual_by_part(past.levels, past.series.timeline.start, past.normal, calendar)
        profile = DailyProfile(calendar, level, np.ones((*scale.spread.shape, calendar.parts)))
        zeros = np.zeros_like(scale.spread)
        rough = cls(profile, Norm(centre=zeros, spread=zeros + 1, cold_spread=zeros))
        residuals = past.joined(lambda one: one.held(rough._residuals(one)[0]))
        profile = profile.with_spread_of(residuals, past, past.normal)
        residuals /= past.joined(profile.spread_at)
        warm = fit_norm(residuals, past.normal, LEAST_SPREAD)
        cold = past.norm(lambda one: profile.beyond(one) / profile.spread_at(one), LEAST_SPREAD)
        # A machine that training never saw may stand as far from the fleet's profile as the fleet's machines do.
        apart = level[:-1].std(axis=0).mean(axis=1) + (scale.centre.std(axis=0) > 0)
        apart = np.maximum(apart, steady_offset(past.series, past.basis.sources, scale, past.basis.bag))
        cold.spread[-1] = np.hypot(cold.spread[-1], apart)
        return cls(profile, with_cold_spread(warm, cold))

    def history(self, basis: Basis) -> int:
        days = self.profile.calendar.days
        return (days + 2) * (DAY // basis.sources.window) if days else 0

    def _residuals(self, observed: Observed) -> tuple[np.ndarray, np.ndarray]:
        """Returns the residuals from the daily profile and the same time of day's baseline, and its coldness."""
        calendar, beyond = self.profile.calendar, self.profile.beyond(observed)
        day, time = calendar.day_and_time(observed.signals.start)
        median, days = trailing.same_time_medians(beyond, day, time // observed.basis.sources.window, calendar.days)
        baseline = Baseline.of(median, days / max(calendar.days, 1), observed)
        return baseline.subtracted_from(beyond, self.norm.spread_of(observed.row, coldness=1)), baseline.coldness

    def compare(self, observed: Observed) -> Comparison:
        residuals, coldness = self._residuals(observed)
        z_scores, spread = self._z_scores_and_spread(observed, residuals, coldness)
        return Comparison.of_level(observed, z_scores, residuals, spread)

    def _z_scores_and_spread(
        self, observed: Observed, residuals: np.ndarray, coldness: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the z-scores of these residuals, and their standard deviation."""
        at_hour, spread = self.profile.spread_at(observed), self.norm.spread_of(observed.row, coldness)
        return self.norm.centred(residuals / at_hour, observed.row) / spread, spread * at_hour

    def held_out(self, past: TrainingWindows) -> Iterator[np.ndarray]:
        """Yields each machine's z-scores against out-of-fold profiles."""
        # An hour has few rows, so those that shaped it look calmer, and any flagged row would stand out.
        z_scores = np.empty_like(past.levels)
        for in_fold in past.training.held_out():
            normal = [rows if in_fold[rows].all() else rows[~in_fold[rows]] for rows in past.normal]
            np.copyto(z_scores, self._z_scores_from(normal, past), where=in_fold)
        return past.split(z_scores)

    def _z_scores_from(self, normal: list[np.ndarray], past: TrainingWindows) -> np.ndarray:
        """Returns every row's z-score against a profile that is fitted on these rows."""
        level = usual_by_part(past.levels, past.series.timeline.start, normal, self.profile.calendar)
        view = replace(self, profile=replace(self.profile, level=level))
        residuals, coldness = zip(*map(view._residuals, past.machines), strict=True)
        view = replace(view, profile=view.profile.with_spread_of(past.join(residuals), past, normal))
        by_machine = map(view._z_scores_and_spread, past.machines, residuals, coldness)
        return past.join(z_scores for z_scores, _ in by_machine)

    def share_of_spread(self, sensors: np.ndarray) -> np.ndarray:
        return self.norm.typical_spread[sensors]


def usual_by_part(values: np.ndarray, start: np.ndarray, machines: list[np.ndarray], calendar: Calendar) -> np.ndarray:
    """Returns medians, (machines + 1, sensors, parts of the week); the fleet's where a machine has too few rows."""
    part = calendar.part_of_week(start)
    medians = _by_part(values, part, 2 * calendar.parts, machines, bottleneck.nanmedian)
    if np.isnan(medians).any():  # a short history has few weekends, so any day stands in
        any_day = _by_part(values, part % calendar.parts, calendar.parts, machines, bottleneck.nanmedian)
        medians = np.where(np.isnan(medians), np.tile(any_day, 2), medians)
    return np.nan_to_num(medians)


def spread_by_part(sizes: np.ndarray, start: np.ndarray, machines: list[np.ndarray], calendar: Calendar) -> np.ndarray:
    """Returns spreads near 1, (machines + 1, sensors, parts of the day), from the sizes of z-scores."""
    part = calendar.part_of_week(start) % calendar.parts
    spreads = MEAN_DEVIATION_TO_SIGMA * _by_part(sizes, part, calendar.parts, machines, bottleneck.nanmean)
    return np.sqrt(0.1 + 0.9 * np.nan_to_num(spreads, nan=1) ** 2)


def _by_part(
    values: np.ndarray, part: np.ndarray, parts: int, machines: list[np.ndarray], summary: np.ufunc
) -> np.ndarray:
    found = np.full((len(machines) + 1, len(values), parts), np.nan)
    for row, rows in enumerate([*machines, np.concatenate(machines)]):
        offsets = offsets_of(np.bincount(part[rows]))
        ordered = values.take(rows[np.argsort(part[rows], kind="stable")], axis=1)
        for number in np.flatnonzero(np.diff(offsets) >= FEWEST_FOR_A_PART):
            found[row, :, number] = summary(ordered[:, offsets[number] : offsets[number + 1]], axis=1)
    return np.where(np.isnan(found), found[-1], found)
