"""What a run says about its data: its summary, drift and dead feeds."""

import pandas as pd
import pytest
from support import CLEAN, GRID, puad, pump_readings, with_faults, write


@pytest.mark.parametrize(("step", "warned"), [("1min", False), ("5min", True), ("10s", True)])
def test_another_logging_rate_is_a_warning(hour_model, step, warned):
    run = puad("score", hour_model, write("r.csv", pump_readings(900, step=step)), "-q")
    assert ("logging rate" in run.err) == warned


def test_a_fleet_may_log_at_several_rates():
    machines = [pump_readings(50 if n else 250, step="5min" if n else "1min", seed=n).assign(pump=n) for n in range(60)]
    bags = puad("bag", write("r.csv", pd.concat(machines)), *GRID, "--entity", "pump").out
    puad("train", "-o", "m.puad", "--method", "ecod", stdin=bags)
    assert "logging rate" not in puad("score", "m.puad", write("r.csv", machines[0])).err


@pytest.mark.parametrize("slice_bytes", [2**22, 2**12])
@pytest.mark.parametrize(("shifted", "warned"), [(slice(2500, None), True), (slice(2500), False)])
def test_drift_is_judged_by_how_things_stand_now(hour_model, shifted, warned, slice_bytes, monkeypatch):
    monkeypatch.setattr("pumacli.io.readings.runs.SLICE_BYTES", slice_bytes)
    frame = pump_readings(3000, seed=1)
    frame.loc[shifted, "temperature"] += 9
    puad("score", hour_model, write("r.csv", frame), "--state", "s", "-q")
    assert ("temperature" in list(puad("status", "s").frame["sensor"])) == warned


def test_an_alarm_that_never_ends_is_told_once_and_shows_in_eval(hour_model):
    frame = pump_readings(160, seed=1)
    frame["flow"] += 200 * (frame.index % 5 - 2)
    runs = [puad("score", hour_model, write("r.csv", frame[:end]), "--state", "s", "-q").err for end in (60, 100, 160)]
    assert "alert" in runs[0] and runs[1:] == ["", ""]
    truth = write("faults.csv", "start,end\n2025-03-18 01:00,2025-03-18 01:10\n")
    figures = puad("eval", "--truth", truth, "--json", stdin=puad("score", hour_model, "r.csv").out).json["event"]
    assert (figures["recall"], figures["false_alarms"], figures["time_in_alert"]) == (1, 0, 1)


def test_of_many_alerts_the_strongest_are_told_and_the_rest_counted(hour_model):
    frame = pump_readings(1500, seed=1)
    frame.loc[frame.index % 100 == 50, "flow"] += 150
    frame.loc[1150, "pressure"] += 500
    told = puad("score", hour_model, write("r.csv", frame), "--threshold", 0.9, "-q").err
    assert told.count("warning: alert") == 10 and "and 5 more alerts" in told and "19:10:00 to" in told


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


def test_drift_is_a_warning_where_the_score_stays_quiet(hour_model):
    score = "score", hour_model, "--threshold", 1, "-q"
    assert "retrain" not in puad(*score, with_faults((100, 130, "temperature", 9))).err
    assert '"temperature" drifted' in puad(*score, with_faults((0, 300, "temperature", 9))).err


def test_a_healthy_run_gives_one_line_and_under_quiet_none(hour_model):
    write("day.csv", pump_readings(120, seed=3))
    [summary] = puad(
        "score", hour_model, "day.csv", "-o", "s.csv", "--threshold", 0.9, "--fail-on-alert"
    ).err.splitlines()
    assert all(words in summary for words in ("24 windows", "highest probability", "threshold 0.9", "no alert"))
    quiet = puad("score", hour_model, "day.csv", "-o", "s.csv", "--threshold", 0.9, "--quiet")
    assert quiet.out == quiet.err == ""
