"""Stores what one release makes of an invented batch reactor, for tests/stored/test_stored_reactor.py.

python tests/data/make_reactor.py PUAD FOLDER

It has what format 4 adds: modes, dropouts, bounds, a discriminant, signs of running, and a switch with its own words.
The state is left in the middle of a fault.
"""

import lzma
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

FIRST, DAY = pd.Timestamp("2025-01-06"), 720  # rows
DAYS, TRAINING_DAYS, CUT_DAY = 18, 15, 17.3
FLAGGED_DAYS = [2.2, 5.5, 8.1, 11.7, 13.4]
METHODS = {"auto": "", "puma": "--set steps=60 --set members=4"}


def at(day: float) -> pd.Timestamp:
    return FIRST + pd.Timedelta(days=day).round("10min")


def invent() -> pd.DataFrame:
    rng, temperature, steam = np.random.default_rng(0), [], []
    while len(steam) < DAYS * DAY:
        idle, hold = rng.integers(20, 90), rng.integers(50, 70)
        temperature += [20] * idle + [*np.linspace(20, 80, 20)] + [80] * hold + [*np.linspace(80, 20, 25)]
        steam += [0] * idle + [80] * 20 + [20] * hold + [0] * 25
    levels = {"temperature": temperature, "steam": steam, "stirrer": 100, "current": 30, "shake": 3, "supply": 55}
    times = pd.date_range(FIRST, periods=len(steam), freq="2min", name="time")
    frame = pd.DataFrame(levels, times)[: DAYS * DAY].astype(float)
    frame.loc[at(6.5) : at(6.8), ["stirrer", "current"]] = 0
    frame += rng.normal(0, 0.3, frame.shape)
    frame.loc[rng.random(len(frame)) < 0.004, "supply"] = 0
    for day in FLAGGED_DAYS:
        frame.loc[at(day) : at(day + 0.15), "shake"] += 1
    frame.loc[at(16) : at(16.3), "temperature"] = frame["temperature"].clip(upper=72)
    frame.loc[at(CUT_DAY - 0.1) : at(CUT_DAY + 0.2), "shake"] += 3
    return frame.round(1).assign(valve=np.where(frame["steam"] > 10, "heating", "bypass")).reset_index()


def main(command: str, folder: Path) -> None:
    readings = invent()
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)

        def puad(words: str) -> None:
            subprocess.run([*shlex.split(command), *words.split()], cwd=work, check=True)

        def keep(name: str) -> None:
            (folder / f"{name}.xz").write_bytes(lzma.compress((work / name).read_bytes()))

        log = pd.DataFrame({"start": map(at, FLAGGED_DAYS), "end": [at(day + 0.15) for day in FLAGGED_DAYS]})
        log.to_csv(work / "log.csv", index=False)
        for name, first, last in (("past", 0, TRAINING_DAYS), ("before", TRAINING_DAYS, CUT_DAY), ("all", 12, DAYS)):
            readings[readings["time"].between(at(first), at(last), "left")].to_csv(work / f"{name}.csv", index=False)
        keep("all.csv")
        training = "past.csv --window 10min --bag 4h --events log.csv --off stirrer<50 --device cpu"
        for method, settings in METHODS.items():
            puad(f"train {training} --method {method} {settings} -o {method}.puad")
            puad(f"score {method}.puad all.csv -o scores.parquet")
            scores = pd.read_parquet(work / "scores.parquet")[["instance_prob", "bag_prob", "status"]]
            scores.to_parquet(folder / f"{method}.scores.parquet", compression="zstd")
            keep(f"{method}.puad")
        puad("score auto.puad before.csv --state auto.state -o scores.parquet")
        keep("auto.state")
        puad(f"status auto.state -o {folder}/status.csv")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]).resolve())
