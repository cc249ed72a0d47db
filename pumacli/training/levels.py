"""From a fit to what both levels need: prior, calibration and threshold, and the verdict on them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pumacli.bags import Bags, Scores
from pumacli.errors import DivergedError
from pumacli.log import log
from pumacli.methods.task import Fit, Task
from pumacli.model.model import Calibration
from pumacli.training import priors
from pumacli.training.calibrate import ScoreKind, alert_counts, calibrate, cut_at_alerts, cut_at_share
from pumacli.training.priors import Evidence
from pumacli.training.verdict import judge


@dataclass(frozen=True)
class Levels:
    instance: Calibration
    bag: Calibration
    prior: float
    bag_prior: float
    verdict: dict[str, Any]
    probabilities: Scores


def fit_levels(
    task: Task, fitted: Fit, kind: ScoreKind, weeks: np.ndarray | None, alerts_per_week: float | None
) -> Levels:
    """`weeks` is each row's length, in a series."""
    assert fitted.held_out is not None
    scores = _complete(task, fitted, fitted.held_out)
    held = _held_bags(task, fitted.held_out)
    held_weeks = None if weeks is None else float(weeks[task.bags.rows_of(held)].sum())
    rows, bags = _evidence(task, scores, held)
    prior, bag_prior = _priors(task, fitted, scores)
    alerts = _alerts_allowed(alerts_per_week, held_weeks)
    # If no flagged bag was held out, their faults are absent from the evidence.
    absent = 0 if bags.episodes else task.flagged.sum()

    bag_cut = _cut(bags, bag_prior, absent / len(task.bags), alerts)
    bag = _with_threshold(calibrate(bags, scores.bag, bag_prior, kind), bag_cut)
    if fitted.detector.bags_only:
        instance = Calibration()
        alerted = bags.scores >= bag_cut
        rate = _alert_rate(bags, bag_cut, "bag", held_weeks)
    else:
        row_cut = _cut(rows, prior, absent / len(task.bags.x), alerts)
        instance = _with_threshold(calibrate(rows, scores.instance, prior, kind), row_cut)
        alerted = rows.peaks >= row_cut
        rate = _alert_rate(rows, row_cut, "window" if task.is_series else "row", held_weeks)

    unaided = None if fitted.unaided is None else fitted.unaided[held]
    verdict = judge(bags.scores, alerted, task.episode[held], unaided) | rate
    probabilities = Scores(instance(scores.instance), bag(scores.bag))
    return Levels(instance, bag, prior, float(bag_prior), verdict, probabilities)


def _complete(task: Task, fitted: Fit, held_out: Scores) -> Scores:
    """Held-out scores where there are any, and the model's own for the other rows."""
    if not np.isnan(held_out.bag).any():
        return held_out
    own = fitted.detector.score(task.bags)
    if not np.isfinite(own.bag).all():
        raise DivergedError
    return Scores(
        np.where(np.isnan(held_out.instance), own.instance, held_out.instance),
        np.where(np.isnan(held_out.bag), own.bag, held_out.bag),
    )


def _held_bags(task: Task, held_out: Scores) -> np.ndarray:
    """The numbers of the bags that thresholds rest on. Some must be unflagged, even if the model has seen them."""
    is_held = ~np.isnan(held_out.bag)
    if not (is_held & ~task.flagged).any():
        log.warning("too few bags to hold any out, so the thresholds are rough. Train on more data.")
        is_held |= ~task.flagged
    return np.flatnonzero(is_held)


def _evidence(task: Task, scores: Scores, bags: np.ndarray) -> tuple[Evidence, Evidence]:
    """What these bags show, row by row and bag by bag."""
    flagged = task.flagged[bags]
    episodes = len(np.unique(task.episode[bags][flagged]))
    row_scores = Bags(scores.instance, task.bags.offsets).take(bags)
    return Evidence(row_scores, flagged, episodes), Evidence.of_bags(scores.bag[bags], flagged, episodes)


def _priors(task: Task, fitted: Fit, scores: Scores) -> tuple[float, float]:
    """The shares of faulty rows and of faulty bags."""
    # The flagged share of a partial sample says nothing of the whole, so priors are estimated on every bag.
    rows, bags = _evidence(task, scores, np.arange(len(task.bags)))
    lowest = task.flagged.sum() / len(task.bags.x)
    prior = task.prior or fitted.prior
    if fitted.detector.bags_only:
        bag_prior = priors.bag_prior_from_flags(bags)
        if prior:
            return prior, max(bag_prior, prior)
        return max(bag_prior / task.bags.sizes.mean(), lowest), bag_prior
    if not prior:
        estimate = priors.estimate_prior(rows, bags) if rows.episodes else priors.PRIOR_WITHOUT_FLAGS
        prior = max(estimate, lowest)
    return float(prior), priors.bag_prior(rows, bags, prior)


def _alerts_allowed(alerts_per_week: float | None, held_weeks: float | None) -> float | None:
    """How many alerts the held-out data may raise, if a rate was asked for."""
    if not alerts_per_week or not held_weeks:
        return None
    alerts = alerts_per_week * held_weeks
    if alerts < 1:
        log.warning(f"the held-out data cover {held_weeks:.2g} weeks, too few to measure so low an alert rate.")
    return alerts


def _cut(held: Evidence, prior: float, absent_share: float, alerts: float | None) -> float:
    """A level alerts as often as it should be faulty, unless a number of alerts was asked for."""
    if alerts is not None:
        return cut_at_alerts(held.scores, alerts)
    return cut_at_share(held.scores, max(prior - absent_share, prior / 4))


def _with_threshold(calibration: Calibration, cut: float) -> Calibration:
    return replace(calibration, threshold=float(calibration(np.array([cut]))[0]))


def _alert_rate(held: Evidence, cut: float, unit: str, held_weeks: float | None) -> dict[str, Any]:
    alerts = alert_counts(held.scores, np.array([cut]))[0]
    return {
        "unit": unit,
        "alert_share": float((held.scores >= cut).mean()),
        "alerts_per_week": float(alerts / held_weeks) if held_weeks else None,
    }
