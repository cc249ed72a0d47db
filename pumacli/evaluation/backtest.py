"""Replays a bag table as cron would have run it: scoring with a state, and an update after each period."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from pumacli.core.clock.durations import in_words
from pumacli.core.errors import PuadError
from pumacli.core.log import Progress, muted, no_progress
from pumacli.core.table import MARKS, Table, concat
from pumacli.core.timeline import Timeline
from pumacli.model.file import from_bytes, to_bytes
from pumacli.model.model import Model
from pumacli.scoring.feeds.windows import WindowFeed
from pumacli.scoring.options import ScoreOptions
from pumacli.scoring.session import Session, with_overrides
from pumacli.scoring.state import State
from pumacli.training.options import TrainOptions
from pumacli.training.train import train_model
from pumacli.training.upkeep.retired import without_silent_sensors
from pumacli.training.upkeep.update import update
from pumacli.windows.bagging.amend import is_complete, windows_of
from pumacli.windows.features.featuriser import Featuriser
from pumacli.windows.marks import Marks
from pumacli.windows.recipe import Recipe
from pumacli.windows.recipe_format import recipe_of

FEWEST_BAGS = 4  # in a period


@dataclass
class Cron:
    """`score --state --adopt` on a table that `bag` wrote. It collects the rows of each level."""

    table: Table
    options: ScoreOptions
    written: dict[str, list[Table]]
    state: State = field(default_factory=State)

    def score(self, model: Model, since: int, until: int) -> None:
        recipe, start = replayable_recipe(self.table), self.table.instants("start")
        model = with_overrides(from_bytes(to_bytes(model), "the model"), self.options)
        assert model.recipe is not None
        session, self.state.zone = Session(model, self.options, self.written, self.state), self.table.zone
        period, is_last = self.table.take((start >= since) & (start < until)), until > start.max()
        for entity, rows in period.machines():
            machine, windows = self.state.machine(entity), windows_of(period, recipe, rows)
            machine.windows = machine.windows.followed_by(windows.for_sensors(model.sensors, own=recipe.sensors))
            machine.recent.newest = until
            session.engine.limits.watch_table(machine.watched, period.take(rows))
        marks = tuple(name for name in ("label", "truth") if name in self.table)
        featuriser = Featuriser(model.recipe, self.table.zone, "entity" in self.table, marks)
        for level, table in WindowFeed(session, featuriser, Marks(None, None, None), is_last).outputs(map):
            self.written[level].append(table)


@dataclass(frozen=True)
class Retraining:
    time: int
    replaced: bool
    reason: str


@dataclass(frozen=True)
class Replayed:
    """`written` has the pieces of each output that was wanted. `seconds` is the time of the first fit."""

    scores: Table
    written: dict[str, list[Table]]
    counters: Sequence[str]
    retrainings: list[Retraining]
    seconds: float


def replayable_recipe(table: Table) -> Recipe:
    recipe = recipe_of(table)
    if recipe is None or not is_complete(table, recipe):
        raise PuadError(
            f"--backtest replays all that `puad bag` writes, and {table.name} lacks some. Bag the readings."
        )
    return recipe


def period_ends(table: Table, length: int) -> list[int]:
    """Each lies between two bags. The last is past the table's end."""
    grid, start = replayable_recipe(table).bag_grid, table.instants("start")
    if length < FEWEST_BAGS * grid.length:
        raise PuadError(f"--retrain must span {FEWEST_BAGS} bags or more, of {in_words(grid.length)} each.")
    first, last = int(grid.floor(start).min()), int(start.max())
    # Half a bag more, so that a change of the clocks moves no end by a whole one.
    ends = grid.floor(np.arange(first + length, last + 1, length) + grid.length // 2)
    if not len(ends := ends[ends <= last]):
        raise PuadError(
            f"{table.name} covers {in_words(last - first)}, all of which the first model would see. "
            "Give a shorter --retrain, or more history."
        )
    return [*ends.tolist(), int(grid.end(grid.floor(np.array([last])))[0])]


def known_at(table: Table, now: int) -> Table:
    """The rows before `now`, without truth. A flag or a mark is known once the stretch that it covers is over."""
    table = table.take(np.concatenate([rows for _, rows in table.machines()]))
    timeline, columns = Timeline.of(table), dict(table.columns)
    columns.pop("truth", None)
    for name in filter(columns.__contains__, ("label", *MARKS)):
        columns[name] = np.zeros(len(table))
        for rows in timeline.stretches(table.marked(name)):
            columns[name][rows] = timeline.end[rows[-1]] <= now
    return without_silent_sensors(replace(table, columns=columns).take(timeline.start < now))


def replay(
    table: Table,
    length: int,
    options: TrainOptions,
    scoring: ScoreOptions,
    wanted: Sequence[str],
    progress: Progress = no_progress,
) -> Replayed:
    ends = period_ends(table, length)
    periods, retrainings = list(pairwise(ends)), []
    cron, began = Cron(table, scoring, {name: [] for name in wanted}), time.perf_counter()
    with muted():
        model = train_model(known_at(table, ends[0]), options).model
    seconds = time.perf_counter() - began
    for number in progress(range(len(periods)), f"Replaying {options.method}"):
        since, until = periods[number]
        with muted():
            if number:
                outcome = update(model, known_at(table, since), options)
                model = outcome.trained.model if outcome.trained else model
                retrainings.append(Retraining(since, outcome.trained is not None, outcome.reason))
            cron.score(model, since, until)
    scores = concat(cron.written.pop("instance"))
    scores = scores.take(np.concatenate([rows for _, rows in scores.machines()]))
    return Replayed(scores, cron.written, model.counters, retrainings, seconds)
