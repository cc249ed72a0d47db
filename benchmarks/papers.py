"""Reruns the comparisons of the PUMA paper.

    python -m benchmarks.papers DATA tables questions

Results are added to --results as they come, and a run that was stopped goes on from there.
benchmarks/README.md says where to get the data.
"""

import argparse
import json
import logging
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import pumacli
from benchmarks.resumable import measured

BAG_METHODS = ["puma", "iae", "rf", "cif", "puif", "pu-skc", "pumil", "lsdd", "dsdd"]
QUESTION_SETS = ["cardio", "thyroid", "vowels"]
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


def measure(folder, case):
    logging.disable()
    with threadpool_limits(1):
        return run_on_bags(folder, case["data"], case["c"], case["fold"], **json.loads(case["variant"]))


def cases(experiment, folder):
    names = sorted(path.stem for path in (folder / "tabular").glob("*.npz"))
    if not names:
        raise SystemExit(f"{folder} lacks the data for {experiment}; see benchmarks/README.md")
    if experiment == "tables":
        grid = product(names, FREQUENCIES, [0], [{"method": method} for method in BAG_METHODS])
    else:
        variants = [{}, {"method": "iae"}, {"most_anomalies": 1}, {"method": "iae", "most_anomalies": 1}]
        variants += [{"negatives": n} for n in (0.25, 4.0)]
        variants += [{"size": n} for n in (6, 24, 48)]
        variants += [{"trim": share} for share in (0.01, 0.05, 0.1)]
        grid = product(QUESTION_SETS, [0.3], range(3), [{"method": "puma"} | variant for variant in variants])
    return [{"data": data, "c": c, "fold": fold, "variant": json.dumps(variant)} for data, c, fold, variant in grid]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("experiments", nargs="+", choices=["tables", "questions"])
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--results", type=Path, default=Path("build/papers.jsonl"))
    options = parser.parse_args()
    for experiment in options.experiments:
        frame = measured(partial(measure, options.data), cases(experiment, options.data), options.results, options.jobs)
        if experiment == "tables":
            for level in ("bag", "instance"):
                frame[f"{level}_rank"] = frame.groupby(["data", "c"])[f"{level}_auc"].rank(ascending=False)
        table = frame.pivot_table(list(frame.filter(regex="_auc|_rank")), "variant", "c", sort=False)
        print(table.round(3).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
