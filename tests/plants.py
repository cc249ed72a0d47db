"""A small simulated plant, faults to plant in it, and models of it that tests share."""

from functools import cache

import numpy as np
import pandas as pd
from sharing import shared

import pumacli

FIRST_DAY = pd.Timestamp("2025-02-03")  # a Monday
TRAINING_DAYS = 14
GRID = ("30min", "4h")


def at(day):
    """Days count from the start of training."""
    return FIRST_DAY + pd.Timedelta(minutes=round(day * 1440))


def _wandering(rng, rows, memory):
    wander = pd.Series(np.r_[0, rng.standard_normal(rows)]).ewm(alpha=1 / memory, adjust=False).mean()
    return wander.to_numpy()[1:] * np.sqrt(2 * memory)


def plant(days, first=TRAINING_DAYS, seed=1):
    """A reading every ten minutes. Power and bearing follow the load, flow the hour, and vibration nothing."""
    rng, rows = np.random.default_rng(seed), round(days * 144)
    time = pd.date_range(at(first), periods=rows, freq="10min")
    hour = (time.hour + time.minute / 60).to_numpy()
    load = 55 + 35 * np.tanh(0.8 * _wandering(rng, rows, 20))
    sensors = {
        "load": (load, 0.3),
        "power": (20 + 0.05 * load**2, 2),
        "bearing": (40 + 0.5 * load, 0.5),
        "flow": (5 + 45 * np.clip(np.sin(np.pi * (hour - 6) / 16), 0, 1), 1),
        "vibration": (3, 0.1),
    }
    values = {name: (level + rng.normal(0, noise, rows)).round(2) for name, (level, noise) in sensors.items()}
    return pd.DataFrame({"timestamp": time, **values})


def busy_plant(days, first=TRAINING_DAYS, seed=1):
    """With what is ordinary but awkward: a counter, a vane, a slow sensor, a steady one and a switch."""
    frame, rng = plant(days, first, seed), np.random.default_rng(seed + 100)
    rows = len(frame)
    return frame[["timestamp", "load"]].assign(
        meter=(50_000 + 8000 * first + (frame["load"] + rng.normal(0, 1, rows)).cumsum()).round(1),
        wind_direction=(90 * _wandering(rng, rows, 30)).round(1) % 360,
        oil=np.where(np.arange(rows) % 18 == 0, rng.normal(45, 1, rows).round(2), np.nan),
        setpoint=50.0,
        bypass=0,
    )


def during(frame, day, hours, column="timestamp"):
    return frame[column].between(at(day), at(day + hours / 24), inclusive="left")


def with_fault(frame, sensor, day, hours, change):
    """`change` is added to the readings, or is a function of them."""
    frame, rows = frame.astype({sensor: float}), during(frame, day, hours)
    readings = frame.loc[rows, sensor]
    frame.loc[rows, sensor] = change(readings) if callable(change) else readings + change
    return frame


def with_stop(frame, day, hours):
    """The machine stands, while its bearing stays warm."""
    stopping = frame.columns.isin(["load", "power", "flow", "vibration"])
    return frame.mask(np.outer(during(frame, day, hours), stopping), 0)


def log_of(days, hours):
    return pd.DataFrame({"start": map(at, days), "end": (at(day + hours / 24) for day in days)})


@cache
def history(make=plant):
    return pumacli.bag(make(TRAINING_DAYS, first=0, seed=0), *GRID)


@shared
def model_of(make=plant, **options):
    """Trained without a log."""
    return pumacli.train(history(make), **options)


def windows_in(scores, day, hours):
    return scores[during(scores, day, hours, "start")]


def rank(scores, day, hours):
    """The share of the windows before a stretch that its median window outscores."""
    before = scores.loc[scores["start"] < at(day), "instance_prob"].dropna()
    return (before < windows_in(scores, day, hours)["instance_prob"].median()).mean()


def explained(model, frame, day, hours):
    """The windows of a stretch, each with a reason whatever the model's threshold."""
    return windows_in(pumacli.score(model, frame, threshold=1e-9, explain=True), day, hours)


def blamed(windows):
    """What is most often named first, like "bearing high"."""
    return windows["sensors"].str.extract(r"^(\S+ \w+)")[0].mode()[0]
