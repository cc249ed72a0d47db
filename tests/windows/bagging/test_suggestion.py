"""The window and the bag that `train` takes, and `bag --check` suggests."""

from pathlib import Path

import pandas as pd
import pytest
from support import puad, pump_readings, says, write

START = pd.Timestamp("2025-03-18")


def log_of(*entries):
    """Each entry is its start and its length, in minutes."""
    starts, lengths = (pd.to_timedelta(list(minutes), "min") for minutes in zip(*entries, strict=True))
    return write("log.csv", pd.DataFrame({"start": START + starts, "end": START + starts + lengths}))


@pytest.fixture
def readings():
    return write("r.csv", pump_readings(14 * 1440))


@pytest.mark.parametrize(
    ("entries", "grid"),
    [
        ([(1443, 7), (5011, 2), (9007, 12)], ("10min", "4h")),
        ([(1500, 360), (5010, 420), (9000, 390)], ("10min", "4h")),
        ([(1500, 60), (5040, 120), (9060, 60)], ("5min", "1h")),
        ([(1440, 480), (4800, 480), (9120, 960)], ("10min", "8h")),
        ([(1440, 4320), (10080, 4320)], ("10min", "12h")),
    ],
    ids=["to the minute", "long faults at round times", "by the hour", "by the shift", "by three days"],
)
def test_a_coarse_log_moves_the_bag_and_a_precise_one_does_not(readings, entries, grid):
    suggested = puad("bag", readings, "--events", log_of(*entries), "--json").json["suggested"]
    assert (suggested["window"], suggested["bag"]) == grid


def test_train_takes_what_check_suggests_and_says_why(readings):
    given = readings, "--events", log_of((1440, 480), (4800, 480), (9120, 960))
    words = "--window 10min --bag 8h", "every 1 min", "periods of 8 h"
    assert says(puad("bag", *given, "--check").out, *words)
    assert says(puad("train", *given, "--method", "ecod", "-o", "m.puad").err, *words)


def test_time_without_readings_does_not_count():
    flights = pd.concat(pump_readings(600, START + pd.Timedelta(days=day), "1s") for day in range(10))
    assert puad("bag", write("r.csv", flights), "--json").json["suggested"]["window"] == "5s"


def test_the_log_may_come_through_a_pipe(readings):
    log = Path(log_of((1440, 480), (4800, 480), (9120, 960))).read_text()
    said = puad("train", readings, "--events", "-", "--method", "ecod", "-o", "m.puad", stdin=log).err
    assert says(said, "--bag 8h") and says(said, "4 flagged")
