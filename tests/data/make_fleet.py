"""Stores what one release makes of an invented fleet, for tests/stored/test_released_scoring.py.

python tests/data/make_fleet.py PUAD FOLDER [--readings tests/data/v2/fleet/readings.parquet] [--format N]

PUAD is that release's command, and FOLDER must be new: what a release has stored is never written again.
"""

import argparse
import lzma
import shlex
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

FIRST = pd.Timestamp("2025-01-27", tz="UTC")  # a Monday, nine weeks before the clocks change
DAYS, TRAINING_DAYS, CUT_DAY = 84, 35, 75.5
DECIMALS = {"load": 1, "flow": 1, "bearing": 1, "energy": 0, "wind_direction": 0, "oil": 2, "supply": 1, "ambient": 0}
GRID = "--entity machine --window 1h --bag 8h --tz Europe/Berlin"
SCORES = ["entity", "start", "instance_prob", "bag_prob", "status"]
WITH_ALERTS = [*SCORES, "alert", "bag_alert"]

# Machine, day, hours.
FLAGGED = [("P1", 6.25, 5), ("P2", 11.5, 7), ("P1", 17.75, 4), ("P2", 23.25, 9), ("P1", 27.5, 6), ("P2", 31.0, 5)]
DISMISSED = [("P1", 13.5, 2), ("P2", 19.5, 2)]
RINSES = [("P2", day + 0.5, 2) for day in range(36, 56)]


def at(day: float) -> pd.Timestamp:
    return FIRST + pd.Timedelta(days=day).round("5min")


def during(day: float, hours: float) -> slice:
    return slice(at(day), at(day + hours / 24) - pd.Timedelta("1s"))


def healthy(rng: np.random.Generator, size: float) -> pd.DataFrame:
    """Every five minutes. `energy` is a rate as yet."""
    times = pd.date_range(FIRST, at(DAYS), freq="5min", inclusive="left", name="timestamp")
    day = np.arange(len(times)) / 288

    def noise(spread: float) -> np.ndarray:
        return rng.normal(0, spread, len(day))

    wander = np.convolve(noise(0.5), np.ones(72), "same")
    load = size * (60 - 15 * np.cos(2 * np.pi * day) - 10 * (times.day_of_week >= 5) + wander)
    direction = np.cumsum(noise(3))
    sensors = {
        "load": load + noise(1),
        "flow": 20 + 0.8 * load + noise(0.8),
        "bearing": 40 + 0.3 * load + np.sin(np.radians(direction)) + day / 60 + noise(0.4),
        "energy": load / 4 + noise(0.5),
        "wind_direction": direction,
        "oil": 3 + load / 100 + noise(0.03),
        "supply": 24.04 + noise(0.004) + 0.02 * np.sin(day * 9),
        "ambient": 18 - 2 * np.cos(2 * np.pi * day) + noise(0.1),
    }
    return pd.DataFrame(sensors, index=times)


def add_faults(fleet: dict[str, pd.DataFrame], rng: np.random.Generator) -> None:
    p1, p2, p3 = fleet.values()
    for machine, day, hours in [*FLAGGED, ("P1", 38.25, 6), ("P3", 20.5, 5), ("P1", CUT_DAY - 0.25, 14)]:
        fleet[machine].loc[during(day, hours), "bearing"] += 3.5
    for machine, day, hours in DISMISSED + RINSES:
        fleet[machine].loc[during(day, hours), "flow"] -= 9
    for number, (_, day, hours) in enumerate(RINSES):  # more and more else is odd, until the dismissal no longer holds
        p2.loc[during(day, hours), "wind_direction"] += np.resize([0, 1, -1], 12 * hours) * 4 * number
    p1.loc[during(42, 12 * 24), "flow"] += 8  # lasts until it is taken for normal, and is then mended
    p3.loc[during(50, 14 * 24), "bearing"] += np.linspace(0, 6, 14 * 288)
    p3.loc[during(30, 20), "flow"] += rng.normal(0, 4, 20 * 12)
    p1.loc[during(58, 6), "supply"] += 0.1  # one step of the last digit, and then a real change
    p1.loc[during(59, 3), "supply"] -= 0.6
    p1.loc[during(62.5, 0.1), "flow"] = 400
    p3.loc[during(80.5, 0.1), ["flow", "supply", "ambient"]] = 3e7  # past the limits that keep scores finite
    for machine, day, hours in [("P2", 15, 10), ("P1", 65, 30), ("P3", 70, 6)]:
        fleet[machine].loc[during(day, hours), "load"] = 0


def as_logged(fleet: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """With what sensors and loggers get wrong."""
    p1, p2, p3 = fleet.values()
    for frame in fleet.values():
        frame["energy"] = 5000 + frame["energy"].cumsum()
        frame["wind_direction"] = frame["wind_direction"].round() % 360
        frame.loc[np.arange(len(frame)) % 36 > 0, "oil"] = np.nan
    p1.loc[at(56.3) :, "energy"] -= p1.loc[at(56.3), "energy"]
    p2.loc[during(CUT_DAY - 12, 14 * 24), "bearing"] = 58.3  # longer than a flat run is counted
    p3.loc[during(CUT_DAY - 1, 48), "flow"] = np.nan
    p3.loc[during(38, 7 * 24), "bearing"] = np.nan  # so long that its baseline is lost
    p3.loc[during(66, 24), "oil"] = np.nan
    p1.loc[at(70), "ambient"] += 3  # or it would be at rest already
    p1.loc[during(70, 7)] = p1.loc[at(70)].to_numpy()  # the whole feed repeats itself

    for frame in fleet.values():
        frame["kept"] = frame.index.minute % 20 == 0
    for hour, count in enumerate([12, 12, 9, 12, 12, 11, 8, 8, 8, 1]):  # windows that are just short, or just not
        p1.loc[during(60 + hour / 24, 1), "kept"] = np.arange(12) < count
    p1.loc[during(70, 7), "kept"] = True
    for frame, day, hours in [(p1, 9, 3), (p2, 57, 5), (p2, 59, 50), (p3, 0, 30), (p3, 25.3, 0.7)]:
        frame.loc[during(day, hours), "kept"] = False
    readings = pd.concat(fleet, names=["machine"]).query("kept")[list(DECIMALS)]
    return readings.round(DECIMALS).reset_index()


def invent() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    fleet = {machine: healthy(rng, size) for machine, size in {"P1": 1.0, "P2": 1.1, "P3": 0.85}.items()}
    add_faults(fleet, rng)
    return as_logged(fleet)


def with_routines(readings: pd.DataFrame) -> pd.DataFrame:
    """A flush each Sunday morning, and every 53 hours a stop, after which the bearing is cold."""
    hour = (readings["timestamp"] - FIRST) // pd.Timedelta("1h")
    flow, bearing = readings["flow"] + 60 * (hour % 168 == 154), readings["bearing"] - 25 * (hour % 53 == 4)
    return readings.assign(flow=flow, bearing=bearing)[hour % 53 >= 4]


def fault_log(periods: list[tuple[str, float, int]], **columns: str) -> pd.DataFrame:
    rows = [(machine, at(day), at(day + hours / 24)) for machine, day, hours in periods]
    return pd.DataFrame(rows, columns=["machine", "start", "end"]).assign(**columns)


def write_parquet(frame: pd.DataFrame, path: Path, time: str) -> None:
    others = [name for name in frame if name not in (time, "energy", "instance_prob")]
    packing = {"use_dictionary": others, "column_encoding": {time: "DELTA_BINARY_PACKED"}}
    frame.to_parquet(path, index=False, compression="zstd", compression_level=19, **packing)


def store(puad: Callable[[str], None], work: Path, folder: Path, version: int) -> None:
    def keep(name: str) -> None:
        (folder / f"{name}.xz").write_bytes(lzma.compress((work / name).read_bytes()))

    def keep_alerts(name: str, words: str) -> None:
        puad(f"score {words} --level alert -o {name}.csv")
        (folder / f"{name}.csv").write_bytes((work / f"{name}.csv").read_bytes())

    def model(name: str, bagging: str, training: str, columns: list[str], past: str = "past") -> None:
        puad(f"bag {past}.parquet {GRID} {bagging} -o bags.parquet")
        puad(f"train bags.parquet {training} --device cpu -o {name}.puad")
        keep(f"{name}.puad")
        puad(f"score {name}.puad readings.parquet -o scores.parquet")
        write_parquet(pd.read_parquet(work / "scores.parquet")[columns], folder / f"{name}.scores.parquet", "start")
        if "alert" in columns:
            keep_alerts(f"{name}.alerts", f"{name}.puad readings.parquet")

    if version == 1:
        model("novelty", "--off load<5 --columns load,flow,bearing", "--method novelty", WITH_ALERTS)
        return
    model("auto", "--off load<5 --drop ambient --events flags.csv --events marks.csv", "", WITH_ALERTS)
    model("novelty", "--off load<5 --drop ambient,oil", "--method novelty", WITH_ALERTS)
    # No views, plain scaling, and a sensor that may rest for long: only the rule for a whole feed finds it frozen.
    # Its threshold is the probability of a training row, whose alert would hang on the last bit.
    paper = "--method puma --preset paper --set squared=false"
    model("paper", "--events flags.csv --columns ambient", paper, SCORES)
    if version >= 3:
        knowledge = "--method novelty --tolerance flow=3 --limit bearing>66"
        model("known", "--off load<5 --columns load,flow,bearing --healthy healthy.csv", knowledge, WITH_ALERTS)
        model("habits", "--off load<5 --columns load,flow,bearing", "--method novelty", SCORES, past="routines")

    keep_alerts("auto.announced", "auto.puad before.parquet --state announcing.state --announce start")
    keep_alerts("auto.before", "auto.puad before.parquet --state auto.state")
    keep("auto.state")
    keep_alerts("auto.after", "auto.puad readings.parquet --state auto.state --flush")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("puad", type=shlex.split, help="on the search path, or in full")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--readings", type=Path, help="use these, which are already stored")
    parser.add_argument("--format", type=int, default=3, help="ask only for what the release of this format could do")
    given = parser.parse_args()
    given.folder.mkdir(parents=True)
    if not given.readings:
        given.readings = given.folder / "readings.parquet"
        write_parquet(invent(), given.readings, "timestamp")
    readings = pd.read_parquet(given.readings)

    with tempfile.TemporaryDirectory() as name:
        work = Path(name)

        def puad(words: str) -> None:
            subprocess.run([*given.puad, *words.split()], cwd=work, check=True)

        is_past = (readings["timestamp"] < at(TRAINING_DAYS)) & (readings["machine"] != "P3")
        readings.to_parquet(work / "readings.parquet", index=False)
        readings[is_past].to_parquet(work / "past.parquet", index=False)
        with_routines(readings[is_past]).to_parquet(work / "routines.parquet", index=False)
        readings[readings["timestamp"] < at(CUT_DAY + 0.02)].to_parquet(work / "before.parquet", index=False)
        fault_log(FLAGGED, remark="hot bearing").to_csv(work / "flags.csv", index=False)
        fault_log(DISMISSED, fault="no", remark="rinse").to_csv(work / "marks.csv", index=False)
        fault_log(FLAGGED[3:4]).to_csv(work / "healthy.csv", index=False)
        store(puad, work, given.folder, given.format)


if __name__ == "__main__":
    main()
