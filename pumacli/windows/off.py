"""Rules like `speed<50` that say when a machine is off. They are parsed, never evaluated as code."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pumacli.core.errors import PuadError, UsageError, closest
from pumacli.io.vocabulary import fold

_CONDITION = re.compile(r"\s*(.+?)\s*(<=|>=|==|!=|<|>|=)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*")
_JOINT = r"(?i)(?<=[\d.])\s+{}\s+"
# Each is given a window's lowest reading, its highest, and the limit: one reading is enough.
_TESTS: dict[str, Callable[[np.ndarray, np.ndarray, float], np.ndarray]] = {
    "<": lambda low, high, limit: low < limit,
    "<=": lambda low, high, limit: low <= limit,
    ">": lambda low, high, limit: high > limit,
    ">=": lambda low, high, limit: high >= limit,
    "=": lambda low, high, limit: (low == limit) | (high == limit),
    "!=": lambda low, high, limit: (low < limit) | (high > limit),
}


@dataclass(frozen=True)
class Condition:
    sensor: str
    comparison: str
    limit: float

    def holds(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return _TESTS[self.comparison](low, high, self.limit)


def alternatives(rule: str) -> list[str]:
    return re.split(_JOINT.format("or"), rule)


def parse_rule(text: str, option: str = "--off") -> list[list[Condition]]:
    """Returns a rule's alternatives, each a list of conditions that must all hold."""

    def condition(part: str) -> Condition:
        if not (match := _CONDITION.fullmatch(part)):
            raise UsageError(f'{option} "{text}" is not a rule. Write it like "speed<50" or "speed<50 or valve=0".')
        return Condition(match[1].strip("\"'`"), match[2].replace("==", "="), float(match[3]))

    return [[condition(part) for part in re.split(_JOINT.format("and"), one)] for one in alternatives(text)]


def named_sensor(condition: Condition, sensors: Sequence[str], option: str) -> str:
    """Returns the sensor that a condition names, in its own spelling. Raises if there is none."""
    sensor = {fold(name): name for name in sensors}.get(fold(condition.sensor))
    if sensor is None:
        raise PuadError(
            f'{option} names "{condition.sensor}", which is no sensor here.{closest(condition.sensor, sensors)}'
        )
    return sensor


def off_rows(rule: str, sensors: Sequence[str], low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Returns a mask of the rows that meet the rule. `low` and `high` are (sensors, rows)."""

    def holds(condition: Condition) -> np.ndarray:
        i = sensors.index(named_sensor(condition, sensors, "--off"))
        return condition.holds(low[i], high[i])

    met = [np.all(list(map(holds, conditions)), axis=0) for conditions in parse_rule(rule)]
    return np.any(met, axis=0)
