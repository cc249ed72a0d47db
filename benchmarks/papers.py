"""Reruns the comparisons of the PUMA paper and of the VAE-PU+OCC slides.

    python -m benchmarks.papers DATA tables questions slides

Results are added to --results as they come, and a run that was stopped goes on from there.
benchmarks/README.md says where to get the data.
"""

import argparse
import copy
import json
import logging
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import pumacli

BAG_METHODS = ["puma", "iae", "rf", "cif", "puif", "pu-skc", "pumil", "lsdd", "dsdd"]
QUESTION_SETS = ["cardio", "thyroid", "vowels"]
ONE_CLASS = ["iforest", "ecod", "a3", "ocsvm"]
FREQUENCIES = [0.1, 0.5]


def bag_table(path, size, most_anomalies):
    """The paper's section 5.1: three bags in ten are faulty, as long as unused anomalies remain; 1,000 bags at most."""
    data, rng = np.load(path), np.random.default_rng(0)
    pools = [rng.permutation(np.flatnonzero(data["y"] == kind)) for kind in (0, 1)]
    wanted = rng.integers(1, most_anomalies + 1, 1000) * (rng.random(1000) < 0.3)
    anomalies = np.diff(np.minimum(np.cumsum(wanted), len(pools[1])), prepend=0)
    anomalies = anomalies[np.cumsum(size - anomalies) <= len(pools[0])]
    truth = (np.arange(size) < anomalies[:, None]).ravel()
    rows = np.empty(len(truth), dtype=int)
    rows[~truth], rows[truth] = pools[0][: (~truth).sum()], pools[1][: truth.sum()]
    features = pd.DataFrame(data["X"][rows].astype(float)).add_prefix("x")
    return pd.concat([pd.DataFrame({"bag": np.arange(len(rows)) // size, "truth": truth * 1}), features], axis=1)


def run_on_bags(folder, data, c, fold, method, size=10, most_anomalies=4, preset="paper", **settings):
    table, rng = bag_table(folder / "tabular" / f"{data}.npz", size, most_anomalies), np.random.default_rng(fold)
    faulty = table.groupby("bag")["truth"].max()
    tested = faulty.index[faulty.groupby(faulty).cumcount() % 5 == fold]
    candidates = faulty.index[faulty == 1].difference(tested)
    flagged = rng.choice(candidates, int(np.ceil(c * len(candidates))), replace=False)
    train, test = table[~table["bag"].isin(tested)].drop(columns="truth"), table[table["bag"].isin(tested)]
    model = pumacli.train(train.assign(label=train["bag"].isin(flagged)), method, preset=preset, seed=fold, **settings)
    scores = pumacli.score(model, test)
    bags = scores.groupby("bag")[["truth", "bag_prob"]].max()
    instance = None if model.detector.bags_only else roc_auc_score(scores["truth"], scores["instance_prob"])
    return {"instance_auc": instance, "bag_auc": roc_auc_score(bags["truth"], bags["bag_prob"])}


class SharedGenerator:
    """With one seed, every variant trains the same VAE-PU first. This trains it once, and charges each for it."""

    def __init__(self):
        self.key, self.spared_seconds = None, 0.0

    def train(self, key, task, settings, real):
        if key != self.key:
            began = time.process_time()
            self.trained, self.key = real(task, settings), key
            self.seconds = time.process_time() - began
        else:
            self.spared_seconds = self.seconds
        trained = copy.deepcopy(self.trained)
        trained.networks.settings = settings
        return trained


SHARED = SharedGenerator()


def run_on_biased(folder, data, c, method, prior="given", **settings):
    from pumacli.methods.vae import occ, plain

    arrays, real = np.load(folder / "biased" / f"{data}.npz"), plain.train
    x, y, split = pd.DataFrame(arrays["X"].astype("float32")).add_prefix("x"), arrays["y"], arrays["split"]
    train = pd.concat([x, pd.Series(arrays["label_rank"] < c, name="label")], axis=1)[split == 0]

    def shared(task, settings):
        return SHARED.train((data, c, prior), task, settings, real)

    SHARED.spared_seconds, began = 0.0, time.process_time()
    with patch.object(plain, "train", shared), patch.object(occ, "train", shared):
        model = pumacli.train(train, method, prior=y[split == 0].mean() if prior == "given" else None, **settings)
    seconds = time.process_time() - began + SHARED.spared_seconds
    called = pumacli.score(model, x[split == 2])["instance_prob"] >= 0.5
    return {"accuracy": (called == y[split == 2]).mean(), "cpu_seconds": seconds, "used_prior": model.training.prior}


def cases(experiment, folder):
    names = sorted(path.stem for path in (folder / ("biased" if experiment == "slides" else "tabular")).glob("*.npz"))
    if not names:
        raise SystemExit(f"{folder} lacks the data for {experiment}; see benchmarks/README.md")
    if experiment == "tables":
        return [
            {"data": data, "c": c, "fold": 0, "method": m} for data in names for c in FREQUENCIES for m in BAG_METHODS
        ]
    if experiment == "slides":
        variants = [{"method": "vae-pu"}, *({"method": "vae-pu-occ", "occ": occ} for occ in ONE_CLASS)]
        variants += [
            {"method": "vae-pu-occ", "prior": "estimated"},
            *({"method": m} for m in ("upu", "nnpu", "sar-em", "lbe")),
        ]
        return [{"data": data, "c": c, **variant} for data in names for c in FREQUENCIES for variant in variants]
    variants = [{}, {"method": "iae"}, {"most_anomalies": 1}, {"method": "iae", "most_anomalies": 1}]
    variants += (
        [{"negatives": n} for n in (0.25, 4.0)]
        + [{"size": n} for n in (6, 24, 48)]
        + [{"trim": t} for t in (0.01, 0.05, 0.1)]
    )
    return [
        {"data": data, "c": 0.3, "fold": fold, "method": "puma", **v}
        for data in QUESTION_SETS
        for fold in range(3)
        for v in variants
    ]


def summary(experiment, records):
    frame = pd.DataFrame([{**record["case"], **record["figures"]} for record in records])
    frame["variant"] = [
        " ".join(f"{k}={v}" for k, v in record["case"].items() if k not in ("data", "c", "fold")) for record in records
    ]
    if experiment == "slides":
        return frame.pivot_table(["accuracy", "cpu_seconds", "used_prior"], "variant", ["data", "c"]).T
    if experiment == "tables":
        for level in ("bag", "instance"):
            frame[f"{level}_rank"] = frame.groupby(["data", "c"])[f"{level}_auc"].rank(ascending=False)
    return frame.pivot_table(list(frame.filter(regex="_auc|_rank")), "variant", "c")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("experiments", nargs="+", choices=["tables", "questions", "slides"])
    parser.add_argument("--results", type=Path, default=Path("build/papers"))
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    logging.disable()
    for experiment in options.experiments:
        path = options.results / f"{experiment}.jsonl"
        records = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
        for case in cases(experiment, options.data):
            if case not in [record["case"] for record in records]:
                run = run_on_biased if experiment == "slides" else run_on_bags
                records.append({"case": case, "figures": run(options.data, **case)})
                with path.open("a") as file:
                    file.write(json.dumps(records[-1]) + "\n")
        print(summary(experiment, records).round(3).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
