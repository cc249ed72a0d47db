"""Inputs for speed.py: a year of a real waterworks, and simulated ones."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

BLOCK = 100_000
FAULT_ROWS = 40
FAULTS = np.arange(5000, BLOCK, 20_000)
ORIGIN = np.datetime64("2015-01-01", "s")


def noise_with_faults(sensors, fault_stride=1):
    """A block of correlated noise, as the sensors' part of each line. A fault's rows are `fault_stride` apart."""
    rng = np.random.default_rng(0)
    values = 100 + rng.standard_normal((BLOCK, 4)) @ rng.standard_normal((4, sensors))
    values += rng.standard_normal((BLOCK, sensors))
    for first in FAULTS:
        values[first : first + fault_stride * FAULT_ROWS : fault_stride, rng.integers(sensors)] += 8
    return pc.binary_join_element_wise(*(pa.array(column).cast(pa.string()) for column in values.round(4).T), ",")


def write_readings(target, rows, sensors, step, machines):
    """The block is repeated at later and later times. With machines, they take turns row by row, as historians log."""
    turns = machines or 1
    cells, scratch = noise_with_faults(sensors, turns), Path(f"{target}.part")

    def keys(row):
        return {"timestamp": ORIGIN + step * (row // turns)} | ({"machine": row % turns} if machines else {})

    with scratch.open("wb") as file:
        file.write(",".join([*keys(0), *(f"s{i}" for i in range(sensors))]).encode() + b"\n")
        for start in range(0, rows, BLOCK):
            leading = [
                pa.array(key).cast(pa.string()) for key in keys(np.arange(start, min(start + BLOCK, rows))).values()
            ]
            lines = pc.binary_join_element_wise(*leading, cells[: len(leading[0])], ",")
            lines = pc.binary_join_element_wise(lines, "\n", "")
            file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])
    faults = pd.DataFrame(keys((np.arange(0, rows, BLOCK)[:, None] + FAULTS).ravel())).rename(
        columns={"timestamp": "start"}
    )
    faults.assign(end=faults["start"] + pd.Timedelta(seconds=FAULT_ROWS * step)).to_csv(f"{target}.flags", index=False)
    scratch.rename(target)


def readings(target, rows, sensors, step):
    write_readings(target, int(rows), int(sensors), int(step), machines=0)


def fleet(target, machines, minutes, sensors):
    write_readings(target, int(machines) * int(minutes), int(sensors), 60, int(machines))


def wide(target, sensors):
    """A week of five-minute readings: five shared factors plus noise, with three faults of two hours in the log."""
    rng, sensors = np.random.default_rng(0), int(sensors)
    times = pd.date_range(ORIGIN, periods=2016, freq="5min")
    values = rng.standard_normal((len(times), 5)) @ rng.standard_normal((5, sensors))
    values += 100 + 0.5 * rng.standard_normal(values.shape)
    firsts = np.array([400, 1000, 1600])
    for first in firsts:
        values[first : first + 24, rng.integers(sensors, size=3)] += 10
    pd.DataFrame({"start": times[firsts], "end": times[firsts + 24]}).to_csv(f"{target}.flags", index=False)
    pd.DataFrame(values.round(3), times.rename("timestamp")).add_prefix("s").to_csv(target)


def waterworks(folder):
    """water_2018, repeated to fill a year. Its first 73,000 rows are the history, with a third of the faults."""
    readings = pd.read_parquet(Path(folder, "readings.parquet"))
    history = readings[:73_000]
    history.to_csv("water-history.csv", index=False)
    faults = pd.read_csv(Path(folder, "events.csv"), parse_dates=["start", "end"])
    faults[faults["end"] <= history["timestamp"].max()][::3].to_csv("water-log.csv", index=False)
    times = pd.date_range(readings["timestamp"].min(), periods=525_600, freq="1min")
    year = readings.iloc[np.arange(len(times)) % len(readings)].assign(timestamp=times)
    year[73_000:][:1440].to_csv("water-day.csv", index=False)
    year.to_csv("water-year.csv", index=False)


def bags(target):
    rng, bag = np.random.default_rng(0), np.arange(10_000) // 10
    x = rng.standard_normal((10_000, 20)) + 3 * (np.arange(10_000) % 40 == 0)[:, None]
    pd.DataFrame(x).add_prefix("x").assign(bag=bag, label=(bag % 12 == 0) * 1).to_parquet(target)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
