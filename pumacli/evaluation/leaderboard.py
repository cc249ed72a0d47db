"""Methods compared over the folds of a cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pumacli.core.errors import PuadError
from pumacli.core.log import log
from pumacli.core.table import Table
from pumacli.evaluation.faults import FaultLog
from pumacli.evaluation.figures import evaluate_scores
from pumacli.evaluation.pooled import pool
from pumacli.evaluation.records import Criterion, Defined, Entry, Evaluation, Leaderboard, Spread

NOISE = 2.0  # standard errors
RANKED = {
    "instance": ("roc_auc", "average_precision", "f1"),
    "bag": ("roc_auc", "average_precision", "f1"),
    "event": ("recall", "false_alarms_per_week", "precision", "f1"),
    "pu": ("flag_auc", "flag_recall", "alert_share", "recall_squared_over_share"),
}


@dataclass(frozen=True)
class Outcome:
    """Of one method on one fold: the test rows' scores and the time that the fit took, or what went wrong.

    `readings` and `counters` are as in `Readings`, if those are wanted.
    """

    scores: Table | None = None
    seconds: float = 0.0
    failure: str | None = None
    readings: Table | None = None
    counters: Sequence[str] = ()


def summarise(
    method: str,
    label_frequency: float | None,
    outcomes: list[Outcome],
    criterion: Criterion,
    fault_log: FaultLog | None = None,
) -> Entry:
    """One method's line of the leaderboard, from its outcome on each fold."""
    failures = [outcome.failure for outcome in outcomes if outcome.failure is not None]
    if failures:
        log.warning(f"{method} failed on {len(failures)} of {len(outcomes)} folds: {failures[0]}")
    scores = [outcome.scores for outcome in outcomes if outcome.scores is not None]
    folds = [evaluate_scores(table, with_intervals=False, log=fault_log) for table in scores]
    ledgers = [fold.ledger for fold in folds if fold.ledger]
    return Entry(
        method=method,
        label_frequency=label_frequency,
        folds=len(folds),
        failures=failures,
        **{part: _over_folds(folds, part) for part in RANKED},
        fit_seconds=_mean([outcome.seconds for outcome in outcomes if outcome.failure is None]),
        incidents=pool(ledgers, criterion.has_truth) if ledgers else None,
    )


def _over_folds(folds: list[Evaluation], part: str) -> dict[str, Spread]:
    defined = [figures for fold in folds if isinstance(figures := getattr(fold, part), Defined)]
    return {name: _spread(defined, name) for name in RANKED[part]}


def _spread(folds: list[Defined], name: str) -> Spread:
    values = [value for figures in folds if (value := getattr(figures, name)) is not None]
    chances = [chance for figures in folds if (chance := figures.chance.get(name)) is not None]
    sd = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return Spread(mean=_mean(values), sd=sd, chance=_mean(chances))


def _mean(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None


def ranked(entries: list[Entry], criterion: Criterion) -> list[Entry]:
    """By rising label frequency, and within each from the best down."""

    def place(entry: Entry) -> tuple[float, float, float, bool]:
        incident_score = (entry.incidents and entry.incidents.score) or 0
        bag_figure = entry.spread(*criterion.bag_figure).mean or 0
        never_trained = not entry.folds
        return entry.label_frequency or 0, -incident_score, -bag_figure, never_trained

    return sorted(entries, key=place)


def leaderboard_of(split: str, folds: int, entries: list[Entry], criterion: Criterion) -> Leaderboard:
    board = ranked(entries, criterion)
    best = leader(board)
    figure, error = _figure_and_error(best, criterion)

    def is_close(rival: Entry) -> bool:
        own, own_error = _figure_and_error(rival, criterion)
        return bool(figure - own <= NOISE * np.hypot(error, own_error))

    rivals = (one for one in board if one.folds and one is not best and one.label_frequency == best.label_frequency)
    return Leaderboard(split, folds, criterion, board, best.method, [one.method for one in rivals if is_close(one)])


def _figure_and_error(entry: Entry, criterion: Criterion) -> tuple[float, float]:
    """What ranks it, and its standard error. An incident score is about a share of the faults and false alarms."""
    if (pooled := entry.incidents) and pooled.score is not None:
        count = pooled.faults + pooled.false_alarms
        share = (pooled.score * count + 1) / (count + 2)  # a perfect score on few faults is not certain
        return pooled.score, float(np.sqrt(share * (1 - share) / (count + 2)))
    spread = entry.spread(*criterion.bag_figure)
    return spread.mean or 0, np.inf if spread.sd is None else spread.sd / entry.folds**0.5


def leader(board: list[Entry]) -> Entry:
    """The first of the `ranked` entries at the highest label frequency at which anything could be trained."""
    finished = [entry for entry in board if entry.folds]
    if not finished:
        raise PuadError(f"no method could be trained on any fold: {board[0].failures[0]}")
    highest = finished[-1].label_frequency
    return next(entry for entry in finished if entry.label_frequency == highest)
