"""Kills `score --state --append` at random moments, runs it again, and checks that no window is lost or doubled.

python -m benchmarks.crashes [RUNS]
"""

import logging
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import pumacli
from pumacli.scoring.resume.schema import STATE
from pumacli.simulated import simulate
from pumacli.stored.archive import unpack

PUAD = [sys.executable, "-m", "pumacli"]


def kill_at_random(command, scratch_of, longest, rng):
    """Most of a run is start-up, so every other kill waits until the run has begun to write."""
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        if rng.random() < 0.5:
            before = scratch_of()
            while process.poll() is None and scratch_of() == before:
                time.sleep(0.0005)
            longest /= 5
        time.sleep(rng.uniform(0, longest))
        process.kill()
        return process.wait() < 0


def crash_runs(model, readings, folder, runs):
    feed, state, output = (Path(folder, name) for name in ("feed.csv", "state", "scores.csv"))
    command = [*PUAD, "score", model, feed, "--state", state, "-o", output, "--append", "--quiet"]
    rng, problems, killed, taken_back, seconds = np.random.default_rng(0), [], 0, 0, 1.0
    for number, rows in enumerate(np.linspace(0, len(readings), runs + 1)[1:].astype(int)):
        readings[:rows].to_csv(feed, index=False)
        killed += kill_at_random(command, lambda: state.exists() and state.stat().st_ino, seconds, rng)
        if output.exists() and pd.read_csv(output)["status"].isna().any():
            problems.append(f"run {number}: a broken row")
        if state.exists():
            taken_back += bool(unpack(state.read_bytes(), "state", STATE).header["undo"])
        began = time.perf_counter()
        # 4 says that the killed run had finished its work, and nothing is new.
        if subprocess.run(command, stderr=subprocess.DEVNULL).returncode not in (0, 4):
            problems.append(f"run {number}: the rerun failed")
        seconds = time.perf_counter() - began
    subprocess.run([*command, "--flush"], stderr=subprocess.DEVNULL, check=True)
    scores, whole = pd.read_csv(output, parse_dates=["start"]), pumacli.score(model, readings)
    if list(scores["start"]) != list(whole["start"]):
        problems.append("windows were lost or doubled")
    elif not np.allclose(scores["instance_prob"], whole["instance_prob"], atol=1e-6, equal_nan=True):
        problems.append("probabilities differ")
    return {"runs": runs, "killed": killed, "killed between its two saves": taken_back, "problems": problems}


def main():
    logging.disable()
    readings = simulate(days=10).readings.to_arrow().to_pandas()
    with tempfile.TemporaryDirectory() as folder:
        pumacli.save_model(pumacli.train(pumacli.bag(readings, "10min", "4h")), model := Path(folder, "m.puad"))
        result = crash_runs(model, readings, folder, int(sys.argv[1]) if sys.argv[1:] else 200)
    print(result)
    sys.exit(bool(result["problems"]))


if __name__ == "__main__":
    main()
