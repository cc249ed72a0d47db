"""Probabilities and thresholds, from held-out scores and a prior."""

from dataclasses import replace

import numpy as np

from pumacli.model.model import Calibration
from pumacli.scorers.base import sigmoid
from pumacli.scorers.combined import TailScale
from pumacli.training.priors import Evidence, culprit_share

# Log-normal beliefs about the slope, as (median, width): on a tail scale, and for scores trained as logits.
TAIL_SLOPE, LOGIT_SLOPE = (1.3, 0.2), (1.0, 0.5)
SLOPE_FACTORS = np.geomspace(1 / 6, 6, 15)
SUMMARY_POINTS = 2000


def _intercept(scaled: np.ndarray, prior: float) -> float:
    """The one at which the mean probability is the prior."""
    low, high = -scaled.max() - 30, -scaled.min() + 30
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if sigmoid(scaled + middle).mean() < prior else (low, middle)
    return float(low)


def _slope(evidence: Evidence, typical: np.ndarray, prior: float, belief: tuple[float, float]) -> float:
    """Its posterior mean, given that faulty rows land in flagged bags more often than healthy ones do."""
    median, width = belief
    if not evidence.episodes:
        return median
    flagged, share = evidence.flagged_rows, culprit_share(evidence)
    if_faulty = min(flagged.mean() * share / prior, 0.99)
    if_healthy = min(max(flagged.mean() * (1 - share) / (1 - prior), 0.1 * flagged.mean()), if_faulty)
    # The rows of one episode are far from independent, so each episode counts as two at most.
    worth = min(1, 2 * evidence.episodes / (flagged.sum() * share))
    support = -0.5 * (np.log(SLOPE_FACTORS) / width) ** 2
    for i, slope in enumerate(median * SLOPE_FACTORS):
        chance = if_healthy + (if_faulty - if_healthy) * sigmoid(
            slope * evidence.scores + _intercept(slope * typical, prior)
        )
        support[i] += worth * np.log(np.where(flagged, chance, 1 - chance)).sum()
    posterior = np.exp(support - support.max())
    return float(median * np.exp(posterior @ np.log(SLOPE_FACTORS) / posterior.sum()))


def calibrate(evidence: Evidence, all_scores: np.ndarray, prior: float, logits: bool) -> Calibration:
    """`all_scores` cover every training row, held out where possible: over them, the mean probability is the prior."""
    scale = None if logits else TailScale.fit(all_scores)
    typical = np.quantile(all_scores, (np.arange(SUMMARY_POINTS) + 0.5) / SUMMARY_POINTS)
    if scale:
        typical, evidence = scale(typical), replace(evidence, bags=replace(evidence.bags, x=scale(evidence.scores)))
    slope = _slope(evidence, typical, prior, LOGIT_SLOPE if logits else TAIL_SLOPE)
    return Calibration(scale, slope, _intercept(slope * typical, prior))


def cut_at_share(scores: np.ndarray, share: float) -> float:
    """The score that about this share of `scores` reach. Rows that tie there stay below it."""
    descending = np.sort(scores)[::-1]
    first_quiet = descending[min(max(round(share * len(scores)), 1), len(scores) - 1)]
    louder = descending[descending > first_quiet]
    return float((louder[-1] + first_quiet) / 2 if len(louder) else first_quiet + 1e-6 * max(abs(first_quiet), 1))


def alert_counts(scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """How many separate alerts each cut raises on scores in time order, with gaps of one window bridged."""
    padded = np.concatenate([[-np.inf, -np.inf], scores])
    continuing = np.minimum(scores, np.maximum(padded[:-2], padded[1:-1]))
    return np.searchsorted(np.sort(continuing), cuts) - np.searchsorted(np.sort(scores), cuts)


def cut_at_alerts(scores: np.ndarray, alerts: float) -> float:
    """The lowest cut before the alerts first outnumber `alerts`. Far lower, they would merge into few long ones."""
    cuts = np.unique(scores)[::-1][: max(len(scores) // 2, 1)]
    too_many = np.flatnonzero(alert_counts(scores, cuts) > alerts)
    if len(too_many) and too_many[0] == 0:
        return float(cuts[0] + 1e-6 * max(abs(cuts[0]), 1))
    return float(cuts[too_many[0] - 1] if len(too_many) else cuts[-1])
