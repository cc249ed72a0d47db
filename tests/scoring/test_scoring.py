"""The rows that `score` writes, from readings and from tables."""

import io
import itertools
import json

import numpy as np
import pandas as pd
from support import (
    CLEAN,
    GRID,
    SAMPLE,
    planted_bags,
    puad,
    pump_readings,
    refusal,
    scores_of,
    write,
)

import pumacli
from pumacli.model.scored import score_batch
from pumacli.scoring.options import LEVELS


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
    expected = pumacli.score(model, rows).loc[shuffled.index]
    pd.testing.assert_frame_equal(pumacli.score(model, shuffled), expected)


def test_a_table_on_another_grid_is_refused(hour_model):
    assert "10min windows" in refusal(
        "score", hour_model, stdin=puad("bag", CLEAN, "--window", "10min", "--bag", "1h").out
    )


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


def test_a_table_scored_in_pieces_gives_what_it_gives_whole(monkeypatch):
    frames = [pump_readings(900, seed=seed).assign(pump=f"P{seed}") for seed in range(2)]
    puad(
        "train", "-o", "m.puad", stdin=puad("bag", write("past.csv", pd.concat(frames)), *GRID, "--entity", "pump").out
    )
    for frame in frames:
        frame.loc[200:330, "flow"] = 900.0
        frame.loc[860:, "pressure"] += 1
    write("r.csv", pd.concat(frames).drop(index=range(400, 520)))
    puad("bag", "r.csv", *GRID, "--entity", "pump", "-o", "bags.csv")
    puad("bag", "r.csv", *GRID, "--entity", "pump", "-o", "bags.parquet")

    def at_every_level():
        tables = itertools.cycle(["bags.csv", "bags.parquet"])
        return [puad("score", "m.puad", next(tables), "--level", level).frame for level in LEVELS]

    whole, sizes = at_every_level(), []
    monkeypatch.setattr("pumacli.scoring.feeds.tables.BATCH_CELLS", 200)
    monkeypatch.setattr("pumacli.io.formats.arrow.BLOCK_CELLS", 300)
    monkeypatch.setattr("pumacli.io.formats.arrow.FEWEST_BLOCK_ROWS", 1)
    monkeypatch.setattr("pumacli.io.formats.tables.BLOCK_BYTES", 4000)
    monkeypatch.setattr(
        "pumacli.scoring.step.score_batch",
        lambda model, table, history: sizes.append(len(table) - history) or score_batch(model, table, history),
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


def test_a_window_ignores_what_else_is_in_the_file(hour_model, clean):
    whole = scores_of(hour_model, clean)["instance_prob"]
    halves = (
        scores_of(hour_model, clean[:32], "--state", "s"),
        scores_of(hour_model, clean[32:], "--state", "s", "--flush"),
    )
    wild = pump_readings(60, start="2025-03-18 12:30").assign(flow=1e9, pressure=-50)
    np.testing.assert_allclose(pd.concat(halves)["instance_prob"], whole, atol=1e-6)
    np.testing.assert_allclose(scores_of(hour_model, pd.concat([clean, wild]))["instance_prob"][:12], whole, atol=1e-6)


def test_columns_are_matched_by_name(hour_model, clean):
    expected = scores_of(hour_model, clean)
    for changed in (clean.iloc[:, ::-1], clean.assign(extra=1.5), clean.rename(columns=str.upper)):
        pd.testing.assert_frame_equal(scores_of(hour_model, changed), expected)
    error = refusal("score", hour_model, write("r.csv", clean.rename(columns={"flow": "flow_m3h"})))
    assert 'lacks column "flow"' in error and 'Closest match: "flow_m3h"' in error


def test_a_nightly_file_is_read_like_the_history():
    history = pump_readings(40 * 24, start="2025-01-29", step="1h")
    history["timestamp"] = history["timestamp"].dt.strftime("%d.%m.%Y %H:%M")
    puad("train", "-o", "m.puad", stdin=puad("bag", write("past.csv", history), "--window", "4h", "--bag", "1d").out)
    nightly = history[:1].assign(timestamp="03/04/2025 00:00")
    assert scores_of("m.puad", nightly)["start"][0] == "2025-04-03T00:00:00"
    assert scores_of("m.puad", nightly, "--monthfirst")["start"][0] == "2025-03-04T00:00:00"


def test_a_gap_is_one_row_without_a_probability(hour_model, clean):
    scores = scores_of(hour_model, clean.drop(index=range(25, 40)))
    [gap] = scores[scores["status"] == "no_data"].to_dict("records")
    assert (gap["start"], gap["end"]) == ("2025-03-18T11:55:00", "2025-03-18T12:10:00") and len(scores) == 10
    assert np.isnan([gap["instance_prob"], gap["bag_prob"], gap["alert"]]).all()
