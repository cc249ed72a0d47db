"""Rules like `speed<50` that say when a machine is off. They are parsed, never evaluated as code."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pumacli.errors import PuadError, UsageError, closest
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


def parse_rule(text: str) -> list[list[Condition]]:
    """Alternatives, each a list of conditions that must all hold."""

    def condition(part: str) -> Condition:
        if not (match := _CONDITION.fullmatch(part)):
            raise UsageError(f'--off "{text}" is not a rule. Write it like "speed<50" or "speed<50 or valve=0".')
        return Condition(match[1].strip("\"'`"), match[2].replace("==", "="), float(match[3]))

    alternatives = re.split(_JOINT.format("or"), text)
    return [[condition(part) for part in re.split(_JOINT.format("and"), one)] for one in alternatives]


def off_rows(rule: str, sensors: Sequence[str], low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """`low` and `high` are (sensors, rows)."""
    position = {fold(sensor): i for i, sensor in enumerate(sensors)}

    def holds(condition: Condition) -> np.ndarray:
        if (i := position.get(fold(condition.sensor))) is None:
            raise PuadError(
                f'--off names "{condition.sensor}", which is no sensor here.{closest(condition.sensor, sensors)}'
            )
        return _TESTS[condition.comparison](low[i], high[i], condition.limit)

    return np.any([np.all([holds(condition) for condition in one], axis=0) for one in parse_rule(rule)], axis=0)
