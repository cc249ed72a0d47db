"""What a log teaches: wear, how many faults there are, and how far to trust a high score."""

from functools import cache, reduce

import numpy as np
import pandas as pd
import pytest
from plants import GRID, at, log_of, plant, with_fault
from sharing import shared
from sklearn.metrics import average_precision_score
from support import puad, refusal, says, write

import pumacli
from pumacli.core.timeline import Timeline
from pumacli.training.folds import grouped_folds


def worn_fleet(numbers):
    """Each unit ages until it fails. All its sensors creep together, and its last two days are the fault."""
    units, log = [], []
    for number in numbers:
        rng = np.random.default_rng(number)
        time = pd.date_range(at(5 * number), periods=24 * rng.integers(14, 22), freq="1h")
        age, load = np.linspace(0, 1, len(time)), rng.normal(0, 1, len(time))
        sensors = {f"s{i}": 3 * age + 0.3 * load + rng.normal(0, 0.3, len(time)) for i in range(4)}
        units.append(pd.DataFrame({"timestamp": time, "unit": f"U{number}", **sensors}))
        log.append((f"U{number}", time[-48], time[-1]))
    return pd.concat(units), pd.DataFrame(log, columns=["unit", "start", "end"])


@shared
def wear_model(has_log):
    readings, log = worn_fleet(range(16))
    return pumacli.train(pumacli.bag(readings, "1h", "12h", entity="unit", events=log[::2] if has_log else None))


def test_a_log_teaches_wear_that_shows_on_new_machines():
    readings, log = worn_fleet(range(20, 26))

    def precision(model):
        scores = pumacli.score(model, readings).merge(log, left_on="entity", right_on="unit", suffixes=("", "_fault"))
        return average_precision_score(scores["start"] >= scores["start_fault"], scores["instance_prob"])

    assert precision(wear_model(True)) > 0.8 > 0.6 > precision(wear_model(False))


def test_wear_is_told_against_the_level_of_training():
    readings, log = worn_fleet(range(20, 26))
    alerts = pumacli.score(wear_model(True), readings, level="alert", state="s", announce="start")
    assert set(alerts["entity"]) == set(log["unit"])
    standing = pumacli.status("s").dropna(subset="reading")
    assert (standing["reading"] > standing["expected"]).mean() > 0.8
    assert alerts["sensors"].str.match(r"s\d high").mean() > 0.9


def test_machines_that_come_and_go_have_no_normal_of_their_own():
    readings, _ = worn_fleet([3])
    as_known, as_new = (pumacli.score(wear_model(True), readings.assign(unit=name)) for name in ("U3", "new"))
    np.testing.assert_allclose(as_known["instance_prob"], as_new["instance_prob"])


@pytest.mark.parametrize(("lives", "expected"), [([9, 9, 9, 9], False), ([9, 9, 9, 4], False), ([2, 4, 6, 9], True)])
def test_machines_come_and_go_if_most_have_left(lives, expected):
    start = np.concatenate([np.arange(life) for life in lives])
    assert Timeline(start, start + 1, np.repeat(np.arange(4), lives)).has_turnover == expected


def test_folds_keep_machines_whole_and_share_out_the_flagged():
    machine = np.repeat(np.arange(12), 3)
    flagged = np.isin(np.arange(36), [2, 14, 26, 35])
    fold = grouped_folds(machine, flagged, 4, np.random.default_rng(0))
    assert (fold.reshape(12, 3) == fold[::3, None]).all() and sorted(fold[flagged]) == [0, 1, 2, 3]


@cache
def shaken(logged):
    """Nine alike faults, of which so many are logged."""
    history, days = plant(28, 0, 0), [2.3 + 3 * i for i in range(9)]
    for day in days:
        history = with_fault(history, "vibration", day, 1, 1)
    return pumacli.bag(history, *GRID, events=log_of(days[:: 9 // logged], 1))


def test_the_logged_share_is_estimated():
    third, whole = (pumacli.train(shaken(logged)).training.verdict.logged_share for logged in (3, 9))
    assert 0.2 < third < 0.5 and whole == 1


def test_a_whole_log_invents_no_faults():
    later = with_fault(plant(28, 28), "vibration", 40.3, 1, 1)
    alerts = pumacli.score(pumacli.train(shaken(9)), later, level="alert")
    assert list(alerts["start"].dt.floor("1D")) == [at(40)]


def test_a_fault_that_began_before_its_flag_does_not_raise_the_threshold_of_a_whole_log():
    history, days = plant(28, 0, 0), [2 + 3 * i for i in range(9)]
    for number, day in enumerate(days):
        history = with_fault(history, "vibration", day - (number == 4) / 24, 3, 9 if number == 4 else 1)
    model = pumacli.train(pumacli.bag(history, *GRID, events=log_of(days, 2)))
    alerts = pumacli.score(model, with_fault(plant(7, 28), "vibration", 31, 3, 0.8), level="alert")
    assert model.training.verdict.logged_share == 1 and list(alerts["start"]) == [at(31)]


@pytest.mark.parametrize("method", ["ecod", "iforest"])
def test_a_whole_log_does_not_blind_a_baseline(method):
    """The logged faults stand clear in their deviations, but not in its scores."""
    history = reduce(lambda frame, day: with_fault(frame, "vibration", day, 3, 1.5), [3, 6.5, 10, 16], plant(20, 0, 0))
    model = pumacli.train(pumacli.bag(history, *GRID, events=log_of([3, 6.5, 10, 16], 3)), method=method)
    alerts = pumacli.score(model, with_fault(plant(10, 20), "vibration", 27, 3, 1.5), level="alert")
    assert at(27) in set(alerts["start"].dt.floor("1D"))


def test_a_smaller_logged_share_gives_more_alerts():
    few, many = (pumacli.train(shaken(3), logged_share=share).training.verdict for share in (1, 0.1))
    assert (few.logged_share, many.logged_share) == (1, 0.1) and many.alerts_per_week > 5 * few.alerts_per_week


def test_train_says_the_share_and_refuses_an_impossible_one():
    bags = write("bags.csv", shaken(3))
    assert says(puad("train", bags, "-o", "m.puad", "--logged-share", "0.5").err, "50%", "given")
    assert "Give one like 0.3" in refusal("train", bags, "-o", "m.puad", "--logged-share", "30", status=2)


def test_a_new_regime_is_no_sure_fault_where_the_logged_ones_never_stood_out():
    later = with_fault(plant(3, 28), "vibration", 29, 24, 1)
    unseen = pumacli.bag(plant(28, 0, 0), *GRID, events=log_of([2.3 + 3 * i for i in range(9)], 1))
    doubted, trusted = (pumacli.score(pumacli.train(bags), later) for bags in (unseen, shaken(9)))
    assert doubted["instance_prob"].max() < 0.75 * trusted["instance_prob"].max()
    assert doubted["alert"].any()


def test_a_whole_log_of_unlike_faults_invents_no_others():
    """Held out, none is scored by a monitor of its own sensor."""
    history = with_fault(with_fault(plant(21, 0, 0), "vibration", 3.3, 2, 1), "flow", 10.3, 2, -12)
    model = pumacli.train(pumacli.bag(history, *GRID, events=log_of([3.3, 10.3], 2), columns="flow,vibration"))
    alerts = pumacli.score(model, with_fault(plant(42, 21), "vibration", 40.3, 2, 1), level="alert")
    assert (
        model.training.verdict.logged_share == 1 and at(40) in set(alerts["start"].dt.floor("1D")) and len(alerts) <= 3
    )


def test_a_share_that_sets_no_threshold_is_not_said_to():
    bags, given = write("bags.csv", shaken(3)), ("-o", "m.puad", "--logged-share", "0.5")
    assert "log to hold" not in puad("train", bags, *given, "--alerts-per-week", "1").err
    assert says(puad("train", write("none.csv", shaken(3).assign(label=0)), *given).err, "--logged-share", "--events")


def test_a_log_of_one_machine_is_not_taken_for_the_whole_fleet_s():
    days, units = [3.3, 10.3, 17.3], []
    for seed, name in enumerate("abc"):
        unit = plant(21, 0, seed)[["timestamp", "flow", "vibration"]].assign(unit=name)
        units.append(reduce(lambda frame, day: with_fault(frame, "vibration", day, 24, 1), days, unit))
    bags = pumacli.bag(pd.concat(units), *GRID, entity="unit", events=log_of(days, 24).assign(unit="a"))
    assert pumacli.train(bags).training.verdict.logged_share < 0.7
