"""Sensors that held one value on a machine in training, give or take their last digit. One more step is no fault."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pumacli.core.errors import require
from pumacli.core.table import Table
from pumacli.windows.features.feature import Feature, column_name

STEADY_STEPS = 2  # of the last digit: a sensor whose readings span no more is steady
SWITCH_STATES = 10  # whole numbers below this are a switch's positions, and each step between them counts


@dataclass(frozen=True)
class Steady:
    """A sensor counts as at its `value` while it stays within `dead_band` of it, which is 0 where it is not steady.

    Both have a row for each of `machines`, and a last row for any other; a column for each of `sensors`.
    That last row is steady only where the whole fleet held one value. If it is the only row, it may be a plain vector.
    """

    sensors: list[str]
    machines: list[str]
    value: np.ndarray
    dead_band: np.ndarray

    def __post_init__(self) -> None:
        shapes = {np.atleast_2d(array).shape for array in (self.value, self.dead_band)}
        require(shapes == {(len(self.machines) + 1, len(self.sensors))}, "each machine has its steady values")

    @cached_property
    def unseen_slack(self) -> dict[str, float]:
        """For each sensor that most machines hold steady, the residual that is only a last digit on a new machine.

        Its value is not known, and its recent past may lie at either edge of a band. So this is a band's whole width.
        """
        if not self.machines:
            return {}
        widths = 2 * np.quantile(self.dead_band[:-1], 0.5, axis=0, method="lower")
        return {sensor: float(width) for sensor, width in zip(self.sensors, widths, strict=True) if width}

    def slack(self, machine: str) -> dict[str, float]:
        """Returns the residuals that views must overlook. A known machine has none: its last digits are gone."""
        return {} if machine in self.machines else self.unseen_slack

    def of(self, machine: str) -> tuple[np.ndarray, np.ndarray]:
        """Returns a machine's steady values and dead bands."""
        row = self.machines.index(machine) if machine in self.machines else -1
        return np.atleast_2d(self.value)[row], np.atleast_2d(self.dead_band)[row]

    def __call__(self, table: Table, machine: str) -> Table:
        """Returns one machine's rows, without the movement of their last digits."""
        values, bands = self.of(machine)
        rests = {}
        for sensor, value, band in zip(self.sensors, values, bands, strict=True):
            if band:
                rests[sensor] = (np.abs(_extremes(table, sensor) - value) <= band).all(axis=1), value
        slack, changed = self.slack(machine), {}
        for name in table.features:
            feature, column = Feature.named(name), table[name]
            if feature.sensor in slack:
                if_still = table[column_name(feature.sensor, "mean")] if feature.is_absolute_level else 0
                column = np.where(np.abs(column - if_still) < slack[feature.sensor], if_still, column)
            if feature.sensor in rests:
                is_at_rest, value = rests[feature.sensor]
                column = np.where(is_at_rest, value if feature.is_absolute_level else 0, column)
            changed[name] = column
        return table.with_columns(**changed)


def fit_steady(table: Table, sensors: Sequence[str]) -> Steady:
    machines = {name: rows for name, rows in table.machines() if name}
    found = np.zeros((len(machines) + 1, len(sensors), 2))
    for i, sensor in enumerate(sensors):
        extremes = _extremes(table, sensor)
        has_fractions = bool((extremes % 1 > 0).any())
        found[:, i] = _value_and_band(extremes, has_fractions)  # also for a machine that had no reading of it
        for row, rows in enumerate(machines.values()):
            if not np.isnan(extremes[rows]).all():
                found[row, i] = _value_and_band(extremes[rows], has_fractions)
    return Steady(list(sensors), list(machines), value=found[..., 0], dead_band=found[..., 1])


def _extremes(table: Table, sensor: str) -> np.ndarray:
    return table.matrix([column_name(sensor, end) for end in ("min", "max")])


def _value_and_band(readings: np.ndarray, has_fractions: bool) -> tuple[float, float]:
    """Returns the middle of steady readings, and a band that takes in one more step of their last digit; or zeros.

    `has_fractions` is for the whole fleet: beside a machine at 50.1, one at 60 is at 60.0.
    """
    values = np.unique(readings[~np.isnan(readings)])
    if not 0 < len(values) <= STEADY_STEPS + 1:
        return 0.0, 0.0
    decimals = max(len(np.format_float_positional(value, 6, trim="-").partition(".")[2]) for value in values)
    if not decimals and (has_fractions or np.abs(values).max() < SWITCH_STATES):
        decimals = 1
    step, span = 10.0**-decimals, np.ptp(values)
    if span > (STEADY_STEPS + 0.5) * step:
        return 0.0, 0.0
    return float(values[0] + span / 2), float(span / 2 + 1.5 * step)
