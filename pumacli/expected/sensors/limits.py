"""What the engineer says of a sensor: a limit that always alerts, and a tolerance within which nothing does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from pumacli.core.errors import UsageError
from pumacli.core.table import Table
from pumacli.io.readings.layout import sensors_matching
from pumacli.io.vocabulary import fold
from pumacli.windows.features.feature import column_name, low_and_high
from pumacli.windows.off import Condition, named_sensor, parse_rule


@dataclass(frozen=True)
class Limit:
    """An engineer's limit. It is crossed in a window where each of its `conditions` has a reading that meets it."""

    conditions: tuple[Condition, ...]

    @classmethod
    @cache
    def of(cls, rule: str) -> "Limit":
        """Parses a limit, as `str` writes it."""
        return cls(tuple(parse_rule(rule)[0]))

    def __str__(self) -> str:
        return " and ".join(f"{one.sensor}{one.comparison}{one.limit:.15g}" for one in self.conditions)

    @property
    def sensor(self) -> str:
        return self.conditions[0].sensor

    @property
    def word(self) -> str:
        return "low" if self.conditions[0].comparison[0] == "<" else "high"

    @property
    def columns(self) -> list[str]:
        return [column_name(one.sensor, end) for one in self.conditions for end in ("min", "max")]

    def is_crossed(self, table: Table, slack: float = 0) -> np.ndarray:
        """Returns a mask of the windows that cross it, or fall short by at most `slack` times their range."""
        met = []
        for one in self.conditions:
            low, high = low_and_high(table, one.sensor)
            by = slack * (high - low) if one.comparison[0] in "<>" else 0
            met.append(one.holds(low - by, high + by))
        return np.all(met, axis=0)

    def is_near(self, table: Table) -> np.ndarray:
        """Returns a mask of the windows that lack a reading, or come as near to the limit as their own range.

        That is the hysteresis: noise carries a sensor across a limit and back.
        """
        return self.is_crossed(table, slack=1) | np.isnan(table[self.columns[0]])

    def worst(self, table: Table) -> np.ndarray:
        """Returns, for each window, the reading of its first sensor that crossed it or came nearest."""
        first = self.conditions[0]
        low, high = low_and_high(table, first.sensor)
        return np.where(first.holds(high, high) | (first.comparison[0] == ">"), high, low)

    def days_away(self, reading: float, per_day: float) -> float | None:
        """Returns the days until a trend reaches the limit: 0 once it is crossed, and None if it never will."""
        first, *others = self.conditions
        if others or first.comparison[0] not in "<>":
            return None
        if first.holds(np.array(reading), np.array(reading)):
            return 0.0
        if not per_day:
            return None
        days = (first.limit - reading) / per_day
        return days if days >= 0 else None


def limits_of(rules: Sequence[str], sensors: Sequence[str]) -> list[Limit]:
    """Returns a limit for each alternative of each rule."""
    limits = []
    for rule in rules:
        for conditions in parse_rule(rule, "--limit"):
            named = (replace(one, sensor=named_sensor(one, sensors, "--limit")) for one in conditions)
            limits.append(Limit(tuple(named)))
    return list(dict.fromkeys(limits))


def rule_fits(rule: str, sensors: Sequence[str], option: str = "--limit") -> bool:
    """Returns whether all sensors that a rule names are among these."""
    named = {fold(one.sensor) for conditions in parse_rule(rule, option) for one in conditions}
    return named <= set(map(fold, sensors))


@dataclass(frozen=True)
class SignsOfRunning:
    """Sensors that lie above their `floors` while the machine runs, and below when it has stopped."""

    sensors: list[str]
    floors: np.ndarray

    def shown(self, table: Table) -> np.ndarray:
        """Returns a mask of the windows throughout which most of the sensors lie above their floors."""
        missing = np.full(len(table), np.nan)
        lowest = (table.columns.get(column_name(sensor, "min"), missing) for sensor in self.sensors)
        return np.mean([own > floor for own, floor in zip(lowest, self.floors, strict=True)], axis=0) > 0.5


class Tolerance(NamedTuple):
    """The residual that is tolerated, in the sensor's own units or as a share of its expected value."""

    amount: float = 0.0
    is_share: bool = False

    def around(self, expected: np.ndarray) -> np.ndarray:
        return self.amount * (np.abs(np.nan_to_num(expected)) if self.is_share else np.ones_like(expected))


def tolerances_of(entries: Sequence[str], sensors: Sequence[str]) -> dict[str, Tolerance]:
    """Parses entries like `bearing*=3` and `flow=5%`. Where two name a sensor, the later one counts."""
    tolerances: dict[str, Tolerance] = {}
    for entry in entries:
        pattern, _, size = (part.strip() for part in entry.rpartition("="))
        try:
            amount = float(size.removesuffix("%"))
        except ValueError:
            amount = math.nan
        if not (pattern and 0 < amount < math.inf):
            raise UsageError(
                f'--tolerance "{entry}" is not like temp=3 or flow=5%. Give a sensor and a size above 0, '
                "with a point for decimals."
            )
        tolerance = Tolerance(amount / 100, is_share=True) if size.endswith("%") else Tolerance(amount)
        tolerances |= dict.fromkeys(sensors_matching(pattern, sensors, "--tolerance"), tolerance)
    return tolerances
