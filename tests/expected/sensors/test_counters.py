"""Meters and other sensors that only count up."""

from pathlib import Path

import pytest
from support import alert_share, puad, pump_readings, trained, write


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
    write("meter.puad", Path(trained(past.assign(dp=past.index * 2))).read_bytes())
    model = trained(past.assign(dp=past.index % 2000))
    assert "dp__mean" in puad("info", model, "--json").json["features"]
    later = pump_readings(120, seed=1).assign(dp=range(120))
    later.loc[45:54, "flow"] += 500
    puad("score", "meter.puad", write("new.csv", later[:60]), "--state", "s", "--fail-on-alert", status=3)
    ended = puad(
        "score", model, write("new.csv", later), "--state", "s", "--adopt", "--level", "alert", "--flush"
    ).frame
    assert "2025-03-18T00:45:00" in list(ended["start"])
