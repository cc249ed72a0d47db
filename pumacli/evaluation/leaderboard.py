"""Methods compared over the folds of a cross-validation."""

from dataclasses import dataclass

import numpy as np

from pumacli.errors import PuadError
from pumacli.evaluation.figures import evaluate_scores, series_alerts
from pumacli.evaluation.pooled import pool
from pumacli.evaluation.records import Criterion, Defined, Entry, Evaluation, Spread
from pumacli.log import log
from pumacli.table import Table

RANKED = {
    "instance": ("roc_auc", "average_precision", "f1"),
    "bag": ("roc_auc", "average_precision", "f1"),
    "event": ("recall", "false_alarms_per_week", "precision", "f1"),
    "pu": ("flag_auc", "flag_recall", "alert_share", "recall_squared_over_share"),
}


@dataclass(frozen=True)
class Outcome:
    """Of one method on one fold: the test rows' scores and the time that the fit took, or what went wrong."""

    scores: Table | None = None
    seconds: float = 0.0
    failure: str | None = None


def summarise(method: str, label_frequency: float | None, outcomes: list[Outcome], criterion: Criterion) -> Entry:
    """One method's line of the leaderboard, from its outcome on each fold."""
    failures = [outcome.failure for outcome in outcomes if outcome.failure is not None]
    if failures:
        log.warning(f"{method} failed on {len(failures)} of {len(outcomes)} folds: {failures[0]}")
    scores = [outcome.scores for outcome in outcomes if outcome.scores is not None]
    folds = [evaluate_scores(table, with_intervals=False) for table in scores]
    alerts = [one for table in scores if (one := series_alerts(table, criterion.has_truth))]
    return Entry(
        method=method,
        label_frequency=label_frequency,
        folds=len(folds),
        failures=failures,
        **{part: _over_folds(folds, part) for part in RANKED},
        fit_seconds=_mean([outcome.seconds for outcome in outcomes if outcome.failure is None]),
        incidents=pool(alerts, criterion.has_truth) if alerts else None,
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


def leader(board: list[Entry]) -> Entry:
    """The first of the `ranked` entries at the highest label frequency at which anything could be trained."""
    finished = [entry for entry in board if entry.folds]
    if not finished:
        raise PuadError(f"no method could be trained on any fold: {board[0].failures[0]}")
    highest = finished[-1].label_frequency
    return next(entry for entry in finished if entry.label_frequency == highest)
