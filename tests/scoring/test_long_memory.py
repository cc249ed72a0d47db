"""The same answer however the input is cut, for a model that looks back over weeks."""

import itertools
from functools import cache

import numpy as np
import pandas as pd
import pytest
from plants import TRAINING_DAYS, blamed, busy_plant, during, log_of, plant, windows_in, with_fault
from sharing import shared
from support import puad, write

import pumacli

ZONE = "Europe/Berlin"
DAYS = 42
SPRING, AUTUMN = 25, 235  # first days: the clocks go forward on day 55, and back on day 265
CUTS = (0.01, 0.2, 0.2007, 0.43, 0.55, 0.66, 0.85, 0.97)


def readings(days, first, seed):
    frame = plant(days, first, seed).drop(columns=["power", "vibration"])
    frame = frame.join(busy_plant(days, first, seed)[["meter", "oil"]])
    frame["hourly_meter"] = frame["meter"][::6] / 2
    frame["bearing"] += np.linspace(0, days / 14, len(frame)).round(2)  # a season, for the baselines to follow
    return frame


def in_utc(frame):
    return frame.assign(timestamp=frame["timestamp"].dt.tz_localize("UTC"))


def bagged(frame, **options):
    return pumacli.bag(frame, "30min", "4h", tz=ZONE, off="load<1", **options)


@shared
def model(seed=0):
    frame, days = readings(TRAINING_DAYS, 0, seed), (2, 6, 10)
    for day in days:
        frame = with_fault(frame, "flow", day, 24, 2)
    return pumacli.train(bagged(in_utc(frame), events=log_of(days, 24)))


@cache
def weeks(first):
    frame = readings(DAYS, first, seed=1)
    for sensor, day, hours, change in [
        ("load", 5.3, 30, lambda load: 0),
        ("load", 29, 5, lambda load: 0),
        ("bearing", 17, 48, 4),
        ("flow", 22, 30, lambda flow: 20),
        ("oil", 26, 40, np.nan),
        ("meter", 27.7, 1, lambda meter: 0),
        ("meter", 33, 999, lambda meter: meter - meter.iloc[0]),
    ]:
        frame = with_fault(frame, sensor, first + day, hours, change)
    return in_utc(frame[~(during(frame, first + 10.1, 70) | during(frame, first + 35.4, 1.2))])


@cache
def whole(first, seed=0):
    return pumacli.score(model(seed), weeks(first))


def assert_same(scores, expected):
    scores, expected = (frame[frame["status"] != "no_data"] for frame in (scores, expected))
    assert list(pd.to_datetime(scores["start"], utc=True)) == list(expected["start"])
    assert list(scores["status"]) == list(expected["status"])
    np.testing.assert_allclose(scores["instance_prob"], expected["instance_prob"], rtol=1e-4)


both_clock_changes = pytest.mark.parametrize("first", [SPRING, AUTUMN])


@both_clock_changes
def test_the_memory_spans_weeks_and_the_input_more(first):
    assert 14 * 48 < model().history < DAYS * 48 / 2
    assert {"ok", "off", "no_data", "missing_sensor", "frozen"} <= set(whole(first)["status"])
    assert len({start.utcoffset() for start in whole(first)["start"]}) == 2


@both_clock_changes
def test_in_pieces(first):
    frame, path = weeks(first), saved(model())
    edges = [0, *(round(cut * len(frame)) for cut in CUTS), len(frame)]
    pieces = [
        pumacli.score(path, frame[a:b], state="state", flush=b == len(frame)) for a, b in itertools.pairwise(edges)
    ]
    assert_same(pd.concat(pieces), whole(first))


def saved(trained, name="m.puad"):
    pumacli.save_model(trained, name)
    return name


def test_followed(monkeypatch):
    text = weeks(AUTUMN).to_csv(index=False).encode()
    edges = [0, *(round(cut * len(text)) for cut in CUTS), len(text)]
    monkeypatch.setattr(
        "pumacli.scoring.feeds.follow.arrivals", lambda _: (text[a:b] for a, b in itertools.pairwise(edges))
    )
    assert_same(puad("score", saved(model()), "-", "--follow").frame, whole(AUTUMN))


def test_in_small_batches(monkeypatch):
    expected = whole(AUTUMN)
    monkeypatch.setattr("pumacli.io.formats.tables.BLOCK_BYTES", 20_000)
    monkeypatch.setattr("pumacli.io.readings.runs.SLICE_BYTES", 20_000)
    assert_same(pumacli.score(model(), write("r.csv", weeks(AUTUMN))), expected)


@pytest.mark.parametrize("cells", [2**19, 2**14])
def test_as_a_bag_table(cells, monkeypatch):
    monkeypatch.setattr("pumacli.scoring.feeds.tables.BATCH_CELLS", cells)
    assert_same(pumacli.score(model(), bagged(weeks(AUTUMN))), whole(AUTUMN))


def test_adopted_by_a_retrained_model():
    frame = weeks(AUTUMN)
    old = pumacli.score(saved(model()), frame[:4000], state="state")
    new = pumacli.score(saved(model(seed=2), "new.puad"), frame[4000:], state="state", adopt=True, flush=True)
    assert_same(new, whole(AUTUMN, seed=2)[len(old) :])


def test_a_machine_that_training_never_saw_is_judged_by_the_fleet():
    fleet = pd.concat([plant(5, first=0, seed=seed).assign(pump=f"p{seed}") for seed in range(3)])
    trained = pumacli.train(pumacli.bag(fleet, "30min", "4h", entity="pump"))
    new = with_fault(plant(4, seed=7), "bearing", 14, 6, 25).assign(pump="new")
    alone = pumacli.score(trained, new, explain=True)
    assert windows_in(alone, 14, 6)["alert"].all() and blamed(windows_in(alone, 14, 6)) == "bearing high"
    assert windows_in(alone, 15, 72)["alert"].mean() < 0.1
    together = pumacli.score(trained, pd.concat([new, plant(4).assign(pump="p1")]))
    np.testing.assert_allclose(together.loc[together["entity"] == "new", "instance_prob"], alone["instance_prob"])
