"""Everything that `eval` says about one table of scores."""

from dataclasses import dataclass, replace

import numpy as np

from pumacli.core.bags import Bags
from pumacli.core.errors import PuadError
from pumacli.core.table import HEALTHY, Table, in_bag_order
from pumacli.core.timeline import Timeline
from pumacli.evaluation.alerts import alerts_in, as_scored
from pumacli.evaluation.fault_rows import missed_rows
from pumacli.evaluation.incidents import incident_figures, marks_in_scores
from pumacli.evaluation.metrics import Figures, Ranking, alert_figures, intervals, ratio
from pumacli.evaluation.records import (
    LEVEL_FIGURES,
    Evaluation,
    FlagFigures,
    IncidentFigures,
    LevelFigures,
    Undefined,
    UnitNames,
)
from pumacli.ledger.faults import FaultLog
from pumacli.ledger.ledger import Ledger
from pumacli.training import priors
from pumacli.training.dataset import follows_previous
from pumacli.training.folds import episode_ranks, number_episodes
from pumacli.training.options import check_prior

EVENT_FIGURES = (
    "caught",
    "recall",
    "false_alarms_per_week",
    "median_delay_seconds",
    "alerts",
    "precision",
    "f1",
    "median_warning_seconds",
)
NO_TRUTH = "there is no ground truth; give --truth"


def scored_bags(table: Table) -> tuple[Table, np.ndarray]:
    """The rows that have a probability, bag by bag and in time order, with the offsets of the bags."""
    levels = [name for name in ("instance_prob", "bag_prob") if name in table]
    scored = np.any([~np.isnan(table[name]) for name in levels], axis=0)
    if not np.any(scored):
        raise PuadError(f"{table.name} holds no probabilities. Give eval what `puad score` writes.")
    rows, offsets = in_bag_order(table, scored)
    return table.take(rows), offsets


@dataclass(frozen=True)
class _Scored:
    """The scored rows, and what they say of each bag. What the table has no values for is None."""

    table: Table
    rows: Table
    offsets: np.ndarray
    row_scores: np.ndarray | None
    row_alert: np.ndarray | None
    bag_scores: np.ndarray
    bag_alert: np.ndarray | None
    faulty: np.ndarray | None
    flagged: np.ndarray
    follows: np.ndarray

    @classmethod
    def of(cls, table: Table) -> "_Scored":
        rows, offsets = scored_bags(table)
        filled = set(filter(rows.has_numbers, rows.columns))

        def peaks(name: str) -> np.ndarray:
            return np.fmax.reduceat(rows[name], offsets[:-1])

        bag_alert = "bag_alert" if "bag_alert" in filled else "alert"
        return cls(
            table,
            rows,
            offsets,
            row_scores=rows["instance_prob"] if "instance_prob" in filled else None,
            row_alert=rows["alert"] > 0 if "alert" in filled else None,
            bag_scores=peaks("bag_prob" if "bag_prob" in filled else "instance_prob"),
            bag_alert=peaks(bag_alert) > 0 if bag_alert in filled else None,
            faulty=peaks("truth") > 0 if "truth" in filled else None,
            flagged=peaks("label") > 0 if "label" in filled else np.zeros(len(offsets) - 1, dtype=bool),
            follows=follows_previous(rows, offsets),
        )

    def for_each_row(self, of_bags: np.ndarray) -> np.ndarray:
        return np.repeat(of_bags, np.diff(self.offsets))

    def groups(self, marked: np.ndarray) -> np.ndarray:
        """Returns each bag's group for the bootstrap: its own, unless it continues a fault."""
        continues = self.follows & marked & np.roll(marked, 1)
        return np.cumsum(~continues) - 1

    def row_groups(self, marked: np.ndarray) -> np.ndarray:
        return self.for_each_row(self.groups(marked))

    def groups_if_several(self, marked: np.ndarray) -> np.ndarray | None:
        """Returns the `groups`, or None for a single fault, of which a bootstrap would draw only copies."""
        groups = self.groups(marked)
        return groups if len(np.unique(groups[marked])) > 1 else None

    def ledger(self, log: FaultLog, alerts: Table | None) -> Ledger | None:
        """Matches the alerts to the true faults, or else to the flags. None without times or alerts."""
        if "start" not in self.rows:
            return None
        alerts = alerts_in(self.table) if alerts is None else as_scored(alerts, self.table)
        if alerts is None:
            return None
        is_marked = self.for_each_row(self.flagged) if self.faulty is None else self.rows.marked("truth")
        marked = Timeline.of(self.rows).stretches(is_marked)
        ledger = Ledger.of_rows(self.rows, alerts, log, marked, by_flags=self.faulty is None)
        if self.row_scores is not None:
            return ledger
        return replace(ledger, known_at=self.for_each_row(ledger.scored.end[self.offsets[1:] - 1]))


def bag_ranks(scores: Table) -> np.ndarray:
    """For each faulty episode, or else each flagged one: the share of the other bags that its own outscore."""
    scored = _Scored.of(scores)
    marked = scored.flagged if scored.faulty is None else scored.faulty
    return np.zeros(0) if marked.all() else episode_ranks(scored.bag_scores, number_episodes(marked, scored.follows))


def can_be_judged(table: Table) -> bool:
    return any(name in table for name in ("truth", "label", HEALTHY))


def no_figures(reason: str) -> Evaluation:
    level = Undefined(LEVEL_FIGURES, reason)
    return Evaluation(level, level, Undefined(EVENT_FIGURES, reason), pu=None, unscored_rows=0)


def evaluate_scores(
    table: Table,
    prior: float | None = None,
    with_intervals: bool = True,
    log: FaultLog | None = None,
    alerts: Table | None = None,
) -> Evaluation:
    """Judges scores by the truth and by the flags, as far as the table has them.

    `log` is the one that the truth came from, or else the flags. `alerts` lists those that the scores name.
    """
    if not can_be_judged(table):
        raise PuadError(
            f"{table.name} has nothing to judge the scores by. "
            "Give --truth with the true faults, or --events with flags."
        )
    check_prior(prior)
    scored = _Scored.of(table)
    pu: FlagFigures | Undefined | None = None
    ledger = scored.ledger(log or FaultLog(), alerts)
    instance, bag, event = _against_truth(scored, with_intervals, ledger)
    flagged_event = None
    if ledger and ledger.by_flags and len(ledger.faults):
        flagged_event = incident_figures(ledger, scored.row_groups(scored.flagged) if with_intervals else None)
    if scored.flagged.any() and not scored.flagged.all():
        pu = _against_flags(scored, _bag_prior(scored, prior), with_intervals)
    elif scored.faulty is None:
        reason = f"{'every' if scored.flagged.all() else 'no'} {UnitNames.of(table).bag} is flagged"
        pu = Undefined(("flag_recall", "flag_auc"), reason)
    return Evaluation(
        instance,
        bag,
        event,
        pu,
        len(table) - len(scored.rows),
        marks=marks_in_scores(scored.rows, ledger) if ledger else None,
        flagged_event=flagged_event,
        missed_rows=None if "start" in table else missed_rows(table),
        ledger=ledger,
        words=UnitNames.of(table),
    )


def _against_truth(
    scored: _Scored, with_intervals: bool, ledger: Ledger | None
) -> tuple[LevelFigures | Undefined, LevelFigures | Undefined, IncidentFigures | Undefined]:
    """The figures of instances, of bags and of incidents."""
    if scored.faulty is None:
        level = Undefined(LEVEL_FIGURES, NO_TRUTH)
        return level, level, Undefined(EVENT_FIGURES, NO_TRUTH)
    rows = scored.rows
    if np.isnan(rows["truth"]).any():
        raise PuadError(
            f"{rows.name}: some scored rows have an empty truth cell. Fill them with 0 or 1, or remove them."
        )
    truth = rows["truth"] > 0
    bag_group = scored.groups_if_several(scored.faulty) if with_intervals else None
    row_group = None if bag_group is None else scored.for_each_row(bag_group)

    bag = _level(scored.faulty, scored.bag_scores, scored.bag_alert, bag_group)
    instance: LevelFigures | Undefined = Undefined(LEVEL_FIGURES, "the scores are for bags only")
    if scored.row_scores is not None:
        instance = _level(truth, scored.row_scores, scored.row_alert, row_group)
    if ledger is None:
        return instance, bag, Undefined(EVENT_FIGURES, "the scores have no times, or no alerts")
    return instance, bag, incident_figures(ledger, scored.row_groups(scored.faulty) if with_intervals else None)


def _level(truth: np.ndarray, scores: np.ndarray, alert: np.ndarray | None, group: np.ndarray | None) -> LevelFigures:
    """The figures of rows or of bags. Without a `group` for each, there are no intervals."""
    ranking = Ranking.of(truth, scores)

    def figures(weights: np.ndarray) -> Figures:
        if alert is None:
            return ranking.figures(weights) | dict.fromkeys(("f1", "precision", "recall"))
        return ranking.figures(weights) | alert_figures(weights @ (alert & truth), weights @ alert, weights @ truth)

    result = figures(np.ones(len(truth)))
    chance = {name: None if result[name] is None else value for name, value in _chance(truth, alert).items()}
    return LevelFigures(
        **result,
        count=len(truth),
        positives=int(truth.sum()),
        chance=chance,
        interval=dict.fromkeys(result) if group is None else intervals(figures, group),
        reason=_why_undefined(truth, alert),
    )


def _chance(truth: np.ndarray, alert: np.ndarray | None) -> Figures:
    """What random scores would get, with as many alerts."""
    faulty = float(truth.mean())
    alerted = 0.0 if alert is None else float(alert.mean())
    return {
        "roc_auc": 0.5,
        "average_precision": faulty,
        "best_f1_optimistic": 2 * faulty / (1 + faulty),
        **alert_figures(faulty * alerted, alerted, faulty),
    }


def _why_undefined(truth: np.ndarray, alert: np.ndarray | None) -> str | None:
    if truth.all():
        return "the truth has one class only: all are faulty"
    if not truth.any():
        return "the truth has one class only: none is faulty"
    if alert is None:
        return "there is no alert column"
    if not alert.any():
        return "nothing alerts, so there is no precision"
    return None


def _bag_prior(scored: _Scored, prior: float | None) -> float:
    episode = number_episodes(scored.flagged, scored.follows)
    episodes = int(episode.max()) + 1
    share = priors.FlaggedBags(episode, scored.follows, is_known=scored.flagged).logged_share(scored.bag_scores)
    bags = priors.HeldOutBags.of_bags(scored.bag_scores, scored.flagged, episodes)
    if prior is not None and len(scored.rows) == len(scored.flagged):
        return prior  # each row is a bag
    if prior is None or scored.row_scores is None:
        return float(max(priors.bag_prior_from_flags(bags, share), prior or 0))
    rows = priors.HeldOutBags(Bags(scored.row_scores, scored.offsets), scored.flagged, episodes)
    return float(priors.bag_prior(rows, bags, prior, share))


def _against_flags(scored: _Scored, bag_prior: float, with_intervals: bool) -> FlagFigures:
    """Returns the figures against the flags. They are of bags, since that is what flags speak of."""
    flagged, alert = scored.flagged, scored.bag_alert
    ranking = Ranking.of(flagged, scored.bag_scores)
    # The share of the unflagged bags that are faulty.
    hidden = min(max(bag_prior - flagged.mean(), 0) / (1 - flagged.mean()), 0.9)

    def figures(weights: np.ndarray) -> Figures:
        auc = ranking.figures(weights)["roc_auc"]
        recall = None if alert is None else ratio(weights @ (alert & flagged), weights @ flagged)
        share = None if alert is None else ratio(weights @ alert, weights.sum())
        return {
            "flag_recall": recall,
            "alert_share": share,
            "recall_squared_over_share": None if recall is None else ratio(recall**2, share or 0),
            "flag_auc": auc,
            "corrected_auc": None if auc is None else float(np.clip((auc - hidden / 2) / (1 - hidden), 0, 1)),
        }

    result = figures(np.ones(len(flagged)))
    share, group = result["alert_share"], scored.groups_if_several(flagged) if with_intervals else None
    chance = {"flag_recall": share, "recall_squared_over_share": share or None, "flag_auc": 0.5, "corrected_auc": 0.5}
    return FlagFigures(
        **result,
        flagged_bags=int(flagged.sum()),
        bag_prior=bag_prior,
        chance=chance,
        interval=dict.fromkeys(result) if group is None else intervals(figures, group),
        reason=None,
    )
