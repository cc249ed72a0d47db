"""A record load, and the first windows of a file, are no faults. A fault at such a time still is one."""

import numpy as np
import pandas as pd
import pytest
from plants import FIRST_DAY
from sharing import shared

import pumacli

TRAINED = 21
DAY = np.arange(30 * 144) / 144
DAILY = 1 + 0.2 * np.sin(2 * np.pi * (DAY - 0.25))
RECORD = DAILY * np.interp(DAY, [23.3, 23.6, 27.4, 27.6], [1, 1.4, 1.4, 1])
SHIFTS = 1 + 0.3 * (np.cumsum(np.random.default_rng(1).random(len(DAY)) < 0.05) % 2)


def pump(load):
    noise = np.random.default_rng(0).standard_normal((5, len(DAY)))
    load = load + pd.Series(0.4 * noise[4] * (DAY > 0)).ewm(span=50, adjust=False).mean().to_numpy()
    warmth = pd.Series(load).ewm(span=6, adjust=False).mean().to_numpy()
    sensors = {"flow": 100 * load + noise[0], "amps": 30 * load**2 + 0.3 * noise[1]}
    sensors |= {"temp": 30 + 25 * warmth + 0.2 * noise[2], "vib": 2 + 0.05 * noise[3]}
    return pd.DataFrame({"timestamp": pd.date_range(FIRST_DAY, periods=len(DAY), freq="10min"), **sensors})


def train(load, **options):
    return pumacli.train(pump(load)[DAY < TRAINED], window="10min", bag="8h", **options)


@shared
def model_of(context):
    return train(DAILY, context=context)


def alerting(model, frame):
    return pumacli.score(model, frame)["alert"].to_numpy() == 1


named_or_not = pytest.mark.parametrize("context", ["flow", None])


@named_or_not
def test_a_record_load_is_no_fault(context):
    assert alerting(model_of(context), pump(RECORD))[(DAY > 23.6) & (DAY < 27.4)].mean() < 0.01


@named_or_not
@pytest.mark.parametrize(("sensor", "change"), [("temp", 12), ("amps", -45), ("vib", 0.6)])
def test_a_fault_at_a_record_load_alerts(context, sensor, change):
    frame, fault = pump(RECORD), (DAY > 25.45) & (DAY < 25.55)
    frame.loc[fault, sensor] += change
    assert alerting(model_of(context), frame)[fault].mean() > 0.8


@pytest.mark.parametrize("load", [0.2, 1.2], ids=["a trip", "a day's load at night"])
def test_an_unnamed_load_that_sets_no_record_is_judged(load):
    fault = (DAY > 24.95) & (DAY < 25.05)
    assert alerting(model_of(None), pump(np.where(fault, load, DAILY)))[fault].mean() > 0.8


def test_a_file_may_begin_just_after_a_change_of_load():
    model, frame = train(SHIFTS), pump(SHIFTS)
    firsts = 1 + np.flatnonzero((np.diff(SHIFTS) != 0) & (DAY[1:] > TRAINED))[:10]
    assert sum(alerting(model, frame[first : first + 6]).any() for first in firsts) <= 1
    broken = frame[firsts[0] : firsts[0] + 6].assign(vib=2.6)
    assert alerting(model, broken).all()
