"""`score --level sensor`: each sensor's reading beside what was expected of it."""

import itertools
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from plants import GRID, TRAINING_DAYS, at, busy_plant, during, model_of, plant, windows_in, with_fault
from sharing import shared
from support import CLEAN, DATA, planted_bags, puad, write

import pumacli

VALUES = ["reading", "expected", "low", "high", "deviation"]
COLUMNS = ["start", "end", "sensor", *VALUES, "view"]
SENSORS = ["bearing", "flow", "load", "power", "vibration"]
HOT, OFF = (TRAINING_DAYS + 1.25, 3), (TRAINING_DAYS + 3, 6)  # a day, and hours


def expected_of(model, readings, **options):
    return pumacli.score(model, readings, level="sensor", **options)


def window_means(readings):
    return readings.set_index("timestamp").resample(GRID[0]).mean().stack()


def by_window(rows):
    return rows.set_index(["start", "sensor"])


def saved(model):
    pumacli.save_model(model, "m.puad")
    return "m.puad"


def assert_same(rows, expected):
    """Runs in pieces take the machines in turns."""
    rows, expected = (
        frame.astype({"start": "datetime64[us]", "end": "datetime64[us]"})
        .assign(view=frame["view"].fillna(""))
        .sort_values([*frame.filter(["entity"]), "start"], kind="stable", ignore_index=True)
        for frame in (rows, expected)
    )
    assert len(rows) > 0
    pd.testing.assert_frame_equal(rows, expected, check_dtype=False, rtol=1e-5, atol=1e-5)


def two_machines(days, first, seed):
    def machine(name, seed):
        frame = plant(days, first, seed)[["timestamp", "load", "bearing", "flow"]]
        return frame.join(busy_plant(days, first, seed)[["meter", "oil", "wind_direction"]]).assign(unit=name)

    return pd.concat([machine("007", seed), machine("b", seed + 10)]).sort_values("timestamp", ignore_index=True)


@shared
def fleet_model():
    return pumacli.train(pumacli.bag(two_machines(TRAINING_DAYS, 0, seed=0), *GRID, entity="unit", off="load<1"))


@cache
def weeks():
    """They outlast what a state holds, and have a fault, time off, a gap and a meter's reset."""
    frame = with_fault(two_machines(30, TRAINING_DAYS, seed=1), "bearing", *HOT, 5)
    frame = with_fault(frame, "load", *OFF, lambda load: 0)
    frame = with_fault(frame, "meter", TRAINING_DAYS + 20, 999, lambda meter: meter - meter.min())
    return frame[~during(frame, TRAINING_DAYS + 6, 30)]


@cache
def whole():
    return expected_of(fleet_model(), weeks())


def test_a_hot_bearing_is_held_against_what_its_load_implies():
    readings = with_fault(plant(4), "bearing", *HOT, 5)
    rows, means = expected_of(model_of(), readings), window_means(readings)
    assert list(rows) == COLUMNS and list(rows["sensor"]) == 4 * 48 * SENSORS
    assert_allclose(rows["reading"], means[by_window(rows).index])
    assert_allclose(rows["deviation"], 6 * (rows["reading"] - rows["expected"]) / (rows["high"] - rows["low"]))
    assert_allclose(rows["expected"], (rows["low"] + rows["high"]) / 2)
    hot = windows_in(rows, *HOT).query("sensor == 'bearing'")
    assert_allclose(hot["expected"], 40 + 0.5 * means[:, "load"][hot["start"]], atol=1)
    assert (hot["reading"] > hot["high"]).all() and set(hot["view"]) == {"before"}
    before = rows[rows["start"] < at(HOT[0])]
    assert before["reading"].between(before["low"], before["high"]).mean() > 0.97


def test_a_reason_quotes_the_same_numbers():
    readings = with_fault(plant(4), "bearing", *HOT, 5)
    told = windows_in(pumacli.score(model_of(), readings, explain=True), *HOT)["reason"]
    quoted = told.str.extract(r"bearing high: ([\d.]+) against ([\d.]+) expected").astype(float)
    hot = windows_in(expected_of(model_of(), readings), *HOT).query("sensor == 'bearing'")
    assert_allclose(quoted, hot[["reading", "expected"]], atol=0.051)


@pytest.mark.parametrize("output", ["rows.csv", "rows.parquet", "rows.jsonl"])
def test_the_command_writes_what_python_returns(output):
    puad("score", saved(fleet_model()), write("r.csv", weeks()[:2000]), "--level", "sensor", "-o", output)
    read = {
        "rows.csv": lambda: pd.read_csv(output, dtype={"entity": str}),
        "rows.parquet": lambda: pd.read_parquet(output),
        "rows.jsonl": lambda: pd.read_json(output, lines=True, dtype={"entity": str}),
    }[output]()
    assert list(read) == ["entity", *COLUMNS]
    assert_same(read, expected_of(fleet_model(), weeks()[:2000]))


def test_a_bag_table_gives_the_rows_of_its_readings():
    assert_same(expected_of(fleet_model(), pumacli.bag(weeks(), *GRID, entity="unit", off="load<1")), whole())


def test_runs_in_pieces_equal_one_run():
    score = "score", saved(fleet_model()), "r.csv", "--level", "sensor", "--state", "state", "--append", "-o", "out.csv"
    for share in (0.003, 0.106, 0.107, 0.4, 0.75, 0.9, 1):
        write("r.csv", weeks()[: int(share * len(weeks()))])
        puad(*score, *["--flush"] * (share == 1))
    assert fleet_model().history < 0.75 * 30 * 48
    assert_same(pd.read_csv("out.csv", dtype={"entity": str}), whole())


def test_a_followed_feed_equals_one_run(monkeypatch):
    text = weeks().to_csv(index=False).encode()
    edges = [int(share * len(text)) for share in (0, 0.0001, 0.106, 0.107, 0.8, 1)]
    monkeypatch.setattr(
        "pumacli.scoring.feeds.follow.arrivals", lambda _: (text[a:b] for a, b in itertools.pairwise(edges))
    )
    assert_same(puad("score", saved(fleet_model()), "-", "--follow", "--level", "sensor").frame, whole())


def test_time_off_has_only_readings_and_a_gap_has_no_rows():
    off = windows_in(whole(), *OFF)
    assert len(off) == 2 * 12 * 6 and off[VALUES[1:]].isna().all(axis=None) and set(off["view"].fillna("")) == {""}
    assert set(off.query("sensor == 'load'")["reading"]) == {0}
    assert off.query("sensor == 'meter'")["reading"].isna().all()  # its count is no rate
    assert windows_in(whole(), TRAINING_DAYS + 6, 30).empty


def test_a_counter_gives_its_rate_and_an_angle_only_its_reading():
    readings = busy_plant(2)
    rows, means = expected_of(model_of(busy_plant), readings), window_means(readings)
    meter, vane = (rows[rows["sensor"] == sensor] for sensor in ("meter", "wind_direction"))
    assert meter["reading"][:3].isna().all()  # it may have begun late in its first window, as after any silence
    assert_allclose(meter["reading"][3:], means[:, "meter"].diff()[3:])
    assert (meter["reading"] / meter["expected"])[3:].between(0.8, 1.2).all()
    assert vane["reading"].between(0, 360).all() and vane[VALUES[1:]].isna().all(axis=None)


@pytest.mark.parametrize("method", ["auto", "ecod"])
def test_a_steady_sensor_shows_what_it_read_in_a_band_that_allows_a_last_digit(method):
    """It is scored as if it stood at 50.05."""
    past = plant(TRAINING_DAYS, first=0).assign(setpoint=lambda frame: 50 + 0.1 * (frame.index % 7 == 0))
    readings = with_fault(with_fault(plant(2).assign(setpoint=50), "setpoint", *HOT, 1), "setpoint", HOT[0] - 1, 3, 0.2)
    rows = expected_of(pumacli.train(pumacli.bag(past, *GRID), method), readings).query("sensor == 'setpoint'")
    assert_allclose(rows["reading"], window_means(readings)[:, "setpoint"])
    assert_allclose(rows["expected"], 50.05, atol=0.01)
    assert list(rows["reading"] > rows["high"]) == list(during(rows, *HOT, "start"))


def test_a_slow_sensor_keeps_its_last_reading():
    readings = busy_plant(2)
    oil = expected_of(model_of(busy_plant), readings).query("sensor == 'oil'")
    assert_allclose(oil["reading"], readings["oil"].ffill()[::3])
    assert oil[VALUES].notna().all(axis=None)


def test_a_table_without_levels_has_no_rows():
    table = planted_bags().rename(columns={name: f"{name}__std" for name in "abcd"})
    assert expected_of(pumacli.train(table, "ecod"), table).empty


def test_a_context_sensor_has_no_rows():
    assert set(expected_of(model_of(context="load"), plant(1))["sensor"]) == set(SENSORS) - {"load"}


def test_a_model_without_views_expects_the_usual_level():
    readings = with_fault(plant(2), "vibration", *HOT, 1)
    rows = expected_of(model_of(method="ecod"), readings)
    assert set(rows["view"]) == {"usual"} and (rows.groupby("sensor")["expected"].nunique() == 1).all()
    assert_allclose(rows["reading"], window_means(readings)[by_window(rows).index])
    vibration = rows.query("sensor == 'vibration'")
    assert_allclose(vibration["expected"], 3, atol=0.02)
    assert_allclose(vibration["high"] - vibration["expected"], 3 * 0.1 / np.sqrt(3), rtol=0.2)
    assert (windows_in(vibration, *HOT)["deviation"] > 10).all()


@pytest.mark.parametrize("model", sorted(DATA.glob("v1/*.puad")), ids=lambda path: path.stem)
def test_a_model_of_format_1_expects_the_usual_level(model):
    rows = puad("score", model, CLEAN, "--level", "sensor").frame
    assert len(rows) == 12 * 3 and set(rows["view"]) == {"usual"} and rows[VALUES].notna().all(axis=None)


def test_a_run_with_nothing_new_writes_the_header():
    score = "score", saved(fleet_model()), write("r.csv", weeks()[:100]), "--level", "sensor", "--state", "state"
    header = puad(*score).out.splitlines()[0]
    assert header == ",".join(["entity", *COLUMNS])
    assert puad(*score, status=4).out.splitlines() == [header]
    puad(*score, "-o", "none.parquet", status=4)
    assert list(pd.read_parquet("none.parquet")) == header.split(",")


def test_a_table_without_times_numbers_its_rows(monkeypatch):
    monkeypatch.setattr("pumacli.scoring.feeds.tables.BATCH_CELLS", 100)
    table = planted_bags().sample(frac=1, random_state=0)
    rows = puad("score", saved(pumacli.train(table, "ecod")), write("t.csv", table), "--level", "sensor").frame
    assert list(rows) == ["row", "sensor", *VALUES, "view"]
    wide = rows.pivot(index="row", columns="sensor", values="reading")
    assert list(wide.index) == list(range(1, len(table) + 1))
    assert_allclose(wide, table[list("abcd")])


def test_a_name_like_a_formula_stays_text():
    names = {"bearing": "=A1+B2", "flow": 'flow, "net"', "load": "Öl__mean"}
    model = pumacli.train(pumacli.bag(plant(4, first=0).rename(columns=names), *GRID))
    puad("score", saved(model), write("r.csv", plant(1).rename(columns=names)), "--level", "sensor", "-o", "out.csv")
    assert set(pd.read_csv("out.csv")["sensor"]) == {"'=A1+B2", 'flow, "net"', "Öl__mean", "power", "vibration"}
    assert ",=A1" not in Path("out.csv").read_text("utf-8")
