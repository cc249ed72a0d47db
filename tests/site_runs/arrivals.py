"""A site's readings, in files that arrive in any order. `python tests/site_runs/arrivals.py 500` tries so many."""

import logging
import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import chdir
from itertools import count, pairwise
from multiprocessing import Pool
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
import pandas as pd
from plants import GRID, at, with_fault
from sharing import FOLDER_VARIABLE, shared
from sites import PUMP, kept, pump, run, standing
from support import write

import pumacli

FIRST, DAYS = 7, 3
NOTICE = re.compile(r"pump: alert since (.{19}), severity \w+, id (\S+): (.*)")
LOGGERS = ["load", "vibration"], ["bearing"]


def past():
    return pump(FIRST, first=0, seed=0)


@shared
def trained_site(hold):
    folder = Path(tempfile.mkdtemp(dir=os.environ[FOLDER_VARIABLE]))
    with chdir(folder):
        keys = f'min_history = "{FIRST}d"\nlimit = "bearing>110"\noff = "load<5"\nhold = "{hold}"'
        write("site.toml", f'window = "{GRID[0]}"\nbag = "{GRID[1]}"\n[assets.pump]\ninput = "in"\n{keys}')
        write("in/past.csv", past())
        run()
    return folder


class Arrivals:
    """One limit is crossed on each of two days, once perhaps just before a trip, and a gross fault lies between."""

    def __init__(self, seed):
        rng = self.rng = np.random.default_rng(seed)
        self.hold, readings = rng.choice(["0", "2h"]), pump(DAYS, FIRST, seed + 1)
        first, fault, last = FIRST + np.arange(3) + rng.integers(20, 100, 3) / 144
        readings = with_fault(readings, "bearing", first, rng.integers(1, 20) / 6, lambda _: 130)
        readings = with_fault(readings, "bearing", last, 1 / 6, lambda _: 130)
        readings = with_fault(readings, "load", last + 1 / 144, rng.integers(3), lambda _: 0)
        self.readings = with_fault(readings, "vibration", fault, rng.integers(2, 6), 5)
        self.due = [("bearing>110", at(first)), ("bearing>110", at(last)), ("vibration", at(fault))]
        if self.hold != "0":
            self.readings.loc[(rng.random(len(readings)) < 0.5) & (readings["load"].diff().abs() < 10), "load"] = np.nan
        self.said, self.kills, self.failures = [], 0, []

    def deliveries(self):
        """Each is a file's name and its rows. A wrong file is corrected later, under its own name."""
        rng, files = self.rng, []
        cuts = [
            0,
            *sorted(rng.choice(np.arange(2, len(self.readings) - 2, 2), rng.integers(1, 4), replace=False)),
            None,
        ]
        for first, last in pairwise(cuts):
            for sensors in LOGGERS if rng.random() < 0.4 else [[*LOGGERS[0], *LOGGERS[1]]]:
                files.append(self.readings[max(first - rng.choice([0, 0, 5]), 0) : last][["timestamp", *sensors]])
        named = [(f"{number}.csv", rows) for number, rows in enumerate(files)]
        named += [("again.csv", files[rng.integers(len(files))][::2])] * (rng.random() < 0.4)
        deliveries = [named[number] for number in rng.permutation(len(named))]
        name, rows = deliveries[place := rng.integers(len(deliveries))]
        if rng.random() < 0.6 and len(rows) > 10:
            extra = rows[3:5].assign(timestamp=rows["timestamp"][3:5] + pd.Timedelta("1min"))
            wrong = pd.concat([rows, extra]).sort_values("timestamp", ignore_index=True)
            wrong.iloc[7:9, -1] += 0.05
            deliveries[place] = name, wrong
            deliveries.insert(rng.integers(place, len(deliveries)) + 1, (name, rows))
        return deliveries

    def run(self):
        """Now and then it is killed first, as it puts some file in place."""
        if self.rng.random() < 0.3:
            calls, fatal, replace = count(), self.rng.integers(9), os.replace

            def dying(*paths):
                if next(calls) == fatal:
                    self.kills += 1
                    raise KeyboardInterrupt
                replace(*paths)

            with patch("os.replace", dying):
                self.said.append(run("-q", status=(0, 4, 130)).err)
        self.said.append(run("-q", status=(0, 4)).err)

    def problems(self):
        shutil.copytree(trained_site(str(self.hold)), Path.cwd(), dirs_exist_ok=True)
        for number, (name, rows) in enumerate(self.deliveries()):
            os.utime(write(f"in/{name}", rows), (number, number))
            if self.rng.random() < 0.8:
                self.run()
        self.run()
        return [*self._of_the_history(), *self._of_the_notices()]

    def _of_the_history(self):
        tidy = pd.concat([past(), self.readings])
        history, whole = kept(PUMP / "history"), pumacli.bag(tidy, *GRID, hold=str(self.hold))
        scores, expected = kept(PUMP / "scores"), pumacli.score(PUMP / "model.puad", tidy)[:-1]
        for name, got, right in (("history", history, whole), ("scores", scores[["start", "instance_prob"]], expected)):
            try:
                pd.testing.assert_frame_equal(got, right[got.columns], check_dtype=False, atol=1e-6)
            except AssertionError as error:
                yield name, str(error)[:300]

    def _of_the_notices(self):
        notices = NOTICE.findall("".join(self.said))
        for words, time in self.due:
            since = [pd.Timestamp(start) for start, _, reason in notices if words in reason and "without" not in reason]
            if not any(time - pd.Timedelta("4h") <= start <= time + pd.Timedelta("6h") for start in since):
                yield "untold", (words, time)
        ids = Counter(alert_id for _, alert_id, _ in notices)
        if ids.total() > len(ids) and not self.kills:
            yield "repeated", ids
        if len({alert_id for _, alert_id, reason in notices if "bearing>110" in reason}) > 2:
            yield "limit told again", notices
        listed = pd.read_csv(PUMP / "alerts.csv")["id"]
        if not listed.is_unique:
            yield "listed twice", list(listed[listed.duplicated()])
        in_scores = kept(PUMP / "scores")["alert_id"].str.split(";").explode()
        if lost := set(ids) - set(listed) - set(standing(status=(0, 4))["id"]) - set(in_scores):
            yield "not listed", lost


def _tried(seed):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        arrivals = Arrivals(seed)
        return seed, arrivals.problems(), arrivals.kills


if __name__ == "__main__":
    logging.getLogger("pumacli").propagate = False
    found, kills = Counter(), 0
    with tempfile.TemporaryDirectory() as os.environ[FOLDER_VARIABLE], Pool() as pool:
        for seed, problems, killed in pool.imap(_tried, range(*map(int, sys.argv[1:]))):
            found.update({kind for kind, _ in problems})
            kills += killed
            for problem in problems:
                print(seed, *problem, flush=True)
    print(f"{kills} kills; seeds with problems: {dict(found)}")
