"""The sensors that raise most of a new model's alerts on unflagged time, and the options that would quiet them."""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from pumacli.alerts.alert import FAULT
from pumacli.core.options import as_argument
from pumacli.core.table import Table
from pumacli.model.model import Model
from pumacli.training.upkeep.replay import replay_alerts

REPLAYED_CELLS = 2**22  # the latest part of training that is scored again, so that advice costs little time
FEWEST_TO_BE_NOISY, LEAST_SHARE = 3, 0.25  # of a sensor that is named


def noisy_sensors_advice(model: Model, table: Table, like_context: Collection[str]) -> list[str]:
    """Returns a line of advice for each noisy sensor, unless it has shown a flagged fault.

    `table` is the training's, and `like_context` has the sensors that look like weather.
    """
    start = table.instants("start")
    replayed_rows = min(max(REPLAYED_CELLS // len(model.inputs), 1), len(start))
    table = table.take(start >= np.sort(start)[-replayed_rows])
    sizes, flagged, proven = defaultdict(list), table.marked("label"), set()
    for replay in replay_alerts(model, table):
        for alert in replay.alerts:
            if alert.kind == FAULT and alert.quotes:
                sensor = alert.ranked[0]
                residual = alert.quotes[sensor]
                if flagged[replay.rows[replay.span(alert)]].any():
                    proven.add(sensor)
                else:
                    sizes[sensor].append(np.nan if residual.word == "flat" else residual.size)
    total, lines = sum(map(len, sizes.values())), []
    for sensor, own in sorted(sizes.items(), key=lambda pair: -len(pair[1])):
        if (sensor not in proven or sensor in like_context) and len(own) >= max(
            FEWEST_TO_BE_NOISY, LEAST_SHARE * total
        ):
            lines.append(
                f"{sensor} raises {len(own)} of the {total} alerts on the latest unflagged time. "
                f"If they are no faults, {_remedy(sensor, own, sensor in like_context)} would quiet it."
            )
    return lines


def _remedy(sensor: str, sizes: list[float], is_like_context: bool) -> str:
    """Returns the option that would quiet the sensor: --context if it is like weather or flat, else --tolerance."""
    option, entry = "--context", sensor
    if not is_like_context and np.median(sizes) > 0:  # a tolerance does nothing for a sensor that stands still
        step = 10 ** (np.floor(np.log10(max(sizes))) - 1)
        tolerance = np.format_float_positional(np.floor(max(sizes) / step + 1) * step, 2, fractional=False, trim="-")
        option, entry = "--tolerance", f"{sensor}={tolerance}"
    return f"{option} {as_argument([entry])}"
