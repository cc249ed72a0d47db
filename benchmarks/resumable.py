"""Runs a benchmark's cases side by side, and keeps each result, so that a run that was stopped can go on."""

import json
from concurrent.futures import ProcessPoolExecutor

import pandas as pd


def measured(measure, cases, results, jobs, **pool_options):
    """A row for each case, with its figures. `results` is a file of JSON Lines."""
    results.parent.mkdir(parents=True, exist_ok=True)
    lines = results.read_text().splitlines() if results.exists() else []
    done = [record for record in map(json.loads, lines) if record["case"] in cases]
    left = [case for case in cases if case not in [record["case"] for record in done]]
    with ProcessPoolExecutor(jobs, **pool_options) as pool:
        for case, figures in zip(left, pool.map(measure, left), strict=True):
            done.append({"case": case, "figures": figures})
            with results.open("a") as file:
                print(json.dumps(done[-1]), file=file)
    return pd.DataFrame([record["case"] | record["figures"] for record in done])
