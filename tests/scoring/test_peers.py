"""`--peers`: like machines under one sky, each judged against the others at the same moment."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from plants import at, during
from sharing import shared
from support import puad, refusal, says, shell, write

import pumacli
from pumacli.core.table import PEERS
from pumacli.windows.features.peers import median_of_others

GRID = ("--window", "1h", "--bag", "1d", "--entity", "unit")
TRAINING_DAYS = 21


def fleet(days=TRAINING_DAYS + 7, machines=5, one_sky=True):
    """Panels that differ a little, in time order. Watts and temp follow the weather, and bearing its own load."""
    rng, time = np.random.default_rng(0), pd.date_range(at(0), periods=days * 48, freq="30min")
    daylight = np.clip(np.sin(np.pi * (time.hour + time.minute / 60 - 6) / 12), 0, 1).to_numpy()

    def noise(spread):
        return rng.normal(0, spread, len(time))

    def wandering():
        return 6 * pd.Series(np.r_[0, noise(1)]).ewm(alpha=0.05, adjust=False).mean().to_numpy()[1:]

    skies, frames = [(wandering(), wandering()) for _ in range(machines)], []
    for number in range(machines):
        (clouds, air), load = skies[0 if one_sky else number], 50 + 10 * wandering()
        sensors = {
            "watts": (280 + 2 * number) * daylight * (0.6 + 0.3 * np.tanh(clouds)) * (1 + noise(0.02)) + noise(0.5),
            "temp": 15 + number / 2 + 4 * air + noise(0.2),
            "load": load,
            "bearing": 40 + load / 2 + noise(0.4),
        }
        frames.append(
            pd.DataFrame({"timestamp": time, "unit": f"P{number}", **sensors}).round(dict.fromkeys(sensors, 2))
        )
    return pd.concat(frames).sort_values("timestamp", kind="stable", ignore_index=True)


def split(frame, day=TRAINING_DAYS):
    return frame[frame["timestamp"] < at(day)], frame[frame["timestamp"] >= at(day)]


def weakened(frame, unit="P1"):
    is_weak = during(frame, TRAINING_DAYS + 3, 48) & (frame["unit"] == unit)
    return frame.assign(watts=frame["watts"] * np.where(is_weak, 0.7, 1))


@shared
def model_of(machines=5, **options):
    past, _ = split(fleet(machines=machines))
    return pumacli.train(past, **{"window": "1h", "bag": "1d", "entity": "unit", "peers": True} | options)


@pytest.fixture
def model():
    pumacli.save_model(model_of(), "m.puad")
    return "m.puad"


@pytest.fixture
def week():
    return split(weakened(fleet()))[1]


def told(model, frame, **options):
    alerts = pumacli.score(model, frame, level="alert", **options)
    return {(alert.entity, " ".join(alert.sensors.split()[:2])) for alert in alerts.itertuples()}


def assert_same(*parts, whole):
    got, whole = (
        frame.sort_values(["entity", "start"], ignore_index=True)[["entity", "start", "instance_prob", "status"]]
        for frame in (pd.concat(filter(len, parts)), whole)
    )
    pd.testing.assert_frame_equal(got, whole, rtol=1e-5)


def test_the_median_of_the_others_by_hand():
    start = np.array([1, 0, 0, 0, 0, 1, 1, 2, 2, 2])
    values = np.array([10, 4, 1, 3, 2, 50, 11, 7, 8, np.nan])
    np.testing.assert_array_equal(median_of_others(start, values), [11, 2, 3, 2, 3, 11, 10, np.nan, np.nan, 7])


@pytest.mark.parametrize("machines", [3, 5])
def test_a_weak_machine_is_named_and_no_other(machines):
    _, week = split(weakened(fleet(machines=machines)))
    alerts = pumacli.score(model_of(machines), week, level="alert")
    is_weak = (alerts["entity"] == "P1") & alerts["sensors"].str.startswith("watts low")
    assert is_weak.any() and alerts["windows"][~is_weak].sum() <= 1  # chance gives a stray window now and then


def test_without_peers_it_hides_in_the_weather(week):
    assert ("P1", "watts low") not in told(model_of(peers=False), week)


@pytest.mark.cluster
def test_files_tables_and_workers_agree(model, week):
    whole = puad("score", model, write("week.csv", week)).frame
    files = [write(f"{unit}.csv", own) for unit, own in week.groupby("unit")]
    for name in files:
        puad("bag", name, *GRID, "-o", f"{name}.parquet")
    puad("bag", "week.csv", *GRID, "--peers", "-o", "bags.csv")
    for inputs in (files, ["bags.csv"], [f"{name}.parquet" for name in files], [*files, "--jobs", 2]):
        assert_same(puad("score", model, *inputs).frame, whole=whole)


@pytest.mark.parametrize("hold", [None, "2h"])
def test_a_state_gives_the_rows_and_alerts_of_one_run(week, hold):
    pumacli.save_model(model_of(hold=hold), "m.puad")
    cuts = [0, 3, 402, 404, 903, len(week)]  # some between two machines' readings of one moment
    for level in ("alert", "instance"):
        score = "score", "m.puad", "r.csv", "--level", level
        runs = []
        for first, last in pairwise(cuts):
            write("r.csv", week[first:last])
            runs.append(puad(*score, "--state", level, *["--flush"] * (last == len(week))))
        write("r.csv", week)
        whole = puad(*score)
        assert not any("Waiting" in run.err or "without them" in run.err for run in runs)
        if level == "alert":
            assert list(pd.concat(filter(len, (run.frame for run in runs)))["id"]) == list(whole.frame["id"]) != []
    assert_same(*(run.frame for run in runs), whole=whole.frame)


def test_a_followed_feed_agrees(model, week):
    whole = puad("score", model, write("week.csv", week)).frame
    # The rest is sent once the first rows are out, so that it comes in a batch of its own.
    feed = "head -n 404 week.csv; until [ -s out.csv ]; do sleep 0.1; done; tail -n +405 week.csv"
    assert shell(f"({feed}) | puad score {model} - --follow > out.csv").returncode == 0
    assert_same(pd.read_csv("out.csv"), whole=whole)


def with_a_late_machine(model, week, hours):
    """Two runs. The first has readings until noon, less the last hours of P4."""
    noon = TRAINING_DAYS + 3.5
    has_come = week["timestamp"] < np.where(week["unit"] == "P4", at(noon - hours / 24), at(noon))
    first = puad("score", model, write("r.csv", week[has_come]), "--state", "state")
    return first, puad("score", model, write("r.csv", week[~has_come]), "--state", "state", "--flush")


def test_a_late_machine_is_waited_for(model, week):
    first, second = with_a_late_machine(model, week, hours=6)
    assert says(first.err, "Waiting", '"P4"', "6 h") and first.frame.groupby("entity").size().nunique() == 1
    assert_same(first.frame, second.frame, whole=puad("score", model, write("week.csv", week)).frame)


def test_a_later_one_is_not_but_still_finds_its_peers(model, week):
    first, second = with_a_late_machine(model, week, hours=7)
    rows = first.frame.groupby("entity").size()
    assert '"P4" over 6 h behind' in first.err and rows["P0"] == rows["P4"] + 7
    whole = puad("score", model, write("week.csv", week)).frame
    assert_same(*(run.frame.query("entity == 'P4'") for run in (first, second)), whole=whole.query("entity == 'P4'"))


def test_a_machine_alone_raises_no_false_alerts_and_is_still_judged(model):
    whole = fleet()
    _, week = split(whole)
    for unit in ("P0", "P4"):
        alone, left_alone = week[week["unit"] == unit], whole[~whole.index.isin(week.index) | (whole["unit"] == unit)]
        run = puad("score", model, write("r.csv", alone), "--level", "alert")
        assert says(run.err, unit, "2 peers", 168) and run.frame.empty
        assert not (pumacli.score(model, left_alone, level="alert")["start"] >= at(TRAINING_DAYS)).any()
    hot = alone.assign(bearing=alone["bearing"] + 3 * during(alone, TRAINING_DAYS + 3, 12))
    assert told(model, hot) == {("P4", "bearing high")}


def test_a_machine_that_is_off_is_no_peer(model, week):
    stopped = week["unit"].isin(["P2", "P3", "P4"])
    write("stops.csv", pd.DataFrame({"start": at(0), "end": at(99), "unit": ["P2", "P3", "P4"]}))
    puad("bag", write("week.csv", week), *GRID, "-o", "bags.parquet")
    without = puad("score", model, write("two.csv", week[~stopped])).frame
    for source in ("week.csv", "bags.parquet"):
        scores = puad("score", model, source, "--exclude", "stops.csv").frame
        assert_same(scores[scores["status"] != "off"], whole=without)


def test_a_retired_sensor_takes_no_other_sensors_peers_with_it(model, week):
    assert told(model, week.drop(columns="temp"), without="temp") == {("P1", "watts low")}


def test_the_peers_are_no_sensors_and_take_no_name():
    names = {"temp": "watts__peers", "load": "peers", "bearing": "peers watts"}
    past, week = split(weakened(fleet()).rename(columns=names))
    runs = [puad("train", write("past.csv", past), *GRID, "--peers", "-o", "m.puad")]
    score = "score", "m.puad", write("week.csv", week)
    runs += [
        puad(*score, "--level", "sensor"),
        puad(*score, "--explain", "--report", "report.html"),
        puad(*score, "--level", "alert", "--state", "state"),
        puad("status", "state"),
        puad("info", "m.puad"),
        puad("info", "m.puad", "--json"),
    ]
    assert set(runs[1].frame["sensor"]) == {"watts", *names.values()} == set(pumacli.load_model("m.puad").peers)
    assert set(runs[2].frame["status"]) == {"ok", "warmup"} and "against peers" in runs[5].out
    said = "".join(run.out + run.err for run in runs) + Path("report.html").read_text("utf-8")
    assert not any(f"{mark}watts" in said for mark in (PEERS, json.dumps(PEERS)[1:-1], repr(PEERS)[1:-1]))


def test_counters_angles_and_context_have_no_peers():
    past, _ = split(fleet())
    past = past.assign(meter=past.groupby("unit")["load"].cumsum(), wind_direction=past["temp"] * 40 % 360)
    model = pumacli.train(past, window="1h", bag="1d", entity="unit", peers=True, context="load")
    assert model.peers == ["bearing", "temp", "watts"]


def test_it_travels_from_the_bag_table_through_updates_and_backtests():
    write("all.csv", weakened(fleet()))
    write("past.csv", split(fleet())[0])
    puad("bag", "past.csv", *GRID, "--peers", "-o", "with.parquet")
    puad("bag", "past.csv", *GRID, "-o", "without.parquet")
    puad("train", "with.parquet", "-o", "m.puad")
    puad("train", "without.parquet", "--peers", "-o", "asked.puad")
    assert Path("m.puad").read_bytes() == Path("asked.puad").read_bytes()
    assert "against its peers" in puad("train", "all.csv", "--update", "-o", "m.puad").err

    write("truth.csv", pd.DataFrame({"start": [at(24.35)], "end": [at(24.65)], "unit": ["P1"]}))
    table = pumacli.bag("all.csv", "1h", "1d", entity="unit", peers=True, truth="truth.csv")
    assert pumacli.backtest(table, retrain="21d")["instance"]["roc_auc"] > 0.9
    assert pumacli.cross_validate(table, "novelty", folds=2)["instance"]["roc_auc"] > 0.9


@pytest.mark.parametrize("one_sky", [True, False])
def test_train_suggests_it_where_more_than_the_time_of_day_is_shared(one_sky):
    past, _ = split(fleet(one_sky=one_sky))
    said = puad("train", write("past.csv", past.assign(hall=np.sin(past["timestamp"].dt.day))), *GRID, "-o", "m").err
    assert ('together in "temp", "watts", beyond' in said) == ("train with --peers" in said) == one_sky


def test_it_needs_a_fleet():
    write("two.csv", fleet(days=4, machines=2))
    assert "Give --entity" in refusal("bag", "two.csv", *GRID[:4], "--peers", status=2)
    assert "has 2 machines" in refusal("bag", "two.csv", *GRID, "--peers")
    puad("bag", "two.csv", *GRID, "-o", "bags.csv")
    assert "bags.csv has 2 machines" in refusal("train", "bags.csv", "--peers", "-o", "m.puad")
    write("bare.csv", pd.read_csv("bags.csv").drop(columns="recipe"))
    assert "raw readings" in refusal("train", "bare.csv", "--peers", "-o", "m.puad")


def test_a_method_without_views_says_that_it_goes_without():
    write("r.csv", fleet(days=4))
    assert "--peers has no effect" in puad("train", "r.csv", *GRID, "--peers", "--method", "ecod", "-o", "m.puad").err
