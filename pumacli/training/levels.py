"""From a fit to what both levels need: prior, calibration and threshold, and the verdict on them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pumacli.bags import Bags, Scores
from pumacli.errors import DivergedError
from pumacli.log import log
from pumacli.methods.task import Fit, Task
from pumacli.model.model import Calibration
from pumacli.scorers.pooling import max_pool
from pumacli.training import priors
from pumacli.training.calibrate import alert_counts, calibrate, cut_at_alerts, cut_at_share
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


def _complete(task: Task, fitted: Fit, held_out: Scores) -> Scores:
    """Held-out scores where there are any, and the model's own for the other rows."""
    if not np.isnan(held_out.bag).any():
        return held_out
    own = fitted.detector.score(task.bags)
    if not np.isfinite(own.bag).all():
        raise DivergedError
    return Scores(
        *(np.where(np.isnan(a), b, a) for a, b in ((held_out.instance, own.instance), (held_out.bag, own.bag)))
    )


def _evidence(task: Task, scores: Scores, bags: np.ndarray) -> tuple[Evidence, Evidence]:
    episodes = len(np.unique(task.episode[bags][task.flagged[bags]]))
    of_rows = Evidence(Bags(scores.instance, task.bags.offsets).take(bags), task.flagged[bags], episodes)
    return of_rows, Evidence(Bags(scores.bag[bags], np.arange(len(bags) + 1)), task.flagged[bags], episodes)


def _priors(task: Task, fitted: Fit, rows: Evidence, bags: Evidence) -> tuple[float, float]:
    lowest = task.flagged.sum() / len(task.bags.x)
    prior = task.prior or fitted.prior
    if fitted.detector.bags_only:
        of_bags = min(task.flagged.mean() / priors.label_frequency(bags), 0.95)
        return prior or max(of_bags / task.bags.sizes.mean(), lowest), max(of_bags, prior or 0)
    prior = prior or max(priors.estimate_prior(rows, bags) if rows.episodes else priors.PRIOR_WITHOUT_FLAGS, lowest)
    return float(prior), priors.bag_prior(rows, bags, prior)


def _with_threshold(calibration: Calibration, cut: float) -> Calibration:
    return replace(calibration, threshold=float(calibration(np.array([cut]))[0]))


def fit_levels(
    task: Task, fitted: Fit, logits: bool | None, weeks: np.ndarray | None, alerts_per_week: float | None
) -> Levels:
    """`logits` is None where the method's own probabilities stand, as in its paper. `weeks` is each row's length."""
    assert fitted.held_out is not None
    scores, is_held = _complete(task, fitted, fitted.held_out), ~np.isnan(fitted.held_out.bag)
    if not (is_held & ~task.flagged).any():
        log.warning("too few bags to hold any out, so the thresholds are rough. Train on more data.")
        is_held = is_held | ~task.flagged
    held = np.flatnonzero(is_held)
    rows, bags = _evidence(task, scores, held)
    # The flagged share of a partial sample says nothing of the whole, so priors are estimated on every bag.
    prior, bag_prior = _priors(task, fitted, *_evidence(task, scores, np.arange(len(task.bags))))
    has_rows = not fitted.detector.bags_only

    # A level alerts as often as it should be faulty. If no flagged bag was held out, their faults are absent.
    absent = 0 if bags.episodes else task.flagged.sum()
    bag_cut = cut_at_share(bags.scores, max(bag_prior - absent / len(task.bags), bag_prior / 4))
    row_cut = cut_at_share(rows.scores, max(prior - absent / len(task.bags.x), prior / 4)) if has_rows else np.nan
    held_weeks = None if weeks is None else float(weeks[task.bags.rows_of(held)].sum())
    if alerts_per_week and held_weeks:
        if alerts_per_week * held_weeks < 1:
            log.warning(f"the held-out data cover {held_weeks:.2g} weeks, too few to measure so low an alert rate.")
        bag_cut = cut_at_alerts(bags.scores, alerts_per_week * held_weeks)
        row_cut = cut_at_alerts(rows.scores, alerts_per_week * held_weeks) if has_rows else np.nan

    bag = Calibration() if logits is None else calibrate(bags, scores.bag, bag_prior, logits)
    instance = Calibration() if logits is None or not has_rows else calibrate(rows, scores.instance, prior, logits)
    judged, cut = (rows, row_cut) if has_rows else (bags, bag_cut)
    unaided = None if fitted.unaided is None else fitted.unaided[held]
    verdict = judge(bags.scores, max_pool(judged.scores, judged.bags.offsets) >= cut, task.episode[held], unaided) | {
        "unit": "bag" if not has_rows else "window" if task.is_series else "row",
        "alert_share": float((judged.scores >= cut).mean()),
        "alerts_per_week": float(alert_counts(judged.scores, np.array([cut]))[0] / held_weeks) if held_weeks else None,
    }
    probabilities = Scores(instance(scores.instance), bag(scores.bag))
    instance = _with_threshold(instance, row_cut) if has_rows else instance
    return Levels(instance, _with_threshold(bag, bag_cut), prior, float(bag_prior), verdict, probabilities)
