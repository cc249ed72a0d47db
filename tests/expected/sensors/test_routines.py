"""Ordinary plant life is no fault."""

import numpy as np
import pytest
from plants import GRID, blamed, busy_plant, during, model_of, plant, rank, windows_in, with_fault

import pumacli


def scored(frame):
    return pumacli.score(model_of(busy_plant), frame, explain=True)


def test_each_routine_is_recognised():
    preprocessor = model_of(busy_plant).preprocessor
    assert (preprocessor.counters, preprocessor.angles) == (["meter"], ["wind_direction"])
    assert list(preprocessor.max_silence_of(["oil", "load"]) > 0) == [True, False]


ORDINARY = {
    "a counter wraps": ("meter", 17 + 1 / 144, 48, lambda meter: meter - meter.iloc[0] + 7),
    "a counter wraps between windows": ("meter", 17, 48, lambda meter: meter - meter.iloc[0] + 7),
    "a counter reads 0 once": ("meter", 17, 1 / 6, lambda meter: 0),
    "a counter reads 0 for hours": ("meter", 17 + 1 / 144, 2, lambda meter: 0),
    "a counter returns late in a window": ("meter", 17, 2 + 2 / 6, lambda meter: np.nan),
    "a last digit moves": ("setpoint", 17, 4, lambda steady: steady + np.resize([0.1, 0, -0.1, 0.1], len(steady))),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_what_is_ordinary_raises_no_alert(name):
    assert_quiet(with_fault(busy_plant(5), *ORDINARY[name]))


def assert_quiet(frame):
    assert not windows_in(scored(frame), 17, 4)["alert"].any()


def test_a_counter_after_a_gap_that_ends_late_in_a_window():
    frame = busy_plant(5)
    assert_quiet(frame[~during(frame, 17, 2 + 2 / 6)])


def test_a_vane_that_swings_across_north():
    frame = busy_plant(5)
    frame["wind_direction"] = (frame["wind_direction"] - frame["wind_direction"][during(frame, 17, 4)].median()) % 360
    assert np.ptp(frame["wind_direction"][during(frame, 17, 4)]) > 330
    assert_quiet(frame)


def test_a_counter_that_runs_fast_is_judged_by_its_rate():
    frame = busy_plant(5)
    frame["meter"] += (200 * during(frame, 17, 4)).cumsum()
    windows = windows_in(scored(frame), 17, 4)
    assert windows["alert"].all() and blamed(windows) == "meter high"
    assert windows["reason"].str.contains(r"meter high: \d{3} a window against \d{2,3} expected").any()


def test_a_counter_that_is_read_only_hourly_has_a_rate_too():
    def hourly(frame):
        return frame.assign(meter=frame["meter"][::6])

    model = pumacli.train(pumacli.bag(hourly(busy_plant(7, first=7, seed=0)), *GRID))
    frame = with_fault(busy_plant(5), "meter", 16, 72, lambda meter: meter - meter.iloc[0] + 7)
    frame["meter"] += (400 * during(frame, 17, 4)).cumsum()
    scores = pumacli.score(model, hourly(frame), explain=True)
    assert windows_in(scores, 17 + 1 / 24, 3)["alert"].all() and blamed(windows_in(scores, 17, 4)) == "meter high"
    assert rank(scores, 16, 1) < 0.99


@pytest.mark.parametrize(("sensor", "change"), [("bypass", 1), ("setpoint", 20)])
def test_what_never_moved_counts_when_it_does(sensor, change):
    scores = scored(with_fault(busy_plant(5), sensor, 17, 3, change))
    assert windows_in(scores, 17, 3)["alert"].all() and blamed(windows_in(scores, 17, 3)) == f"{sensor} high"


def test_a_slow_sensor_is_missing_only_when_it_is_overdue():
    scores = scored(with_fault(busy_plant(5), "oil", 17, 48, np.nan))
    assert "missing_sensor" not in set(windows_in(scores, 14, 72)["status"])
    assert set(windows_in(scores, 17.5, 36)["status"]) == {"missing_sensor"}
    assert windows_in(scores, 17, 48)["alert"].mean() < 0.1


def test_a_slow_sensor_is_judged_between_its_readings():
    assert rank(scored(with_fault(busy_plant(5), "oil", 17, 9, 10)), 17, 9) > 0.95


def test_warming_up_is_no_fault():
    starts = [pumacli.score(model_of(), plant(0.5, first=20 + seed / 4, seed=seed)) for seed in range(2, 10)]
    warming_up = np.concatenate([scores.loc[scores["status"] == "warmup", "alert"] for scores in starts])
    assert len(warming_up) >= 8 and warming_up.mean() < 0.1


@pytest.mark.parametrize(
    ("options", "counters", "angles"),
    [({"counters": "none", "angles": "none"}, [], []), ({"counters": "oi*", "angles": "load"}, ["oil"], ["load"])],
)
def test_the_user_overrides_detection(options, counters, angles):
    preprocessor = pumacli.train(pumacli.bag(busy_plant(4), *GRID, **options), "novelty").preprocessor
    assert (preprocessor.counters, preprocessor.angles) == (counters, angles)
