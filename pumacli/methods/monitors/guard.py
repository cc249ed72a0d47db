"""What is so gross that it alerts, whatever the flags have taught."""

import numpy as np

from pumacli.core.numeric import quantile
from pumacli.core.scratch import in_turn
from pumacli.methods.monitors.panel import Panel
from pumacli.methods.task import Guard, Task

# What always alerts, as (standard deviations of a view, share of the sensor's own spread). Sensors that track each
# other closely can be 15 deviations out and hardly differ. Without flags to say what matters, less is enough.
GROSS, PLAIN = (15, 0.5), (7, 0.0)
GROSS_FACTORS = (2, 10)  # times what one unflagged window in 1,000 reaches; the wilder the sensor, the more


def fit_guard(task: Task, panel: Panel, least_deviations: float, least_share: float) -> Guard:
    """What lies so far beyond anything in training that it alerts, whatever was flagged."""
    views, sensors = panel.views, len(panel.views.sensors)
    columns, limits = [], []
    for number, (view, length) in enumerate(in_turn(views.channels)):
        if not view.is_guarded or length > views.basis.bag:
            continue
        sizes = np.abs(panel.channels[number].compress(task.ordinary_rows, axis=1))
        rare = quantile(sizes, 0.999)
        limit = rare * np.clip((rare / np.maximum(quantile(sizes, 0.99), 1e-3)) ** 2, *GROSS_FACTORS)
        one_deviation = view.share_of_spread(views.judged) * views.average_spread[number]
        limit = np.maximum(limit, least_share / one_deviation)
        columns.append(panel.first_column + number * sensors + np.arange(sensors))
        limits.append(np.maximum(limit, least_deviations))
    return Guard(np.concatenate(columns), np.concatenate(limits))
