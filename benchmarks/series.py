"""Accuracy on sensor series: trained on the earlier part with some of its faults flagged, and scored on the rest."""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from pyod.models.iforest import IForest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

import pumacli


def meets(spans, others):
    """For each of `spans`, whether one of `others` overlaps it on the same machine."""
    met = np.zeros(len(spans), dtype=bool)
    machine, start, end = (spans[name].to_numpy() for name in ("entity", "start", "end"))
    for other in others.itertuples():
        met |= (machine == other.entity) & (start < other.end.to_datetime64()) & (end > other.start.to_datetime64())
    return met


def with_machine(table):
    return table if "entity" in table else table.assign(entity="")


def drawn_log(faults, task, share, draw):
    """A share of the faults before the split, each widened to whole bags, as a coarse log would have them."""
    past = faults[faults["start"] < task["split"]]
    logged = past.iloc[np.random.default_rng(draw).permutation(len(past))[: int(np.ceil(share * len(past)))]]
    bag = pd.Timedelta(task["bag"])
    logged = logged.assign(start=logged["start"].dt.floor(bag), end=logged["end"].dt.ceil(bag))
    return logged.filter(["start", "end", "entity"]).sort_values("start")


def incident_figures(windows, faults, alerts):
    """Precision is scaled down by the healthy time in alert, or one endless alert would be perfect."""
    faults = faults[[meets(windows, faults[i : i + 1]).any() for i in range(len(faults))]]
    caught, false = meets(faults, alerts).sum(), (~meets(alerts, faults)).sum()
    on_faults = sum(meets(alerts, faults[i : i + 1]).sum() for i in range(len(faults)))
    in_alert = meets(windows[~meets(windows, faults)], alerts).mean()
    recall, precision = caught / len(faults), (1 - in_alert) * caught / max(caught + false, 1)
    return {
        "incident F1": 2 * recall * precision / (recall + precision) if caught else 0.0,
        "caught": recall,
        "false per fault": false / len(faults),
        "healthy in alert": in_alert,
        "repeats per caught": (on_faults - caught) / max(caught, 1),
    }


def read_set(folder):
    """The task, the readings before and after its split, and the true faults."""
    task = json.loads((folder / "task.json").read_text())
    readings = pd.read_parquet(folder / "readings.parquet")
    faults = pd.read_csv(folder / "events.csv", parse_dates=["start", "end"], dtype={"entity": str})
    is_past = readings["timestamp"] < task["split"]
    return task, readings[is_past], readings[~is_past], faults


def answered(stretches, faults):
    """As an expert would, who says truthfully whether a fault touches each."""
    return stretches.assign(fault=np.where(meets(with_machine(stretches), with_machine(faults)), "yes", "no"))


def soiled(past, draw):
    """The history as a plant might keep it, with nothing of this in the log.

    A third of the sensors drop out in 3 readings of 1,000, and another third are unsettled for the first tenth.
    """
    rng, past = np.random.default_rng(draw), past.copy()
    sensors = rng.permutation(past.columns.difference(["timestamp", "entity"]))
    for sensor in sensors[::3]:
        dropout = past[sensor].median() - 20 * past[sensor].std()
        past[sensor] = np.where(rng.random(len(past)) < 0.003, dropout, past[sensor])
    stretch = pd.cut(past["timestamp"], 400, labels=False).to_numpy()
    for sensor in sensors[1::3]:
        offsets = np.pad(rng.normal(0, 2 * past[sensor].std(), 40), (0, 360))
        past[sensor] = past[sensor] + offsets[stretch]
    return past


def bag_table(task, past, faults, share, draw, **options):
    log = drawn_log(faults, task, share, draw) if share else None
    fleet = {"entity": "entity", "peers": "--peers" in task.get("options", ())} if "entity" in past else {}
    return pumacli.bag(past, task["window"], task["bag"], events=log, **fleet, **options)


def trained(task, past, faults, share, draw, rounds=0, **options):
    """After so many `rounds` of questions."""
    bags, answers = bag_table(task, past, faults, share, draw), []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(rounds):
            pumacli.train(
                bags, events=answers, ask=(questions := Path(folder, "questions.parquet")), seed=draw, **options
            )
            answers.append(answered(pd.read_parquet(questions), faults))
    return pumacli.train(bags, events=answers, **options)


def measure(folder, share, draw, **options):
    task, past, later, faults = read_set(folder)
    began = time.perf_counter()
    model = trained(task, past, faults, share, draw, **options)
    seconds = time.perf_counter() - began
    return figures_of(model, later, faults) | {"seconds": seconds}


def figures_of(model, later, faults):
    scores = with_machine(pumacli.score(model, later))
    scores, faults = scores[scores["status"] != "no_data"], with_machine(faults)
    truth, probability = meets(scores, faults), scores["instance_prob"].fillna(0)
    bags = scores.assign(truth=truth).groupby(["entity", "bag"])[["truth", "bag_prob"]].max()
    return {
        "AUC": roc_auc_score(truth, probability),
        "AP": average_precision_score(truth, probability),
        "bag AUC": roc_auc_score(bags["truth"], bags["bag_prob"]),
        "F1": f1_score(truth, scores["alert"] > 0),
        "Brier skill": 1 - np.mean((probability - truth) ** 2) / truth.var(),
        **incident_figures(scores, faults, with_machine(pumacli.score(model, later, level="alert"))),
    }


def window_statistics(readings, window):
    readings = with_machine(readings)
    windows = readings.assign(start=readings["timestamp"].dt.floor(window)).drop(columns="timestamp")
    return windows.groupby(["entity", "start"]).agg(["mean", "std", "min", "max"]).dropna(how="all")


def measure_peer(folder):
    """What one would write without puad: PyOD's isolation forest on window statistics, with no log.

    It alerts on what is as high as the top 1% of training, and windows at most a bag apart make one alert.
    """
    task, past, later, faults = read_set(folder)
    past, later = (window_statistics(readings, pd.Timedelta(task["window"])) for readings in (past, later))
    usual = past.median().fillna(0)
    forest = IForest(contamination=0.01, random_state=0).fit(past.fillna(usual).to_numpy())
    windows = later.index.to_frame(index=False).assign(score=forest.decision_function(later.fillna(usual).to_numpy()))
    windows["end"] = windows["start"] + pd.Timedelta(task["window"])
    high = windows[windows["score"] > forest.threshold_]
    is_new = ~(high["start"] - high.groupby("entity")["end"].shift() <= pd.Timedelta(task["bag"]))
    alerts = high.groupby(is_new.cumsum()).agg({"entity": "first", "start": "min", "end": "max"})
    truth = meets(windows, faults := with_machine(faults))
    ranking = {"AUC": roc_auc_score(truth, windows["score"]), "AP": average_precision_score(truth, windows["score"])}
    return ranking | incident_figures(windows, faults, alerts)


def measure_trees(folder, share, draw):
    """Extra trees on the same window statistics, with the flags that puad gets."""
    task, past, later, faults = read_set(folder)
    window = pd.Timedelta(task["window"])
    past, later = (window_statistics(readings, window) for readings in (past, later))
    spans = [one.index.to_frame(index=False).assign(end=lambda rows: rows["start"] + window) for one in (past, later)]
    usual, flagged = past.median().fillna(0), meets(spans[0], with_machine(drawn_log(faults, task, share, draw)))
    trees = ExtraTreesClassifier(60, min_samples_leaf=5, class_weight="balanced", random_state=0)
    scores = trees.fit(past.fillna(usual).to_numpy(), flagged).predict_proba(later.fillna(usual).to_numpy())[:, 1]
    return {"AP": average_precision_score(meets(spans[1], with_machine(faults)), scores)}
