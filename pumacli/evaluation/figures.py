"""Everything that `eval` says about one table of scores."""

from typing import Any

import numpy as np

from pumacli.bags import Bags
from pumacli.errors import PuadError
from pumacli.evaluation.incidents import incident_figures
from pumacli.evaluation.metrics import Figures, Ranking, alert_figures, intervals, ratio
from pumacli.io.table import Table, in_bag_order
from pumacli.training import priors
from pumacli.training.dataset import follows_previous
from pumacli.training.folds import number_episodes

LEVEL_FIGURES = ("roc_auc", "average_precision", "f1", "precision", "recall")
EVENT_FIGURES = ("caught", "recall", "false_alarms_per_week", "median_delay_seconds")
NO_TRUTH = "there is no ground truth; give --truth"


def scored_bags(table: Table) -> tuple[Table, np.ndarray]:
    """The rows that have a probability, bag by bag and in time order, with the offsets of the bags."""
    levels = [name for name in ("instance_prob", "bag_prob") if name in table]
    scored = np.any([~np.isnan(table[name]) for name in levels], axis=0)
    if not np.any(scored):
        raise PuadError(f"{table.name} holds no probabilities. Give eval what `puad score` writes.")
    rows, offsets = in_bag_order(table, scored)
    return table.take(rows), offsets


def _undefined(names: tuple[str, ...], reason: str) -> dict[str, Any]:
    return {**dict.fromkeys(names), "reason": reason}


def _level(truth: np.ndarray, scores: np.ndarray, alert: np.ndarray | None, group: np.ndarray | None) -> dict[str, Any]:
    ranking, share = Ranking.of(truth, scores), float(truth.mean())

    def figures(weights: np.ndarray) -> Figures:
        if alert is None:
            return ranking.figures(weights) | dict.fromkeys(("f1", "precision", "recall"))
        return ranking.figures(weights) | alert_figures(weights @ (alert & truth), weights @ alert, weights @ truth)

    alerted = 0.0 if alert is None else float(alert.mean())
    chance = {"roc_auc": 0.5, "average_precision": share, "best_f1_optimistic": 2 * share / (1 + share)}
    result: dict[str, Any] = figures(np.ones(len(truth)))
    reason = (
        "there is no alert column" if alert is None else None if alerted else "nothing alerts, so there is no precision"
    )
    return result | {
        "count": len(truth),
        "positives": int(truth.sum()),
        "chance": {
            n: v if result[n] is not None else None
            for n, v in (chance | alert_figures(share * alerted, alerted, share)).items()
        },
        "interval": {} if group is None else intervals(figures, group),
        "reason": reason
        if 0 < share < 1
        else f"the truth has one class only: {'all are' if share else 'none is'} faulty",
    }


def _pu(
    flagged: np.ndarray, scores: np.ndarray, alert: np.ndarray | None, group: np.ndarray | None, prior: float
) -> dict[str, Any]:
    """On bags, since that is what flags speak of. `prior` is the share of faulty bags."""
    ranking = Ranking.of(flagged, scores)
    hidden = min(max(prior - flagged.mean(), 0) / (1 - flagged.mean()), 0.9)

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

    result: dict[str, Any] = figures(np.ones(len(flagged)))
    share = result["alert_share"]
    chance = {"flag_recall": share, "recall_squared_over_share": share or None, "flag_auc": 0.5, "corrected_auc": 0.5}
    interval = {} if group is None else intervals(figures, group)
    return result | {
        "flagged_bags": int(flagged.sum()),
        "bag_prior": prior,
        "chance": chance,
        "interval": interval,
        "reason": None,
    }


def evaluate_scores(table: Table, prior: float | None = None, with_intervals: bool = True) -> dict[str, Any]:
    if "truth" not in table and "label" not in table:
        raise PuadError(
            f"{table.name} has nothing to judge the scores by. Give --truth with the true faults, "
            "or --events with flags."
        )
    if prior is not None and not 0 < prior < 1:
        raise PuadError(f"--prior {prior:g} is impossible: it is a share of the instances. Give one between 0 and 1.")
    rows, offsets = scored_bags(table)
    has_truth = "truth" in rows and not np.isnan(rows["truth"]).all()
    if has_truth and np.isnan(rows["truth"]).any():
        raise PuadError(
            f"{table.name}: some scored rows have an empty truth cell. Fill them with 0 or 1, or remove them."
        )
    of_rows = {
        name: rows[name] for name in rows.columns if rows[name].dtype.kind == "f" and not np.isnan(rows[name]).all()
    }
    of_bags = {name: np.fmax.reduceat(column, offsets[:-1]) for name, column in of_rows.items()}
    bag_scores = of_bags.get("bag_prob", of_bags.get("instance_prob", np.zeros(0)))
    alert = of_rows["alert"] > 0 if "alert" in of_rows else None
    bag_alert = next((of_bags[name] > 0 for name in ("bag_alert", "alert") if name in of_bags), None)
    follows, row_bag = follows_previous(rows, offsets), Bags(offsets, offsets).row_bag

    def groups(marked: np.ndarray) -> np.ndarray | None:
        """Each bag is drawn by itself, unless it continues a fault."""
        return np.cumsum(~(follows & marked & np.roll(marked, 1))) - 1 if with_intervals else None

    result: dict[str, Any] = {level: _undefined(LEVEL_FIGURES, NO_TRUTH) for level in ("instance", "bag")}
    result["event"] = _undefined(EVENT_FIGURES, NO_TRUTH)
    if has_truth:
        truth, group = rows["truth"] > 0, groups(of_bags["truth"] > 0)
        row_group = None if group is None else group[row_bag]
        result["instance"] = _undefined(LEVEL_FIGURES, "the scores are for bags only")
        result["event"] = _undefined(EVENT_FIGURES, "the scores have no times, or no alerts")
        result["bag"] = _level(of_bags["truth"] > 0, bag_scores, bag_alert, group)
        if "instance_prob" in of_rows:
            result["instance"] = _level(truth, of_rows["instance_prob"], alert, row_group)
        if "start" in rows and bag_alert is not None:
            result["event"] = incident_figures(rows, truth, bag_alert[row_bag] if alert is None else alert, row_group)

    flagged = of_bags.get("label", np.zeros(len(bag_scores))) > 0
    if 0 < flagged.sum() < len(flagged):
        episodes = int(number_episodes(flagged, follows).max()) + 1
        bags = priors.Evidence(Bags(bag_scores, np.arange(len(flagged) + 1)), flagged, episodes)
        bag_prior = min(flagged.mean() / priors.label_frequency(bags), 0.95)
        if prior is not None and "instance_prob" in of_rows:
            bag_prior = priors.bag_prior(
                priors.Evidence(Bags(of_rows["instance_prob"], offsets), flagged, episodes), bags, prior
            )
        result["pu"] = _pu(flagged, bag_scores, bag_alert, groups(flagged), float(bag_prior))
    elif not has_truth:
        result["pu"] = _undefined(("flag_recall", "flag_auc"), f"{'every' if flagged.all() else 'no'} bag is flagged")
    return result | {"unscored_rows": len(table) - len(rows)}
