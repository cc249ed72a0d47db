"""Methods compared over the folds of a cross-validation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pumacli.errors import PuadError
from pumacli.evaluation.figures import evaluate_scores
from pumacli.log import log
from pumacli.table import Table

RANKED = {
    "instance": ("roc_auc", "average_precision", "f1"),
    "bag": ("roc_auc", "average_precision", "f1"),
    "event": ("recall", "false_alarms_per_week"),
    "pu": ("flag_auc", "flag_recall", "alert_share", "recall_squared_over_share"),
}

# One line of the leaderboard, as `eval --json` prints it.
Entry = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    """Of one method on one fold: the test rows' scores and the time that the fit took, or what went wrong."""

    scores: Table | None = None
    seconds: float = 0.0
    failure: str | None = None


def summarise(method: str, label_frequency: float | None, outcomes: list[Outcome]) -> Entry:
    failures = [outcome.failure for outcome in outcomes if outcome.failure is not None]
    if failures:
        log.warning(f"{method} failed on {len(failures)} of {len(outcomes)} folds: {failures[0]}")
    scores = [outcome.scores for outcome in outcomes if outcome.scores is not None]
    folds = [evaluate_scores(table, with_intervals=False) for table in scores]
    entry: Entry = {"method": method, "label_frequency": label_frequency, "folds": len(folds), "failures": failures}
    for part, names in RANKED.items():
        of_part = [figures.get(part, {}) for figures in folds]
        entry[part] = {name: _over_folds(of_part, name) for name in names}
    entry["fit_seconds"] = _mean([outcome.seconds for outcome in outcomes if outcome.failure is None])
    return entry


def _over_folds(folds: list[dict[str, Any]], name: str) -> dict[str, float | None]:
    values = _defined(folds, name)
    return {
        "mean": _mean(values),
        "sd": float(np.std(values, ddof=1)) if len(values) > 1 else None,
        "chance": _mean(_defined([figures.get("chance", {}) for figures in folds], name)),
    }


def _defined(folds: list[dict[str, Any]], name: str) -> list[float]:
    return [figures[name] for figures in folds if figures.get(name) is not None]


def _mean(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None


def ranked(entries: list[Entry], part: str, name: str) -> list[Entry]:
    """By rising label frequency, and within each from the best by this figure down."""

    def place(entry: Entry) -> tuple[float, float, bool]:
        never_trained = not entry["folds"]
        return entry["label_frequency"] or 0, -(entry[part][name]["mean"] or 0), never_trained

    return sorted(entries, key=place)


def leader(board: list[Entry]) -> Entry:
    """The first of the `ranked` entries at the highest label frequency at which anything could be trained."""
    finished = [entry for entry in board if entry["folds"]]
    if not finished:
        raise PuadError(f"no method could be trained on any fold: {board[0]['failures'][0]}")
    highest = finished[-1]["label_frequency"]
    return next(entry for entry in finished if entry["label_frequency"] == highest)
