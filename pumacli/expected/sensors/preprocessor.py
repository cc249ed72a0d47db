"""What is ordinary for each sensor, and must not look like a fault. It is taken out before anything is scored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pumacli.core import scratch
from pumacli.core.errors import listing, require
from pumacli.core.log import log
from pumacli.core.table import Table, as_slice
from pumacli.expected.sensors import kinds
from pumacli.expected.sensors.dropouts import Dropout, fit_dropouts
from pumacli.expected.sensors.habit_search import fit_habits
from pumacli.expected.sensors.habits import Extremes, Habit, within_habits
from pumacli.expected.sensors.steady import Steady, fit_steady
from pumacli.windows import trailing
from pumacli.windows.features.feature import Feature, column_name, has_statistics, sensors_of, statistic_of
from pumacli.windows.recipe import Recipe

MOST_HABITS_NAMED = 4


@dataclass(frozen=True)
class Preprocessor:
    """Takes what is ordinary for each sensor out of a table.

    `max_silence` has an entry for each of `sensors`: one that is logged slowly may be silent for so many windows.
    Features that are relative to the recent past are left out until that spans `warm_up` windows.
    A sensor that keeps to one of its machine's `habits` counts as having no reading, as it does in `dropouts`.
    """

    sensors: list[str]
    counters: list[str]
    angles: list[str]
    max_silence: np.ndarray
    steady: Steady
    window: int
    warm_up: int
    habits: list[Habit] = field(default_factory=list)
    dropouts: list[Dropout] = field(default_factory=list)

    def __post_init__(self) -> None:
        is_whole = self.max_silence.shape == (len(self.sensors),) and self.steady.sensors == self.sensors
        require(is_whole, "each sensor has a routine")
        require(self.window > 0 and {*self.counters, *self.angles} <= set(self.sensors), "a routine is a sensor's")

    @property
    def history(self) -> int:
        of_habits = (habit.occasion.history + 1 for habit in self.habits)
        return max(2 * self.warm_up, int(self.max_silence.max()) + 1, 2, *of_habits)

    @property
    def needed(self) -> list[str]:
        of_all = [column_name(sensor, statistic) for sensor in self.sensors for statistic in ("mean", "min", "max")]
        return [*of_all, *(column_name(dropout.sensor, "std") for dropout in self.dropouts)]

    def max_silence_of(self, sensors: list[str]) -> np.ndarray:
        known = dict(zip(self.sensors, self.max_silence, strict=True))
        return np.array([known.get(sensor, 0) for sensor in sensors], dtype=np.int64)

    def _positions(self, table: Table) -> np.ndarray:
        return trailing.grid_positions(table.instants("start"), self.window, self.history)

    def is_warming_up(self, table: Table) -> np.ndarray:
        """Returns a mask of one machine's rows, in time order, that have too short a past for relative features."""
        position = self._positions(table)
        return position - position[np.searchsorted(position, position - 2 * self.warm_up)] < self.warm_up

    def overdue(self, table: Table) -> np.ndarray:
        """Returns a mask, (rows, sensors), of where one machine's sensors have been silent for longer than usual."""
        levels = statistic_of(table, self.sensors, "mean")
        return kinds.overdue(levels, self._positions(table), self.max_silence).T

    def steady_sensors(self, table: Table, machine: str) -> Iterator[tuple[str, float, float, np.ndarray]]:
        """Yields each steady sensor with its steady value, its dead band, and what it really read in these rows."""
        values, bands = self.steady.of(machine)
        for i in np.flatnonzero(bands):
            if (sensor := self.sensors[i]) not in self.counters:
                means = table[column_name(sensor, "mean")][None]
                [readings] = trailing.held(means, self._positions(table), self.max_silence[[i]])
                yield sensor, values[i], bands[i], readings

    def _extremes(self, table: Table, position: np.ndarray) -> Extremes:
        """Returns each sensor's extremes. A counter gets its rate, and an angle NaN."""
        low, high, mean = (statistic_of(table, self.sensors, statistic) for statistic in ("min", "max", "mean"))
        is_counter, is_angle = (np.isin(self.sensors, names) for names in (self.counters, self.angles))
        low[is_counter] = high[is_counter] = mean[is_counter] - trailing.previous(mean[is_counter], position)
        low[is_angle] = high[is_angle] = np.nan
        return Extremes(self.sensors, self.window, table.instants("start"), position, low, high)

    def with_habits(self, table: Table, flagged: np.ndarray, context: list[str], recipe: Recipe) -> "Preprocessor":
        bag, habits = trailing.time_scale(recipe.bag // recipe.window), []
        for machine, rows in table.machines():
            own = self.steady(table.take(as_slice(rows)), machine)
            read = self._extremes(own, trailing.grid_positions(own.instants("start"), self.window, 2 * bag))
            habits += fit_habits(read, machine, flagged[rows], context, bag, recipe.reader.tz)
        return replace(self, habits=habits)

    def __call__(self, table: Table, machine: str) -> Table:
        """Returns one machine's rows, with NaN for features that say nothing about a fault."""
        warming_up, nowhere = self.is_warming_up(table), np.zeros(len(table), dtype=bool)
        position, left_out = self._positions(table), {}
        for sensor, silence in zip(self.counters, self.max_silence_of(self.counters), strict=True):
            left_out[sensor] = kinds.counter_glitches(table, sensor, position, is_slow=silence > 0)
        for dropout in self.dropouts:
            left_out[dropout.sensor] = dropout.windows(table) | left_out.get(dropout.sensor, False)
        table = self.steady(table, machine)
        if habits := [habit for habit in self.habits if habit.machine == machine]:
            for sensor, mask in zip(self.sensors, within_habits(habits, self._extremes(table, position)), strict=True):
                left_out[sensor] = mask | left_out.get(sensor, False)

        def blanked() -> Iterator[tuple[str, np.ndarray]]:
            for name in table.features:
                feature = Feature.named(name)
                rows = left_out.get(feature.sensor, nowhere) | (warming_up if feature.is_relative else nowhere)
                if not np.isnan(table[name][rows]).all():
                    yield name, np.where(rows, np.nan, table[name])

        return table.with_columns(**scratch.kept(blanked()))


def fit_preprocessor(table: Table, flagged: np.ndarray, recipe: Recipe) -> Preprocessor | None:
    """Fits a preprocessor to the sensors that have a mean and extremes, if any. The recipe overrides detection."""
    sensors = [one for one in sorted(sensors_of(table.features)) if has_statistics(table, one, "mean", "min", "max")]
    if not sensors:
        return None
    machines = [rows for _, rows in table.machines()]
    counting = [sensor for sensor in sensors if sensor in (recipe.counters or ())]
    if recipe.counters is None:
        counting = [sensor for sensor in sensors if kinds.is_counter(table, sensor, len(machines))]
    candidates = [sensor for sensor in sensors if sensor not in counting] if recipe.detects_angles else []
    detected = [sensor for sensor in candidates if kinds.is_angle(table, sensor)]
    angles = [sensor for sensor in sensors if sensor in recipe.angles or sensor in detected]
    return Preprocessor(
        sensors=sensors,
        counters=[sensor for sensor in counting if sensor not in angles],
        angles=angles,
        max_silence=np.array([kinds.fit_max_silence(table, sensor, machines, recipe.window) for sensor in sensors]),
        steady=fit_steady(table, sensors),
        window=recipe.window,
        warm_up=recipe.history // 2,
        dropouts=list(fit_dropouts(table, ~flagged, [one for one in sensors if one not in (*counting, *angles)])),
    )


def log_preprocessor(preprocessor: Preprocessor) -> None:
    if preprocessor.counters:
        log.info(f"{listing(preprocessor.counters)} taken for counters, and judged by rate, not level.")
    if preprocessor.angles:
        log.info(
            f"{listing(preprocessor.angles)} taken for angles: they explain other sensors, and no direction is a fault."
        )
    if seldom := [preprocessor.sensors[i] for i in np.flatnonzero(preprocessor.max_silence)]:
        log.info(f"{listing(seldom)} logged less often than once a window, so the windows between lack nothing.")
    if dropouts := [f"{one.sensor} at {one.low:.4g} to {one.high:.4g}" for one in preprocessor.dropouts]:
        log.info(f"Stray readings, which count as missing while they are brief: {listing(dropouts)}.")
    if habits := [habit.words(preprocessor.window) for habit in preprocessor.habits]:
        more = f"; and {len(habits) - MOST_HABITS_NAMED} more" if len(habits) > MOST_HABITS_NAMED else ""
        log.info(f"Routines, which will not alert: {'; '.join(habits[:MOST_HABITS_NAMED])}{more}.")


def features_to_judge(table: Table, features: Sequence[str], preprocessor: Preprocessor) -> list[str]:
    """Returns the features that can show a fault, or all if none can.

    A counter's change and spread show its rate. An angle's features all jump where it wraps.
    """
    machines = sum(1 for _ in table.machines())
    bounded = {sensor for sensor in preprocessor.counters if kinds.resets_often(table, sensor, machines)}

    def is_informative(feature: Feature) -> bool:
        if feature.sensor in preprocessor.counters:
            return feature.statistic in ("change", "std") or (feature.statistic == "mean" and feature.sensor in bounded)
        return feature.sensor not in preprocessor.angles

    return [name for name in features if is_informative(Feature.named(name))] or list(features)
