"""Kills `score --state --append` at random moments, or makes it fail, while a second job adds to the same file.

It then checks that no window is lost or doubled, and that every alert was told.

python -m benchmarks.crashes [RUNS]
"""

import logging
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import pumacli
from pumacli.commands.simulated import simulate

PUAD = [sys.executable, "-m", "pumacli"]
OTHER_YEARS = pd.Timedelta("3640D")  # the second job's rows are known by their times


class Job:
    """A cron job on a growing feed. `told` collects what all its runs printed."""

    def __init__(self, name, model, readings, folder):
        self.model, self.readings, self.folder = model, readings, Path(folder)
        self.feed, self.state, self.output = (self.folder / one for one in (f"{name}.csv", name, "scores.csv"))
        self.command = [*PUAD, "score", model, self.feed, "--state", self.state, "-o", self.output, "--append", "-q"]
        self.told = ""

    def run(self, *flags, **options):
        done = subprocess.run([*self.command, *flags], stderr=subprocess.PIPE, text=True, **options)
        self.told += done.stderr
        return done.returncode

    def plans(self):
        return set(self.folder.glob(f".{self.state.name}.*.pending/plan.json"))

    def run_and_kill(self, longest, rng):
        """Most of a run is start-up, so every other kill waits until the run has made its plan."""
        before = self.plans()
        with subprocess.Popen(self.command, stderr=subprocess.PIPE, text=True) as process:
            if rng.random() < 0.5:
                while process.poll() is None and self.plans() <= before:
                    time.sleep(0.0002)
                longest = 0.004
            time.sleep(rng.uniform(0, longest))
            process.kill()
            self.told += process.stderr.read()
        return "killed with a plan made" if self.plans() - before else "killed" if process.returncode < 0 else "done"

    def run_and_fail(self, rng):
        """Its input is gone, its report cannot be written, or no file may grow. Gives whether nothing moved."""
        before = self._contents()
        kind = rng.integers(3)
        if kind == 0:
            status = self.run(self.folder / "absent.csv")
        elif kind == 1:
            status = self.run("--report", "/dev/full")
        else:
            limit = (len(before[1]) + 40,) * 2
            status = self.run(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
        return status != 1 or self._contents() == before

    def _contents(self):
        return [path.read_bytes() if path.exists() else b"" for path in (self.state, self.output)]

    def problems(self):
        """What is wrong once it has scored all its readings."""
        self.readings.to_csv(self.feed, index=False)
        self.run("--flush")
        whole, scores = pumacli.score(self.model, self.readings), pd.read_csv(self.output, parse_dates=["start"])
        own = scores[scores["start"].between(whole["start"].min(), whole["start"].max())]
        if scores["status"].isna().any():
            yield "a broken row"
        if list(own["start"]) != list(whole["start"]):
            yield f"{self.state.name}: windows were lost or doubled"
        elif not np.allclose(own["instance_prob"], whole["instance_prob"], atol=1e-6, equal_nan=True):
            yield f"{self.state.name}: probabilities differ"
        yield from (f"the alert of {start} was not told" for start in self.alerts() if str(start) not in self.told)

    def alerts(self):
        return pumacli.score(self.model, self.readings, level="alert")["start"]


def crash_runs(model, readings, folder, runs):
    first = Job("first", model, readings, folder)
    second = Job("second", model, readings.assign(timestamp=readings["timestamp"] - OTHER_YEARS), folder)
    rng, problems, counts, seconds = np.random.default_rng(0), [], Counter(), 1.0
    for number, rows in enumerate(np.linspace(0, len(readings), runs + 1)[1:].astype(int)):
        for job in (first, second):
            job.readings[:rows].to_csv(job.feed, index=False)
        if number % 4 == 3:
            counts["made to fail"] += 1
            problems += [] if first.run_and_fail(rng) else [f"run {number}: it failed, yet something moved"]
        else:
            counts[first.run_and_kill(seconds, rng)] += 1
        began = time.perf_counter()
        statuses = [second.run()]
        seconds = time.perf_counter() - began
        if number % 4 == 2 or rng.random() < 0.5:  # or else the next kill meets what this one left
            statuses.append(first.run())
        if not set(statuses) <= {0, 4}:  # 4 says that the killed run had finished its work, and nothing is new
            problems.append(f"run {number}: a later run failed")
    problems += [*first.problems(), *second.problems()]
    return {"runs": runs, **counts, "alerts": len(first.alerts()), "problems": problems}


def main():
    logging.disable()
    history = simulate(days=10).readings.to_arrow().to_pandas()
    readings = history.copy()
    for start in range(300, len(readings) - 100, len(readings) // 12):
        readings.loc[start : start + 40, "vibration"] += 10
    with tempfile.TemporaryDirectory() as folder:
        pumacli.save_model(pumacli.train(pumacli.bag(history, "10min", "4h")), model := Path(folder, "m.puad"))
        result = crash_runs(model, readings, folder, int(sys.argv[1]) if sys.argv[1:] else 200)
    print(result)
    sys.exit(bool(result["problems"]))


if __name__ == "__main__":
    main()
