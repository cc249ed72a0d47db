"""`eval --backtest`."""

from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from plants import GRID, at, log_of, plant, with_fault
from support import planted_bags, puad, refusal, write

import pumacli
from pumacli.evaluation.backtest import known_at, training_times
from pumacli.training.dataset import read_tables
from pumacli.training.upkeep.schedule import Schedule

FAULTS = [3, 6.5, 10, 15.95, 20, 27]  # the fourth goes on past an update
OPTIONS = ("--window", GRID[0], "--bag", GRID[1], "--entity", "unit")


@cache
def fleet():
    """B begins to leak, and its rinses are marked as no fault."""
    first, second = plant(30, first=0, seed=0), plant(30, first=0, seed=1)
    for day in FAULTS:
        first = with_fault(first, "vibration", day, 3, 1.5)
    for day in (11, 19, 26):
        second = with_fault(second, "bearing", day, 1, -8)
    return pd.concat([first.assign(unit="A"), with_fault(second, "flow", 21, 500, 12).assign(unit="B")])


def log():
    return pd.concat([log_of(FAULTS, 3).assign(unit="A", fault="yes"), log_of([11], 1).assign(unit="B", fault="no")])


def test_it_tells_the_alerts_of_a_site_that_runs_each_period():
    readings, entries = fleet()[fleet()["timestamp"] < at(24)], log()
    keys = f'window = "{GRID[0]}"\nbag = "{GRID[1]}"\nentity = "unit"\nevents = "log.csv"\n'
    write("site.toml", f'{keys}min_history = "8d"\nretrain = "8d"\n[assets.a]\ninput = "exports"')
    for day in (8, 16, 24):
        write("log.csv", entries[entries["end"] <= at(day)])
        write(f"exports/{day}.csv", readings[readings["timestamp"].between(at(day - 8), at(day), "left")])
        puad("run", "site.toml")
    replayed = puad("eval", "exports", "--backtest", "--config", "site.toml", "--json").json["backtest"]

    told = pd.read_csv("site-assets/a/alerts.csv", keep_default_na=False).query("end > '2025-02-11T00:00:00'")
    found = pd.DataFrame(replayed["alerts"]).query("ended != 'open'")
    assert len(told) >= 5 and len(replayed["updates"]) == 1
    told, found = (rows.sort_values("id", ignore_index=True) for rows in (told, found))
    pd.testing.assert_frame_equal(found, told, check_dtype=False, rtol=1e-5)


def test_training_knows_no_truth_and_no_flag_of_a_fault_that_still_goes_on():
    table = read_tables([pumacli.bag(fleet(), *GRID, entity="unit", events=log(), truth=log())])
    for day, flagged_bags in ((16, 3), (17, 5)):
        known = known_at(table, at(day).value // 1000)
        assert "truth" not in known and known["start"].max() < at(day)
        assert known["label"].sum() == 8 * flagged_bags


@pytest.fixture
def bags():
    readings = fleet().query("unit == 'A'").drop(columns="unit")
    pumacli.bag(readings, *GRID, events=log_of(FAULTS, 3), output="bags.parquet")
    return "bags.parquet"


def test_flags_stand_in_for_the_truth_and_methods_are_ranked(bags):
    run = puad("eval", bags, "--backtest", "--retrain", "14d", "--method", "ecod,novelty", "--report", "r.html")
    for words in (
        "Leaderboard",
        "updated every 14 d",
        "vibration",
        "Updates",
        "3 of 3 faults caught",
        "flags stand in",
    ):
        assert words in run.out and words in Path("r.html").read_text()
    assert "This is a backtest" in Path("r.html").read_text()


def test_by_default_it_has_the_schedule_of_a_site(bags):
    replayed = pumacli.backtest(bags, "ecod")["backtest"]
    assert (replayed["min_history"], replayed["retrain"]) == ("2w", "4w")


def test_python_gives_the_same(bags):
    printed = puad("eval", bags, "--backtest", "--retrain", "20d", "--method", "ecod", "--json").json
    assert pumacli.backtest(bags, "ecod", retrain="20d") == printed and printed["backtest"]["alerts"]


def test_what_cannot_be_replayed_is_refused(bags):
    assert "shorter --retrain" in refusal("eval", bags, "--backtest", "--retrain", "31d")
    assert "4 bags or more" in refusal("eval", bags, "--backtest", "--retrain", "8h")
    assert "cannot train puma" in refusal("eval", bags, "--backtest", "--retrain", "2d", "--method", "puma")
    assert "Bag the readings" in refusal("eval", write("own.csv", planted_bags()), "--backtest")


def test_no_model_comes_sooner_than_on_a_site(bags):
    table = read_tables([bags])
    late_start = table.take(slice(5, None))
    [first, *_] = training_times(late_start, Schedule())
    assert first >= late_start.instants("start")[0] + Schedule().first_wait
