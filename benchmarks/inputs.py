"""Simulated inputs for speed.py."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

BLOCK = 100_000


def readings(target, rows, sensors, step):
    """A block of correlated noise with a few flagged faults, repeated at later and later times."""
    rows, sensors, step, rng = int(rows), int(sensors), int(step), np.random.default_rng(0)
    values = (
        100
        + rng.standard_normal((BLOCK, 4)) @ rng.standard_normal((4, sensors))
        + rng.standard_normal((BLOCK, sensors))
    )
    faults = np.arange(5000, BLOCK, 20_000)
    for first in faults:
        values[first : first + 40, rng.integers(sensors)] += 8
    cells = pc.binary_join_element_wise(*(pa.array(column).cast(pa.string()) for column in values.round(4).T), ",")
    origin, scratch = np.datetime64("2015-01-01", "s"), Path(f"{target}.part")
    with scratch.open("wb") as file:
        file.write(",".join(["timestamp", *(f"s{i}" for i in range(sensors))]).encode() + b"\n")
        for start in range(0, rows, BLOCK):
            times = pa.array(origin + step * np.arange(start, min(start + BLOCK, rows))).cast(pa.string())
            lines = pc.binary_join_element_wise(times, ",", cells[: len(times)], "\n", "")
            file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])
    starts = origin + step * (np.arange(0, rows, BLOCK)[:, None] + faults).ravel()
    pd.DataFrame({"start": starts, "end": starts + 40 * step}).to_csv(f"{target}.flags", index=False)
    scratch.rename(target)


def bags(target):
    rng, bag = np.random.default_rng(0), np.arange(10_000) // 10
    x = rng.standard_normal((10_000, 20)) + 3 * (np.arange(10_000) % 40 == 0)[:, None]
    pd.DataFrame(x).add_prefix("x").assign(bag=bag, label=(bag % 12 == 0) * 1).to_parquet(target)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
