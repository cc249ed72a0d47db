"""Plants faults on one sensor of real readings, and counts the episodes that name that sensor first.

python -m benchmarks.reasons DATA [METHOD]
"""

import json
import logging
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import pumacli

FAULTS, WINDOWS, SIZE = 24, 4, 6  # for each set; a fault's length; its size in the sensor's standard deviations


def named_first(folder, method, rng):
    task, readings = json.loads((folder / "task.json").read_text()), pd.read_parquet(folder / "readings.parquet")
    readings, events = (
        readings.set_index("timestamp").astype(float),
        pd.read_csv(folder / "events.csv", parse_dates=[0, 1]),
    )
    past, later = readings[readings.index < task["split"]], readings[readings.index >= task["split"]].copy()
    sensors, length = past.columns[past.std() > 0], WINDOWS * pd.Timedelta(task["window"])
    if len(sensors) < 2:
        return []
    model = pumacli.train(pumacli.bag(past, task["window"], task["bag"], events=events[::3]), method)
    starts = pd.date_range(later.index[0].ceil(task["bag"]), later.index[-1], freq=3 * pd.Timedelta(task["bag"]))[1:-1]
    starts = [
        start
        for start in starts
        if not ((events["start"] < start + 2 * length) & (events["end"] > start - length)).any()
    ]
    planted = {start: rng.choice(sensors) for start in rng.permutation(starts)[:FAULTS]}
    for number, (start, sensor) in enumerate(planted.items()):
        rows = (later.index >= start) & (later.index < start + length)
        shapes = 1, -1, np.linspace(0.3, 1.5, rows.sum()), rng.standard_normal(rows.sum())  # up, down, ramp, noise
        later.loc[rows, sensor] += SIZE * past[sensor].std() * shapes[number % 4]
    episodes = pumacli.score(model, later, level="alert")
    return [
        episode.sensors.startswith(f"{sensor} ")
        for start, sensor in planted.items()
        for episode in episodes[(episodes["start"] < start + length) & (episodes["end"] > start)].itertuples()
    ]


def main():
    logging.disable()
    rng, everything = np.random.default_rng(0), []
    for folder in sorted(Path(sys.argv[1], "plant").iterdir()):
        everything += (found := named_first(folder, sys.argv[2] if sys.argv[2:] else "auto", rng))
        print(f"{folder.name}: {sum(found)} of {len(found)}", flush=True)
    print(f"all: {sum(everything)} of {len(everything)}, {np.mean(everything):.1%}")


if __name__ == "__main__":
    main()
