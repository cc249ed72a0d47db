"""Precision and recall, ROC and calibration."""

from dataclasses import dataclass

import numpy as np

from pumacli.core.table import Table
from pumacli.evaluation.alerts import score_columns
from pumacli.evaluation.figures import scored_bags
from pumacli.evaluation.metrics import Ranking
from pumacli.evaluation.records import UnitNames
from pumacli.report.series import numbers


@dataclass(frozen=True)
class Curve:
    """`reference` names the line from (0, `ends[0]`) to (1, `ends[1]`). `shape` is plotly's name for the line's."""

    title: str
    x_title: str
    y_title: str
    x: list[float | None]
    y: list[float | None]
    reference: str = "chance"
    ends: tuple[float, float] = (0, 1)
    shape: str = "linear"


def curves(scores: Table, words: UnitNames) -> list[Curve]:
    """Returns the curves: of rows where both truth and scores speak of rows, else of bags; none for one class."""
    rows, offsets = scored_bags(scores)
    level, _ = score_columns(rows)
    has_truth = rows.has_numbers("truth")
    if has_truth and level == "instance_prob":
        positives, marked, values = f"faulty {words.instance}s", rows["truth"] > 0, rows[level]
    else:
        positives = f"{'faulty' if has_truth else 'flagged'} {words.bag}s"
        marked = np.fmax.reduceat(rows["truth" if has_truth else "label"], offsets[:-1]) > 0
        values = np.fmax.reduceat(rows["bag_prob" if "bag_prob" in rows else level], offsets[:-1])
    if marked.all() or not marked.any():
        return []
    true, false = Ranking.of(marked, values).counts()
    kept, found = _thresholds_to_draw(len(true) - 1), f"share of {positives} found"
    recall, precision = true[kept] / true[-1], true[kept] / (true + false)[kept]
    chance = (float(marked.mean()), float(marked.mean()))
    roc = np.append(0, false[kept] / false[-1]), np.append(0, recall)
    given, share = _reliability(marked, values)
    return [
        Curve("Precision and recall", found, "precision", _short(recall), _short(precision), ends=chance, shape="vh"),
        Curve("ROC", "share of the others that alert", found, _short(roc[0]), _short(roc[1])),
        Curve("Calibration", "probability given", f"share of {positives}", _short(given), _short(share), "perfect"),
    ]


def _short(shares: np.ndarray) -> list[float | None]:
    return numbers(shares, decimals=4)


def _thresholds_to_draw(count: int) -> np.ndarray:
    """Returns some of 1 to `count`: dense among the highest scores, where the curves move most."""
    places = np.concatenate([np.geomspace(1, count, 400), np.linspace(1, count, 200)])
    return np.unique(places.round().astype(int))


def _reliability(truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the mean probability and the share of positives, in each tenth of the scale that has any rows."""
    bins = (scores * 10).astype(int).clip(0, 9)
    sizes = np.bincount(bins)
    filled = sizes > 0
    return np.bincount(bins, scores)[filled] / sizes[filled], np.bincount(bins, truth)[filled] / sizes[filled]
