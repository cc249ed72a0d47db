"""Fits the views on a series' unflagged windows. Each window's expected value comes from a fit that has not seen it."""

from dataclasses import replace

import bottleneck
import numpy as np

from pumacli.clock.durations import DAY
from pumacli.features import trailing
from pumacli.features.feature import column_name, level_columns
from pumacli.features.flat_limits import flat_limits
from pumacli.methods.task import FOLDS, Series, Task
from pumacli.methods.watching import usual
from pumacli.methods.watching.regress import fit_regression, fit_terms
from pumacli.model.views.calendar import Calendar
from pumacli.model.views.deviations import log_jitter
from pumacli.model.views.regression import GroupedRegression, Regression, Terms
from pumacli.model.views.signals import Signals, Sources
from pumacli.model.views.usual import DailyProfile, Usual
from pumacli.model.views.views import Views, channels_for, regressors

SHORTEST_BAG, LONGEST_BAG = 8, 288  # in windows, as far as time scales go
FEWEST_WINDOWS_A_DAY, FEWEST_DAYS, FEWEST_DAYS_FOR_WEEKENDS = 6, 3, 13
SAME_HOUR_DAYS, SAME_HOUR_WINDOWS = 14, 8192  # the most of each that a state is to hold
OWN_SCALE = 0.7  # machines whose levels lie further apart than this, in their own spreads, get their own scales
CONSTANT_SCALE = 0.01  # of its value: the spread of a sensor that never moved
# The least spreads: the first three as shares of the sensor's own, and jitter's on its logarithmic scale.
LEAST_RESIDUAL, LEAST_HOUR, LEAST_SWING, LEAST_JITTER = 1e-3, 1e-2, 2e-2, 0.3


def fit_views(task: Task, series: Series) -> tuple[Views, np.ndarray]:
    """The views, and their channels for the task's rows, as (channels, judged sensors, rows)."""
    fitter = _Fitter(task, series)
    views, residuals = fitter.first_stage()
    views = fitter.with_usual_deviations(views, residuals)
    judged = [i for i, sensor in enumerate(views.sources.sensors) if sensor not in series.context]
    views = _without_averages(views, np.array(judged))
    channels = np.empty((len(views.channels), len(judged), len(series.table)), dtype=np.float32)
    hours = fitter.held_out_hours(views)
    for row, (rows, signals) in enumerate(zip(fitter.rows, fitter.signals, strict=True)):
        found = views.deviations(signals, residuals[:, rows], row)[0]
        if hours is not None:
            found["hour"] = trailing.held(hours[:, rows], signals.position, views.patience)[views.judged]
        for number, channel in enumerate(views.averaged(found, signals.position)):
            channels[number][:, rows] = channel
    for i, (_, length) in enumerate(views.channels):
        if length > 1:
            centre, spread = usual.centre_and_spread(channels[i][:, task.ordinary_rows])
            views.average_centre[i], views.average_spread[i] = centre, np.maximum(spread, length**-0.5)
    channels -= views.average_centre[..., None]
    channels /= views.average_spread[..., None]
    return views, channels


def _without_averages(views: Views, judged: np.ndarray) -> Views:
    shape = len(views.channels), len(judged)
    return replace(views, judged=judged, average_centre=np.zeros(shape), average_spread=np.ones(shape))


def _sources(series: Series) -> Sources:
    columns, routines = level_columns(series.table.features), series.routines
    has_extremes = all(column_name(sensor, end) in series.table for sensor in columns for end in ("min", "max"))
    sensors = sorted(columns)
    counters, angles = (routines.counters, routines.angles) if routines else ([], [])
    return Sources(sensors, [columns[sensor] for sensor in sensors], has_extremes, counters, angles, series.window)


def _calendar(series: Series) -> Calendar | None:
    per_day, days = DAY // series.window, np.ptp(series.timeline.start) / DAY
    if DAY % series.window or per_day < FEWEST_WINDOWS_A_DAY or days < FEWEST_DAYS:
        return None
    return Calendar(
        zone=series.zone,
        parts=min(per_day, 24),
        harmonics=min(per_day // 3, 4),
        knows_weekends=bool(days >= FEWEST_DAYS_FOR_WEEKENDS),
        days=int(np.clip(SAME_HOUR_WINDOWS // per_day - 2, 0, SAME_HOUR_DAYS)),
    )


class _Fitter:
    """`rows` has each machine's rows, and `normal` those of them that are unflagged, if there are any."""

    def __init__(self, task: Task, series: Series) -> None:
        self.task = task
        self.series = series
        self.sources = _sources(series)
        self.bag = int(np.clip(series.bag, SHORTEST_BAG, LONGEST_BAG))
        self.machines = dict(series.table.machines())
        self.rows = list(self.machines.values())
        self.normal = [rows[task.ordinary_rows[rows]] if task.ordinary_rows[rows].any() else rows for rows in self.rows]
        longest = SAME_HOUR_WINDOWS + 32 * self.bag
        sensors, routines = self.sources.sensors, series.routines
        self.patience = routines.patience_of(sensors) if routines else np.zeros(len(sensors), dtype=np.int64)
        self.signals = [self.sources.read(series.table.take(rows), longest, self.patience) for rows in self.rows]

    def joined(self, parts: list[np.ndarray]) -> np.ndarray:
        """Each machine's (series, windows), as one (series, the task's rows)."""
        whole = np.empty((len(parts[0]), len(self.series.table)))
        for rows, part in zip(self.rows, parts, strict=True):
            whole[:, rows] = part
        return whole

    def _levels(self) -> Usual:
        """Machines share a sensor's scale where they can, so that a new one is judged by the fleet."""
        levels = self.joined([signals.level for signals in self.signals])
        normal = levels[:, np.concatenate(self.normal)]
        centre, spread = np.nan_to_num(usual.centre_and_spread(normal))
        spread = np.fmax(spread, 0.3 * bottleneck.nanstd(normal, axis=1))
        spread = np.where(spread > 1e-12 * np.abs(centre), spread, CONSTANT_SCALE * np.maximum(np.abs(centre), 1))
        own = usual.fit_usual(levels, self.normal, least=0.05 * spread, widened=False)
        differ = own.centre[:-1].std(axis=0) > OWN_SCALE * np.median(own.spread[:-1], axis=0)
        return Usual(np.where(differ, own.centre, centre), np.where(differ, own.spread, spread), own.cold_spread)

    def _regress(self, offered: Terms, terms: np.ndarray) -> tuple[Regression | GroupedRegression, np.ndarray]:
        """The regression on all unflagged rows, and each row's expected levels from the folds that it is not in."""
        task, sensors = self.task, len(self.sources.sensors)

        def fit(bags: np.ndarray) -> Regression | GroupedRegression:
            return fit_regression(offered, terms, task.bags.rows_of(bags[~task.flagged[bags]]))

        expected = np.empty((sensors, terms.shape[1]))
        for fold in range(FOLDS):
            if len(rows := task.rows_in(fold)):
                expected[:, rows] = fit(task.outside(fold)).expected(terms[:, rows])
        return fit(np.arange(len(task.bags))), expected

    def first_stage(self) -> tuple[Views, np.ndarray]:
        """The views with all that gives a deviation, but with usual spreads of 1; and the held-out residuals."""
        series, sensors, calendar = self.series, self.sources.sensors, _calendar(self.series)
        scale, patience = self._levels(), self.patience
        by_machine = [scale.standardised(signals.level, row) for row, signals in enumerate(self.signals)]
        levels = self.joined(by_machine)
        terms = fit_terms(levels[:, np.concatenate(self.normal)])
        inputs = [regressors(terms, calendar, *one, patience) for one in zip(by_machine, self.signals, strict=True)]
        regression, expected = self._regress(terms, self.joined(inputs))
        residuals = terms.residuals(levels, expected)

        has_range = np.any([(signals.high > signals.low).any(axis=1) for signals in self.signals], axis=0)
        jitter = bottleneck.nanmean(self.joined([signals.jitter(has_range) for signals in self.signals]), axis=1)
        jitter = np.where(jitter > 0, jitter, scale.spread[-1])
        log_jitters = self.joined([log_jitter(signals, has_range, jitter) for signals in self.signals])
        plain = Usual(np.zeros_like(scale.spread), np.ones_like(scale.spread), np.zeros_like(scale.spread))
        profile = None
        if calendar:
            hourly = usual.usual_by_part(levels, series.timeline.start, self.normal, calendar)
            profile = DailyProfile(calendar, hourly, np.ones((*scale.spread.shape, calendar.parts)))
        averages = len(channels_for(self.bag, knows_hours=bool(calendar))), len(sensors)
        views = Views(
            sources=self.sources,
            judged=np.arange(len(sensors)),
            machines=list(self.machines),
            bag=self.bag,
            patience=patience,
            levels=scale,
            terms=terms,
            regression=regression,
            profile=profile,
            has_range=has_range,
            usual_jitter=jitter,
            flat_limits=flat_limits(series.table, sensors),
            residual=usual.fit_usual(residuals, self.normal, LEAST_RESIDUAL),
            recent=plain,
            hour=plain if profile else None,
            jitter_level=usual.fit_usual(log_jitters, self.normal, LEAST_JITTER),
            jitter=plain,
            swing=plain,
            average_centre=np.zeros(averages),
            average_spread=np.ones(averages),
        )
        return views, residuals

    def with_usual_deviations(self, views: Views, residuals: np.ndarray) -> Views:
        found = [
            views.deviations(signals, residuals[:, rows], row)[0]
            for row, (rows, signals) in enumerate(zip(self.rows, self.signals, strict=True))
        ]
        raw = {name: self.joined([one[name] for one in found]) for name in found[0]}
        views = replace(
            views,
            recent=usual.with_cold_spread(usual.fit_usual(raw["recent"], self.normal, LEAST_RESIDUAL), views.residual),
            jitter=usual.with_cold_spread(
                usual.fit_usual(raw["jitter"], self.normal, LEAST_JITTER), views.jitter_level
            ),
            swing=usual.fit_usual(raw["swing"], self.normal, LEAST_SWING * views.levels.spread),
        )
        return self._with_usual_hours(views, views.profile, raw["hour"]) if views.profile else views

    def held_out_hours(self, views: Views) -> np.ndarray | None:
        """The hour view, each row's from a profile that has not seen it.

        An hour has few rows, so those that shaped it look calmer than others, and any flagged row would stand out.
        """
        if views.profile is None or views.hour is None:
            return None
        start, calendar, window = self.series.timeline.start, views.profile.calendar, self.sources.window
        levels = self.joined([views.levels.standardised(one.level, row) for row, one in enumerate(self.signals)])
        hours = np.empty_like(levels)
        for fold in range(FOLDS):
            held = np.zeros(len(start), dtype=bool)
            held[self.task.rows_in(fold)] = True
            normal = [rows if held[rows].all() else rows[~held[rows]] for rows in self.normal]
            profile = replace(views.profile, level=usual.usual_by_part(levels, start, normal, calendar))
            found = [
                profile.deviation(levels[:, rows], start[rows], window, row, views.hour)
                for row, rows in enumerate(self.rows)
            ]
            profile = self._with_spread(profile, self.joined([one.size for one in found]), normal)
            for row, (rows, (size, untested)) in enumerate(zip(self.rows, found, strict=True)):
                view = views.hour.standardised(size / profile.spread_at(start[rows], row), row, untested)
                hours[:, rows[held[rows]]] = view[:, held[rows]]
        return hours

    def _with_spread(self, profile: DailyProfile, unusual: np.ndarray, normal: list[np.ndarray]) -> DailyProfile:
        overall = usual.fit_usual(unusual, normal, LEAST_HOUR, widened=False)
        sizes = self.joined([overall.standardised(unusual[:, rows], row) for row, rows in enumerate(self.rows)])
        return replace(
            profile, spread=usual.spread_by_part(sizes, self.series.timeline.start, normal, profile.calendar)
        )

    def _with_usual_hours(self, views: Views, profile: DailyProfile, unusual: np.ndarray) -> Views:
        start, profile = self.series.timeline.start, self._with_spread(profile, unusual, self.normal)
        spread = self.joined([profile.spread_at(start[rows], row) for row, rows in enumerate(self.rows)])

        def beyond_profile(row: int, signals: Signals) -> np.ndarray:
            return profile.beyond(views.levels.standardised(signals.level, row), signals.start, row)

        beyond = self.joined([beyond_profile(*one) for one in enumerate(self.signals)])
        warm, cold = (usual.fit_usual(values / spread, self.normal, LEAST_HOUR) for values in (unusual, beyond))
        # A machine that training never saw may stand as far from the fleet's profile as the fleet's machines do.
        apart = profile.level[:-1].std(axis=0).mean(axis=1) + (views.levels.centre.std(axis=0) > 0)
        cold.spread[-1] = np.hypot(cold.spread[-1], apart)
        return replace(views, profile=profile, hour=usual.with_cold_spread(warm, cold))
