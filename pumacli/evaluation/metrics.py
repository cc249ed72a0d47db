"""Figures from truth and predictions. Rows carry weights, so that a bootstrap needs no second sort."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pumacli.core.bags import run_offsets

Figures = dict[str, float | None]
RESAMPLES = 200
CONFIDENCE = 0.95


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


@dataclass(frozen=True)
class Ranking:
    """Rows from the highest score down. `ends` are the last rows of each run of tied scores."""

    order: np.ndarray
    ends: np.ndarray
    truth: np.ndarray

    @classmethod
    def of(cls, truth: np.ndarray, scores: np.ndarray) -> "Ranking":
        order = np.argsort(-scores, kind="stable")
        return cls(order, run_offsets(scores[order])[1:] - 1, truth[order])

    def counts(self, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """True and false positives at each threshold, starting from none."""
        weights = np.ones(len(self.order)) if weights is None else weights[self.order]
        true = np.cumsum(weights * self.truth)[self.ends]
        false = np.cumsum(weights * ~self.truth)[self.ends]
        return np.append(0, true), np.append(0, false)

    def figures(self, weights: np.ndarray | None = None) -> Figures:
        true, false = self.counts(weights)
        if not true[-1] or not false[-1]:
            return dict.fromkeys(("roc_auc", "average_precision", "best_f1_optimistic"))
        called = np.maximum(true + false, 1e-12)
        return {
            "roc_auc": float(np.trapezoid(true, false) / true[-1] / false[-1]),
            "average_precision": float(np.diff(true) @ (true / called)[1:] / true[-1]),
            "best_f1_optimistic": float((2 * true / (called + true[-1])).max()),
        }


def alert_figures(hits: float, alerts: float, positives: float) -> Figures:
    f1 = ratio(2 * hits, alerts + positives) if positives else None
    return {"f1": f1, "precision": ratio(hits, alerts), "recall": ratio(hits, positives)}


def defined_values(draws: list[Figures]) -> dict[str, np.ndarray]:
    """Each figure's values, from those draws in which it is defined."""
    return {name: np.array([draw[name] for draw in draws if draw[name] is not None]) for name in draws[0]}


def intervals(figures: Callable[[np.ndarray], Figures], group: np.ndarray) -> dict[str, list[float] | None]:
    """Returns each figure's interval, by a bootstrap over groups of dependent rows. `figures` takes row weights."""
    rng = np.random.default_rng(0)
    groups = int(group.max(initial=0)) + 1
    draws = []
    for _ in range(RESAMPLES):
        times_drawn = np.bincount(rng.integers(groups, size=groups), minlength=groups)
        draws.append(figures(times_drawn[group]))
    tails = [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
    return {
        name: np.quantile(values, tails).tolist() if len(values) > RESAMPLES / 2 and groups > 1 else None
        for name, values in defined_values(draws).items()
    }
