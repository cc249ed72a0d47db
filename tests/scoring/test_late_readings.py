"""Late and corrected readings under `--state`, and limits reading by reading."""

import pandas as pd
import pytest
from plants import TRAINING_DAYS, at, history, model_of, plant, with_fault, with_stop
from sharing import shared
from support import puad, write

import pumacli

DAY = TRAINING_DAYS


@shared
def limited():
    return pumacli.train(history(), limit="bearing>100", off="load<5")


def scored(frame, *flags, status=0, model=model_of):
    pumacli.save_model(model(), "m.puad")
    return puad("score", "m.puad", write("r.csv", frame), "--state", "s", "--fail-on-alert", *flags, status=status)


def test_a_late_day_is_scored_and_each_window_and_bag_comes_out_once():
    days, bags = with_fault(plant(3), "bearing", DAY + 1.5, 3, 20), ("--bags-out", "bags.csv", "--append")
    runs = [scored(days[:144], *bags), scored(days[288:], *bags), scored(days[144:288], *bags, status=3)]
    runs.append(scored(days, *bags, "--flush"))
    rows, whole = pd.concat(run.frame for run in runs).query("status != 'no_data'"), pumacli.score(model_of(), days)
    assert sorted(pd.to_datetime(rows["start"])) == list(whole["start"]) and "bearing high" in runs[2].err
    assert sorted(pd.to_datetime(pd.read_csv("bags.csv")["bag"])) == list(whole["bag"].unique())
    assert list(runs[2].frame["instance_prob"]) == pytest.approx(list(whole["instance_prob"][48:96]))


def test_a_late_file_with_the_start_of_a_standing_fault_does_not_tell_it_again():
    days = with_fault(plant(5), "bearing", DAY + 1.2, 999, 20)
    scored(days[:144])
    scored(days[3 * 144 :], status=3)
    [told] = pumacli.status("s")["id"]
    scored(days[144 : 3 * 144])  # its alert ends, after seven bags, before the told one begins
    assert list(pumacli.status("s")["id"]) == [told]


def test_a_fault_in_the_second_pass_of_a_repeated_hour_is_told():
    scored(plant(1)[:19])
    again = with_fault(plant(1, seed=2)[12:30], "bearing", DAY + 2 / 24, 1, 30)
    said = scored(again, "-q", status=3).err
    assert "bearing high" in said and "--tz" in said


def test_an_alert_on_readings_that_are_withdrawn_ends():
    scored(with_fault(plant(1), "bearing", DAY + 0.9, 9, 30), status=3)
    [row] = scored(plant(1), "--level", "alert").frame.itertuples()
    assert row.ended == "recovered" and list(pumacli.status("s")["state"]) == ["ok"]


def test_a_long_stretch_from_a_wrong_clock_stops_nothing():
    scored(plant(1))
    scored(plant(45, first=100), status=(0, 3))
    right = with_fault(plant(2, DAY + 1), "bearing", DAY + 1.5, 99, 30)
    first, second = scored(right[:144], status=3), scored(right[144:])
    assert "bearing high" in first.err and len(first.frame) == len(second.frame) == 48


@pytest.mark.parametrize("form", ["wide", "long"])
def test_a_limit_counts_before_a_trip_and_not_after(form):
    day = with_stop(plant(2), DAY + 50 / 144, 30)
    day = with_fault(with_fault(day, "bearing", DAY + 49 / 144, 1 / 6, lambda _: 120), "bearing", DAY + 1, 2, 200)
    rows = day if form == "wide" else day.melt("timestamp", var_name="tag")
    alerts = pumacli.score(limited(), rows, level="alert").query("kind == 'limit'")
    assert list(alerts["start"]) == [at(DAY + 48 / 144)] and "120" in alerts["reason"].iloc[0]


def test_a_limit_is_told_with_its_reading_and_not_again_with_its_window():
    day = with_fault(plant(1), "bearing", DAY + 0.5, 1 / 6, lambda _: 120)
    runs = [scored(day[:last], "--level", "alert", status=(0, 3), model=limited) for last in (73, 74, 144)]
    assert [run.err.count("bearing>100") for run in runs] == [1, 0, 0]
    [row] = runs[-1].frame.query("kind == 'limit'").itertuples()
    assert (row.ended, row.windows) == ("recovered", 1) and row.peak_prob > 0.5


def test_a_feed_of_lone_rows_far_apart_loses_none():
    rows = plant(12)[:: 2 * 144]
    runs = [scored(rows[row : row + 1], *["--flush"] * (row == 5), status=(0, 3)) for row in range(6)]
    assert sum(run.frame["instance_prob"].count() for run in runs) == 6
