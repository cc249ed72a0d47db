"""How often a machine in the last tenth of its life is in the top third of `status`, in a fleet scored in pieces.

python -m benchmarks.worn DATA/machines/turbofan_fleet DATA/field/battery_fleet
"""

import logging
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import pandas as pd

import pumacli
from benchmarks import series

FEWEST_IN_SERVICE = 3


def measure(folder, share):
    """One run for each bag. A machine is in service from its first reading to its last, and then forgotten."""
    task, past, later, faults = series.read_set(folder)
    lives = pd.concat([past, later]).groupby("entity")["timestamp"].agg(["min", "max"])
    worn_from = lives["max"] - (lives["max"] - lives["min"]) / 10
    cuts = pd.date_range(later["timestamp"].min(), later["timestamp"].max(), freq=task["bag"])
    is_on_top, chance = [], []
    with tempfile.TemporaryDirectory() as work:
        model, state = Path(work, "model"), Path(work, "state")
        pumacli.save_model(series.trained(task, past, faults, share, draw=0), model)
        for since, until in pairwise(cuts):
            if not len(piece := later[later["timestamp"].between(since, until, inclusive="left")]):
                continue
            retired = piece["entity"][piece["entity"].map(lives["max"]) < until].unique()
            pumacli.score(model, piece, state=state, level="alert", forget=list(retired))
            listed = pumacli.status(state)["entity"].unique()
            if len(listed) >= FEWEST_IN_SERVICE:
                top = -(-len(listed) // 3)
                worn = [place < top for place, name in enumerate(listed) if worn_from[name] <= until]
                is_on_top += worn
                chance += [top / len(listed)] * len(worn)
    return f"{sum(is_on_top)} of {len(is_on_top)}, against {sum(chance):.0f} by chance"


if __name__ == "__main__":
    logging.getLogger("pumacli").setLevel(logging.ERROR)
    for path in map(Path, sys.argv[1:]):
        for flagged in (0, 0.3):
            print(f"{path.name}, {flagged:.0%} flagged: {measure(path, flagged)}", flush=True)
