"""What happens to real sensors: they count, arrive late, die, and get logged at another rate."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import GRID, bagged, puad, pump_readings, write

import pumacli


def trained(frame):
    puad("train", "-o", "m.puad", stdin=puad("bag", write("past.csv", frame), *GRID).out)
    return "m.puad"


def alert_share(model, frame):
    return puad("score", model, write("new.csv", frame)).frame["alert"].mean()


def with_meter(frame, first=0.0):
    return frame.assign(kwh=(first + frame["flow"].cumsum() / 1000).round(3))


@pytest.mark.parametrize("resets", [False, True])
def test_a_counter_is_judged_by_its_rate(resets):
    past = with_meter(pump_readings(3000))
    past.loc[2000:, "kwh"] -= resets * past["kwh"][2000]
    model = trained(past)
    features = puad("info", model, "--json").json["features"]
    assert "kwh__mean" not in features and {"kwh__change", "flow__mean"} <= set(features)
    later = with_meter(pump_readings(600, "2025-06-01", seed=1), first=1e5)
    assert alert_share(model, later) < 0.1
    later.loc[300:, "kwh"] += 20
    assert puad("score", model, write("new.csv", later), "--explain").frame["sensors"][60].startswith("kwh")
    later.loc[400:, "kwh"] = later["kwh"][400]
    assert puad("score", model, write("new.csv", later)).frame["status"].iloc[-1] == "frozen"


def test_a_sawtooth_is_no_counter_and_a_state_passes_between_the_two():
    past = pump_readings(6000)
    write("meter.puad", Path(trained(past.assign(dp=past.index))).read_bytes())
    model = trained(past.assign(dp=past.index % 2000))
    assert "dp__mean" in puad("info", model, "--json").json["features"]
    later = pump_readings(120, seed=1).assign(dp=range(120))
    later.loc[45:54, "flow"] += 500
    puad("score", "meter.puad", write("new.csv", later[:60]), "--state", "s", "--fail-on-alert", status=3)
    ended = puad(
        "score", model, write("new.csv", later), "--state", "s", "--adopt", "--level", "alert", "--flush"
    ).frame
    assert ended["start"][0] == "2025-03-18T00:45:00"


def test_a_sensor_that_came_late_raises_no_flood():
    past = pump_readings(6000)
    past.loc[:5400, "flow"] = np.nan
    assert alert_share(trained(past), pump_readings(1500, seed=1)) < 0.1


def test_a_dead_sensor_is_not_blamed_on_the_others():
    def cycling(rows, seed):
        frame = pump_readings(rows, seed=seed)
        frame[["pressure", "temperature", "flow"]] += np.outer(frame.index % 100 < 25, [2, 50, 600])
        return frame

    model, dead = trained(cycling(4000, 0)), cycling(1000, 1).assign(flow=np.nan)
    assert alert_share(model, dead) < 0.05
    dead.loc[550:554, "pressure"] += 5
    dead.loc[650:654, "temperature"] += 50
    scores = puad("score", model, write("new.csv", dead), "--explain").frame
    assert list(scores["alert"][[110, 130]]) == [1, 1] and "flow" not in " ".join(scores["sensors"].dropna())


def test_what_is_lent_to_a_row_ignores_the_rest_of_its_batch():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(3, size=(400, 5)) / 10, columns=list("abcde")).assign(label=0)
    model, holed = pumacli.train(table, "ecod"), table.mask(rng.random(table.shape) < 0.4)[:40].assign(label=0)
    alone = [pumacli.score(model, holed[i : i + 1])["instance_prob"][0] for i in range(len(holed))]
    np.testing.assert_allclose(alone, pumacli.score(model, holed)["instance_prob"], rtol=1e-9)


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
    monkeypatch.setattr("pumacli.io.runs.SLICE_BYTES", slice_bytes)
    frame = pump_readings(3000, seed=1)
    frame.loc[shifted, "temperature"] += 9
    assert ('"temperature" drifted' in puad("score", hour_model, write("r.csv", frame), "-q").err) == warned


def test_an_alarm_that_never_ends_is_told_again_and_shows_in_eval(hour_model):
    frame = pump_readings(160, seed=1)
    frame["flow"] += 200 * (frame.index % 5 - 2)
    runs = [puad("score", hour_model, write("r.csv", frame[:end]), "--state", "s", "-q").err for end in (60, 100, 160)]
    assert runs[1] == "" and "a new fault would not stand out" in runs[2]
    truth = write("faults.csv", "start,end\n2025-03-18 01:00,2025-03-18 01:10\n")
    figures = puad("eval", "--truth", truth, "--json", stdin=puad("score", hour_model, "r.csv").out).json["event"]
    assert (figures["recall"], figures["false_alarms"], figures["time_in_alert"]) == (1, 0, 1)


def test_of_many_alerts_the_strongest_are_told_and_the_rest_counted(hour_model):
    frame = pump_readings(1500, seed=1)
    frame.loc[frame.index % 100 == 50, "flow"] += 150
    frame.loc[1150, "pressure"] += 500
    told = puad("score", hour_model, write("r.csv", frame), "--threshold", 0.9, "-q").err
    assert told.count("warning: alert") == 10 and "and 5 more alerts" in told and "19:10:00 to" in told


def test_a_machine_that_seldom_runs_warms_up():
    frame = pump_readings(600).assign(running=lambda f: (f.index % 25 < 10).astype(int))
    assert list(bagged(write("r.csv", frame), "--off", "running=0")["status"].value_counts()) == [72, 46, 2]
