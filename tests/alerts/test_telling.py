"""One fault is one alert, in the right words."""

import re

import numpy as np
import pandas as pd
import pytest
from plants import GRID, TRAINING_DAYS, at, history, model_of, plant, with_fault, with_stop

import pumacli


def alerts_on(frame, model=None, **options):
    return pumacli.score(model or model_of(), frame, level="alert", **options)


def trained_on(make, **options):
    return pumacli.train(pumacli.bag(make(plant(TRAINING_DAYS, 0, 0)), *GRID, **options))


def test_a_limit_that_a_standing_fault_crosses_every_day_is_told_once():
    frame = with_fault(plant(9), "flow", 15, 999, 8)
    alerts = alerts_on(frame, pumacli.train(history(), limit="flow>56"))
    assert sorted(alerts["kind"]) == ["fault", "limit"] and "recovered" not in set(alerts["ended"])


def test_a_short_fault_that_keeps_coming_back_is_told_each_time():
    frame, days = plant(4), np.arange(15, 17, 0.25)
    for day in days:
        frame = with_fault(frame, "vibration", day, 0.5, 0.7)
    assert list(alerts_on(frame)["start"]) == list(map(at, days))


def test_a_small_fault_is_told_soon_after_a_large_one_of_its_sensor():
    alerts = alerts_on(with_fault(with_fault(plant(4), "vibration", 15, 24, 9), "vibration", 16.4, 6, 0.7))
    assert list(alerts["start"]) == [at(15), at(16.4).floor("30min")]


def test_a_reason_quotes_the_average_that_raised_the_score():
    frame = with_fault(plant(4), "vibration", 15, 48, 0.15)
    [reason] = alerts_on(frame).query("sensors.str.startswith('vibration')")["reason"]
    reading, time, hours = re.match(r"vibration high: (\S+) .* at (.*), on average over (\d+) h", reason).groups()
    end = pd.Timestamp(time) + pd.Timedelta(GRID[0])
    averaged = frame[frame["timestamp"].between(end - pd.Timedelta(hours=int(hours)), end, "left")]
    assert int(hours) > 1 and float(reading) == pytest.approx(averaged["vibration"].mean(), abs=0.006)


def test_a_window_under_the_threshold_is_explained_too():
    frame = with_fault(plant(2), "vibration", 15, 0.5, 0.3)
    row = pumacli.score(model_of(), frame, explain=True, threshold=1).set_index("start").loc[at(15)]
    assert not row["alert"] and row["reason"].startswith("vibration high")


def test_a_step_of_a_wandering_sensor_stands_though_only_its_movement_raised_it():
    def with_oxygen(frame):
        day = (frame["timestamp"] - at(0)) / pd.Timedelta("1D")
        return frame.assign(oxygen=(9 + 4 * np.sin(day) + frame["vibration"].to_numpy()[::-1] / 10).round(3))

    frame = with_fault(with_oxygen(plant(3)), "oxygen", 16.5, 999, -4)
    [alert] = alerts_on(frame, trained_on(with_oxygen), state="s", announce="start").itertuples()
    assert alert.sensors == "oxygen low 100%" and list(pumacli.status("s")["sensor"]) == ["oxygen"]


def test_a_wild_reading_leaves_the_other_sensors_of_its_alert_their_names():
    alerts = alerts_on(with_fault(with_fault(plant(3), "vibration", 15, 3, 900), "flow", 15, 3, 9))
    assert alerts["sensors"].str.findall(r"(\w+) high").tolist() == [["vibration", "flow"]]


def test_an_alert_of_many_sensors_names_three_and_counts_the_rest():
    def with_spares(frame):
        spares = np.random.default_rng(len(frame)).normal(size=(12, len(frame))).round(2)
        return frame.assign(**{f"spare{number}": own for number, own in enumerate(spares)})

    frame = with_spares(plant(2))
    for number in range(12):
        frame = with_fault(frame, f"spare{number}", 15, 3, 30)
    [alert] = alerts_on(frame, trained_on(with_spares)).query("start == @at(15)").itertuples()
    assert alert.sensors.count("high 33%") == 3 and alert.reason.endswith("(and 9 more sensors)")


@pytest.mark.parametrize(
    ("standing", "by", "second", "change"), [("bearing", 36, "power", 475), ("power", 110, "bearing", 5)]
)
def test_a_second_fault_among_related_sensors_is_not_blamed_on_the_third(standing, by, second, change):
    alerts = alerts_on(with_fault(with_fault(plant(4), standing, 15, 999, by), second, 17, 6, change))
    assert list(alerts["sensors"]) == [f"{standing} high 100%", f"{second} high 100%"]


def with_idle_nights(frame):
    light = np.maximum(frame["flow"] - 10, 0)
    return frame.assign(east=light.round(1), west=(light * 0.9 + (frame["vibration"] - 3) * (light > 0)).round(1))


def test_a_sensor_that_rests_where_it_should_work_is_low():
    frame = with_fault(with_idle_nights(plant(4)), "west", 15, 999, lambda _: 0)
    [sensors] = alerts_on(frame, trained_on(with_idle_nights))["sensors"]
    assert sensors == "west low 100%"


def test_a_gap_that_a_sensor_has_every_night_is_not_missing_but_one_by_day_is():
    def asleep(frame):
        return frame.assign(power=frame["power"].where(frame["flow"] > 12))

    alerts = alerts_on(with_fault(asleep(plant(6)), "power", 18.4, 7, np.nan), trained_on(asleep))
    assert list(alerts.query("kind == 'missing'")["start"].dt.floor("1D")) == [at(18)]


def test_an_off_rule_that_holds_while_the_machine_runs_is_told_and_a_stop_is_not():
    model = trained_on(lambda frame: with_stop(frame, 5, 9), off="load<5")
    frame = with_fault(with_stop(plant(4), 15, 9), "load", 17, 20, lambda _: 0)
    [alert] = alerts_on(frame, model).itertuples()
    assert alert.start == at(17) and "counts as off" in alert.reason


def test_a_sensor_that_stuck_out_of_range_is_told_again_after_a_healthy_day():
    frame = with_fault(plant(4), "vibration", 15, 8, lambda _: 9)
    alerts = alerts_on(with_fault(frame, "vibration", 15.8, 1, 6))
    assert at(15.8).floor("30min") in set(alerts.query("kind == 'fault'")["start"])
