"""What the engineer has said, checked and put into the model: limits, tolerances, healthy periods and stops."""

import bottleneck
import numpy as np

from pumacli.alerts.departures import SLIGHT
from pumacli.core.errors import PuadError
from pumacli.core.table import HEALTHY, Table
from pumacli.core.timeline import Timeline
from pumacli.expected.sensors.limits import SignsOfRunning, limits_of, tolerances_of
from pumacli.expected.sensors.roles import context_sensors
from pumacli.expected.views.loads import FOLLOWS
from pumacli.expected.views.references import Accepted, TrainingResiduals
from pumacli.model.model import Model
from pumacli.training.dataset import Dataset
from pumacli.training.options import TrainOptions
from pumacli.windows.features.feature import column_name, sensors_of
from pumacli.windows.features.featuriser import is_running
from pumacli.windows.recipe import Recipe


def check_limits_and_tolerances(data: Dataset, options: TrainOptions) -> None:
    """Raises if a limit or tolerance does not suit the data. It is called before the fit, which may take long."""
    if not (options.limit or options.tolerance):
        return
    if not (data.is_series and data.recipe):
        raise PuadError(
            f"--limit and --tolerance are for readings over time, and {data.table.name} is no table of `puad bag`. "
            "Train on the readings, or leave them out."
        )
    sensors = sensors_of(data.features)
    tolerances_of(options.tolerance, [one for one in sensors if one not in context_sensors(options.context, sensors)])
    for limit in limits_of(options.limit, data.recipe.sensors):
        if limit.is_crossed(data.table).mean() > 0.5:
            raise PuadError(
                f'--limit "{limit}" is crossed in most of training, so it would always alert. '
                "A limit says what must not happen: check its direction and its units."
            )


def accepted_residuals(model: Model, table: Table) -> Accepted | None:
    """Returns each machine's lowest and highest residuals that held through a whole bag of healthy time, if any."""
    if not (model.views and table.marked(HEALTHY).any()):
        return None
    bag, found = model.views.basis.bag, {}
    for machine, rows in table.machines():
        own = table.take(rows)
        if runs := [run for run in Timeline.of(own).runs(own.marked(HEALTHY)) if len(run) >= bag]:
            observed = model.observe(own, machine)
            residuals, starts = TrainingResiduals.of(model.views, observed), own.instants("start")
            parts = (part for run in runs for part in np.array_split(run, len(run) // bag))
            masks = [np.isin(observed.signals.start, starts[part]) for part in parts]
            medians = np.array([bottleneck.nanmedian(residuals.values[..., mask], axis=-1) for mask in masks])
            spreads = np.array([bottleneck.nanmedian(residuals.spread[..., mask], axis=-1) for mask in masks])
            medians = np.where(np.abs(medians) >= SLIGHT * spreads, medians, 0)
            found[machine] = medians.min(axis=0, initial=0), medians.max(axis=0, initial=0)
    return Accepted(list(found), *np.array(list(found.values())).swapaxes(0, 1)) if found else None


def signs_of_running(table: Table, recipe: Recipe | None) -> SignsOfRunning | None:
    """Returns the sensors that confirm the off rule, each with the floor that it keeps above while running.

    They are those that fall in a stop, or if no stop is known, those that follow the rule's own sensor.
    """
    if not (recipe and recipe.off and all(column_name(sensor, "min") in table for sensor in recipe.sensors)):
        return None
    stops, running, floors = limits_of([recipe.off], recipe.sensors), is_running(table), {}
    named = {condition.sensor for stop in stops for condition in stop.conditions}
    is_stop = np.any([stop.is_crossed(table, slack=-1) for stop in stops], axis=0)
    lead = table[column_name(stops[0].sensor, "min")]
    for sensor in sorted(set(recipe.sensors) - named):
        lowest = table[column_name(sensor, "min")]
        known = running & ~np.isnan(lowest + lead)
        if known.sum() < 2 or not np.ptp(lowest[known]):
            continue
        floor = np.quantile(lowest[known], 0.01)
        if is_stop.any():
            # Only what falls at once, or each short stop would look false.
            stopped = np.quantile(np.nan_to_num(lowest[is_stop], nan=floor - 1), 0.9)
            if stopped < floor:
                floors[sensor] = (floor + stopped) / 2
        elif np.ptp(lead[known]) and np.corrcoef(lowest[known], lead[known])[0, 1] > FOLLOWS:
            floors[sensor] = floor
    return SignsOfRunning(list(floors), np.array(list(floors.values()))) if floors else None
