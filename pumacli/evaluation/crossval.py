"""Cross-validation of several methods, on tables with several windows and bags."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from pumacli.alerts.reasons import explained
from pumacli.core.errors import PuadError, UsageError
from pumacli.core.log import Progress, muted, no_progress
from pumacli.core.parallel import Mapper
from pumacli.core.table import MARKS, Table, concat, texts
from pumacli.evaluation.leaderboard import compare
from pumacli.evaluation.options import ComparisonPlan
from pumacli.evaluation.outcomes import Contender, TrialOutcome, collected, wanted_levels
from pumacli.evaluation.records import Result
from pumacli.evaluation.splits import SPLITS, Split, choose_split, make_splits
from pumacli.ledger.faults import FaultLog
from pumacli.model.model import Model
from pumacli.model.scored import score_batch
from pumacli.scoring.feeds.tables import pieces_of, score_pieces
from pumacli.scoring.options import ScoreOptions
from pumacli.scoring.session import Session
from pumacli.scoring.state import State
from pumacli.training.dataset import Dataset, arrange, follows_previous
from pumacli.training.folds import number_episodes
from pumacli.training.options import TrainOptions
from pumacli.training.train import train_model

EXPLAINED_ROWS = 100


@dataclass(frozen=True)
class Trial:
    """All that a worker needs to try one candidate on one fold."""

    train: Table
    test: Table
    options: TrainOptions
    keeps_readings: bool


@dataclass(frozen=True)
class Folds:
    """A table and its `splits`, whose kind `how` names. `table` has the rows of `data`, with all their columns."""

    table: Table
    data: Dataset
    how: str
    splits: list[Split]

    @classmethod
    def of(cls, table: Table, plan: ComparisonPlan) -> "Folds":
        if "label" not in table and table.has_numbers("truth") and plan.label_frequency:
            table = table.with_columns(label=np.zeros(len(table)))
        data = arrange(table)
        if not table.has_numbers("truth") and not data.flagged.any():
            raise PuadError(f"{table.name} has neither flags nor truth to judge by. Give --events or --truth.")
        table = table.take(data.rows)
        table = table if data.is_series else table.with_columns(row=data.rows + 1.0)
        how = choose_split(data, plan.split)
        return cls(table, data, how, make_splits(data, how, plan.folds, np.random.default_rng(plan.options.seed)))

    def parts(self, label_frequency: float | None, seed: int) -> Iterator[tuple[Table, Table]]:
        """For each fold: the part to train on, which is given no truth, and the part to test."""
        table, sizes = self.table, np.diff(self.data.offsets)
        blind = replace(table, columns={name: column for name, column in table.columns.items() if name != "truth"})
        for fold, (train, test) in enumerate(self.splits):
            flagged = self.data.flagged
            if label_frequency is not None:
                rng = np.random.default_rng([seed, fold])  # the same flags for every method
                flagged = _hide_labels(table, self.data, train, label_frequency, rng)
            labelled = blind.with_columns(label=np.repeat(flagged, sizes).astype(np.float64))
            yield labelled.take(np.repeat(train, sizes)), table.take(np.repeat(test, sizes))


def cross_validate(
    tables: Sequence[Table],
    plan: ComparisonPlan,
    log: FaultLog,
    keeps_readings: bool,
    mapper: Mapper = map,
    progress: Progress = no_progress,
) -> Result:
    """Trains each method on each fold of each table, and ranks them by the rows held out."""
    all_folds = [Folds.of(table, plan) for table in tables]
    shares: list[float | None] = list(dict.fromkeys(plan.label_frequency)) or [None]
    candidates = {
        Contender.of(method, folds.table, tables, share): folds
        for folds, share, method in product(all_folds, shares, plan.methods)
    }
    options = {method: plan.options_for(method) for method in plan.methods}
    trials = (
        Trial(*parts, options[candidate.method], keeps_readings)
        for candidate, folds in candidates.items()
        for parts in folds.parts(candidate.label_frequency, plan.options.seed)
    )
    results, outcomes = mapper(run_trial, trials), defaultdict(list)
    owners = [candidate for candidate, folds in candidates.items() for _ in folds.splits]
    for number in progress(range(len(owners)), "Cross-validating"):
        outcomes[owners[number]].append(next(results))
    return compare(outcomes, SPLITS[all_folds[0].how], log, plan.options.prior)


def _hide_labels(table: Table, data: Dataset, train: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Flags on a random share of the training part's faulty episodes: the true ones if known, else the flagged."""
    faulty = np.fmax.reduceat(table["truth"], data.offsets[:-1]) > 0 if table.has_numbers("truth") else data.flagged
    episode = number_episodes(faulty & train, follows_previous(table, data.offsets))
    episodes = episode.max() + 1
    kept = rng.permutation(episodes)[: int(np.ceil(share * episodes))]
    return np.isin(episode, kept)


def run_trial(trial: Trial) -> TrialOutcome:
    trial.options.chosen.load()  # so that its import is not timed
    began = time.perf_counter()
    try:
        with muted():
            model = train_model(trial.train, trial.options).model
    except UsageError:
        raise
    except (PuadError, ArithmeticError, ValueError, RuntimeError, MemoryError) as error:
        return TrialOutcome(failure=str(error))
    seconds = time.perf_counter() - began
    with muted():
        outputs = outputs_of(model, trial.test, trial.keeps_readings)
    return TrialOutcome(outputs, seconds, counters=model.counters)


def outputs_of(model: Model, table: Table, keeps_readings: bool) -> dict[str, list[Table]]:
    """What `score` makes of a table. Without times, its highest rows name their `sensors`."""
    session = Session(model, ScoreOptions(), wanted_levels(keeps_readings), State())
    outputs = collected(score_pieces(session, table, pieces_of(model, table), map, shows_gaps=False))
    scores = concat(outputs["instance"]).with_columns(**table.select("row", *MARKS).columns)
    if "start" not in table:
        highest, sensors = np.argsort(-scores["instance_prob"], kind="stable")[:EXPLAINED_ROWS], texts("", len(table))
        sensors[highest] = explained(session.engine.blame, score_batch(model, table.take(highest)))["sensors"]
        scores = scores.with_columns(sensors=sensors)
    return outputs | {"instance": [scores]}
