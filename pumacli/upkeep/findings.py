"""What `eval --backtest` says: each method replayed, and the figures and alerts of the best."""

from dataclasses import replace
from functools import partial

import numpy as np

from pumacli.clock.durations import format_duration
from pumacli.clock.intervals import Intervals
from pumacli.clock.zones import iso_times
from pumacli.errors import PuadError, UsageError
from pumacli.evaluation.alert_lists import FLAGS_AS_FAULTS
from pumacli.evaluation.answers import with_marks_of
from pumacli.evaluation.crossval import Result
from pumacli.evaluation.figures import evaluate_scores
from pumacli.evaluation.leaderboard import Outcome, leader, ranked, summarise
from pumacli.evaluation.options import Plan
from pumacli.evaluation.records import Backtest, Criterion, IncidentFigures, Leaderboard
from pumacli.log import Progress, no_progress
from pumacli.methods.registry import find_method
from pumacli.parallel import Mapper
from pumacli.scoring.options import ScoreOptions
from pumacli.table import Table
from pumacli.training.options import TrainOptions
from pumacli.upkeep.backtest import Replayed, period_ends, replay


def backtest(
    table: Table,
    length: int,
    plan: Plan,
    scoring: ScoreOptions,
    mapper: Mapper,
    progress: Progress,
    logged: Intervals | None,
) -> Result:
    """`length` is the time between two updates, and `logged` the truth's log."""
    methods = list(dict.fromkeys(plan.methods))
    for method in methods:
        find_method(method)  # a backtest stores its models, so it takes no outside estimator
    period_ends(table, length)  # its refusals hold for every method
    run = partial(_replay_or_failure, table, length, scoring, progress if mapper is map else no_progress)
    runs = dict(zip(methods, mapper(run, map(plan.options_for, methods)), strict=True))
    if all(isinstance(one, str) for one in runs.values()):
        raise PuadError(f"the backtest cannot train {methods[0]}: {runs[methods[0]]}")
    criterion = Criterion(has_truth=table.has_numbers("truth"), by_incidents=True)
    board = ranked([summarise(method, None, [_outcome(one)], criterion) for method, one in runs.items()], criterion)
    best = leader(board).method
    replayed = runs[best]
    assert isinstance(replayed, Replayed)
    scores = with_marks_of(table, replayed.scores)
    figures = evaluate_scores(scores, plan.options.prior, logged=logged)
    if not criterion.has_truth and scores.marked("label").any():
        event = evaluate_scores(scores.with_columns(truth=scores["label"])).event
        assert isinstance(event, IncidentFigures)
        figures = replace(figures, event=replace(event, assumes=f"{FLAGS_AS_FAULTS} Each starts with its first bag."))
    leaderboard = Leaderboard("replayed as cron would run", 1, criterion, board, best) if methods[1:] else None
    updates = [
        {"time": str(iso_times(np.array([one.time]), table.zone)[0]), "replaced": one.replaced, "reason": one.reason}
        for one in replayed.retrainings
    ]
    told = Backtest(best, format_duration(length), _records(replayed.alerts), updates)
    return Result(replace(figures, leaderboard=leaderboard, backtest=told), scores, replayed.alerts)


def _replay_or_failure(
    table: Table, length: int, scoring: ScoreOptions, progress: Progress, options: TrainOptions
) -> Replayed | str:
    try:
        return replay(table, length, options, scoring, progress)
    except UsageError:
        raise
    except PuadError as error:
        return str(error)


def _outcome(run: Replayed | str) -> Outcome:
    return Outcome(failure=run) if isinstance(run, str) else Outcome(run.scores, run.seconds)


def _records(alerts: Table | None) -> list[dict[str, object]]:
    """As `score --level alert --format jsonl` has them, in the order in which they began."""
    if alerts is None:
        return []
    times = {name: np.array(iso_times(alerts.instants(name), alerts.zone), dtype=object) for name in ("start", "end")}
    return alerts.with_columns(**times).take(np.argsort(alerts["start"], kind="stable")).to_arrow().to_pylist()
