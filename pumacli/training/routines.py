"""Learns each sensor's routine, and which of its features that leaves worth judging."""

from collections.abc import Sequence

import numpy as np

from pumacli.errors import listing
from pumacli.features.angles import goes_round
from pumacli.features.counters import only_rises, starts_again
from pumacli.features.feature import Feature, column_name, sensors_of
from pumacli.features.trailing import grid_positions
from pumacli.log import log
from pumacli.model.routines import Routines
from pumacli.table import Table
from pumacli.windows.recipe import Recipe

LONGEST_PATIENCE = 2048
FEWEST_GAPS = 5
STEADY_STEPS = 2  # of the last digit: a sensor whose readings span no more is steady
SWITCH_STATES = 10  # whole numbers below this are a switch's positions, and each step between them counts
# With more sensors than this, single windows are judged by fewer features. The views still see the extremes.
WIDE_PLANT, STATISTICS_OF_WIDE_PLANTS = 256, ("mean", "std", "mean_rel", "")


def fit_routines(table: Table, recipe: Recipe) -> Routines | None:
    """For the sensors whose mean and extremes the table has. What the recipe says of one overrides detection."""
    sensors = [
        sensor
        for sensor in sorted(sensors_of(table.features))
        if all(column_name(sensor, statistic) in table for statistic in ("mean", "min", "max"))
    ]
    if not sensors:
        return None
    machines = [rows for _, rows in table.machines()]
    counters = [sensor for sensor in sensors if sensor in (recipe.counters or ())]
    if recipe.counters is None:
        counters = [sensor for sensor in sensors if only_rises(table, sensor, len(machines))]
    angles = [
        sensor
        for sensor in sensors
        if sensor in recipe.angles or (recipe.detects_angles and sensor not in counters and goes_round(table, sensor))
    ]
    steady, dead_band = np.array([_steadiness(table, sensor) for sensor in sensors]).T
    return Routines(
        sensors=sensors,
        counters=[sensor for sensor in counters if sensor not in angles],
        angles=angles,
        patience=np.array([_patience(table, sensor, machines, recipe.window) for sensor in sensors]),
        steady=steady,
        dead_band=dead_band,
        window=recipe.window,
        warm_up=recipe.history // 2,
    )


def announce_routines(routines: Routines) -> None:
    if routines.counters:
        log.info(f"{listing(routines.counters)} taken for counters, and judged by rate, not level.")
    if routines.angles:
        log.info(
            f"{listing(routines.angles)} taken for angles: they explain other sensors, and no direction is a fault."
        )
    if slow := [sensor for sensor, patience in zip(routines.sensors, routines.patience, strict=True) if patience]:
        log.info(f"{listing(slow)} logged less often than once a window, so the windows between lack nothing.")


def features_to_judge(table: Table, features: Sequence[str], routines: Routines) -> list[str]:
    """A counter's change and spread show its rate. An angle's features all jump where it wraps."""
    machines = sum(1 for _ in table.machines())
    bounded = {sensor for sensor in routines.counters if starts_again(table, sensor, machines)}

    def is_telling(feature: Feature) -> bool:
        if feature.sensor in routines.counters:
            return feature.statistic in ("change", "std") or (feature.statistic == "mean" and feature.sensor in bounded)
        is_kept = len(routines.sensors) <= WIDE_PLANT or feature.statistic in STATISTICS_OF_WIDE_PLANTS
        return is_kept and feature.sensor not in routines.angles

    return [name for name in features if is_telling(Feature.named(name))] or list(features)


def _patience(table: Table, sensor: str, machines: list[np.ndarray], window: int) -> int:
    """Twice the usual time between the windows with a reading, if that is more than one window; else 0."""
    has_reading = ~np.isnan(table[column_name(sensor, "mean")])
    if has_reading.all():
        return 0
    positions = (grid_positions(table.instants("start")[rows], window, 0)[has_reading[rows]] for rows in machines)
    gaps = np.concatenate([np.diff(position) for position in positions])
    usual = int(np.quantile(gaps, 0.75)) if len(gaps) >= FEWEST_GAPS else 1
    return min(2 * usual, LONGEST_PATIENCE) if usual > 1 else 0


def _steadiness(table: Table, sensor: str) -> tuple[float, float]:
    """The middle of a steady sensor's readings, and a band that takes in one more step of its last digit."""
    extremes = np.concatenate([table[column_name(sensor, end)] for end in ("min", "max")])
    values = np.unique(extremes[~np.isnan(extremes)])
    if not 0 < len(values) <= STEADY_STEPS + 1:
        return 0.0, 0.0
    decimals = max(len(np.format_float_positional(value, 6, trim="-").partition(".")[2]) for value in values)
    if not decimals and np.abs(values).max() < SWITCH_STATES:
        decimals = 1
    step, span = 10.0**-decimals, np.ptp(values)
    if span > (STEADY_STEPS + 0.5) * step:
        return 0.0, 0.0
    return float(values[0] + span / 2), float(span / 2 + 1.5 * step)
