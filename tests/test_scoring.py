"""Episodes, reasons and data health."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import CLEAN, GRID, QUICK, SAMPLE, planted_bags, puad, pump_readings, refusal, write

import pumacli
from pumacli.scoring.options import LEVELS
from pumacli.scoring.rows import score_excerpt


def with_faults(*stretches, rows=300):
    frame = pump_readings(rows, seed=5)
    for first, last, sensor, size in stretches:
        frame.loc[first:last, sensor] += size
    return write("r.csv", frame)


def test_raw_readings_and_their_bag_table_score_alike(pump_model):
    week = pd.read_csv(SAMPLE / "week.csv").drop(index=range(900, 1100))
    week.loc[2000:2400, "flow"] = 200.0
    table = puad("bag", write("week.csv", week), "--window", "30min", "--bag", "4h", "--offset", "6h").out
    for level in ("instance", "bag", "alert"):
        raw, tabled = (
            puad("score", pump_model, source, "--level", level, stdin=table).frame for source in ("week.csv", "-")
        )
        pd.testing.assert_frame_equal(tabled.drop(columns="label", errors="ignore"), raw, rtol=1e-9)
    assert set(puad("score", pump_model, "week.csv").frame["status"]) >= {"ok", "warmup", "frozen", "no_data"}


def test_bag_rows(hour_model):
    windows = puad("score", hour_model, CLEAN, "--bags-out", "bags.csv").frame
    bags = pd.read_csv("bags.csv")
    pd.testing.assert_frame_equal(bags, puad("score", hour_model, CLEAN, "--level", "bag").frame)
    assert list(bags["bag_prob"]) == list(windows["bag_prob"][::3]) and list(bags["end"]) == list(windows["end"][2::3])


def test_a_table_without_times_keeps_its_order():
    model, rows = pumacli.train(planted_bags(), "novelty"), planted_bags(20, seed=1)
    shuffled = rows.sample(frac=1, random_state=0)
    expected = pumacli.score(model, rows).loc[shuffled.index].reset_index(drop=True)
    pd.testing.assert_frame_equal(pumacli.score(model, shuffled), expected)


def test_a_table_on_another_grid_is_refused(hour_model):
    assert "10min windows" in refusal(
        "score", hour_model, stdin=puad("bag", CLEAN, "--window", "10min", "--bag", "1h").out
    )


def test_episodes_their_length_and_their_gaps(hour_model):
    with_faults((100, 104, "flow", -300), (160, 164, "pressure", 1))

    def episodes(*flags):
        return puad("score", hour_model, "r.csv", "--level", "alert", "--threshold", 0.9, *flags).frame

    found = episodes()
    assert list(found)[:4] == ["start", "end", "peak_prob", "sensors"] and list(found["start"].str[11:16]) == [
        "01:40",
        "02:40",
    ]
    assert [text.split()[:2] for text in found["sensors"]] == [["flow", "low"], ["pressure", "high"]]
    assert list(episodes("--bridge", "1h")["end"]) == [found["end"][1]]
    assert len(episodes("--min-length", "30min")) == 0
    run = puad("score", hour_model, "r.csv", "--threshold", 0.9, "--fail-on-alert", "-q", "-o", "s.csv", status=3)
    assert "flow low" in run.err and Path("s.csv").exists()


@pytest.mark.parametrize("method", ["auto", "puma", "rf", "iforest", "nnpu"])
def test_any_method_gives_reasons(method):
    model = pumacli.train(planted_bags(), method, prior=0.075, **QUICK.get(method, {}))
    scores = pumacli.score(model, planted_bags(seed=1), explain=True)
    assert list(scores["sensors"] != "") == list(scores["alert"] == 1)
    assert scores["sensors"][(scores["truth"] == 1) & (scores["alert"] == 1)].str.match("a high|b low").mean() > 0.8


def test_a_dead_feed_exits_4_and_still_writes(hour_model):
    assert (
        "stale" in puad("score", hour_model, CLEAN, "--max-age", "26h", "--fail-on-alert", "-o", "s.csv", status=4).err
    )
    assert len(pd.read_csv("s.csv")) == 12
    puad(
        "score",
        hour_model,
        write("now.csv", pump_readings(30, start=pd.Timestamp.now().floor("h"))),
        "--max-age",
        "26h",
    )
    header = "timestamp,pressure,temperature,flow\n"
    for content in ("", header, header + "2025-03-18 11:30,,,\n"):
        run = puad("score", hour_model, write("dead.csv", content), "--quiet", status=4)
        assert "nothing to score" in run.err and "instance_prob" in run.frame and not len(run.frame)


def test_drift_is_a_warning(hour_model):
    assert "retrain" not in puad("score", hour_model, with_faults((100, 130, "temperature", 9)), "-q").err
    assert '"temperature" drifted' in puad("score", hour_model, with_faults((0, 300, "temperature", 9)), "-q").err


def test_excluded_time_never_alerts(hour_model):
    write("stop.csv", "start,end\n2025-03-18 01:40,2025-03-18 02:00\n")
    scores = puad(
        "score", hour_model, with_faults((100, 119, "flow", -1250)), "--exclude", "stop.csv", "--threshold", 0.99
    ).frame
    assert list(scores.index[scores["status"] == "off"]) == [20, 21, 22, 23] and scores["alert"].sum() == 0


def test_formats(hour_model):
    expected = puad("score", hour_model, CLEAN).frame
    records = [json.loads(line) for line in puad("score", hour_model, CLEAN, "--format", "jsonl").out.splitlines()]
    pd.testing.assert_frame_equal(pd.DataFrame(records), expected)
    puad("score", hour_model, CLEAN, "-o", "s.parquet")
    np.testing.assert_allclose(pd.read_parquet("s.parquet")["instance_prob"], expected["instance_prob"], rtol=1e-14)
    assert pd.read_fwf(io.StringIO(puad("score", hour_model, CLEAN, "--format", "table").out)).shape == expected.shape
    assert ".parquet" in refusal("score", hour_model, CLEAN, "-o", "s.xlsx", status=2)


def test_names_stay_text():
    odd = {"flow": "=A1+B2", "pressure": "[bold]p[/min] \x1b[31m", "temperature": 'a,"b"'}
    frame = pump_readings(600).rename(columns=odd).assign(line="-north")
    bags = puad("bag", write("r.csv", frame), *GRID, "--entity", "line").out
    assert ",'=A1+B2__mean," in bags and "\n'-north," in bags
    puad("train", "-o", "m.puad", stdin=bags)
    assert puad("info", "m.puad", "--json").json["machines"] == ["-north"]
    shown = puad("info", "m.puad").out
    assert "=A1+B2, [bold]p[/min] \\x1b[31m" in shown and "\x1b" not in shown
    assert set(puad("score", "m.puad", "r.csv").frame["entity"]) == {"'-north"}


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_table_scored_in_pieces_gives_what_it_gives_whole(form, monkeypatch):
    frames = [pump_readings(900, seed=seed).assign(pump=f"P{seed}") for seed in range(2)]
    puad(
        "train", "-o", "m.puad", stdin=puad("bag", write("past.csv", pd.concat(frames)), *GRID, "--entity", "pump").out
    )
    for frame in frames:
        frame.loc[200:330, "flow"] = 900.0
        frame.loc[860:, "pressure"] += 1
    write("r.csv", pd.concat(frames).drop(index=range(400, 520)))
    puad("bag", "r.csv", *GRID, "--entity", "pump", "-o", f"bags.{form}")

    def at_every_level():
        return [puad("score", "m.puad", f"bags.{form}", "--level", level).frame for level in LEVELS]

    whole, sizes = at_every_level(), []
    monkeypatch.setattr("pumacli.scoring.table_feed.PIECE_CELLS", 200)
    monkeypatch.setattr("pumacli.io.formats.BLOCK_CELLS", 300)
    monkeypatch.setattr("pumacli.io.formats.BLOCK_BYTES", 4000)
    monkeypatch.setattr(
        "pumacli.scoring.session.score_excerpt",
        lambda model, excerpt: sizes.append(len(excerpt.table)) or score_excerpt(model, excerpt),
    )
    for in_pieces, expected in zip(at_every_level(), whole, strict=True):
        pd.testing.assert_frame_equal(in_pieces, expected, rtol=1e-9)
    assert max(sizes) < 30 and {"frozen", "no_data"} <= set(whole[0]["status"]) and len(whole[2]) >= 4


def test_a_table_of_nothing_but_features():
    table = planted_bags().rename(columns={"a": "self"})
    model = pumacli.train(table, "ecod")
    bare = pumacli.score(model, table[["self", "b", "c", "d"]])
    assert list(bare["instance_prob"]) == list(pumacli.score(model, table)["instance_prob"])


def test_a_table_with_starts_alone_keeps_them():
    table = planted_bags(40).assign(start=pd.date_range("2025-03-18", periods=160, freq="10min")).drop(index=[7, 8])
    scores = pumacli.score(pumacli.train(table, "ecod"), table)
    assert list(scores["start"]) == list(table["start"]) and set(scores["end"] - scores["start"]) == {
        pd.Timedelta("10min")
    }


def test_an_edited_status_column_is_left_out_with_a_warning(hour_model):
    table = puad("bag", write("my plant/the hour.csv", CLEAN.read_bytes()), *GRID).out.replace(",ok,", ",fine,", 1)
    assert 'warning: standard input: its "status"' in puad("score", hour_model, "-q", stdin=table).err
