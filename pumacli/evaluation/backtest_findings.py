"""What `eval --backtest` says: each method replayed, and the figures and alerts of the best."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pumacli.core.clock.durations import format_duration
from pumacli.core.clock.zones import iso_times
from pumacli.core.errors import PuadError, UsageError
from pumacli.core.log import Progress, no_progress
from pumacli.core.parallel import Mapper
from pumacli.core.table import Table, concat
from pumacli.evaluation.answers import with_marks_of
from pumacli.evaluation.backtest import Replayed, period_ends, replay
from pumacli.evaluation.faults import FaultLog
from pumacli.evaluation.figures import evaluate_scores
from pumacli.evaluation.leaderboard import Outcome, leaderboard_of, summarise
from pumacli.evaluation.options import Plan
from pumacli.evaluation.readings import Readings
from pumacli.evaluation.records import Backtest, Criterion, Result
from pumacli.io.formats.writers import records
from pumacli.methods.registry import find_method
from pumacli.scoring.announcer import REPORTED
from pumacli.scoring.options import ScoreOptions
from pumacli.training.options import TrainOptions


def backtest(
    table: Table,
    length: int,
    plan: Plan,
    scoring: ScoreOptions,
    log: FaultLog,
    keeps_readings: bool,
    mapper: Mapper,
    progress: Progress,
) -> Result:
    """`length` is the time between two updates."""
    methods = list(dict.fromkeys(plan.methods))
    for method in methods:
        find_method(method)  # a backtest stores its models, so it takes no outside estimator
    period_ends(table, length)  # its refusals hold for every method
    wanted = [name for name in REPORTED if keeps_readings or name != "readings"]
    replaying = partial(
        replay, table, length, scoring=scoring, wanted=wanted, progress=progress if mapper is map else no_progress
    )
    runs = dict(zip(methods, mapper(partial(_or_failure, replaying), map(plan.options_for, methods)), strict=True))
    if all(isinstance(one, str) for one in runs.values()):
        raise PuadError(f"the backtest cannot train {methods[0]}: {runs[methods[0]]}")
    criterion = Criterion(has_truth=table.has_numbers("truth"), by_incidents=True)
    entries = [summarise(method, None, [_outcome(one)], criterion, log) for method, one in runs.items()]
    board = leaderboard_of("replayed as cron would run", 1, entries, criterion)
    replayed = runs[board.best]
    assert isinstance(replayed, Replayed)
    scores, written = with_marks_of(table, replayed.scores), replayed.written
    alerts, quotes = (concat(written[name]) if written[name] else None for name in ("ended", "quotes"))
    figures = evaluate_scores(scores, plan.options.prior, log=log, alerts=alerts)
    updates = [
        {"time": str(iso_times(np.array([one.time]), table.zone)[0]), "replaced": one.replaced, "reason": one.reason}
        for one in replayed.retrainings
    ]
    listed = records(alerts.take(np.argsort(alerts["start"], kind="stable"))) if alerts else []
    told = Backtest(board.best, format_duration(length), listed, updates)
    figures = replace(
        figures, event=figures.flagged_event or figures.event, leaderboard=board if methods[1:] else None, backtest=told
    )
    return Result(figures, scores, Readings.joined(written.get("readings", []), replayed.counters), quotes)


def _or_failure(replaying: Callable[[TrainOptions], Replayed], options: TrainOptions) -> Replayed | str:
    try:
        return replaying(options)
    except UsageError:
        raise
    except PuadError as error:
        return str(error)


def _outcome(run: Replayed | str) -> Outcome:
    return Outcome(failure=run) if isinstance(run, str) else Outcome(run.scores, run.seconds)
