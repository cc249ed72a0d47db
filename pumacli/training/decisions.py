"""From a fit to what windows and bags need: prior, calibration and threshold, and the verdict on them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce

import msgspec
import numpy as np

from pumacli.alerts.thresholds import cut_at_share
from pumacli.core.bags import Bags, Scores
from pumacli.core.errors import DivergedError
from pumacli.core.log import log
from pumacli.core.scratch import in_turn
from pumacli.core.table import Table
from pumacli.expected.series import Series
from pumacli.ledger.ledger import Ledger
from pumacli.methods.task import Fit, Task
from pumacli.model.model import Calibration
from pumacli.model.policy import AlertPolicy
from pumacli.model.record import CHANCE_DEVIATION, OperatingPoint, Verdict
from pumacli.model.scorers.pooling import max_pool
from pumacli.training import priors
from pumacli.training.alerting import SENSITIVITY_STEP, choose_alerts
from pumacli.training.calibrate import ScoreKind, calibrate, for_changing_seasons, trust_in_rarity
from pumacli.training.dataset import follows_previous
from pumacli.training.folds import episode_ranks
from pumacli.training.options import TrainOptions
from pumacli.training.priors import FEWEST_FOR_A_WHOLE_LOG, FlaggedBags, HeldOutBags

CLEAR_Z_SCORE = 5.5  # beyond which a window is more likely a fault than noise
SHARE_FACTORS = {"low": 0.5, "normal": 1.0, "high": 2.0}  # without times, on the share of rows that alert
ONE_IN_TWENTY = 1.64  # standard errors that chance exceeds so rarely


@dataclass(frozen=True)
class Decisions:
    """The calibrations, alert policy and priors of a fit, and the verdict on them.

    `alerting_score` is a score that alerts at any sensitivity, and `quiet_score` one well under any threshold.
    """

    instance: Calibration
    bag: Calibration
    policy: AlertPolicy
    prior: float
    bag_prior: float
    verdict: Verdict
    probabilities: Scores
    alerting_score: float
    quiet_score: float


@dataclass(frozen=True)
class _Thresholds:
    """For each sensitivity: the thresholds of windows and bags, and what they give on held-out rows.

    `finest` is for windows, or for bags where only those are scored. They give a mask of the rows `in_alert`, and the
    number of logged episodes that are `found`.
    """

    policy: AlertPolicy
    finest: dict[str, float]
    bag: dict[str, float]
    in_alert: dict[str, np.ndarray]
    found: dict[str, int]
    per_week: Mapping[str, float | None]
    logged_share: float | None = None


def fit_decisions(
    task: Task, fitted: Fit, kind: ScoreKind, options: TrainOptions, trusts_flags: bool = True
) -> Decisions:
    assert fitted.held_out is not None
    scores, bags_only = _complete_scores(task, fitted, fitted.held_out), fitted.detector.bags_only
    held = _held_out_bags(task, fitted.held_out)
    rows, bags = _held_out_levels(task, scores, held)
    is_clear = _has_clear_deviation(task) if task.series else np.zeros(len(task.bags.x), dtype=bool)
    logged_share = options.logged_share or _estimated_logged_share(task, scores.bag, is_clear)
    prior, bag_prior = _priors(task, fitted, scores, logged_share)
    bag = calibrate(bags, scores.bag, bag_prior, kind)
    instance = Calibration() if bags_only else calibrate(rows, scores.instance, prior, kind)
    if task.series:
        trust = trust_in_rarity(bags, task.episode[held], bag_prior)
        bag = for_changing_seasons(bag, scores.bag, bag_prior if task.prior else None, trust)
        if not bags_only:
            trust = trust_in_rarity(rows, task.episode[held], prior)
            instance = for_changing_seasons(instance, scores.instance, task.prior, trust)
    probabilities = Scores(instance(scores.instance), bag(scores.bag))
    of_bags = probabilities.bag[held]
    finest = Bags(of_bags[rows.bags.row_bag] if bags_only else instance(rows.scores), rows.bags.offsets)

    if task.series:
        trusted_share = logged_share if trusts_flags else None
        thresholds = _thresholds_by_alerts(task, task.series, held, finest, of_bags, is_clear, options, trusted_share)
    else:
        # If no flagged bag was held out, their faults are absent from the evidence.
        absent = 0 if bags.episodes else task.flagged.sum()
        of_finest = of_bag = _thresholds_by_share(bag, bags.scores, bag_prior, absent / len(task.bags))
        if not bags_only:
            of_finest = _thresholds_by_share(instance, rows.scores, prior, absent / len(task.bags.x))
        in_alert = {name: finest.x >= threshold for name, threshold in of_finest.items()}
        found = {name: int(max_pool(mask, finest.offsets)[task.logged[held]].sum()) for name, mask in in_alert.items()}
        thresholds = _Thresholds(AlertPolicy(), of_finest, of_bag, in_alert, found, dict.fromkeys(of_finest))
    bag = _with_thresholds(bag, thresholds.finest if bags_only else thresholds.bag)
    instance = instance if bags_only else _with_thresholds(instance, thresholds.finest)
    verdict = _verdict(task, fitted, held, finest, bags.scores, thresholds)
    alerting_score = _score_at(instance, instance.low_sensitivity, rows.scores) if task.views else 0.0
    policy, quiet_score = thresholds.policy, 0.0
    if policy.hysteresis and not bags_only:
        quiet = float(policy.hysteresis.rarity(instance.high_sensitivity)) - SENSITIVITY_STEP
        quiet_score = _score_at(instance, policy.hysteresis.probability(quiet), rows.scores)
    return Decisions(
        instance, bag, policy, prior, float(bag_prior), verdict, probabilities, alerting_score, quiet_score
    )


def _estimated_logged_share(task: Task, bag_scores: np.ndarray, is_clear: np.ndarray) -> float:
    """Returns the share of faults that the log holds. It is 1 if the flags match the clear deviations exactly.

    The scores alone would miss that: held out, a fault that is unlike the others may score low.
    """
    is_known = task.flagged | max_pool(task.healthy_rows, task.bags.offsets)
    if not task.series:
        return FlaggedBags(task.episode, np.zeros_like(is_known), is_known).logged_share(bag_scores)
    machine = task.series.timeline.machine[task.bags.offsets[:-1]]
    # A log of one machine says nothing of the others, and a score without views hardly tells a fault from noise.
    covers_fleet = len(np.unique(machine[task.flagged])) >= min(len(np.unique(machine)), FEWEST_FOR_A_WHOLE_LOG)
    follows, may_be_whole = follows_previous(task.series.table, task.bags.offsets), covers_fleet and bool(task.views)
    bags = FlaggedBags(task.episode, follows, is_known, task.series.unanswered, may_be_whole)
    return 1.0 if bags.match_exactly(max_pool(is_clear, task.bags.offsets)) else bags.logged_share(bag_scores)


def _thresholds_by_share(
    calibration: Calibration, scores: np.ndarray, prior: float, absent_share: float
) -> dict[str, float]:
    """Returns a threshold for each sensitivity. At the normal one, as many alert as should be faulty."""
    share = max(prior - absent_share, prior / 4)
    cuts = np.array([cut_at_share(scores, min(factor * share, (1 + share) / 2)) for factor in SHARE_FACTORS.values()])
    return dict(zip(SHARE_FACTORS, calibration(cuts).tolist(), strict=True))


def _thresholds_by_alerts(
    task: Task,
    series: Series,
    held: np.ndarray,
    finest: Bags,
    of_bags: np.ndarray,
    is_clear: np.ndarray,
    options: TrainOptions,
    logged_share: float | None,
) -> _Thresholds:
    """Returns the thresholds of a series. That of bags lets as many alert as have a window that does."""
    rows = task.bags.rows_of(held)
    alerts = choose_alerts(task, series, rows, finest.x, is_clear[rows], options, logged_share)
    runs, peaks = alerts.runs, max_pool(finest.x, finest.offsets)
    of_finest = {name: alerts.hysteresis.probability(rarity) for name, rarity in alerts.thresholds.items()}
    shares = {name: (peaks >= threshold).mean() for name, threshold in of_finest.items()}
    of_bag = {
        name: min(cut_at_share(of_bags, share), 1) if share else max(of_bags.max(), of_finest[name])
        for name, share in shares.items()
    }
    windows, weeks = series.table.select("entity", "start", "end").take(rows), float(runs.timeline.weeks.sum())
    episode = np.where(task.logged, task.episode, -1)[task.bags.row_bag[rows]]
    ledgers = {name: _ledger(windows, runs.at(rarity), episode) for name, rarity in alerts.thresholds.items()}
    return _Thresholds(
        runs.policy,
        of_finest,
        of_bag,
        in_alert={name: ledger.in_alert for name, ledger in ledgers.items()},
        found={name: ledger.matches.caught for name, ledger in ledgers.items()},
        per_week={name: len(ledger.alerts) / weeks if weeks else None for name, ledger in ledgers.items()},
        logged_share=alerts.logged_share,
    )


def _ledger(windows: Table, runs: np.ndarray, episode: np.ndarray) -> Ledger:
    """Matches alerts to episodes. `runs` has each alert's first and last window, `episode` each window's or -1."""
    alerts = windows.spans(runs[:, 0], runs[:, 1])
    episodes = [np.flatnonzero(episode == number) for number in np.unique(episode[episode >= 0])]
    return Ledger.of_rows(windows, alerts, marked=episodes)


def _has_clear_deviation(task: Task) -> np.ndarray:
    """Returns a mask of the rows in which some column reaches `CLEAR_Z_SCORE`, in either direction."""
    return reduce(np.maximum, map(np.abs, in_turn(task.bags.x.T))) >= CLEAR_Z_SCORE


def _with_thresholds(calibration: Calibration, thresholds: dict[str, float]) -> Calibration:
    low, normal, high = (float(thresholds[name]) for name in SHARE_FACTORS)
    return replace(calibration, threshold=normal, low_sensitivity=max(low, normal), high_sensitivity=min(high, normal))


def _score_at(calibration: Calibration, probability: float, scores: np.ndarray) -> float:
    """About the lowest score that has more than this probability."""
    candidates = np.linspace(scores.min(), scores.max() + 10 * np.ptp(scores) + 1, 4000)
    return float(candidates[np.searchsorted(calibration(candidates[:-1]), probability, "right")])


def _verdict(
    task: Task, fitted: Fit, held: np.ndarray, finest: Bags, bag_scores: np.ndarray, thresholds: _Thresholds
) -> Verdict:
    """Returns the verdict on the held-out bags, without those that got a yes, which were chosen for standing out."""
    is_fair = (task.logged | ~task.flagged)[held]
    episode, bags_only = task.episode[held][is_fair], fitted.detector.bags_only
    alerted = max_pool(thresholds.in_alert["normal"], finest.offsets)[is_fair]
    units = max_pool(finest.x, finest.offsets) if bags_only else finest.x
    points = {
        name: OperatingPoint(
            found=thresholds.found[name],
            alert_share=float((units >= thresholds.finest[name]).mean()),
            alerts_per_week=thresholds.per_week[name],
        )
        for name in SHARE_FACTORS
    }
    instance_word = "window" if task.series else "row"
    verdict = Verdict(
        0,
        "bag" if bags_only else instance_word,
        points["normal"].alert_share,
        points["normal"].alerts_per_week,
        sensitivities=points,
        logged_share=thresholds.logged_share,
        learned=fitted.learned,
        confirmed=len(np.unique(task.answers[(task.answers >= 0) & task.flagged])),
        dismissed=len(np.unique(task.answers[(task.answers >= 0) & ~task.flagged])),
        doubted=fitted.doubted,
    )
    baseline = fitted.baseline.held_out.bag[held][is_fair] if fitted.baseline and fitted.baseline.held_out else None
    return _with_flagged_episodes(verdict, bag_scores[is_fair], alerted, episode, baseline)


def _with_flagged_episodes(
    verdict: Verdict,
    bag_scores: np.ndarray,
    alerted: np.ndarray,
    episode: np.ndarray,
    baseline: np.ndarray | None,
) -> Verdict:
    """Adds what the flagged episodes show. Each array has an entry for each held-out bag."""
    if not (episode >= 0).any():
        return verdict
    ranks = episode_ranks(bag_scores, episode)
    assert verdict.sensitivities is not None
    standard_error = CHANCE_DEVIATION / np.sqrt(len(ranks))
    return msgspec.structs.replace(
        verdict,
        episodes=len(ranks),
        found=verdict.sensitivities["normal"].found,
        rank=float(ranks.mean()),
        rank_without_flags=None if baseline is None else float(episode_ranks(baseline, episode).mean()),
        beats_chance=bool(ranks.mean() > 0.5 + ONE_IN_TWENTY * standard_error),
        unflagged_share=float(alerted[episode < 0].mean()),
    )


def _complete_scores(task: Task, fitted: Fit, held_out: Scores) -> Scores:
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


def _held_out_bags(task: Task, held_out: Scores) -> np.ndarray:
    """Returns the numbers of the bags that thresholds rest on. If none is unflagged, seen ones are added."""
    is_held = ~np.isnan(held_out.bag)
    if not (is_held & ~task.flagged).any():
        log.warning("too few bags to hold any out, so the thresholds are rough. Train on more data.")
        is_held |= ~task.flagged
    return np.flatnonzero(is_held)


def _held_out_levels(task: Task, scores: Scores, bags: np.ndarray) -> tuple[HeldOutBags, HeldOutBags]:
    """Returns the scores and flags of these bags, row by row and bag by bag."""
    flagged = task.flagged[bags]
    episodes = len(np.unique(task.episode[bags][flagged]))
    row_scores = Bags(scores.instance, task.bags.offsets).take(bags)
    return HeldOutBags(row_scores, flagged, episodes), HeldOutBags.of_bags(scores.bag[bags], flagged, episodes)


def _priors(task: Task, fitted: Fit, scores: Scores, logged_share: float) -> tuple[float, float]:
    """The shares of faulty rows and of faulty bags."""
    # The flagged share of a partial sample says nothing of the whole, so priors are estimated on every bag.
    rows, bags = _held_out_levels(task, scores, np.arange(len(task.bags)))
    lowest = task.flagged.sum() / len(task.bags.x)
    prior = task.prior or fitted.prior
    if fitted.detector.bags_only:
        bag_prior = priors.bag_prior_from_flags(bags, logged_share)
        if prior:
            return prior, max(bag_prior, prior)
        return max(bag_prior / task.bags.sizes.mean(), lowest), bag_prior
    if not prior:
        highest = priors.HIGHEST_IN_A_SERIES if task.series else priors.HIGHEST_IN_A_TABLE
        estimate = priors.estimate_prior(rows, logged_share, highest) if rows.episodes else priors.PRIOR_WITHOUT_FLAGS
        prior = max(estimate, lowest)
    return float(prior), priors.bag_prior(rows, bags, prior, logged_share)
