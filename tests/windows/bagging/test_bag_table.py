"""Features, labels and status in the bag table."""

import numpy as np
import pandas as pd
import pytest
from support import CLEAN, GRID, bagged, puad, pump_readings, refusal, write

import pumacli


def test_features_match_pandas():
    frame = pump_readings(600).drop(index=range(200, 212))
    table = bagged(write("r.csv", frame)).set_index("start")
    windows = frame.set_index("timestamp")["flow"].resample("5min")
    own = {"mean": windows.mean(), "std": windows.std(ddof=0), "min": windows.min(), "max": windows.max()}
    own["change"] = own["mean"].diff()
    own |= {f"{name}_rel": values - values.shift().rolling(6, min_periods=1).median() for name, values in own.items()}
    for name, values in own.items():
        np.testing.assert_allclose(table[f"flow__{name}"], values[windows.count() > 0], atol=1e-9)


def test_a_large_level_costs_no_digits_and_a_constant_is_exact():
    frame = pump_readings(10).assign(pressure=1e9 + np.arange(10) / 8, flow=0.1)
    table = bagged(write("r.csv", frame))
    assert table["pressure__std"][0] == pytest.approx(np.arange(5).std() / 8, rel=1e-12)
    assert list(table["flow__mean"]) == [0.1, 0.1] and list(table["flow__std"]) == [0, 0]


def test_csv_keeps_every_digit_and_the_recipe(tmp_path):
    for name in ("bags.csv", "bags.parquet", "bags.jsonl"):
        puad("bag", CLEAN, *GRID, "-o", name)
        puad("train", name, "-o", f"{name}.puad")
    text, exact = pd.read_csv("bags.csv", engine="pyarrow"), pd.read_parquet("bags.parquet")
    assert list(text)[:6] == ["bag", "start", "end", "label", "readings", "status"] and list(text)[-1] == "recipe"
    assert list(text["recipe"].notna()) == [True] + [False] * 11
    np.testing.assert_array_equal(text.iloc[:, 6:-1], exact.iloc[:, 6:])
    assert len({path.read_bytes() for path in tmp_path.glob("*.puad")}) == 1


def test_status():
    frame = pump_readings(100).drop(index=[31, 32, 33])
    frame.loc[40:44, "flow"] = np.nan
    frame.loc[60:79, ["pressure", "temperature", "flow"]] = 1.0
    frame.loc[92, "flow"] = 0.0
    status = bagged(write("r.csv", frame), "--off", "flow<0.5")["status"]
    odd = {
        0: "warmup",
        1: "warmup",
        2: "warmup",
        6: "partial",
        8: "missing_sensor",
        14: "frozen",
        15: "frozen",
        18: "off",
    }
    assert dict(status[status != "ok"]) == odd


def test_labels_and_truth_from_columns():
    frame = pump_readings(30).assign(noticed=np.arange(30) == 2, broken=(np.arange(30) == 21).astype(int))
    table = bagged(write("r.csv", frame), "--label-column", "noticed", "--truth-column", "broken")
    assert list(table["label"]) == [1, 1, 1, 0, 0, 0] and list(table["truth"]) == [0, 0, 0, 0, 1, 0]
    assert not table.filter(regex="noticed|broken").size
    assert "neither 0 nor 1" in refusal("bag", "r.csv", *GRID, "--label-column", "flow")


def test_a_held_value_weighs_as_long_as_it_stood_and_expires():
    write("r.csv", "time,tag,value\n2025-03-18 00:00,a,10\n2025-03-18 00:04,a,20\n2025-03-18 00:30,a,30\n")
    table = bagged("r.csv", "--hold", "10min")
    assert list(table["start"].str[14:16]) == ["00", "05", "10", "30"]
    assert list(table["a__mean"]) == pytest.approx([12, 20, 20, 30]) and table["a__std"][0] == pytest.approx(4)


def test_time_off_is_the_same_whenever_it_is_applied():
    frame = pump_readings(900)
    frame.loc[300:400, "flow"] = 0
    stop = pd.DataFrame({"start": [frame["timestamp"][600]], "end": [frame["timestamp"][650]]})
    early = pumacli.train(pumacli.bag(frame, "5min", "15min", off="flow<50", exclude=stop))
    late = pumacli.train(pumacli.bag(frame, "5min", "15min"), off="flow<50", exclude=stop)
    assert early.training.instances == 180 - 21 - 10
    scores = pumacli.score(late, frame)
    pd.testing.assert_frame_equal(scores, pumacli.score(early, frame))
    pd.testing.assert_frame_equal(
        scores, pumacli.score(late, pumacli.bag(frame, "5min", "15min")).drop(columns="label")
    )
    assert (
        list(scores.index[scores["instance_prob"].isna()])
        == list(scores.index[scores["status"] == "off"])
        == [*range(60, 81)]
    )


@pytest.mark.parametrize("rule", ["__import__('os').system('true')", "flow<", "flow<1+1"])
def test_an_off_rule_is_no_code(rule):
    assert "not a rule" in refusal("bag", CLEAN, *GRID, "--off", rule, status=2)


def test_off_rules_combine():
    off = bagged(CLEAN, "--off", "flow > 0 and temperature<61.05 or pressure >= 99")["status"] == "off"
    assert list(off) == [True] + [False] * 11


def test_a_machine_that_seldom_runs_warms_up():
    frame = pump_readings(600).assign(running=lambda f: (f.index % 25 < 10).astype(int))
    assert list(bagged(write("r.csv", frame), "--off", "running=0")["status"].value_counts()) == [72, 46, 2]


def test_jitter_and_dropped_rows(clean):
    clean["timestamp"] += pd.to_timedelta(np.random.default_rng(0).integers(0, 2000, 60), unit="ms")
    table = bagged(write("r.csv", clean.drop(index=[0, 7, 8])))
    assert list(table["start"]) == list(bagged(CLEAN)["start"]) and list(table["readings"]) == [4, 3] + [5] * 10


@pytest.mark.parametrize(("year", "counts"), [(2025, "4 of 4 bags"), (2024, "0 of 4 bags")])
def test_a_log_that_flags_everything_or_nothing(year, counts):
    error = refusal(
        "bag", CLEAN, *GRID, "--events", write("log.csv", f"start,end\n{year}-03-18 00:00,{year}-03-19 00:00\n")
    )
    assert (
        counts in error and f"{year}-03-19 00:00:00" in error and "2025-03-18 11:30:00 to 2025-03-18 12:30:00" in error
    )
