"""Probabilities, from held-out scores and a prior."""

from dataclasses import replace
from enum import Enum, auto

import numpy as np

from pumacli.core.numeric import logit, sigmoid
from pumacli.model.model import Calibration
from pumacli.model.scorers.combined import TailScale
from pumacli.training.priors import HeldOutBags, culprit_share, share_reaching

# Log-normal beliefs about the slope, as (median, width): on a tail scale, and for scores trained as logits.
TAIL_SLOPE = (1.3, 0.2)
LOGIT_SLOPE = (1.0, 0.5)
SLOPE_FACTORS = np.geomspace(1 / 6, 6, 15)
SUMMARY_POINTS = 2000
# In a series, what was rare in training is often a season and no fault. So past this probability they rise more
# slowly, until a score is beyond all that training saw.
KNEE, SLOPE_PAST_KNEE, RISE_BEYOND = 0.18, 0.3, 4.0
DOUBT = 1.0


class ScoreKind(Enum):
    """What a method's scores mean, which decides how they become probabilities."""

    RANKS = auto()  # only their order counts, so they are put on a tail scale first
    LOGITS = auto()  # trained as log-odds, so their spacing is kept
    FINAL = auto()  # the method's own probabilities stand, as in its paper


def _intercept(scaled: np.ndarray, prior: float) -> float:
    """Returns the intercept at which the mean probability is the prior."""
    from scipy.optimize import brentq  # here, since --preset paper needs no calibration and no SciPy

    low, high = -scaled.max() - 30, -scaled.min() + 30
    return float(brentq(lambda intercept: sigmoid(scaled + intercept).mean() - prior, low, high, xtol=1e-10))


def _slope(evidence: HeldOutBags, typical: np.ndarray, prior: float, belief: tuple[float, float]) -> float:
    """Returns the slope's posterior mean, given that faulty rows land in flagged bags more often than healthy ones."""
    median, width = belief
    if not evidence.episodes:
        return median
    flagged, share = evidence.flagged_rows, culprit_share(evidence)
    if_faulty = min(flagged.mean() * share / prior, 0.99)
    if_healthy = min(max(flagged.mean() * (1 - share) / (1 - prior), 0.1 * flagged.mean()), if_faulty)
    # The rows of one episode are far from independent, so each episode counts as two at most.
    weight = min(1, 2 * evidence.episodes / (flagged.sum() * share))
    log_posterior = -0.5 * (np.log(SLOPE_FACTORS) / width) ** 2
    for i, slope in enumerate(median * SLOPE_FACTORS):
        faulty = sigmoid(slope * evidence.scores + _intercept(slope * typical, prior))
        chance = if_healthy + (if_faulty - if_healthy) * faulty
        log_posterior[i] += weight * np.log(np.where(flagged, chance, 1 - chance)).sum()
    posterior = np.exp(log_posterior - log_posterior.max())
    return float(median * np.exp(posterior @ np.log(SLOPE_FACTORS) / posterior.sum()))


def calibrate(evidence: HeldOutBags, all_scores: np.ndarray, prior: float, kind: ScoreKind) -> Calibration:
    """Fits the map from scores to probabilities, so that their mean over `all_scores` is the prior.

    `all_scores` cover every training row, and are held out where possible.
    """
    if kind is ScoreKind.FINAL:
        return Calibration()
    typical = np.quantile(all_scores, (np.arange(SUMMARY_POINTS) + 0.5) / SUMMARY_POINTS)
    if kind is ScoreKind.LOGITS:
        scale = None
        slope = _slope(evidence, typical, prior, LOGIT_SLOPE)
    else:
        scale = TailScale.fit(all_scores)
        typical = scale(typical)
        rescaled = replace(evidence, bags=replace(evidence.bags, x=scale(evidence.scores)))
        slope = _slope(rescaled, typical, prior, TAIL_SLOPE)
    return Calibration(scale, slope, _intercept(slope * typical, prior))


def trust_in_rarity(rows: HeldOutBags, episode: np.ndarray, prior: float) -> float:
    """Returns how far a rare score can be trusted to be a fault, from 0 to 1.

    Where unflagged bags often outscore the logged faults, it is likelier a new regime. `episode` has a number for each
    bag of `rows`.
    """
    if not rows.episodes:
        return 1.0
    peaks = np.full(episode.max() + 1, -np.inf)
    np.maximum.at(peaks, episode[rows.flagged], rows.peaks[rows.flagged])
    outscored = share_reaching(np.sort(rows.peaks[~rows.flagged]), peaks[np.isfinite(peaks)]).mean()
    by_healthy = max(outscored - prior / 2, 0)  # half of the unlogged faults would in any case
    return float(prior / (prior + DOUBT * by_healthy**2))


def for_changing_seasons(
    calibration: Calibration, all_scores: np.ndarray, given_prior: float | None, trust: float
) -> Calibration:
    """Returns the calibration with a knee. That lowers the mean probability, which is restored to a `given_prior`."""
    if (scale := calibration.scale) is None:
        return calibration
    knee = (logit(trust * KNEE) - calibration.intercept) / calibration.slope
    rarities = np.minimum(scale.rarities, knee + trust * SLOPE_PAST_KNEE * (scale.rarities - knee))
    scale = TailScale(scale.knots, rarities, scale.spread, trust * RISE_BEYOND)
    intercept = _intercept(calibration.slope * scale(all_scores), given_prior) if given_prior else calibration.intercept
    return replace(calibration, scale=scale, intercept=intercept)
