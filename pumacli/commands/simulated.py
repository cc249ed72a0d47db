"""A simulated pump, for the demo and the tests. None of it was measured."""

import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pumacli.core.clock.durations import DAY, HOUR, MINUTE
from pumacli.core.table import Table, as_times, texts
from pumacli.io.files.atomic import open_output
from pumacli.io.formats.writers import csv_header, csv_rows

START = int(np.datetime64("2025-01-06", "us").astype(np.int64))
STEP, SHIFT, FIRST_SHIFT = 2 * MINUTE, 8 * HOUR, 6 * HOUR
HISTORY_DAYS, LATER_DAYS = 56, 7
FLAGGED_SHARE = 0.4
PLAIN_STRENGTH = 2.0
DECIMALS = {"speed": 0, "flow": 1, "pressure": 3, "current": 2, "temperature": 1, "vibration": 2}

# How far each kind moves each sensor at full strength.
FAULTS: dict[str, dict[str, float]] = {
    "blockage": {"flow": -14.0, "pressure": 0.3, "current": -0.8},
    "bearing wear": {"vibration": 0.8, "temperature": 3.5},
    "leak": {"pressure": -0.28, "flow": 5.0},
    "cavitation": {"pressure": 0.16, "vibration": 0.55, "flow": 4.0},
}
SITE = """\
window = "10min"
bag = "8h"
offset = "6h"
# max_age = "2h"
# notify = "mailtos://user:password@example.com"

[assets.pump]
input = ["history.csv.gz", "week.csv"]
events = "flags.csv"

[assets.fan]
input = "fan.csv"
limit = ["shake>3.5"]
"""


@dataclass(frozen=True)
class Pump:
    readings: Table
    faults: Table
    flags: Table


def _wander(rows: int, memory: int, rng: np.random.Generator) -> np.ndarray:
    """Noise of unit spread that changes over about `memory` rows."""
    knots = rng.standard_normal(rows // memory + 2)
    return np.interp(np.arange(rows) / memory, np.arange(len(knots)), knots)


def _healthy(times: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    rows, age = len(times), (times - START) / (60 * DAY)
    shift = (times - FIRST_SHIFT) % DAY // SHIFT
    demand = np.array([1.0, 0.96, 0.91])[shift] + 0.02 * _wander(rows, 90, rng)
    load = np.convolve(np.pad(demand, (44, 0), "edge"), np.ones(45) / 45, "valid")
    weather = 2 * np.sin(2 * np.pi * (times % DAY / DAY - 0.35)) + _wander(rows, 1500, rng)
    levels = {
        "speed": (1480 * load, 4.0),
        "flow": (210 * load * (1 - 0.01 * age), 2.5),
        "pressure": (4.2 * load**2, 0.04),
        "current": (8 + 22 * load**3 + 0.2 * age, 0.3),
        "temperature": (40 + 18 * load + weather, 0.3),
        "vibration": (1.2 + 1.1 * load + 0.08 * age, 0.12),
    }
    return {
        name: level + noise * (rng.standard_normal(rows) + 0.6 * _wander(rows, 40, rng))
        for name, (level, noise) in levels.items()
    }


def simulate(days: int = HISTORY_DAYS + LATER_DAYS, seed: int = 7, plain_from: int | None = None) -> Pump:
    """Simulates about one fault in two days, of any kind and strength. Strong ones are likelier to be flagged.

    A flag covers whole shifts. Faults from the instant `plain_from` are all strong, since whether a weak one alerts can
    hang on a processor's rounding.
    """
    rng = np.random.default_rng(seed)
    times = np.arange(START, START + days * DAY, STEP)
    sensors = _healthy(times, rng)
    delays = rng.integers(12 * HOUR // STEP, 44 * HOUR // STEP, days // 2) * STEP
    starts = START + np.arange(days // 2) * 2 * DAY + delays
    ends = starts + rng.integers(15, 90, len(starts)) * STEP
    kinds, strengths = rng.choice(list(FAULTS), len(starts)), rng.uniform(0.35, 1.3, len(starts))
    for start, end, kind, strength in zip(starts, ends, kinds, strengths, strict=True):
        rows = np.flatnonzero((times >= start) & (times < end))
        onset = np.minimum(np.linspace(0.5, 3, len(rows)), 1)
        for sensor, size in FAULTS[kind].items():
            shape = rng.standard_normal(len(rows)) if kind == "cavitation" else onset
            sensors[sensor][rows] += size * (PLAIN_STRENGTH if plain_from and start >= plain_from else strength) * shape
    noticed = rng.random(len(starts)) < FLAGGED_SHARE * strengths / strengths.mean()
    first_shift = (starts - FIRST_SHIFT) // SHIFT * SHIFT + FIRST_SHIFT
    last_shift = -((FIRST_SHIFT - ends) // SHIFT) * SHIFT + FIRST_SHIFT
    readings = {name: sensors[name].round(digits) for name, digits in DECIMALS.items()}
    faults = Table({"start": as_times(starts), "end": as_times(ends), "kind": kinds.astype(object)})
    remarks = texts("noticed on shift", len(starts))
    flags = Table({"start": as_times(first_shift), "end": as_times(last_shift), "remark": remarks})
    return Pump(Table({"timestamp": as_times(times), **readings}), faults, flags.take(noticed))


def sample_files() -> dict[str, bytes]:
    split = START + HISTORY_DAYS * DAY
    pump = simulate(plain_from=split)
    is_past = pump.readings.instants("timestamp") < split
    tables = {
        "history.csv.gz": pump.readings.take(is_past),
        "week.csv": pump.readings.take(~is_past),
        "flags.csv": pump.flags.take(pump.flags.instants("start") < split),
        "faults.csv": pump.faults,
    }
    contents = {name: csv_header(table) + csv_rows(table) for name, table in tables.items()}
    return {name: gzip.compress(text, mtime=0) if name.endswith(".gz") else text for name, text in contents.items()}


def site_files() -> dict[str, bytes]:
    """A fan to go beside the pump. It has other sensors and no log, and has begun to shake."""
    readings = simulate(seed=8).readings
    is_shaking = readings.instants("timestamp") >= START + (HISTORY_DAYS + LATER_DAYS) * DAY - 3 * HOUR
    shake = (readings["vibration"] + 1.5 * is_shaking).round(DECIMALS["vibration"])
    fan = Table({"time": readings["timestamp"], "rpm": readings["speed"], "amps": readings["current"], "shake": shake})
    return {"fan.csv": csv_header(fan) + csv_rows(fan), "site.toml": SITE.encode()}


def write_sample_data(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in (sample_files() | site_files()).items():
        with open_output(folder / name) as file:
            file.write(content)
