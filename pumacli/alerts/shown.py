"""The conditions that a model can see in its input without a score."""

import numpy as np

from pumacli.alerts.conditions import FROZEN, LIMIT, LOGGING_RATE, MISSING, Condition, ConditionTracker
from pumacli.alerts.rules import drifting_windows
from pumacli.expected.sensors.frozen import SHORTEST_LIMIT
from pumacli.model.model import Model
from pumacli.model.scored import Scored
from pumacli.windows.features.feature import column_name

RATE_FACTOR = 2
FEWEST_SICK_WINDOWS = 3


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
    conditions += [Condition(LIMIT, str(limit), 1) for limit in model.limits]
    return ConditionTracker(conditions, max(bag, FEWEST_SICK_WINDOWS))


def conditions_shown(model: Model, scored: Scored) -> tuple[np.ndarray, np.ndarray]:
    """Two masks, (rows, conditions): where each shows, and where it is near to, or cannot be seen."""
    other_rate = np.zeros(len(scored.x), dtype=bool)
    if (usual := model.training.readings) and "readings" in scored.levels:
        readings = scored.levels["readings"]
        other_rate = (readings * RATE_FACTOR <= usual[0]) | (readings >= usual[1] * RATE_FACTOR)
    sick = [scored.frozen, scored.missing, other_rate]
    # Noise carries a sensor across a limit and back, so it must stay away by as much as it moves in a window.
    slack = {one.sensor: _movement(model, scored, one.sensor) for limit in model.limits for one in limit.conditions}
    crossed, near = ([limit.is_crossed(scored.levels, by) for limit in model.limits] for by in (None, slack))
    near = [
        is_near | np.isnan(scored.levels[limit.columns[0]]) for limit, is_near in zip(model.limits, near, strict=True)
    ]
    return np.column_stack([*sick, *crossed]), np.column_stack([*sick, *near])


def _movement(model: Model, scored: Scored, sensor: str) -> np.ndarray:
    """Its usual one where that is known, and else the window's own."""
    own = scored.levels[column_name(sensor, "max")] - scored.levels[column_name(sensor, "min")]
    usual = scored.expected.movement.expected[:, model.judged_number[sensor]] if sensor in model.judged else np.nan
    return np.where(np.isnan(usual), own, usual)
