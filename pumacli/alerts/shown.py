"""The conditions that a model can see in its input without a score."""

import numpy as np

from pumacli.alerts.conditions import FEWEST_SICK_WINDOWS, FROZEN, LOGGING_RATE, MISSING, Condition, ConditionTracker
from pumacli.alerts.rules import drifting_windows
from pumacli.expected.sensors.frozen import SHORTEST_LIMIT
from pumacli.model.model import Model
from pumacli.model.scored import Scored

RATE_FACTOR = 2


def condition_tracker(model: Model) -> ConditionTracker:
    """Its conditions are in the order of the columns of `conditions_shown`."""
    bag = model.recipe.bag // model.recipe.window if model.recipe else 1
    sensors = model.recipe.sensors if model.recipe else ()
    conditions = []
    for sensor, limit in zip(sensors, model.flat_limits.tolist(), strict=True):
        # A sensor that rests now and then, being coarse, rests for hours in a calm week.
        flat_windows = bag // 2 if limit <= SHORTEST_LIMIT else max(2 * bag, 3 * limit)
        conditions.append(Condition(FROZEN, sensor, max(flat_windows - limit + 1, FEWEST_SICK_WINDOWS)))
    conditions += [Condition(MISSING, sensor, max(bag // 4, FEWEST_SICK_WINDOWS)) for sensor in sensors]
    conditions += [Condition(LOGGING_RATE, "", drifting_windows(bag))]
    return ConditionTracker(conditions, max(bag, FEWEST_SICK_WINDOWS))


def conditions_shown(model: Model, scored: Scored) -> np.ndarray:
    """A mask, (rows, conditions)."""
    other_rate = np.zeros(len(scored.x), dtype=bool)
    if (usual := model.training.readings) and "readings" in scored.levels:
        readings = scored.levels["readings"]
        other_rate = (readings * RATE_FACTOR <= usual[0]) | (readings >= usual[1] * RATE_FACTOR)
    return np.column_stack([scored.frozen, scored.missing, other_rate])
