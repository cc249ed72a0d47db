"""The conditions that a model can see in its input, and how each is said."""

import numpy as np

from pumacli.alerts.conditions import DRIFT, FROZEN, LOGGING_RATE, MISSING, Condition, ConditionTracker, Incident
from pumacli.errors import listing
from pumacli.features.feature import level_columns
from pumacli.model.model import Model
from pumacli.scoring.rows import Scored
from pumacli.sensors.frozen import SHORTEST_LIMIT

FAR_DEVIATIONS = 4.0
RATE_FACTOR = 2
FEWEST_SICK_WINDOWS, FEWEST_DRIFTED_WINDOWS = 3, 24
DRIFT_BAGS = 4


def condition_tracker(model: Model) -> ConditionTracker:
    """Its conditions are in the order of the columns of `conditions_shown`."""
    bag = model.recipe.bag // model.recipe.window if model.recipe else 1
    sensors = model.recipe.sensors if model.recipe else ()
    lasting = max(DRIFT_BAGS * bag, FEWEST_DRIFTED_WINDOWS)
    conditions = []
    for sensor, limit in zip(sensors, model.flat_limits.tolist(), strict=True):
        # A sensor that rests now and then, being coarse, rests for hours in a calm week.
        flat_windows = bag // 2 if limit <= SHORTEST_LIMIT else max(2 * bag, 3 * limit)
        conditions.append(Condition(FROZEN, sensor, max(flat_windows - limit + 1, FEWEST_SICK_WINDOWS)))
    conditions += [Condition(MISSING, sensor, max(bag // 4, FEWEST_SICK_WINDOWS)) for sensor in sensors]
    conditions += [Condition(DRIFT, sensor, lasting) for sensor in level_columns(model.features)]
    return ConditionTracker([*conditions, Condition(LOGGING_RATE, "", lasting)], max(bag, FEWEST_SICK_WINDOWS))


def conditions_shown(model: Model, scored: Scored) -> np.ndarray:
    """A mask, (rows, conditions)."""
    levels = set(level_columns(model.features).values())
    far = np.abs(scored.x[:, [i for i, name in enumerate(model.features) if name in levels]]) > FAR_DEVIATIONS
    other_rate = np.zeros(len(far), dtype=bool)
    if (usual := model.training.readings) and "readings" in scored.levels:
        readings = scored.levels["readings"]
        other_rate = (readings * RATE_FACTOR <= usual[0]) | (readings >= usual[1] * RATE_FACTOR)
    return np.column_stack([scored.frozen, scored.missing, far, other_rate])


def complaint(model: Model, incident: Incident) -> str:
    """What is wrong, and what to do about it."""
    sensors = listing(incident.sensors)
    if incident.kind == FROZEN:
        return f"{sensors} frozen on one value. Check the feed."
    if incident.kind == MISSING:
        return f"{sensors} without readings. Check the feed."
    if incident.kind == DRIFT:
        return f"{sensors} drifted far from the training level. If that is the new normal, mark it healthy and retrain."
    low, high = model.training.readings or (0, 0)
    usual = f"{low:,}" if low == high else f"{low:,} to {high:,}"
    return (
        f"the logging rate has changed: windows hold far more or fewer readings than the {usual} of training, "
        "which shifts their spread and extremes. Export at the old rate, or retrain."
    )
