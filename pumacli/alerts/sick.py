"""The detector of sick sensors and of a changed logging rate."""

from collections import defaultdict

import numpy as np

from pumacli.alerts.alert import FROZEN, LOGGING_RATE, MISSING
from pumacli.alerts.findings import AWAY, FEWEST_WINDOWS, NEW, Delays, drift_delay
from pumacli.expected.sensors.frozen import SHORTEST_LIMIT
from pumacli.expected.sensors.usual_gaps import is_usual_gap
from pumacli.model.model import Model
from pumacli.model.scored import Scored

SICK = (FROZEN, MISSING, LOGGING_RATE)
RATE_FACTOR = 2
RELAPSE_BAGS, SICK_MEMORY_BAGS = (
    2,
    7,
)  # a sensor that falls sick again soon may only flicker, and must stay sick for longer

Key = tuple[str, str]  # a kind and a subject


def delays_of_sickness(model: Model) -> dict[Key, Delays]:
    """Returns the delays for each kind of sickness and sensor that the model can see."""
    sensors, bag = (model.recipe.sensors, model.recipe.bag // model.recipe.window) if model.recipe else ((), 1)
    on_delays: dict[Key, int] = {}
    for sensor, limit in zip(sensors, model.flat_limits.tolist(), strict=True):
        if sensor not in model.retired:
            # A sensor that rests now and then, being coarse, rests for hours in a calm week.
            flat_windows = bag // 2 if limit <= SHORTEST_LIMIT else max(2 * bag, 3 * limit)
            on_delays |= {(FROZEN, sensor): flat_windows - limit + 1, (MISSING, sensor): bag // 4}
    on_delays[LOGGING_RATE, ""], bag = drift_delay(bag), max(bag, FEWEST_WINDOWS)
    return {
        key: Delays(max(on, FEWEST_WINDOWS), bag, max(on, RELAPSE_BAGS * bag), SICK_MEMORY_BAGS * bag)
        for key, on in on_delays.items()
    }


def sickness(model: Model, scored: Scored) -> dict[int, dict[Key, str]]:
    """Returns the signals of each row that shows any."""
    signals: dict[int, dict[Key, str]] = defaultdict(dict)
    sensors, is_usual = model.sensors, is_usual_gap(model.usual_gaps, scored.table.instants("start"))
    for kind, signal, shown in (
        (FROZEN, NEW, scored.frozen),
        (MISSING, NEW, scored.missing & ~is_usual),
        (MISSING, AWAY, scored.missing & is_usual),
    ):
        for row, number in np.argwhere(shown).tolist():
            signals[row][kind, sensors[number]] = signal
    if (usual := model.training.readings) and "readings" in scored.levels:
        readings = scored.levels["readings"]
        for row in np.flatnonzero((readings * RATE_FACTOR <= usual[0]) | (readings >= usual[1] * RATE_FACTOR)).tolist():
            signals[row][LOGGING_RATE, ""] = NEW
    return signals
