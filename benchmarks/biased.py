"""Tables whose most obvious positives are labelled: what each part of VAE-PU+OCC adds, and the slides' comparison.

    python -m benchmarks.biased DATA ablation slides schedule

Results are added to --results as they come, and a run that was stopped goes on from there.
"""

import argparse
import json
import logging
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import pumacli
from benchmarks.resumable import measured

SETS = ["gas", "mnist_3v5", "mnist_ove", "spambase", "satellite"]
WHOLE = {"method": "vae-pu-occ"}
ABLATION = [WHOLE, WHOLE | {"generate": False}, {"method": "vae-pu"}, {"method": "graph-pu"}, {"method": "nnpu"}]
BASELINES = ["upu", "pubn", "pusb", "pan", "genpu", "sar-em", "lbe", "joint", "two-models"]
SLIDES = [WHOLE | {"occ": name} for name in ("ecod", "a3", "ocsvm")] + [{"method": name} for name in BASELINES]
SLIDES += [{"method": "graph-pu", "prior": None}]
EXPERIMENTS = {  # the options of `train`, the sets, and the number of seeds
    "ablation": (ABLATION, SETS, 3),
    "slides": (SLIDES, SETS, 1),
    "schedule": ([WHOLE | {"preset": "paper"}], ["gas"], 1),
}
LABEL_FREQUENCY = 0.1


def measure(folder, case):
    logging.disable()
    arrays = np.load(folder / "biased" / f"{case['data']}.npz")
    x, y, split = pd.DataFrame(arrays["X"].astype("float32")).add_prefix("x"), arrays["y"], arrays["split"]
    train = pd.concat([x, pd.Series(arrays["label_rank"] < LABEL_FREQUENCY, name="label")], axis=1)[split == 0]
    options = {"prior": y[split == 0].mean(), "seed": case["seed"]} | json.loads(case["options"])
    with threadpool_limits(1):
        began = time.process_time()
        model = pumacli.train(train, **options)
        seconds = time.process_time() - began
        called = pumacli.score(model, x[split == 2])["instance_prob"] >= 0.5
    return {"accuracy": (called == y[split == 2]).mean(), "CPU seconds": seconds, "prior": model.training.prior}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("experiments", nargs="+", choices=EXPERIMENTS)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--results", type=Path, default=Path("build/biased.jsonl"))
    options = parser.parse_args()
    for variants, sets, seeds in map(EXPERIMENTS.get, options.experiments):
        cases = [
            {"options": json.dumps(variant), "data": name, "seed": seed}
            for seed, variant, name in product(range(seeds), variants, sets)
        ]
        frame = measured(partial(measure, options.data), cases, options.results, options.jobs)
        for figure, summary in (("accuracy", "median"), ("accuracy", "min"), ("CPU seconds", "median")):
            table = frame.pivot_table(figure, "options", "data", summary, sort=False)
            print(f"{summary} {figure}", table.round(3).to_string(), sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
