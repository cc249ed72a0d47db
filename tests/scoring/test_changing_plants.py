"""Sensors that are renamed or retired, and machines that are taken out."""

import numpy as np
import pandas as pd
import pytest
from plants import GRID, at, model_of, plant, with_fault
from support import puad, refusal, says, write

import pumacli


@pytest.fixture
def later():
    pumacli.save_model(model_of(), "m.puad")
    return with_fault(plant(3), "bearing", 16, 2, 10)


def long(frame):
    return frame.melt("timestamp", var_name="tag").sort_values("timestamp", kind="stable")


def spanning(frame):
    is_new = frame["timestamp"] >= at(15)
    return frame.assign(flow=frame["flow"].mask(is_new), FT101=frame["flow"].where(is_new))


RENAMED = {
    "a column": lambda frame: frame.rename(columns={"flow": "ft101"}),
    "a tag": lambda frame: long(frame.rename(columns={"flow": "FT101"})),
    "a column for each name": spanning,
    "the old name": lambda frame: frame,
}


@pytest.mark.parametrize("export", RENAMED)
def test_a_renamed_tag_gives_the_same_scores_and_bags(later, export):
    plain, renamed = write("plain.csv", later), write("renamed.csv", RENAMED[export](later))
    run = puad("score", "m.puad", renamed, "--rename", "FT101=flow")
    assert run.out == puad("score", "m.puad", plain).out and "--rename" not in run.err
    expected = pumacli.bag(plain, *GRID)
    pd.testing.assert_frame_equal(pumacli.bag(renamed, *GRID, rename="FT101=flow")[list(expected)], expected)


def test_a_model_remembers_a_renaming_and_a_bag_table_takes_one(later):
    renamed = later.rename(columns={"flow": "FT101"})
    model = pumacli.train(spanning(later), "ecod", window=GRID[0], bag=GRID[1], rename="FT101=flow")
    expected = pumacli.score(model, later)["instance_prob"]
    assert pumacli.score(model, renamed)["instance_prob"].equals(expected)
    assert pumacli.score(model, pumacli.bag(renamed, *GRID), rename="FT101=flow")["instance_prob"].equals(expected)


def test_a_renamed_sensor_keeps_its_quality_column(later):
    quality = np.where(later.index == 100, "Bad", "Good")
    renamed = later.rename(columns={"flow": "FT101"}).assign(**{"FT101 quality": quality})
    renamed.loc[100, "FT101"] = later.loc[100, "flow"] = np.nan
    scores = pumacli.score("m.puad", renamed.fillna(9000), rename="FT101=flow")
    assert scores.equals(pumacli.score("m.puad", later))


def test_a_wrong_renaming_is_named(later):
    readings = write("r.csv", later)
    assert "needs both names" in refusal("score", "m.puad", readings, "--rename", "FT101", status=2)
    assert "readings differ" in refusal("score", "m.puad", readings, "--rename", "load=flow")
    assert '--rename "FT1" matches no column' in puad("bag", readings, "--window=1h", "--bag=4", "--rename=FT1=x").err
    assert "--rename" in refusal("score", "m.puad", write("r.csv", later.rename(columns={"flow": "FT101"})))


@pytest.mark.parametrize("as_table", [False, True])
def test_without_a_sensor_the_others_still_alert_and_nothing_is_missing(later, as_table):
    def scored(frame, **options):
        return pumacli.score("m.puad", pumacli.bag(frame, *GRID) if as_table else frame, without="pow*", **options)

    gone = later.drop(columns="power")
    assert set(scored(gone)["status"]) == {"warmup", "ok"}
    assert scored(gone, level="alert")[["start", "kind"]].to_numpy().tolist() == [[at(16), "fault"]]
    assert scored(later.assign(power=1e6))["instance_prob"].equals(scored(gone)["instance_prob"])


def test_some_sensor_must_be_left(later):
    assert "leaves no sensor" in refusal("score", "m.puad", write("r.csv", later), "--without", "*", status=2)


def test_a_forgotten_machine_is_not_waited_for_until_it_is_back():
    fleet = pd.concat(plant(7, first=0, seed=seed).assign(unit=name) for seed, name in enumerate("AB"))
    pumacli.train(fleet, "novelty", window=GRID[0], bag=GRID[1], entity="unit", output="m.puad")
    days = (pd.Timestamp.now() - at(17)).days + 1
    feed = pd.concat(with_fault(plant(3), "vibration", 14.9, 5, 2).assign(unit=name) for name in "AB")
    feed["timestamp"] += pd.Timedelta(days=days - 1)
    ends = feed["timestamp"].min() + pd.Timedelta("1D"), feed["timestamp"].max() - pd.Timedelta("2h")
    options = ("--state", "state", "--max-age", "30h", "--append", "-o", "alerts.csv", "--level", "alert")

    def run(later_by, *more, status=0, back=False):
        is_there = (feed["unit"] == "A") | (feed["timestamp"] < ends[0]) | (back & (feed["timestamp"] > ends[1]))
        rows = feed[is_there & (feed["timestamp"] <= ends[1] + pd.Timedelta(later_by))]
        return puad("score", "m.puad", write("feed.csv", rows), *options, *more, status=status).err

    assert "--forget" in run("0h", status=4)
    assert says(run("30min", "--forget", "b", status=4), "--forget", '"b"', "Closest")
    run("1h", "--forget", "B")
    assert "warning" not in run("90min")  # its old rows are still in the file
    assert sorted(pd.read_csv("alerts.csv").query("kind == 'fault'")["entity"]) == ["A", "B"]
    run("2h", back=True)
    assert '"B"' in run("2h", "--max-age", "1s", "--flush", status=4, back=True)
