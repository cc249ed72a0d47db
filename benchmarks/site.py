"""`puad run` on simulated sites.

python -m benchmarks.site year [DAYS]   12 unlike assets, run daily, with late exports, kills and a poor receiver
python -m benchmarks.site speed         50 assets, beside 50 runs of `puad score`
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd

from pumacli.commands.simulated import simulate

PUAD = [sys.executable, "-m", "pumacli"]
START, DAY = pd.Timestamp("2025-01-06"), pd.Timedelta("1D")
ASSETS, FIRST_DAYS, KILLS_A_YEAR, DOWN_SHARE, DAYS_DOWN = 12, 21, 100, 0.2, 3
LATE_SHARE, MOST_DAYS_LATE = 0.2, 3
TOLD = re.compile(r"^(\w+): alert.*?, id (\S+):", re.MULTILINE)


class Machine:
    """Three to eight sensors of its own, and a fault of a few hours every fortnight, of which half are logged."""

    def __init__(self, number, days):
        rng, self.name = np.random.default_rng(number), f"asset{number}"
        times = pd.date_range(START, START + days * DAY, freq=f"{(10, 15, 20)[number % 3]}min", inclusive="left")
        load = np.sin(2 * np.pi * ((times - START) / DAY).to_numpy() + number)
        sensors = {
            f"tag{number}_{i}": rng.uniform(20, 200) + rng.uniform(0, 8) * load + rng.standard_normal(len(times))
            for i in range(3 + number % 6)
        }
        starts = START + pd.to_timedelta(np.arange(0, days - 14, 14) * 24 + rng.integers(24, 312), "h")
        self.faults = pd.DataFrame({"start": starts, "end": starts + pd.Timedelta("4h")})
        for fault in self.faults.itertuples():
            sensors[rng.choice(list(sensors))][(times >= fault.start) & (times < fault.end)] += rng.choice([-12, 12])
        self.readings = pd.DataFrame({"time": times, **sensors}).round(dict.fromkeys(sensors, 3))
        delays = rng.integers(1, MOST_DAYS_LATE + 1, days + 1) * (rng.random(days + 1) < LATE_SHARE)
        self.arrives = {day: min(day + delays[day] * (day > FIRST_DAYS), days) for day in range(FIRST_DAYS, days + 1)}

    def export(self, folder, today):
        """A file for each day, which is deleted a week after it has come. The first holds three weeks."""
        (own := folder / self.name).mkdir(exist_ok=True)
        for day, arrives in self.arrives.items():
            if arrives == today:
                span = START + (day - 1) * (day > FIRST_DAYS) * DAY, START + day * DAY
                self.readings[self.readings["time"].between(*span, "left")].to_csv(own / f"{day}.csv", index=False)
            elif arrives == today - 7:
                (own / f"{day}.csv").unlink()
        logged = self.faults[::2]
        logged[logged["end"] < START + today * DAY].to_csv(folder / f"{self.name}.log", index=False)


class Receiver(HTTPServer):
    """`received` has each alert that it took, and whether a kill had come since the last whole run."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Hook)
        self.is_down = self.follows_kill = False
        self.received, self.refusals, self.dead_feeds, self.called = [], 0, 0, threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """A sender that was killed hears no answer."""


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        server, message = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"]
        server.refusals += server.is_down
        if not server.is_down:
            server.received += [(alert, server.follows_kill) for alert in TOLD.findall(message)]
            server.dead_feeds += message.count("dead feed")
        server.called.set()
        self.send_response(503 if server.is_down else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


def run(site, allowed=(0, 4)):
    began = time.perf_counter()
    done = subprocess.run([*PUAD, "run", site, "-q"], capture_output=True, text=True)
    assert done.returncode in allowed, done.stderr
    return time.perf_counter() - began


def run_and_kill(site, receiver, usual_seconds, rng):
    """At any moment of a usual run, or else as a notice arrives. Says whether the run was still alive."""
    receiver.called.clear()
    with subprocess.Popen([*PUAD, "run", site, "-q"], stderr=subprocess.DEVNULL) as process:
        receiver.called.wait(rng.uniform(0.2, 1.1) * usual_seconds)
        process.kill()
    return process.returncode < 0


def year(folder, days=365):
    rng, receiver, site = np.random.default_rng(0), Receiver(), folder / "site.toml"
    machines = [Machine(number, FIRST_DAYS + days) for number in range(ASSETS)]
    tables = "".join(f'[assets.{one.name}]\ninput = "{one.name}"\nevents = "{one.name}.log"\n' for one in machines)
    site.write_text(f'window = "1h"\nbag = "8h"\nnotify = "json://127.0.0.1:{receiver.server_port}"\n{tables}')
    spells = days // DAYS_DOWN + 1
    is_down = np.repeat(rng.permutation(spells) < DOWN_SHARE * spells, DAYS_DOWN)
    kills, seconds = 0, []
    for day in range(days + 1):
        for machine in machines:
            machine.export(folder, FIRST_DAYS + day)
        receiver.is_down = bool(day and is_down[day])
        if day > 1 and kills < KILLS_A_YEAR * (day + 10) // 365 and kills < KILLS_A_YEAR:
            kills += (is_killed := run_and_kill(site, receiver, np.median(seconds[1:][-9:]), rng))
            receiver.follows_kill |= is_killed
        seconds.append(run(site))
        receiver.follows_kill &= receiver.is_down
        print(f"day {day}: {seconds[-1]:.1f} s, {kills} kills", file=sys.stderr, flush=True)
    receiver.is_down = False
    run(site)
    print(f"{days} daily runs, {kills} kills, receiver down on {is_down[1 : days + 1].mean():.0%} of days, ", end="")
    print(f"{receiver.refusals} refusals; median run {np.median(seconds):.1f} s, longest {max(seconds):.0f} s")
    late = np.mean([arrives > day for one in machines for day, arrives in one.arrives.items()])
    print(f"{late:.0%} of the exports were late; {receiver.dead_feeds} notices of a dead feed")
    _judge(folder, machines, receiver.received)


def _judge(folder, machines, received):
    since, raised, caught, faults, wrong_windows = START + FIRST_DAYS * DAY, set(), 0, 0, 0
    arrived, assets = Counter(alert for alert, _ in received), folder / "site-assets"
    for machine in machines:
        alerts = pd.read_csv(assets / machine.name / "alerts.csv", parse_dates=["start"])
        scores = pd.read_parquet(assets / machine.name / "scores")
        named = scores.loc[scores["start"] >= since, "alert_id"].dropna().str.split(";").explode().str.strip()
        raised |= {(machine.name, one) for one in (*alerts.loc[alerts["start"] >= since, "id"], *named)}
        due = pd.date_range(START, machine.readings["time"].max(), freq="1h")[:-1]
        wrong_windows += len(set(due) ^ set(scores["start"])) + scores["start"].duplicated().sum()
        wrong_windows += (
            len(pd.read_parquet(assets / machine.name / "history")) - 1 - len(due) + alerts["id"].duplicated().sum()
        )
        told = scores[[(machine.name, one) in arrived for one in scores["alert_id"]]]
        for fault in machine.faults.query("start >= @since").itertuples():
            faults, caught = faults + 1, caught + told["start"].between(fault.start, fault.end).any()
    seen, repeats = set(), Counter()
    for alert, follows_kill in received:
        repeats[follows_kill] += alert in seen
        seen.add(alert)
    print(f"{len(raised)} alerts raised, {len(raised - seen)} lost; {caught} of {faults} planted faults had a notice")
    print(f"repeated: {repeats[True]} after a kill, {repeats[False]} otherwise; rows lost or doubled: {wrong_windows}")
    sizes = Counter()
    for path in filter(Path.is_file, assets.glob("*/**/*")):
        sizes[path.relative_to(assets).parts[1]] += path.stat().st_size / 1e6
    sensors = sum(len(one.readings.columns) - 1 for one in machines)
    print(
        f"disk: {sizes.total():.0f} MB for {sensors} sensors:", {name: round(size, 2) for name, size in sizes.items()}
    )


def speed(folder, assets=50, days=3):
    """Each asset is the demo's pump, with eight weeks of history. `score` keeps a state too, but writes no report."""
    readings = simulate(56 + days).readings.to_arrow().to_pandas()
    day_of = (readings["timestamp"] - START) // DAY
    site, names = folder / "site.toml", [f"pump{number}" for number in range(assets)]

    def name_assets(names):
        tables = "".join(f'[assets.{name}]\ninput = "exports/*.csv"\n' for name in names)
        site.write_text(f'window = "10min"\nbag = "8h"\n{tables}')

    (folder / "exports").mkdir()
    readings[day_of < 56].to_csv(folder / "exports" / "past.csv", index=False)
    name_assets(names[:1])
    run(site)
    first = folder / "site-assets" / names[0]
    score = [*PUAD, "score", first / "model.puad", "--level", "alert", "--append", "-q"]
    subprocess.run([*score, folder / "exports/past.csv", "--state", first / "own", "-o", first / "own.csv"], check=True)
    for name in names[1:]:
        shutil.copytree(first, first.with_name(name))
    name_assets(names)
    for day in range(56, 56 + days):
        readings[day_of == day].to_csv(export := folder / "exports" / f"{day}.csv", index=False)
        together, began = run(site, allowed=[0]), time.perf_counter()
        for own in map(first.with_name, names):
            subprocess.run(
                [*score, export, "--state", own / "own", "-o", own / "own.csv"], check=True, capture_output=True
            )
        apart, idle = time.perf_counter() - began, run(site, allowed=[4])
        print(
            f"a day: {together:.1f} s, against {apart:.1f} s apart ({together / apart:.2f}); nothing new: {idle:.2f} s"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"year": year, "speed": speed}[sys.argv[1]](Path(scratch), *map(int, sys.argv[2:]))
