"""A machine's life at random, and what is promised of any. `python tests/alerts/lives.py 2000` tries that many."""

import logging
import re
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from multiprocessing import Pool
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
import pandas as pd
from plants import GRID, TRAINING_DAYS, at, during, plant, with_fault, with_stop
from sharing import shared

import pumacli
from pumacli.commands.options import AssetOptions
from pumacli.site.assets import Asset, Site
from pumacli.site.marks import mark_alert
from pumacli.site.status import site_status

# Sizes count in these, each of which is one to two standard deviations of what is expected in a window.
NOISE = {"power": 5, "bearing": 0.6, "flow": 1, "vibration": 0.1, "valve": 0.02}
CLEAR, GROSS = 6, 20
FIRST, LAST, BAG = TRAINING_DAYS, TRAINING_DAYS + 16, 8
WINDOW, OFF, LIMIT = pd.Timedelta(GRID[0]), "load<5", "bearing>92"
QUOTE = re.compile(
    r"(\w+) (high|low): (-?[\d.]+) against (-?[\d.]+) expected at ([\d: -]{19})"
    r"(?:, on average over (\d+ h(?: outside)?))?"
)


def machine(days, first, seed):
    """With a valve that is open each morning, and a spare sensor that only some models have."""
    readings, rng = plant(days, first, seed), np.random.default_rng(seed)
    valve = readings["timestamp"].dt.hour.between(4, 9) + rng.normal(0, 0.02, len(readings))
    return readings.assign(valve=valve.round(3), spare=rng.normal(9, 1, len(readings)).round(2))


@cache
def past():
    return machine(TRAINING_DAYS, 0, 0)


@shared
def model(has_spare=False):
    bags = pumacli.bag(past() if has_spare else past().drop(columns="spare"), *GRID, off=OFF)
    return pumacli.train(bags, limit=LIMIT)


@dataclass(frozen=True)
class Fault:
    sensor: str
    kind: str
    first: float
    last: float
    size: float

    def planted(self, readings):
        by = self.size * NOISE[self.sensor]
        changes = {
            "step": by,
            "ramp": lambda values: values + np.linspace(0, by, len(values)),
            "frozen": lambda values: values.iloc[0],
            "missing": np.nan,
        }
        return with_fault(readings, self.sensor, self.first, 24 * (self.last - self.first), changes[self.kind])

    @property
    def is_clear_step(self):
        return self.kind == "step" and abs(self.size) >= CLEAR


class Life:
    """Faults on different sensors overlap at will. Those on one sensor lie two days apart, so that each is its own."""

    def __init__(self, seed):
        rng = self.rng = np.random.default_rng(seed)
        self.faults, readings = [], machine(LAST - FIRST, FIRST, seed + 1)
        self.healthy = readings
        for sensor in NOISE:
            day = FIRST + rng.integers(2 * 48, 20 * 48) / 48
            while day < LAST - 1:
                kind = rng.choice(["step", "ramp", "frozen", "missing"], p=[0.64, 0.12, 0.12, 0.12])
                last = min(day + round(np.exp(rng.uniform(np.log(2), np.log(700)))) / 48, LAST)
                size = rng.choice([-1, 1]) * np.exp(rng.uniform(np.log(2), np.log(100)))
                self.faults.append(Fault(sensor, str(kind), float(day), float(last), float(size)))
                readings = self.faults[-1].planted(readings)
                day = last + rng.integers(2 * 48, 14 * 48) / 48
        for _ in range(rng.integers(3)):
            readings = with_stop(readings, *self._pause())
        for _ in range(rng.integers(3)):
            readings = readings[~during(readings, *self._pause())]
        self.readings, self.dismissed, self.answers = readings, None, {}
        self.running = pd.DatetimeIndex(readings["timestamp"][readings["load"] > 0].dt.floor(WINDOW).unique())
        self.cuts = sorted({*rng.choice(readings["timestamp"][150:], 3), at(LAST).to_datetime64()})

    def _pause(self):
        return FIRST + self.rng.integers(48, 15 * 48) / 48, self.rng.integers(1, 60) / 2

    def windows(self, since, until):
        return self.running[(self.running >= since) & (self.running < until)]

    def windows_of(self, fault):
        return self.windows(at(fault.first), at(fault.last))

    def run(self, cuts, successors=()):
        """The alerts, and the status at each cut. `successors` give the model after each cut, from the one before.

        With those, the first fault that stands at a cut is `dismissed`, and `answers` are as status shows them then.
        """
        with tempfile.TemporaryDirectory() as folder:
            asset, current, alerts, statuses = Asset("a", Path(folder), Path(folder), AssetOptions()), model(), [], {}
            site, saved = Site(asset.site, asset.folder, ["a"], assets={"a": asset}), None
            for (since, until), successor in zip(pairwise([at(0), *cuts]), [*successors, *[None] * 4], strict=False):
                piece = self.readings[self.readings["timestamp"].between(since, until, inclusive="left")]
                if len(piece):
                    options = {"state": asset.state, "adopt": True, "flush": until == cuts[-1], "level": "alert"}
                    if current is not saved:
                        pumacli.save_model(saved := current, asset.model)
                    alerts.append(pumacli.score(asset.model, piece, **options))
                    status = statuses[pd.Timestamp(until)] = pumacli.status(asset.state)
                    if successors:
                        pd.concat(alerts).to_csv(asset.alerts, index=False)
                        self._answer(site, status, pd.Timestamp(until))
                    current = successor(asset.model, until) if successor else current
        return pd.concat(alerts, ignore_index=True).fillna({"sensors": "", "reason": ""}), statuses

    def _answer(self, site, status, now):
        if not self.answers and len(faults := status.query("kind == 'fault'")):
            mark_alert([site.assets["a"]], faults["id"].iloc[0], False, None)
            self.dismissed = faults.iloc[0]
        if self.dismissed is not None:
            self.answers[now] = {(one.id, one.sensor): one.answer for one in site_status(site)[0]}

    def updated(self, path, now):
        readings = pd.concat([past(), self.readings[self.readings["timestamp"] < now]])
        return pumacli.train(readings, output=path, update=True)

    @cached_property
    def whole(self):
        return self.run(self.cuts[-1:])

    @cached_property
    def in_service(self):
        """In pieces, while a sensor comes and goes, and now and then with an update."""
        choices = [None, lambda *_: model(has_spare=True), lambda *_: model(), self.updated]
        return self.run(self.cuts, [choices[i] for i in self.rng.choice(4, 3, p=[0.4, 0.3, 0.25, 0.05])])


def naming(alerts, sensor):
    alerts = alerts[alerts["kind"] != "limit"]
    return alerts[alerts["sensors"].str.contains(rf"\b{sensor} ")]


def a_gross_fault_is_told_at_once(life):
    alerts = life.in_service[0]
    for fault in (one for one in life.faults if one.kind == "step" and abs(one.size) >= GROSS):
        if len(windows := life.windows_of(fault)[:2]):
            told = naming(alerts, fault.sensor)
            yield told["start"].between(windows[0] - WINDOW, windows[-1]).any(), fault


def recovered_means_back(life):
    alerts = life.in_service[0].query("ended == 'recovered' and kind == 'fault'")
    for fault in (one for one in life.faults if one.is_clear_step):
        for alert in (
            naming(alerts, fault.sensor).query("@at(@fault.first) < end and start < @at(@fault.last)").itertuples()
        ):
            yield len(life.windows(alert.end, at(fault.last))) < 2 * BAG, fault


def what_stands_is_listed_until_it_is_mended(life):
    for now, status in life.in_service[1].items():
        for fault in life.faults:
            rows, lasted = status[status["sensor"] == fault.sensor], len(life.windows(at(fault.first), now))
            needed = 3 if fault.is_clear_step else 2 * BAG if fault.kind in ("frozen", "missing") else np.inf
            if at(fault.last) >= now and lasted > needed:
                yield len(rows) > 0, (fault, now)
            elif len(life.windows(at(fault.last), now)) > 6 * BAG:  # by night, the flow cannot show it
                yield not rows["since"].between(at(fault.first), at(fault.last)).any(), (fault, now, "mended")


def a_constant_fault_is_told_once(life):
    for fault in (one for one in life.faults if one.is_clear_step):
        starts = naming(life.in_service[0], fault.sensor)["start"]
        yield starts.between(at(fault.first), at(fault.last)).sum() <= 1, fault
        if fault.sensor == "bearing":
            crossings = life.in_service[0].query("kind == 'limit'")["start"]
            yield crossings.between(at(fault.first), at(fault.last)).sum() <= 1, (fault, "limit")


def words_agree_with_their_numbers(life):
    for alert in life.whole[0].itertuples():
        for sensor, word, reading, expected, when, span in QUOTE.findall(alert.reason):
            time, digit = pd.Timestamp(when), 10.0 ** -len(reading.partition(".")[2])
            yield (word == "high") == (float(reading) > float(expected)), alert.reason
            if span.endswith("outside"):  # its routine
                continue
            averaged = life.running[(life.running <= time) & (life.running > time - pd.Timedelta(span or WINDOW))]
            means = life.readings.groupby(life.readings["timestamp"].dt.floor(WINDOW))[sensor].mean()[averaged]
            if len(averaged) * WINDOW == pd.Timedelta(span or WINDOW):
                yield abs(means.mean() - float(reading)) <= digit, (alert.reason, means.mean())
            for fault in (one for one in life.faults if one.is_clear_step and one.sensor == sensor):
                if alert.start in life.windows_of(fault) and time in life.windows_of(fault):
                    yield (word == "high") == (fault.size > 0), (fault, when)
    for now, status in life.in_service[1].items():
        for row in status.query("symptom in ('high', 'low') and expected == expected").itertuples():
            yield (row.symptom == "high") == (row.reading > row.expected), row
        for fault in (one for one in life.faults if one.is_clear_step and one.sensor == "vibration"):
            rows = status.query("sensor == 'vibration' and @at(@fault.first) <= since <= @at(@fault.last)")
            if len(rows) and at(fault.last) < now and len(life.windows(at(fault.last), now)) > BAG // 2:
                yield set(rows["state"]) == {"clearing"}, (fault, now)


def a_reason_names_what_raised_the_score(life):
    """As the first two clear faults begin, with all others mended. To mend a sound sensor changes nothing."""

    def scored(time, *mended, explain=False):
        readings = life.readings[life.readings["timestamp"].between(time - 24 * BAG * WINDOW, time + WINDOW, "left")]
        readings = readings.assign(**{one: life.healthy[one][readings.index] for one in mended})
        return pumacli.score(model(), readings, explain=explain).iloc[-1]

    for fault in sorted((one for one in life.faults if one.is_clear_step), key=lambda one: one.first)[:2]:
        for time in life.windows_of(fault)[:1]:
            beside = {one.sensor for one in life.faults if at(one.first) <= time < at(one.last + 1)}
            row = scored(time, *(others := beside - {fault.sensor}), explain=True)
            if row["alert"]:
                named = row["sensors"].partition(" ")[0]
                yield scored(time, named, *others)["instance_prob"] < row["instance_prob"], (fault, row["reason"])


def pieces_give_what_one_run_does(life):
    (alerts, statuses), (pieces, of_pieces) = life.whole, life.run(life.cuts)
    for one, other in ((alerts, pieces), (statuses[at(LAST)], [*of_pieces.values()][-1])):
        yield one.to_csv(float_format="%.6g") == other.to_csv(float_format="%.6g"), (one, other)
    yield life.in_service[0]["id"].is_unique, "ids"


def an_answer_shows_until_its_fault_grows(life):
    alerts, row = life.in_service[0], life.dismissed
    for number, (now, answers) in enumerate(life.answers.items()):
        steps = (one for one in life.faults if one.is_clear_step and one.sensor == row["sensor"])
        if not number or any(at(one.first) <= row["since"] and now <= at(one.last) for one in steps):
            is_crossed = row["sensor"] == "bearing" and "limit" in set(alerts["kind"])  # that has a row of its own
            yield is_crossed or answers.get((row["id"], row["sensor"])) == "no", (row["id"], row["sensor"], now)


PROMISES = [
    a_gross_fault_is_told_at_once,
    recovered_means_back,
    what_stands_is_listed_until_it_is_mended,
    a_constant_fault_is_told_once,
    words_agree_with_their_numbers,
    a_reason_names_what_raised_the_score,
    pieces_give_what_one_run_does,
    an_answer_shows_until_its_fault_grows,
]


def _tried(seed):
    life = Life(seed)
    checks = ((promise.__name__, *check) for promise in PROMISES for check in promise(life))
    return [(name, bool(holds), seed, "" if holds else str(what)) for name, holds, what in checks]


if __name__ == "__main__":
    logging.getLogger("pumacli").setLevel(logging.ERROR)
    checks, broken, seeds = Counter(), Counter(), {}
    with Pool() as pool:
        for name, holds, seed, what in (
            one for life in pool.imap(_tried, range(*map(int, sys.argv[1:]))) for one in life
        ):
            checks[name] += 1
            seeds[seed] = seeds.get(seed, True) and holds
            broken[name] += not holds
            if not holds:
                print(seed, name, what, flush=True)
    print(*(f"{name}: {broken[name]} of {count} checks fail" for name, count in checks.items()), sep="\n")
    print(f"{len(seeds) - sum(seeds.values())} of {len(seeds)} lives break a promise")
