"""Methods, windows and bags, ranked by what they made of time that they had not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np
from scipy.special import bdtrc

from pumacli.core.errors import PuadError
from pumacli.core.log import log
from pumacli.evaluation.figures import bag_ranks, evaluate_scores
from pumacli.evaluation.metrics import ratio
from pumacli.evaluation.outcomes import Contender, TrialOutcome
from pumacli.evaluation.readings import SensorBands
from pumacli.evaluation.records import (
    Criterion,
    Defined,
    Evaluation,
    IncidentFigures,
    Leaderboard,
    LeaderboardRow,
    Pooled,
    Result,
    Spread,
)
from pumacli.ledger.faults import FaultLog
from pumacli.ledger.ledger import Ledger
from pumacli.model.record import AT_CHANCE, CHANCE_DEVIATION, FEWEST_TO_TELL, UNTESTED, USEFUL

NOISE_ERRORS = 2.0  # standard errors
SIGNIFICANCE = 0.05  # how often a whole leaderboard on noise may seem to have a useful entry
RANKED = {
    "instance": ("roc_auc", "average_precision", "f1"),
    "bag": ("roc_auc", "average_precision", "f1"),
    "event": ("recall", "false_alarms_per_week", "precision", "f1"),
    "pu": ("flag_auc", "flag_recall", "alert_share", "recall_squared_over_share"),
}


def compare(
    outcomes: Mapping[Contender, list[TrialOutcome]], split: str, fault_log: FaultLog, prior: float | None
) -> Result:
    """The leaderboard, with the figures of its first entry. Each candidate has an outcome for each fold."""
    finished = {one: [fold for fold in folds if not fold.failure] for one, folds in outcomes.items()}
    if not any(finished.values()):
        candidate, [first_fold, *_] = next(iter(outcomes.items()))
        raise PuadError(f"cannot train {candidate.name} on any part of the data: {first_fold.failure}")
    some_scores = next(filter(None, finished.values()))[0].scores
    criterion = Criterion(has_truth=some_scores.has_numbers("truth"), by_incidents="start" in some_scores)
    significance = SIGNIFICANCE / len(outcomes)  # Bonferroni's correction
    entries = [summarise(one, folds, fault_log, significance) for one, folds in outcomes.items()]
    board = _leaderboard(split, max(map(len, outcomes.values())), entries, criterion)
    first_folds = next(own for own, entry in zip(finished.values(), entries, strict=True) if entry is board.first)
    whole = TrialOutcome.joined(first_folds)
    scores = whole.scores
    figures = evaluate_scores(scores, prior, log=fault_log, alerts=whole.whole("ended"))
    readings = SensorBands.joined(whole.outputs.get("readings", []), whole.counters)
    figures = replace(figures, leaderboard=board, verdict=board.first.verdict)
    return Result(figures, scores, readings, whole.whole("quotes"))


def summarise(
    candidate: Contender, outcomes: list[TrialOutcome], fault_log: FaultLog, significance: float = SIGNIFICANCE
) -> LeaderboardRow:
    """One line of the leaderboard. Its incidents are counted on all folds as one, since a fault may span two."""

    def judged(outcome: TrialOutcome) -> Evaluation:
        return evaluate_scores(outcome.scores, with_intervals=False, log=fault_log, alerts=outcome.whole("ended"))

    if failures := [outcome.failure for outcome in outcomes if outcome.failure]:
        log.warning(f"{candidate.name} failed on {len(failures)} of {len(outcomes)} folds: {failures[0]}")
    finished = [outcome for outcome in outcomes if not outcome.failure]
    folds = list(map(judged, finished))
    whole = judged(TrialOutcome.joined(finished)) if finished else None
    ranks = np.concatenate([np.zeros(0), *(bag_ranks(outcome.scores) for outcome in finished)])
    return LeaderboardRow(
        *candidate,
        folds=len(folds),
        failures=failures,
        instance=_over_folds(folds, "instance"),
        bag=_over_folds(folds, "bag"),
        event=_over_folds(folds, "event"),
        pu=_over_folds(folds, "pu"),
        fit_seconds=_mean([outcome.seconds for outcome in finished]),
        incidents=_pooled(whole.ledger) if whole and whole.ledger else None,
        verdict=_verdict(ranks, whole.incidents if whole else None, significance),
    )


def _verdict(ranks: np.ndarray, incidents: IncidentFigures | None, significance: float) -> str:
    """Returns whether the faults' bags rank significantly higher than by chance, or significantly more are caught.

    A brief fault in a long entry of the log shows only in the latter, and one under the threshold in the former.
    """
    caught = incidents.caught if incidents else 0
    if max(len(ranks), incidents.faults if incidents else 0) < FEWEST_TO_TELL:
        return UNTESTED if caught or not len(ranks) or ranks.mean() > 0.5 else AT_CHANCE
    p_values = [1 - NormalDist(0.5, CHANCE_DEVIATION / len(ranks) ** 0.5).cdf(ranks.mean())] if len(ranks) else []
    if incidents and caught:
        chance = max(incidents.chance["recall"] or 0, incidents.time_in_alert or 0)
        p_values.append(bdtrc(caught - 1, incidents.faults, chance))
    return USEFUL if min(p_values, default=1) < significance / 2 else AT_CHANCE


def _pooled(ledger: Ledger) -> Pooled:
    """Returns the counts of incidents, and the score by which a series is ranked."""
    faults, alerts, weeks = len(ledger.faults), len(ledger.alerts), ledger.scored.weeks
    caught, false_alarms = ledger.matches.caught, ledger.matches.false_alarms
    quiet_share = ratio(weeks @ (~ledger.in_fault & ~ledger.in_alert), weeks @ ~ledger.in_fault)
    discount = 1.0 if quiet_share is None else quiet_share
    score: float | None
    if not caught:
        score = 0.0 if faults else None
    elif ledger.by_flags:
        # One long alert that meets several flags is worth no more than one alert for each.
        score = caught / faults * caught / max(alerts, caught) * discount
    else:
        recall, precision = caught / faults, caught / (caught + false_alarms) * discount
        score = 2 * precision * recall / (precision + recall)
    return Pooled(score, faults, caught, false_alarms, alerts, quiet_share)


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


def ranked(entries: Sequence[LeaderboardRow], criterion: Criterion) -> list[LeaderboardRow]:
    """Sorts by rising label frequency, and within each from the best down. What is at chance comes after the rest."""

    def place(entry: LeaderboardRow) -> tuple[float, bool, bool, float, float]:
        incident_score = (entry.incidents and entry.incidents.score) or 0
        bag_figure = entry.spread(*criterion.bag_figure).mean or 0
        return entry.label_frequency or 0, not entry.folds, entry.verdict == AT_CHANCE, -incident_score, -bag_figure

    return sorted(entries, key=place)


def _leaderboard(split: str, folds: int, entries: list[LeaderboardRow], criterion: Criterion) -> Leaderboard:
    """Ranks the entries. `first` is the best at the highest label frequency at which anything could be trained."""
    entries = ranked(entries, criterion)
    finished = [entry for entry in entries if entry.folds]
    first, *rivals = (entry for entry in finished if entry.label_frequency == finished[-1].label_frequency)
    figure, error = _figure_and_error(first, criterion)

    def is_close(rival: LeaderboardRow) -> bool:
        own, own_error = _figure_and_error(rival, criterion)
        return first.verdict != AT_CHANCE and bool(figure - own <= NOISE_ERRORS * np.hypot(error, own_error))

    return Leaderboard(split, folds, criterion, entries, first, [one.name for one in rivals if is_close(one)])


def _figure_and_error(entry: LeaderboardRow, criterion: Criterion) -> tuple[float, float]:
    """Returns the ranking figure and its standard error. An incident score counts as a share of faults and alarms."""
    if (pooled := entry.incidents) and pooled.score is not None:
        count = pooled.faults + pooled.false_alarms
        share = (pooled.score * count + 1) / (count + 2)  # a perfect score on few faults is not certain
        return pooled.score, float(np.sqrt(share * (1 - share) / (count + 2)))
    spread = entry.spread(*criterion.bag_figure)
    return spread.mean or 0, np.inf if spread.sd is None else spread.sd / entry.folds**0.5
