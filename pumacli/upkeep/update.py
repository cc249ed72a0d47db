"""Retraining that learns no running fault, and keeps the old model unless the new one is no worse."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from pumacli.bagging.amend import with_rows_off
from pumacli.clock.zones import instant_of, show_time
from pumacli.errors import PuadError, listing
from pumacli.features.feature import Feature, level_columns
from pumacli.features.featuriser import is_running
from pumacli.learning.task import FEWEST_FOR_VIEWS
from pumacli.log import Progress, log, muted, no_progress
from pumacli.model.model import Model
from pumacli.sensors.limits import limits_of, tolerances_of
from pumacli.sensors.recalibrated import fits, named_changes
from pumacli.table import HEALTHY, Table
from pumacli.training.core import Trained
from pumacli.training.options import TrainOptions
from pumacli.training.train import train_model
from pumacli.upkeep.comparison import service
from pumacli.upkeep.told import Told, told_of
from pumacli.upkeep.unanswered import Unanswered, find_unanswered
from pumacli.windows.recipe_format import recipe_of

TESTED_SHARE = 1 / 3  # of the time since the old model's training
FEWEST_TESTED_BAGS = 4
LEAST_NORMAL_SHARE = 0.1  # of the table


@dataclass(frozen=True)
class Update:
    """`trained` is None where the old model stays. `questions` ask for marks that would settle something."""

    trained: Trained | None
    reason: str
    questions: list[str]


def update(old: Model, table: Table, options: TrainOptions, progress: Progress = no_progress) -> Update:
    _check_fit(old, table)
    trained_from, trained_until = (
        instant_of(datetime.fromisoformat(time), table.zone) for time in str(old.training.period).split(" to ")
    )
    start = table.instants("start")
    if start.min() <= trained_from and (forgotten := _forgotten_logs(old, table)):
        return Update(None, forgotten, [])
    table = _without_retired_sensors(table, old, trained_until)
    stale = {text for text in old.training.options.recalibrated if not fits(text, table)}
    options = replace(options, recalibrated=tuple(text for text in options.recalibrated if text not in stale))
    options = _without_retired_rules(options, old, table)
    comparable = _blind_to_new_scales(table, old, options)
    told = told_of(old, comparable)
    unanswered = find_unanswered(old, comparable, told)
    questions = [standing.question(table.zone) for standing in unanswered.standing]
    normal = is_running(table) & ~table.marked("label") & ~unanswered.rows
    if normal.sum() < max(FEWEST_FOR_VIEWS, LEAST_NORMAL_SHARE * len(table)):
        return Update(
            None, f"Too little of {table.name} is out of alert to learn from. Give it more history.", questions
        )
    if unanswered.rows.any():
        log.info(unanswered.note(table))
    options = replace(options, unanswered_alerts=unanswered.alerts)
    trained = train_model(with_rows_off(table, unanswered.rows), options, progress)

    since = _tested_from(table, trained_until)
    rival = None if since is None else _trained_before(since, comparable, unanswered, old, options, progress)
    seen = "which neither has seen"
    if since is None or rival is None:
        since, rival, seen = _last_part(table, int(start.min())), trained.model, "for want of enough unseen data"
    is_worse, figures = _compared(comparable, told, rival, since)
    return Update(
        None if is_worse else trained, f"Tried from {show_time(since, table.zone)} on, {seen}: {figures}", questions
    )


def _check_fit(old: Model, table: Table) -> None:
    if "start" not in table or old.training.period is None:
        raise PuadError("--update compares models over time, and needs a series for both. Train without --update.")
    recipe = recipe_of(table)
    if recipe and old.recipe and recipe.grid_text() != old.recipe.grid_text():
        raise PuadError(
            f"{table.name} has {recipe.grid_text()}, but the model {old.recipe.grid_text()}. "
            "Bag it alike, or train without --update."
        )
    if old.recipe and not recipe:
        raise PuadError(f"{table.name} has no recipe, so the new model could not score readings. Give it those.")
    if not any(name in table for name in old.features) or bool(old.scaling.machines) != ("entity" in table):
        raise PuadError(f"{table.name} has other sensors or machines than the model. Train without --update.")


def _forgotten_logs(old: Model, table: Table) -> str | None:
    """For a table that goes back as far as the old model's did."""
    if old.training.flagged_bags and not table.marked("label").any():
        return f"It learned from flags, and {table.name} has none. Give the log with --events."
    if old.training.healthy_windows and not table.marked(HEALTHY).any():
        return f"It learned from healthy marks, and {table.name} has none. Give them with --events or --healthy."
    return None


def _silent(table: Table, since: int) -> set[str]:
    rows = table.instants("start") >= since
    return {sensor for sensor, name in level_columns(table.features).items() if np.isnan(table[name][rows]).all()}


def _without(table: Table, sensors: set[str]) -> Table:
    kept = {name: column for name, column in table.columns.items() if Feature.named(name).sensor not in sensors}
    return replace(table, columns=kept)


def without_silent_sensors(table: Table) -> Table:
    """`bag` would leave these out too."""
    return _without(table, _silent(table, int(table.instants("start").min())))


def _without_retired_sensors(table: Table, old: Model, trained_until: int) -> Table:
    """A sensor is retired if it has been silent through all the time since training, and that is long.

    One that was retired earlier is still in the history, so only a sensor that reports at the end can join.
    """
    last_bags = int(_bag_starts(table)[-FEWEST_TESTED_BAGS:][0])
    retired = _silent(table, last_bags) - set(old.sensors)
    if _tested_from(table, trained_until) is not None:
        retired |= _silent(table, trained_until)
    kept = _without(without_silent_sensors(table), retired)
    sensors = level_columns(kept.features)
    if gone := [sensor for sensor in old.sensors if sensor not in sensors]:
        log.warning(f"{listing(gone)} without new readings, and left out of the new model until an update finds some.")
    if joining := [sensor for sensor in sensors if sensor not in old.sensors]:
        log.info(f"{listing(joining)} new, and part of the new model.")
    return kept


def _without_retired_rules(options: TrainOptions, old: Model, table: Table) -> TrainOptions:
    """The old model's limits and tolerances go with their sensors."""
    sensors, stored = list(level_columns(table.features)), old.training.options

    def kept(entries: tuple[str, ...], own: Sequence[str], parse: Callable[..., object]) -> Iterator[str]:
        for entry in entries:
            try:
                parse([entry], sensors)
            except PuadError:
                if entry not in own:
                    raise
                log.warning(f'"{entry}" names a sensor that is left out, so the new model goes without it.')
            else:
                yield entry

    limit = tuple(kept(options.limit, stored.limit, limits_of))
    return replace(options, limit=limit, tolerance=tuple(kept(options.tolerance, stored.tolerance, tolerances_of)))


def _blind_to_new_scales(table: Table, old: Model, options: TrainOptions) -> Table:
    """The old model cannot judge a sensor after a recalibration that it has not heard of."""
    news = [text for text in options.recalibrated if text not in old.training.options.recalibrated]
    for change in named_changes(news, table):
        is_later = table.instants("end") > change.start
        is_later &= table["entity"] == change.machine if "entity" in table else True
        own = [name for name in table.features if Feature.named(name).sensor == change.sensor]
        table = table.with_columns(**{name: np.where(is_later, np.nan, table[name]) for name in own})
    return table


def _bag_starts(table: Table) -> np.ndarray:
    """Where bags are not known by a time, each window counts as one."""
    return np.unique(table.instants("bag" if "bag" in table and table["bag"].dtype.kind == "M" else "start"))


def _last_part(table: Table, first: int) -> int:
    """The start of the bag in which the share to test of the time from `first` begins."""
    bags, end = _bag_starts(table), table.instants("end").max()
    return int(bags[max(np.searchsorted(bags, end - TESTED_SHARE * (end - first), "right") - 1, 0)])


def _tested_from(table: Table, trained_until: int) -> int | None:
    """None if too little is new."""
    since = _last_part(table, max(trained_until, int(table.instants("start").min())))
    return since if since >= trained_until and (_bag_starts(table) >= since).sum() >= FEWEST_TESTED_BAGS else None


def _trained_before(
    since: int, table: Table, unanswered: Unanswered, old: Model, options: TrainOptions, progress: Progress
) -> Model | None:
    """The new model as it would be without the time on which it is tested; None if the rest does not make one."""
    is_earlier = table.instants("start") < since
    earlier = without_silent_sensors(with_rows_off(table, unanswered.rows).take(is_earlier))
    known = (text for text in options.recalibrated if text in old.training.options.recalibrated)
    options = replace(options, recalibrated=tuple(text for text in known if fits(text, earlier)))
    try:
        with muted():
            return train_model(earlier, options, progress).model
    except PuadError:
        return None


def _compared(table: Table, told: list[Told], rival: Model, since: int) -> tuple[bool, str]:
    old, new = service(table, told, since), service(table, told_of(rival, table), since)
    return new.is_worse_than(old), f"the new model {new}; the old one {old}."
