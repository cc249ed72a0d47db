"""A dataset with times, made ready for a method: its sensors' routines taken out, and their roles settled."""

from dataclasses import replace

import numpy as np

from pumacli.core.bags import Bags
from pumacli.core.table import MARKS, as_slice, concat
from pumacli.core.timeline import Timeline
from pumacli.expected.screening import screen
from pumacli.expected.sensors.preprocessor import announce_routines, features_to_judge, fit_routines
from pumacli.expected.sensors.roles import context_sensors, watched_sensors
from pumacli.expected.series import Series, TrainingRows
from pumacli.expected.views.views import fit_views
from pumacli.methods.task import Task
from pumacli.training.dataset import Dataset
from pumacli.training.options import TrainOptions
from pumacli.training.peers import explaining_peers
from pumacli.windows.features.feature import Feature, level_columns, sensors_of
from pumacli.windows.recipe import Recipe


def prepare_series(data: Dataset, options: TrainOptions) -> tuple[Dataset, Series]:
    """The dataset keeps the features that are to be judged, and the series all of them."""
    table, features, recipe = data.table, data.features, data.recipe or _evident_recipe(data)
    sensors = sensors_of(features)
    context = context_sensors(options.context, sensors)
    watched = watched_sensors(options.watch, list(level_columns(features)), context)
    features = [name for name in features if Feature.named(name).sensor not in context]
    table = table.select("entity", "bag", "start", "end", *MARKS, "readings", *data.features)
    if routines := fit_routines(table, data.flagged_rows, recipe):
        routines = routines.with_habits(table, data.flagged_rows, context, recipe)
        announce_routines(routines)
        features = features_to_judge(table, features, routines)
        machines = dict(table.machines())
        table = concat([routines(table.take(as_slice(rows)), machine) for machine, rows in machines.items()])
        table = table.take(as_slice(np.argsort(np.concatenate(list(machines.values())))))
        table = table.with_columns(**explaining_peers(data.table, routines, context))
        context = [*context, *table.peers]
    bag = recipe.bag // recipe.window
    series = Series(table, recipe.window, bag, recipe.reader.tz, routines, watched, context, options.unanswered_alerts)
    return replace(data, table=table, features=features), series


def with_views(task: Task, series: Series) -> Task:
    """The task on the channels of views, which learn what to expect from the windows that pass the screening."""
    task = replace(task, set_aside=screen(series, ~task.flagged_rows))
    views, channels = fit_views(
        series, TrainingRows(task.normal_rows, task.ordinary_rows, task.fold[task.bags.row_bag])
    )
    return replace(task, bags=Bags(channels.reshape(-1, len(series.table)).T, task.bags.offsets), views=views)


def _evident_recipe(data: Dataset) -> Recipe:
    """The grid of a table that was made elsewhere."""
    window = max(Timeline.of(data.table).usual_length, 1)
    return Recipe(window, window * min(int(np.median(np.diff(data.offsets))), 10_000))
