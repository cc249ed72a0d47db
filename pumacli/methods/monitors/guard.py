"""What lies so far beyond anything in training that it is told, whatever the flags have taught."""

import numpy as np

from pumacli.core.numeric import quantile
from pumacli.core.scratch import in_turn
from pumacli.methods.monitors.panel import Panel
from pumacli.methods.task import Task
from pumacli.model.scorers.guarded import Bounds

PLAIN, GROSS = 7, 15  # standard deviations of a view
GROSS_SHARE = 0.5  # of the sensor's own spread. Close followers can be 15 deviations out, and hardly differ
WILD_FACTORS = (2, 10)  # times what one normal window in 1,000 reaches; the wilder the sensor, the more


def fit_bounds(task: Task) -> tuple[Bounds, Bounds]:
    """Returns the bounds of plain and of gross deviations, in single windows and over up to a bag.

    Without flags to say what matters, all that is plain counts as gross.
    """
    panel = Panel.of(task)
    views, sensors = panel.views, len(panel.views.sensors)
    least, least_share = (GROSS, GROSS_SHARE) if task.flagged.any() else (PLAIN, 0)
    columns, plain, gross = [], [], []
    for number, (view, length) in enumerate(in_turn(views.channels)):
        if not view.is_guarded or length > views.basis.bag:
            continue
        sizes = np.abs(panel.channels[number].compress(task.ordinary_rows, axis=1))
        rare = quantile(sizes, 0.999)
        limit = rare * np.clip((rare / np.maximum(quantile(sizes, 0.99), 1e-3)) ** 2, *WILD_FACTORS)
        one_deviation = view.share_of_spread(views.judged) * views.average_spread[number]
        columns.append(number * sensors + np.arange(sensors))
        plain.append(np.maximum(limit, PLAIN))
        gross.append(np.maximum(np.maximum(limit, least_share / one_deviation), least))
    guarded = np.concatenate(columns)
    return Bounds(guarded, np.concatenate(plain)), Bounds(guarded, np.concatenate(gross))
