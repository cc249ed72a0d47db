"""From a fit to what both levels need: prior, calibration and threshold, and the verdict on them."""

from dataclasses import dataclass, replace

import numpy as np

from pumacli.alerts.policy import AlertPolicy
from pumacli.alerts.thresholds import cut_at_alerts, cut_at_share
from pumacli.alerts.timeline import Timeline
from pumacli.bags import Bags, Scores
from pumacli.errors import DivergedError
from pumacli.log import log
from pumacli.methods.task import Fit, Task
from pumacli.model.model import Calibration
from pumacli.model.record import Verdict
from pumacli.training import priors
from pumacli.training.calibrate import ScoreKind, calibrate
from pumacli.training.priors import Evidence
from pumacli.training.verdict import with_flagged_episodes


@dataclass(frozen=True)
class Levels:
    instance: Calibration
    bag: Calibration
    prior: float
    bag_prior: float
    verdict: Verdict
    probabilities: Scores
    alerting_score: float  # one that is sure to alert


@dataclass(frozen=True)
class _HeldOut:
    """Held-out rows or bags. In a series they have a `timeline`, on which `policy` counts their alerts."""

    evidence: Evidence
    timeline: Timeline | None
    policy: AlertPolicy

    def cut(self, prior: float, absent_share: float, alerts: float | None) -> float:
        """A level alerts as often as it should be faulty, unless a number of alerts was asked for."""
        if alerts is not None and self.timeline:
            return cut_at_alerts(self.policy, self.timeline, self.evidence.scores, alerts)
        return cut_at_share(self.evidence.scores, max(prior - absent_share, prior / 4))

    def alert_rate(self, cut: float, unit: str, weeks: float | None) -> Verdict:
        alerting = self.evidence.scores >= cut
        rate = len(self.policy.episodes(self.timeline, alerting)) / weeks if self.timeline and weeks else None
        return Verdict(episodes=0, unit=unit, alert_share=float(alerting.mean()), alerts_per_week=rate)


def fit_levels(task: Task, fitted: Fit, kind: ScoreKind, policy: AlertPolicy, alerts_per_week: float | None) -> Levels:
    assert fitted.held_out is not None
    scores = _complete(task, fitted, fitted.held_out)
    held = _held_bags(task, fitted.held_out)
    timeline = task.series.timeline if task.series else None
    row_evidence, bag_evidence = _evidence(task, scores, held)
    rows = _HeldOut(row_evidence, timeline and timeline.take(task.bags.rows_of(held)), policy)
    bags = _HeldOut(bag_evidence, timeline and timeline.of_bags(task.bags.offsets).take(held), policy)
    weeks = float(rows.timeline.weeks.sum()) if rows.timeline else None
    prior, bag_prior = _priors(task, fitted, scores)
    alerts = _alerts_allowed(alerts_per_week, weeks)
    # If no flagged bag was held out, their faults are absent from the evidence.
    absent = 0 if bag_evidence.episodes else task.flagged.sum()

    bag_cut = bags.cut(bag_prior, absent / len(task.bags), alerts)
    bag = _with_threshold(calibrate(bag_evidence, scores.bag, bag_prior, kind), bag_cut)
    if fitted.detector.bags_only:
        instance, row_cut = Calibration(), bag_cut
        alerted = bag_evidence.scores >= bag_cut
        rate = bags.alert_rate(bag_cut, "bag", weeks)
    else:
        row_cut = rows.cut(prior, absent / len(task.bags.x), alerts)
        instance = _with_threshold(calibrate(row_evidence, scores.instance, prior, kind), row_cut)
        alerted = row_evidence.peaks >= row_cut
        rate = rows.alert_rate(row_cut, "window" if task.series else "row", weeks)

    baseline = fitted.baseline.held_out.bag[held] if fitted.baseline and fitted.baseline.held_out else None
    verdict = with_flagged_episodes(rate, bag_evidence.scores, alerted, task.episode[held], baseline, fitted.learned)
    probabilities = Scores(instance(scores.instance), bag(scores.bag))
    return Levels(instance, bag, prior, float(bag_prior), verdict, probabilities, row_cut + 1e-3)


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


def _with_threshold(calibration: Calibration, cut: float) -> Calibration:
    return replace(calibration, threshold=float(calibration(np.array([cut]))[0]))
