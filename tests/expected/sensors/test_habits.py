"""What came on the same occasion all through training is no news. Anything more, or at another time, still is."""

import logging
from functools import cache

import numpy as np
import pandas as pd
import pytest
from plants import FIRST_DAY, at
from support import puad

import pumacli

TRAINED, DAYS, HOUR = 35, 56, 1 / 24
DAY = np.arange(DAYS * 144) / 144
IRREGULAR = np.cumsum(np.random.default_rng(1).uniform(2, 4, 30))
SPELL = np.searchsorted(IRREGULAR, DAY)
SINCE = DAY - np.append(-1, IRREGULAR)[SPELL]
LATE_START = IRREGULAR[1::2][IRREGULAR[1::2] > TRAINED + 5][0]


def within(first, hours, day=DAY):
    return (day >= first) & (day < first + hours * HOUR)


def lagged(values, span):
    return pd.Series(values, dtype=float).ewm(span=span, adjust=False).mean().to_numpy()


def pump(**added):
    load, noise = np.sin(2 * np.pi * DAY), np.random.default_rng(0).standard_normal((8, len(DAY)))
    sensors = {"flow": 50 + 5 * load, "bar": 4 + 0.3 * load, "temp": 60 + 2 * load, "vib": 2}
    sizes = {"flow": 1, "bar": 0.05, "temp": 0.4, "vib": 0.1}
    for number, name in enumerate(sensors | added):
        sensors[name] = sensors.get(name, 0) + added.get(name, 0) + sizes.get(name, 0.3) * noise[number]
    return pd.DataFrame({"timestamp": pd.date_range(FIRST_DAY, periods=len(DAY), freq="10min"), **sensors})


def weekly():
    heater = within(2 + 2 * HOUR, 2, DAY % 7)
    return pump(temp=16 * lagged(heater, 12), kw=5 * heater)


def daily():
    early_or_late = np.random.default_rng(2).uniform(-0.25, 0.25, DAYS)[DAY.astype(int)] * HOUR
    backwash = within(0, 0.5, (DAY + early_or_late + 0.25 * HOUR) % 1)  # over midnight
    return pump(flow=-35 * backwash, bar=1.5 * backwash)


def starts():
    return pump(speed=1450 * (SPELL % 2 == 0), temp=-30 * np.exp(-SINCE / 0.03), vib=2 * np.exp(-SINCE / 0.015))


def swaps():
    leads = SPELL % 2 == 0
    return pump(amps_a=30 * leads, amps_b=30 * ~leads, temp_a=40 * lagged(leads, 6), temp_b=40 * lagged(~leads, 6))


def irregular_fault():
    return pump(vib=1.5 * (SINCE < 2 * HOUR), temp=5 * (SINCE < 2 * HOUR))


# With a day on which each comes after training, and what `train` calls it.
ROUTINES = {
    weekly: (44 + 2 * HOUR, "each Wednesday from 01:"),
    daily: (44, "each day from 23:"),
    starts: (LATE_START + HOUR / 6, "after a start"),
    swaps: (LATE_START, "after amps_a rises"),
}
each_routine = pytest.mark.parametrize("make", ROUTINES, ids=lambda make: make.__name__)


def train(make, **options):
    off = {"off": "speed<100"} if make is starts else {}
    return pumacli.train(make()[DAY < TRAINED], window="10min", bag="8h", **off, **options)


model_of = cache(train)


def alerting(make, frame, first=TRAINED):
    """A mask of the windows."""
    scores = pumacli.score(model_of(make), frame[first <= DAY])
    return frame["timestamp"].isin(scores["start"][scores["alert"] == 1]).to_numpy()


@each_routine
def test_a_routine_is_named_and_raises_no_alert(make, caplog):
    with caplog.at_level(logging.INFO, "pumacli"):
        train(make)
    [line] = [message for message in caplog.messages if message.startswith("Routines")]
    assert ROUTINES[make][1] in line
    is_due = {weekly: within(2, 8, DAY % 7), daily: within(0, 2, (DAY + HOUR) % 1)}.get(make, SINCE < 4 * HOUR)
    assert not alerting(make, make())[is_due].any()


@each_routine
def test_a_file_may_begin_in_a_routine(make):
    first = ROUTINES[make][0] + HOUR / 6
    assert not alerting(make, make(), first)[within(first, 4)].any()


@each_routine
def test_another_sensor_is_judged_during_a_routine(make):
    frame, fault = make(), within(ROUTINES[make][0], 0.4)
    frame.loc[fault, "vib" if make is daily else "bar"] += 1.5
    assert alerting(make, frame)[fault].all()


@pytest.mark.parametrize("first", [44 + 2 * HOUR, 44.5, 45 + 2 * HOUR], ids=["twice as much", "hour", "day"])
def test_more_than_the_routine_or_the_same_at_another_time_alerts(first):
    frame, fault = weekly(), within(first, 2)
    frame.loc[fault, "kw"] += 5
    assert alerting(weekly, frame)[fault].mean() > 0.9


def test_a_sensor_that_flaps_between_its_states_is_excused_only_once():
    frame, fault = swaps(), within(LATE_START + 1, 6)
    frame.loc[fault, "amps_a"] *= np.resize([0, 1], fault.sum())
    assert alerting(swaps, frame)[fault][12:].mean() > 0.9


def test_a_fault_that_recurs_at_irregular_times_is_no_routine():
    assert model_of(irregular_fault).preprocessor.habits == []
    alerted = set(SPELL[alerting(irregular_fault, irregular_fault()) & (SINCE < 3 * HOUR)])
    assert len(alerted) >= (SPELL[-1] - SPELL[TRAINED * 144]) / 2


def test_what_was_flagged_is_no_routine():
    log = pd.DataFrame([(at(day + 2 * HOUR), at(day + 4 * HOUR)) for day in (9, 23)], columns=["start", "end"])
    assert train(weekly, events=log).preprocessor.habits == []


@each_routine
def test_a_stored_model_scores_pieces_as_it_does_the_whole(make):
    pumacli.save_model(model_of(make), "m.puad")
    frame, cut = make(), ROUTINES[make][0] + HOUR / 3
    whole, pieces = pumacli.score(model_of(make), frame), []
    for rows, flags in [(cut > DAY, []), (cut <= DAY, ["--flush"])]:
        frame[rows].to_parquet("piece.parquet")
        pieces.append(puad("score", "m.puad", "piece.parquet", "--state", "s.state", *flags).frame)
    np.testing.assert_allclose(pd.concat(pieces)["instance_prob"], whole["instance_prob"], rtol=1e-4, atol=1e-6)
