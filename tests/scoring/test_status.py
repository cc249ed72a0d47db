"""`puad status`: what stands now."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from plants import GRID, TRAINING_DAYS, at, history, model_of, plant, with_fault, with_stop
from support import not_on_windows, puad, refusal, says, write

import pumacli

COLUMNS = "asset entity sensor state since id kind severity reading expected trend_per_day days_to_limit last_reading"


def scored(frame, state="pump.state", model=None):
    return pumacli.score(model or model_of(), frame, state=state, level="alert", announce="start")


def hot(days=8, by=15):
    return with_fault(plant(days), "bearing", 15, 24 * 30, by)


def test_a_fault_is_an_alert_then_stands_and_goes_when_it_is_mended():
    frame = with_fault(plant(12), "bearing", 15, 24 * 8, 15)
    [told], rows = scored(frame[frame["timestamp"] < at(15.5)])["id"], []
    for day in (15.6, 22, 26):
        assert not len(scored(frame[frame["timestamp"] < at(day)]))
        rows += pumacli.status("pump.state").itertuples()
    assert [row.state for row in rows] == ["alert", "standing", "ok"]
    for row in rows[:2]:
        assert (row.asset, row.sensor, row.since, row.id, row.kind) == ("pump", "bearing", at(15), told, "fault")
        assert row.reading - row.expected == pytest.approx(15, abs=1) and np.isnan(row.trend_per_day)


def test_a_finding_that_is_clearing_says_so_and_its_word_goes_by_its_numbers():
    frame = with_fault(with_fault(plant(4), "bearing", 15, 48, -15), "bearing", 17, 24, 0.5)
    assert scored(frame[frame["timestamp"] < at(17.1)])["sensors"][0].startswith("bearing low")
    [row] = pumacli.status("pump.state").itertuples()
    assert row.reading > row.expected and (row.state, row.symptom) == ("clearing", "high")


def test_the_summary_of_a_quiet_run_says_that_something_stands():
    pumacli.save_model(model_of(), "m.puad")
    puad("score", "m.puad", write("r.csv", hot()[:800]), "--state", "s")
    assert says(puad("score", "m.puad", write("r.csv", hot()), "--state", "s").err, "no alert", "1 standing")


def test_wear_has_its_trend_and_the_days_to_its_limit():
    model = pumacli.train(history(), limit="vibration>6")
    frame = with_fault(plant(20), "vibration", 14, 24 * 20, lambda values: values + np.arange(len(values)) / 1440)
    assert 2 <= len(scored(frame, model=model).query("sensors.str.startswith('vibration')")) <= 5
    [row] = pumacli.status("pump.state").itertuples()
    assert (row.trend_per_day, row.days_to_limit) == pytest.approx((0.1, 10), rel=0.15)


def test_many_states_come_worst_first_and_nothing_is_changed():
    scored(plant(8), "sound"), scored(hot(by=4), "warm"), scored(hot(by=40), "hot")
    scored(with_fault(plant(8), "flow", 20, 99, np.nan), "blind")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    rows = puad("status", *sorted(before), "--fail-on-alert", status=3).frame
    assert list(rows)[:13] == COLUMNS.split() and before == {path: path.read_bytes() for path in Path().iterdir()}
    assert list(rows["asset"]) == ["hot", "blind", "warm", "sound"]
    assert list(rows["severity"][:3]) == ["high", "medium", "low"] and rows["kind"][1] == "missing"
    puad("status", "sound", "--fail-on-alert")


def test_a_machine_that_stops_reporting_is_silent_and_one_that_rests_is_off():
    past = pd.concat(plant(TRAINING_DAYS, 0, seed).assign(unit=name) for seed, name in enumerate("abc"))
    model = pumacli.train(pumacli.bag(past, *GRID, entity="unit", off="load<5"))
    later = [plant(3), plant(1, seed=2), with_stop(plant(3, seed=3), 14.1, 99)]
    scored(pd.concat(frame.assign(unit=name) for frame, name in zip(later, "abc", strict=True)), model=model)
    rows = pumacli.status("pump.state").set_index("entity")
    assert dict(rows["state"]) == {"b": "silent", "a": "ok", "c": "off"} and rows.index[0] == "b"
    assert rows["since"]["b"] == rows["last_reading"]["b"] == later[1]["timestamp"].max()
    stale = puad("status", "pump.state", "--max-age", "1d", "--fail-on-alert", status=4)
    assert set(stale.frame["state"]) == {"silent"} and "stale data" in stale.err


@not_on_windows(reason="no file there has a quote in its name")
def test_each_format_tells_the_same_and_keeps_names_as_text():
    scored(hot(), name := '=a"b')
    [row] = map(json.loads, puad("status", name, "--format", "jsonl").out.splitlines())
    assert row["asset"] == name and puad("status", name).frame["reading"][0] == pytest.approx(row["reading"])
    labels = r'{asset="=a\"b",entity="",sensor="bearing",kind="fault"}'
    assert f"puad_finding_reading{labels} {row['reading']}\n" in puad("status", name, "--format", "prometheus").out
    header, line = puad("status", name, "--format", "table").out.splitlines()
    assert header.split()[-1] == "data_age" and "standing" in line and f"{row['reading']:.5g}" in line


def test_states_in_several_zones_keep_their_clocks():
    scored(plant(1), "naive")
    pumacli.score(model_of(), plant(1), state="zoned", tz="Asia/Tokyo")
    rows = puad("status", "naive", "zoned").frame.set_index("asset")["last_reading"]
    assert dict(rows) == {"naive": "2025-02-17T23:50:00", "zoned": "2025-02-17T23:50:00+09:00"}


def test_what_is_no_state_is_refused():
    scored(plant(1), "good"), pumacli.save_model(model_of(), "m.puad")
    assert "does not exist" in refusal("status", "good", "other")
    assert "model file" in refusal("status", "m.puad")
    assert "cut short" in refusal("status", write("cut", Path("good").read_bytes()[:-9]))
    assert "no state" in refusal("status", status=2) and "xml" in refusal("status", "good", "--format", "xml", status=2)


def test_a_frozen_sensor_is_as_severe_as_its_alert():
    [alert] = scored(with_fault(plant(3), "bearing", 16, 24, lambda values: values.iloc[0] - 3)).itertuples()
    [row] = pumacli.status("pump.state").itertuples()
    assert (row.kind, row.severity) == ("frozen", "medium") and row.id == alert.id
