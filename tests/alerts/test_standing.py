"""What the engineer knows, what is accepted, and what a fleet has in common."""

import numpy as np
import pandas as pd
import pytest
from plants import GRID, TRAINING_DAYS, at, history, log_of, model_of, plant, with_fault, with_stop
from support import puad, refusal, write

import pumacli


def alerts_on(frame, model=None, **options):
    return pumacli.score(model or model_of(), frame, level="alert", **options)


def test_a_gap_within_the_tolerance_is_no_matter_until_it_grows():
    frame = with_fault(with_fault(plant(6), "bearing", 15, 24 * 5, 4), "bearing", 18, 6, 6)
    assert alerts_on(frame).query("sensors.str.contains('bearing')")["start"].min() == at(15)
    for tolerance in ("bear*=6", "bearing=12%"):
        alerts = alerts_on(frame, pumacli.train(history(), tolerance=tolerance))
        assert list(alerts.query("sensors.str.contains('bearing')")["start"]) == [at(18)]


def test_a_limit_alerts_whatever_the_score_once_and_not_when_off():
    model = pumacli.train(history(), limit="vibration>3.6", tolerance="vibration=5", off="load<5")
    frame = with_fault(with_stop(plant(5), 15, 3), "vibration", 15, 3, 4)
    frame = with_fault(frame, "vibration", 17, 48, 0.55)
    [alert] = alerts_on(frame, model, state="s", announce="start", threshold=1).query("kind == 'limit'").itertuples()
    assert at(17) <= alert.start < at(17.1) and alert.severity == "high" and "vibration>3.6 crossed" in alert.reason
    assert list(pumacli.status("s")[["kind", "days_to_limit"]].iloc[0]) == ["limit", 0]


@pytest.mark.parametrize(
    ("option", "text", "words", "status"),
    [
        ("--limit", "bearing", "not a rule", 2),
        ("--limit", "baering>85", "bearing", 1),
        ("--limit", "bearing<850", "direction", 1),
        ("--tolerance", "bearing", "like temp=3", 2),
        ("--tolerance", "bearing=-1", "above 0", 2),
        ("--tolerance", "bearing=0,5", "decimals", 2),
        ("--tolerance", "baering=1", "bearing", 1),
    ],
)
def test_a_bad_limit_or_tolerance_is_refused(option, text, words, status):
    train = "train", write("r.csv", plant(3)), "--window", GRID[0], "--bag", GRID[1], "-o", "m.puad"
    assert words in refusal(*train, option, text, status=status)


def test_an_update_keeps_limits_and_drops_those_of_a_retired_sensor():
    pumacli.train(history(), limit=["bearing>200", "vibration>9"], tolerance="vibration=1", output="m.puad")
    model = pumacli.train(plant(14).drop(columns="vibration"), output="m.puad", update=True)
    assert list(map(str, model.limits)) == ["bearing>200"] and not model.tolerances


def test_severity_goes_by_how_much_a_gap_matters():
    def with_mains(frame):
        return frame.assign(mains=np.random.default_rng(len(frame)).normal(50, 0.005, len(frame)).round(3))

    model = pumacli.train(pumacli.bag(with_mains(plant(TRAINING_DAYS, 0, 0)), *GRID))
    alerts = alerts_on(with_fault(with_fault(with_mains(plant(4)), "mains", 15, 3, -0.2), "bearing", 17, 3, 31), model)
    severities = dict(zip(alerts["start"], alerts["severity"], strict=True))
    assert (severities[at(15)], severities[at(17)]) == ("low", "high")


def loop(days, first, seed):
    frame, rng = plant(days, first, seed), np.random.default_rng(seed)
    wanted = np.where(frame["timestamp"] >= at(16.4), 60.0, 55.0)
    return frame.assign(wanted=wanted, supply=(wanted + rng.normal(0, 0.3, len(frame))).round(2))


def test_what_follows_a_set_point_is_told_once_and_then_expected():
    model = pumacli.train(pumacli.bag(loop(TRAINING_DAYS, 0, 0), *GRID), context="wanted")
    alerts = alerts_on(with_fault(loop(14, 14, 1), "supply", 22, 6, -3), model, state="s").query(
        "'supply' in sensors.str[:6]"
    )
    assert list(alerts["ended"]) == ["new_normal", "recovered"] and "supply low" in alerts["reason"].iloc[1]
    assert "supply" not in list(pumacli.status("s")["sensor"])


@pytest.mark.parametrize("answer", ["none", "healthy", "recalibrated"])
def test_a_finding_outlasts_an_update_unless_it_is_answered(answer):
    frame = with_fault(plant(20), "vibration", 18, 24 * 20, 1)
    before = frame[frame["timestamp"] < at(26)]
    pumacli.save_model(model_of(), "m.puad"), alerts_on(before, "m.puad", state="s")
    answers = {"healthy": {"healthy": log_of([18], 48)}, "recalibrated": {"recalibrated": f"vibration={at(18)}"}}
    past = pd.concat([plant(TRAINING_DAYS, 0, 0), before])
    pumacli.train(past, output="m.puad", update=True, **answers.get(answer, {}))
    assert not alerts_on(frame, "m.puad", state="s", adopt=True)["sensors"].str.contains("vibration").any()
    assert ("vibration" in list(pumacli.status("s")["sensor"])) == (answer == "none")


def test_alerts_that_begin_together_say_so_and_are_announced_as_one():
    past = pd.concat(plant(TRAINING_DAYS, 0, seed).assign(unit=name) for seed, name in enumerate("abcd"))
    pumacli.train(pumacli.bag(past, *GRID, entity="unit"), output="m.puad")
    days = {"a": 15, "b": 15, "c": 15.02, "d": 16}
    later = [with_fault(plant(3, seed=ord(name)), "flow", day, 3, 30).assign(unit=name) for name, day in days.items()]
    run = puad("score", "m.puad", write("r.csv", pd.concat(later)), "--level", "alert")
    rows = run.frame[run.frame["sensors"].str.startswith("flow")]
    assert list(rows["reason"].str.endswith("(began together on 3 machines)")) == [True, True, True, False]
    assert run.err.count("flow high 100%") == 2 and 'alert on "a", "b", "c"' in run.err


def test_train_names_a_noisy_sensor_with_an_option_that_quiets_it():
    def gusty(frame):
        for day in np.arange(0.5, 40, 2.1):
            frame = with_fault(frame, "vibration", day, 1, 1 + day % 1)
        return frame

    train = "train", write("r.csv", gusty(plant(28, 0, 0))), "--window", GRID[0], "--bag", GRID[1], "-o", "m.puad"
    train += "--alerts-per-week", 3
    [advice] = [line for line in puad(*train).err.splitlines() if line.startswith("vibration raises")]
    count = alerts_on("r.csv", "m.puad")["sensors"].str.startswith("vibration").sum()
    option = advice[advice.index("--") : advice.index(" would")].split()
    assert f"raises {count} of" in advice and "vibration raises" not in puad(*train, *option).err
    assert not alerts_on("r.csv", "m.puad")["sensors"].str.startswith("vibration").any()


def listed(frame, model=None):
    """The alerts, and the sensors that stand at the end."""
    alerts = alerts_on(frame, model, state="s", announce="start")
    return alerts, list(filter(None, pumacli.status("s")["sensor"]))


def test_a_standing_fault_outlasts_a_freeze_of_its_sensor():
    frame = with_fault(with_fault(plant(9), "vibration", 15, 24 * 9, 1), "vibration", 19, 30, lambda values: 4.0)
    alerts, sensors = listed(frame)
    assert list(alerts.query("sensors.str.startswith('vibration')")["kind"]) == ["fault", "frozen"]
    assert sensors == ["vibration"] and pumacli.status("s")["since"][0] == at(15)


def test_a_sensor_that_thaws_raises_nothing():
    alerts, sensors = listed(with_fault(plant(10), "vibration", 15, 24 * 6, lambda values: 3.0))
    assert list(alerts.query("sensors.str.startswith('vibration')")["kind"]) == ["frozen"] and not sensors


@pytest.mark.parametrize(("change", "words"), [(-4, ["high", "low"]), (-1.5, ["high"])])
def test_a_reversal_is_news_and_an_improvement_is_not(change, words):
    alerts, sensors = listed(with_fault(with_fault(plant(12), "vibration", 15, 999, 2), "vibration", 20, 999, change))
    assert list(alerts["sensors"].str.extract("vibration (\\w+)")[0].dropna()) == words and sensors == ["vibration"]


def test_tolerated_steps_add_up():
    frame = with_fault(with_fault(plant(14), "vibration", 15, 999, 0.6), "vibration", 22, 999, 0.7)
    alerts, sensors = listed(frame, pumacli.train(history(), tolerance="vibration=1"))
    assert list(alerts.query("sensors.str.startswith('vibration')")["start"]) == [at(22)] and sensors == ["vibration"]


def test_a_small_fault_is_told_beside_an_open_alert_that_has_settled():
    alerts, _ = listed(with_fault(with_fault(plant(3), "flow", 15, 999, 30), "vibration", 15.8, 3, 0.4))
    assert alerts.query("sensors.str.startswith('vibration')")["start"].between(at(15.78), at(15.85)).any()


def test_a_crossed_limit_ends_with_its_rule_and_not_with_its_readings():
    frame = with_fault(with_fault(plant(5), "vibration", 15, 999, 2), "vibration", 16, 999, np.nan)
    pumacli.save_model(pumacli.train(history(), limit="vibration>4"), "old.puad")
    assert "limit" not in list(alerts_on(frame[:600], "old.puad", state="s")["kind"])
    alerts = alerts_on(frame, pumacli.train(history(), limit="vibration>9"), state="s", adopt=True)
    assert list(alerts.query("kind == 'limit'")["ended"]) == ["new_normal"]


def test_a_step_that_training_has_seen_explains_no_other_fault():
    def stepping(frame):
        wanted = np.where(frame["timestamp"].dt.day_of_year % 4 < 2, 55.0, 57.0)
        return frame.assign(wanted=wanted, supply=(wanted + frame["vibration"].to_numpy()[::-1]).round(2))

    model = pumacli.train(pumacli.bag(stepping(plant(TRAINING_DAYS, 0, 0)), *GRID), context="wanted")
    frame = stepping(plant(6))
    assert frame.set_index("timestamp")["wanted"].diff()[at(16)]
    assert listed(with_fault(frame, "vibration", 16, 999, 2), model)[1] == ["vibration"]
