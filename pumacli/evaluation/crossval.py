"""Cross-validation of several methods."""

import time
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from pumacli.alerts.emitter import Emitter
from pumacli.alerts.engine import Engine
from pumacli.alerts.findings import AlertState
from pumacli.alerts.reasons import explained
from pumacli.core.errors import PuadError, UsageError
from pumacli.core.log import Progress, muted, no_progress
from pumacli.core.parallel import Mapper
from pumacli.core.table import Table, concat, texts
from pumacli.evaluation.answers import with_marks_of
from pumacli.evaluation.faults import FaultLog
from pumacli.evaluation.figures import evaluate_scores
from pumacli.evaluation.leaderboard import Outcome, leader, leaderboard_of, summarise
from pumacli.evaluation.options import Plan
from pumacli.evaluation.readings import Readings
from pumacli.evaluation.records import Criterion, Result
from pumacli.evaluation.splits import SPLITS, Split, choose_split, make_splits
from pumacli.model.model import Model
from pumacli.scoring.feeds.tables import scored_in_batches
from pumacli.training.dataset import Dataset, arrange, follows_previous
from pumacli.training.folds import number_episodes
from pumacli.training.options import TrainOptions
from pumacli.training.train import train_model

EXPLAINED_ROWS = 100


class Case(NamedTuple):
    """Without a `label_frequency`, the table's own flags are trained on."""

    label_frequency: float | None
    fold: int
    method: str


@dataclass(frozen=True)
class Trial:
    """All that a worker needs to run one case."""

    train: Table
    test: Table
    options: TrainOptions
    keeps_readings: bool


def cross_validate(
    table: Table,
    plan: Plan,
    log: FaultLog,
    keeps_readings: bool,
    mapper: Mapper = map,
    progress: Progress = no_progress,
) -> Result:
    """Trains each method on each fold, and ranks them by the rows held out."""
    if "label" not in table and table.has_numbers("truth") and plan.label_frequency:
        table = table.with_columns(label=np.zeros(len(table)))
    data = arrange(table)
    if not table.has_numbers("truth") and not data.flagged.any():
        raise PuadError(f"{table.name} has neither flags nor truth to judge by. Bag it with --events or --truth.")
    table = table.take(data.rows)
    table = table if data.is_series else table.with_columns(row=data.rows + 1.0)
    how = choose_split(data, plan.split)
    splits = make_splits(data, how, plan.folds, np.random.default_rng(plan.options.seed))

    cases = _cases(plan, len(splits))
    options = {method: plan.options_for(method) for method in plan.methods}
    parts = ((_parts(table, data, splits[case.fold], case, plan.options.seed), case) for case in cases)
    results = mapper(run_trial, (Trial(*tables, options[case.method], keeps_readings) for tables, case in parts))
    outcomes = defaultdict(list)
    for number in progress(range(len(cases)), "Cross-validating"):
        case = cases[number]
        outcomes[case.method, case.label_frequency].append(next(results))

    criterion = Criterion(has_truth=table.has_numbers("truth"), by_incidents=data.is_series)
    entries = [summarise(method, share, runs, criterion, log) for (method, share), runs in outcomes.items()]
    board = leaderboard_of(SPLITS[how], len(splits), entries, criterion)
    best = leader(board.entries)
    best_runs = outcomes[best.method, best.label_frequency]
    scores = concat([run.scores for run in best_runs if run.scores is not None])
    scores = with_marks_of(table, scores) if data.is_series else scores.take(np.argsort(scores["row"]))
    readings = Readings.joined([run.readings for run in best_runs if run.readings], best_runs[-1].counters)
    return Result(replace(evaluate_scores(scores, plan.options.prior, log=log), leaderboard=board), scores, readings)


def _cases(plan: Plan, folds: int) -> list[Case]:
    shares: list[float | None] = list(dict.fromkeys(plan.label_frequency)) or [None]
    methods = dict.fromkeys(plan.methods)
    return [Case(share, fold, method) for share, fold, method in product(shares, range(folds), methods)]


def _parts(table: Table, data: Dataset, split: Split, case: Case, seed: int) -> tuple[Table, Table]:
    """`table` has the rows of `data`, with all their columns. The part to train on is given no truth."""
    train, test = split
    flagged = data.flagged
    if case.label_frequency is not None:
        rng = np.random.default_rng([seed, case.fold])  # the same flags for every method
        flagged = _hide_labels(table, data, train, case.label_frequency, rng)
    sizes = np.diff(data.offsets)
    blind = replace(table, columns={name: column for name, column in table.columns.items() if name != "truth"})
    blind = blind.with_columns(label=np.repeat(flagged, sizes).astype(np.float64))
    return blind.take(np.repeat(train, sizes)), table.take(np.repeat(test, sizes))


def _hide_labels(table: Table, data: Dataset, train: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Flags on a random share of the training part's faulty episodes: the true ones if known, else the flagged."""
    faulty = np.fmax.reduceat(table["truth"], data.offsets[:-1]) > 0 if table.has_numbers("truth") else data.flagged
    episode = number_episodes(faulty & train, follows_previous(table, data.offsets))
    episodes = episode.max() + 1
    kept = rng.permutation(episodes)[: int(np.ceil(share * episodes))]
    return np.isin(episode, kept)


def run_trial(trial: Trial) -> Outcome:
    trial.options.chosen.load()  # so that its import is not timed
    began = time.perf_counter()
    try:
        with muted():
            model = train_model(trial.train, trial.options).model
    except UsageError:
        raise
    except (PuadError, ArithmeticError, ValueError, RuntimeError, MemoryError) as error:
        return Outcome(failure=str(error))
    seconds = time.perf_counter() - began
    scores, readings = _scores_and_readings(model, trial.test, trial.keeps_readings)
    return Outcome(scores, seconds, readings=readings, counters=model.counters)


def _scores_and_readings(model: Model, table: Table, keeps_readings: bool) -> tuple[Table, Table | None]:
    """With each window's `alert_id`, and the `sensors` behind the highest scores."""
    engine, pieces, readings = Engine(model), [], []
    states: dict[str, AlertState] = defaultdict(AlertState)
    for scored in scored_in_batches(model, table):
        ids, is_highest = texts("", len(scored.table)), np.zeros(len(scored.table), dtype=bool)
        for entity, rows in scored.table.machines() if "start" in table else ():
            ids[rows] = engine.follow(Emitter(entity, states[entity]), scored.take(rows), watched=[])
        is_highest[_highest(scored.table["instance_prob"])] = True
        piece = scored.table.with_columns(alert_id=ids) if "start" in table else scored.table
        pieces.append(piece.with_columns(sensors=explained(engine.blame, scored, is_highest)["sensors"]))
        readings += [scored.readings(model.judged)] if keeps_readings else []
    scores, sensors = concat(pieces), texts("", len(table))
    highest = _highest(scores["instance_prob"])  # of all, and not of each batch
    sensors[highest] = scores["sensors"][highest]
    return scores.with_columns(sensors=sensors, **table.select("row").columns), concat(readings) if readings else None


def _highest(probabilities: np.ndarray) -> np.ndarray:
    return np.argsort(-probabilities, kind="stable")[:EXPLAINED_ROWS]
