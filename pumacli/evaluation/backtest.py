"""Replays a bag table as `run` would have gone through it: by its schedule, its scoring step and its updates."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from pumacli.core.clock.durations import format_duration, in_words
from pumacli.core.clock.zones import iso_times
from pumacli.core.errors import PuadError, UsageError
from pumacli.core.log import Progress, muted, no_progress
from pumacli.core.parallel import Mapper
from pumacli.core.table import MARKS, Table
from pumacli.core.timeline import NEVER, Timeline
from pumacli.evaluation.leaderboard import compare
from pumacli.evaluation.logs import with_marks_of
from pumacli.evaluation.options import ComparisonPlan
from pumacli.evaluation.outcomes import Contender, TrialOutcome, wanted_levels
from pumacli.evaluation.records import Backtest, Result
from pumacli.io.formats.writers import records
from pumacli.ledger.faults import FaultLog
from pumacli.methods.registry import find_method
from pumacli.model.file import from_bytes, to_bytes
from pumacli.model.model import Model
from pumacli.scoring.feeds.windows import WindowFeed
from pumacli.scoring.options import ScoreOptions
from pumacli.scoring.session import Session, with_overrides
from pumacli.scoring.state import State
from pumacli.training.options import TrainOptions
from pumacli.training.train import train_model
from pumacli.training.upkeep.retired import without_silent_sensors
from pumacli.training.upkeep.schedule import Schedule
from pumacli.training.upkeep.update import update
from pumacli.windows.bagging.amend import is_complete, windows_of
from pumacli.windows.features.featuriser import Featuriser
from pumacli.windows.marks import Marks
from pumacli.windows.recipe import Recipe
from pumacli.windows.recipe_format import recipe_of

FEWEST_BAGS = 4  # in a period


@dataclass
class PiecewiseScorer:
    """Scores a bag table in pieces, as a site does its history. It collects the rows of the `wanted` levels."""

    table: Table
    options: ScoreOptions
    wanted: Collection[str]
    written: dict[str, list[Table]] = field(default_factory=partial(defaultdict, list))
    state: State = field(default_factory=State)
    read_until: int = NEVER

    def score(self, model: Model, until: int) -> None:
        """Scores the rows before `until`. Each machine's last window waits for the next piece, if there is one."""
        recipe, start = replayable_recipe(self.table), self.table.instants("start")
        model = with_overrides(from_bytes(to_bytes(model), "the model"), self.options)
        assert model.recipe is not None
        session, self.state.zone = Session(model, self.options, self.wanted, self.state), self.table.zone
        piece, is_last = self.table.take((start >= self.read_until) & (start < until)), until > start.max()
        for entity, rows in piece.machines() if piece else ():
            machine, windows = self.state.machine(entity), windows_of(piece, recipe, rows)
            machine.windows = machine.windows.followed_by(windows.for_sensors(model.sensors, own=recipe.sensors))
            machine.recent.newest = int(windows.start[-1])
            session.engine.limits.watch_table(machine.watched, piece.take(rows))
        marks = tuple(name for name in ("label", "truth") if name in self.table)
        featuriser = Featuriser(model.recipe, self.table.zone, "entity" in self.table, marks)
        for level, table in WindowFeed(session, featuriser, Marks(None, None, None), is_last).outputs(map):
            self.written[level].append(table)
        self.read_until = until


def replayable_recipe(table: Table) -> Recipe:
    recipe = recipe_of(table)
    if recipe is None or not is_complete(table, recipe):
        raise PuadError(
            f"--backtest replays all that `puad bag` writes, and {table.name} lacks some. Bag the readings."
        )
    return recipe


def training_times(table: Table, schedule: Schedule) -> list[int]:
    """Returns the instants of the first training and of each update, all between bags, and then one past the end."""
    grid, start = replayable_recipe(table).bag_grid, table.instants("start")
    if schedule.period < FEWEST_BAGS * grid.length:
        raise PuadError(f"--retrain must span {FEWEST_BAGS} bags or more, of {in_words(grid.length)} each.")
    # From the first whole bag, so that no model is there sooner than `run` would have had it.
    first, last = int(grid.end(grid.floor(start.min(keepdims=True) - 1))[0]), int(start.max())
    # Half a bag more, so that a change of the clocks moves no time by a whole one.
    times = grid.floor(np.arange(first + schedule.first_wait, last + 1, schedule.period) + grid.length // 2)
    times = times[times <= last]
    if not len(times):
        raise PuadError(
            f"{table.name} covers {in_words(last - first)}, all of which the first model would see. "
            "Give a shorter --retrain or --min-history, or more history."
        )
    return [*times.tolist(), int(grid.end(grid.floor(np.array([last])))[0])]


def known_at(table: Table, now: int) -> Table:
    """The rows before `now`, without truth. A flag or a mark is known once the stretch that it covers is over."""
    table = table.take(table.order())
    timeline, columns = Timeline.of(table), dict(table.columns)
    columns.pop("truth", None)
    for name in table.select("label", *MARKS).columns:
        columns[name] = np.zeros(len(table))
        for rows in timeline.stretches(table.marked(name)):
            columns[name][rows] = timeline.end[rows[-1]] <= now
    return without_silent_sensors(replace(table, columns=columns).take(timeline.start < now))


def replay(
    table: Table,
    options: TrainOptions,
    schedule: Schedule,
    scoring: ScoreOptions,
    wanted: list[str],
    progress: Progress,
) -> tuple[TrialOutcome, list[dict[str, Any]]]:
    """Returns the outputs after the first training, and how each update went. That model scores its history too."""
    times, cron, began = training_times(table, schedule), PiecewiseScorer(table, scoring, wanted), time.perf_counter()
    with muted():
        model = train_model(known_at(table, times[0]), options).model
    seconds, updates = time.perf_counter() - began, []
    for number in progress(range(len(times) - 1), f"Replaying {options.method}"):
        with muted():
            if number:
                outcome = update(model, known_at(table, times[number]), options, is_all_history=True)
                model = outcome.trained.model if outcome.trained else model
                when = str(iso_times(np.array([times[number]]), table.zone)[0])
                updates.append({"time": when, "replaced": outcome.trained is not None, "reason": outcome.reason})
            cron.score(model, times[number + 1])
    outputs = {
        level: [one if level == "quotes" else one.take(one.instants("end") > times[0]) for one in pieces]
        for level, pieces in cron.written.items()
    }
    outputs["instance"] = [with_marks_of(table, scores) for scores in outputs["instance"] if scores]
    return TrialOutcome(outputs, seconds, counters=model.counters), updates


def _or_failure(
    replaying: Callable[[Table, TrainOptions], tuple[TrialOutcome, list[dict[str, Any]]]],
    case: tuple[Table, TrainOptions],
) -> tuple[TrialOutcome, list[dict[str, Any]]]:
    try:
        return replaying(*case)
    except UsageError:
        raise
    except PuadError as error:
        return TrialOutcome(failure=str(error)), []


def backtest(
    tables: Sequence[Table],
    schedule: Schedule,
    plan: ComparisonPlan,
    scoring: ScoreOptions,
    log: FaultLog,
    keeps_readings: bool,
    mapper: Mapper,
    progress: Progress,
) -> Result:
    """Replays each method on each table. The figures and alerts are those of the first on the leaderboard."""
    for method in plan.methods:
        find_method(method)  # a backtest stores its models, so it takes no outside estimator
    for table in tables:
        training_times(table, schedule)  # its refusals hold for every method
    cases = {
        Contender.of(method, table, tables): (table, plan.options_for(method))
        for table, method in product(tables, plan.methods)
    }
    wanted, shown = wanted_levels(keeps_readings), progress if mapper is map else no_progress
    replaying = partial(replay, schedule=schedule, scoring=scoring, wanted=wanted, progress=shown)
    runs = dict(zip(cases, mapper(partial(_or_failure, replaying), cases.values()), strict=True))
    outcomes = {candidate: [outcome] for candidate, (outcome, _) in runs.items()}
    result = compare(outcomes, "replayed as cron would run", log, plan.options.prior)
    figures, board = result.figures, result.figures.leaderboard
    assert board is not None
    outcome, updates = next(run for candidate, run in runs.items() if candidate.name == board.first.name)
    alerts = outcome.whole("ended")
    listed = records(alerts.take(np.argsort(alerts["start"], kind="stable"))) if alerts else []
    first_wait, period = format_duration(schedule.first_wait), format_duration(schedule.period)
    replayed = Backtest(board.first.name, first_wait, period, listed, updates)
    event = figures.incidents or figures.event
    board = board if len(cases) > 1 else None
    return replace(result, figures=replace(figures, event=event, leaderboard=board, backtest=replayed))
