"""What users of other tools have run into. Clock changes are in test_times, and stored files in test_formats."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import CLEAN, EXPORTS, GRID, bagged, puad, pump_readings, refusal, write


@pytest.fixture
def clean():
    return pd.read_csv(CLEAN, parse_dates=["timestamp"])


def scores_of(model, frame, *flags):
    return puad("score", model, write("readings.csv", frame), *flags).frame


def test_a_window_ignores_what_else_is_in_the_file(hour_model, clean):
    whole = scores_of(hour_model, clean)["instance_prob"]
    halves = (
        scores_of(hour_model, clean[:32], "--state", "s"),
        scores_of(hour_model, clean[32:], "--state", "s", "--flush"),
    )
    wild = pump_readings(60, start="2025-03-18 12:30").assign(flow=1e9, pressure=-50)
    np.testing.assert_allclose(pd.concat(halves)["instance_prob"], whole, atol=1e-6)
    np.testing.assert_allclose(scores_of(hour_model, pd.concat([clean, wild]))["instance_prob"][:12], whole, atol=1e-6)


def test_constant_sensors(clean):
    puad("bag", write("one.csv", clean.assign(flow=7.1)), *GRID, "-o", "one.parquet")
    assert '"flow" never changed' in puad("train", "one.parquet", "-o", "one.puad").err
    assert np.isfinite(scores_of("one.puad", clean)["instance_prob"]).all()
    puad("bag", write("all.csv", clean.assign(flow=7.1, pressure=0.1, temperature=0)), *GRID, "-o", "all.parquet")
    assert "nothing to learn" in refusal("train", "all.parquet", "-o", "all.puad")
    assert not Path("all.puad").exists()


@pytest.mark.parametrize(("year", "counts"), [(2025, "4 of 4 bags"), (2024, "0 of 4 bags")])
def test_a_log_that_flags_everything_or_nothing(year, counts):
    error = refusal(
        "bag", CLEAN, *GRID, "--events", write("log.csv", f"start,end\n{year}-03-18 00:00,{year}-03-19 00:00\n")
    )
    assert (
        counts in error and f"{year}-03-19 00:00:00" in error and "2025-03-18 11:30:00 to 2025-03-18 12:30:00" in error
    )


def test_no_log_at_all():
    puad("bag", CLEAN, *GRID, "-o", "bags.csv")
    assert "without labels" in puad("train", "bags.csv", "-o", "m.puad").err
    assert "--events" in refusal("train", "bags.csv", "-o", "m.puad", "--method", "puma")


def test_a_fault_ten_times_stronger_than_the_one_flagged():
    frame = pump_readings(3000)
    frame.loc[frame.index % 300 >= 295, "flow"] -= 40
    puad(
        "bag",
        write("past.csv", frame.assign(flag=frame.index == 297)),
        *GRID,
        "--label-column",
        "flag",
        "-o",
        "bags.csv",
    )
    puad("train", "bags.csv", "-o", "m.puad")
    later = pump_readings(120, seed=1)
    later.loc[40:44, "flow"] -= 40
    later.loc[100:104, "flow"] -= 400
    probability = scores_of("m.puad", later)["instance_prob"]
    assert probability.between(0, 1).all() and probability[20] > probability[8] > probability[:8].max()
    puad("train", "bags.csv", "-o", "paper.puad", "--method", "puma", "--preset", "paper", "--set", "epochs=5")
    assert (
        "sit at 0 or 1" in puad("score", "paper.puad", write("far.csv", later.assign(flow=later["flow"] * 9)), "-q").err
    )


def test_columns_are_matched_by_name(hour_model, clean):
    expected = scores_of(hour_model, clean)
    for changed in (clean.iloc[:, ::-1], clean.assign(extra=1.5), clean.rename(columns=str.upper)):
        pd.testing.assert_frame_equal(scores_of(hour_model, changed), expected)
    error = refusal("score", hour_model, write("r.csv", clean.rename(columns={"flow": "flow_m3h"})))
    assert 'lacks column "flow"' in error and 'Closest match: "flow_m3h"' in error


def test_jitter_and_dropped_rows(clean):
    clean["timestamp"] += pd.to_timedelta(np.random.default_rng(0).integers(0, 2000, 60), unit="ms")
    table = bagged(write("r.csv", clean.drop(index=[0, 7, 8])))
    assert list(table["start"]) == list(bagged(CLEAN)["start"]) and list(table["readings"]) == [4, 3] + [5] * 10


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


def test_bad_cells_and_a_dead_sensor(hour_model, clean):
    names = "timestamp,pressure,temperature,flow\n"
    scores = scores_of(hour_model, names + (EXPORTS / "pi_datalink.csv").read_text().partition("\n")[2])
    assert scores["instance_prob"].notna().sum() == 12 and set(scores["status"]) == {"warmup", "ok"}
    run = puad("score", hour_model, write("dead.csv", clean.assign(flow=np.nan)), "--quiet")
    assert set(run.frame["status"]) == {"missing_sensor"} and '"flow" without readings' in run.err


def test_the_threshold_is_the_stored_one(hour_model, clean):
    clean = pd.concat([pump_readings(30, start="2025-03-18 11:00"), clean])
    scores, stored = scores_of(hour_model, clean), puad("info", hour_model, "--json").json["thresholds"]
    assert (
        list(scores["alert"]) == list(scores["instance_prob"] >= stored["instance"]) and 0 < scores["alert"].sum() < 18
    )
    assert scores_of(hour_model, clean, "--threshold", 0)["alert"].all()
    assert "best F1 (optimistic)" in puad("eval", write("s.csv", scores), "--truth", EXPORTS / "events/clean.csv").out


def test_a_healthy_run_gives_one_line_and_under_quiet_none(hour_model):
    write("day.csv", pump_readings(120, seed=3))
    [summary] = puad(
        "score", hour_model, "day.csv", "-o", "s.csv", "--threshold", 0.9, "--fail-on-alert"
    ).err.splitlines()
    assert all(words in summary for words in ("24 windows", "highest probability", "threshold 0.9", "no alert"))
    quiet = puad("score", hour_model, "day.csv", "-o", "s.csv", "--threshold", 0.9, "--quiet")
    assert quiet.out == quiet.err == ""


@pytest.mark.parametrize("kind", ["random", "ones"])
def test_scores_that_know_nothing_come_out_at_chance(kind):
    rng, start = np.random.default_rng(0), pd.date_range("2025-01-01", periods=40_000, freq="5min")
    truth = np.isin(np.arange(40_000) // 4000, [2, 7])
    scores = pd.DataFrame(
        {"bag": start.floor("20min"), "start": start, "end": start + pd.Timedelta("5min"), "truth": truth * 1}
    )
    scores["label"] = (truth & (np.arange(40_000) // 4 % 2 == 0)) * 1
    for level, alert, repeat in (("instance_prob", "alert", 1), ("bag_prob", "bag_alert", 4)):
        scores[level] = rng.random(40_000 // repeat).repeat(repeat) if kind == "random" else 1.0
        scores[alert] = (scores[level] > 0.8) * 1
    scores.to_parquet("s.parquet")
    figures = puad("eval", "s.parquet", "--json").json
    for part in ("instance", "bag", "pu"):
        for name, chance in figures[part]["chance"].items():
            assert figures[part][name] == pytest.approx(chance, abs=0.03), (part, name)
    for name in ("recall", "false_alarms_per_week"):
        assert figures["event"][name] == pytest.approx(figures["event"]["chance"][name], rel=0.05)
    assert abs(figures["event"]["median_delay_seconds"] - figures["event"]["chance"]["median_delay_seconds"]) < 1800
