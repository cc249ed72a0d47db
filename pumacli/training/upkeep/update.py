"""Retraining that learns no running fault, and keeps the old model unless the new one is no worse."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np

from pumacli.core.clock.zones import show_time
from pumacli.core.errors import PuadError
from pumacli.core.log import Progress, log, muted, no_progress
from pumacli.core.table import Table
from pumacli.expected.sensors.recalibrated import fits, named_changes
from pumacli.expected.series import FEWEST_FOR_VIEWS
from pumacli.model.model import Model
from pumacli.model.record import KeptOut
from pumacli.training.core import Trained
from pumacli.training.options import TrainOptions
from pumacli.training.train import train_model
from pumacli.training.upkeep.comparison import alert_metrics
from pumacli.training.upkeep.coverage import trained_span, why_too_little
from pumacli.training.upkeep.replay import replay_alerts
from pumacli.training.upkeep.retired import options_for, without_retired_sensors, without_silent_sensors
from pumacli.training.upkeep.unanswered import Standing, Unanswered, find_unanswered
from pumacli.windows.bagging.amend import with_rows_off
from pumacli.windows.features.feature import Feature
from pumacli.windows.features.featuriser import is_running
from pumacli.windows.recipe_format import recipe_of

TESTED_SHARE = 1 / 3  # of the time since the old model's training
FEWEST_TESTED_BAGS = 4
LEAST_NORMAL_SHARE = 0.1  # of the table


@dataclass(frozen=True)
class Update:
    """The outcome. `trained` is None where the old model stays. `questions` ask for marks that would settle doubts."""

    trained: Trained | None
    reason: str
    questions: list[str]


def update(
    old: Model,
    table: Table,
    options: TrainOptions,
    progress: Progress = no_progress,
    has_log: bool = True,
    must_prove_itself: bool = True,
    is_all_history: bool = False,
) -> Update:
    """Retrains on the table, and says whether the new model should replace the old one.

    `has_log` says that a log was given, even if none of its entries meets the table. `is_all_history` says that what
    the table lacks of the old model's past was deleted, and not just forgotten.
    """
    _check_compatible(old, table)
    if loss := why_too_little(old, table, has_log, is_all_history):
        return Update(None, loss, [])
    start, trained_until = table.instants("start"), trained_span(old, table.zone)[1]
    lately = int(np.unique(table.bag_starts())[-FEWEST_TESTED_BAGS:][0])
    since = _tested_from(table, trained_until)
    table = without_retired_sensors(table, old, lately, retired_after=None if since is None else trained_until)
    options = options_for(table, options, old)
    comparable = _without_recalibrated_readings(table, old, options)
    replays = replay_alerts(old, comparable)
    unanswered = find_unanswered(old, comparable, replays)
    questions = [standing.question(table.zone) for standing in unanswered.standing if standing.end > lately]
    normal = is_running(table) & ~table.marked("label") & ~unanswered.rows
    if normal.sum() < max(FEWEST_FOR_VIEWS, LEAST_NORMAL_SHARE * len(table)):
        return Update(
            None, f"too little of {table.name} is out of alert to learn from. Give it more history.", questions
        )
    if unanswered.rows.any():
        log.info(unanswered.note(table))
    options = replace(options, unanswered_alerts=unanswered.alerts)
    trained = train_model(with_rows_off(table, unanswered.rows), options, progress)
    trained = _with_kept_out(unanswered.standing, trained, old)
    if not must_prove_itself:
        return Update(trained, "", questions)

    candidate = None if since is None else _trained_before(since, comparable, unanswered, old, options, progress)
    seen = "which neither has seen"
    if since is None or candidate is None:
        since, candidate, seen = _last_part(table, int(start.min())), trained.model, "for want of enough unseen data"
    before = alert_metrics(comparable, replays, since)
    after = alert_metrics(comparable, replay_alerts(candidate, comparable), since)
    shortcoming = after.shortcoming(before)
    reason = (
        f"the new model {shortcoming or 'did about as well or better'}. "
        f"Tried from {show_time(since, table.zone)} on, {seen}, it {after}; the old one {before}."
    )
    return Update(None if shortcoming else trained, reason, questions)


def _with_kept_out(standing: list[Standing], trained: Trained, old: Model) -> Trained:
    """Records what was kept out, for the next update to keep out too. The `data_id` stays the old model's."""
    kept_out = [
        KeptOut(one.machine, sensor, one.start) for one in standing if not one.is_overdue for sensor in one.sensors
    ]
    record = msgspec.structs.replace(trained.model.training, standing=tuple(kept_out), data_id=old.data_id)
    return replace(trained, model=replace(trained.model, training=record))


def _check_compatible(old: Model, table: Table) -> None:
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
    if not any(map(table.has_numbers, old.features)) or bool(old.machines) != ("entity" in table):
        raise PuadError(f"{table.name} has other sensors or machines than the model. Train without --update.")


def _without_recalibrated_readings(table: Table, old: Model, options: TrainOptions) -> Table:
    """Blanks each sensor after a recalibration that is new to the old model, which cannot judge it from then on."""
    news = [text for text in options.recalibrated if text not in old.training.options.recalibrated]
    for change in named_changes(news, table):
        is_later = table.instants("end") > change.start
        if "entity" in table:
            is_later &= table["entity"] == change.machine
        own = [name for name in table.features if Feature.named(name).sensor == change.sensor]
        table = table.with_columns(**{name: np.where(is_later, np.nan, table[name]) for name in own})
    return table


def _last_part(table: Table, first: int) -> int:
    """The start of the bag in which the share to test of the time from `first` begins."""
    bags, end = np.unique(table.bag_starts()), table.instants("end").max()
    return int(bags[max(np.searchsorted(bags, end - TESTED_SHARE * (end - first), "right") - 1, 0)])


def _tested_from(table: Table, trained_until: int) -> int | None:
    """Returns the instant from which both models are tested, or None if too little is new."""
    since = _last_part(table, max(trained_until, int(table.instants("start").min())))
    tested_bags = (np.unique(table.bag_starts()) >= since).sum()
    return since if since >= trained_until and tested_bags >= FEWEST_TESTED_BAGS else None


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
