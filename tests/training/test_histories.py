"""A history as plants keep it blinds nothing, and a log only adds."""

import re
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from plants import GRID, at, during, log_of, plant, with_fault, with_stop
from support import puad, says, write

import pumacli
from pumacli.model.scorers.base import Scorer


def trained(history, **options):
    return pumacli.train(history, window=GRID[0], bag=GRID[1], **options)


def told(model, frame, day, hours):
    """The sensors of the alerts that begin in this time."""
    alerts = pumacli.score(model, frame, level="alert")
    return " ".join(alerts.loc[during(alerts, day, hours, "start"), "sensors"])


def unsettled():
    wander = np.repeat(np.random.default_rng(3).normal(0, 1, 48), 6)
    return with_fault(plant(15, 0, 0), "vibration", 0, 48, wander)


def with_dropouts(frame, sensor="bearing", share=0.01):
    return frame.assign(**{sensor: frame[sensor].mask(np.random.default_rng(len(frame)).random(len(frame)) < share, 0)})


def spiked(readings):
    rng = np.random.default_rng(5)
    return readings + rng.uniform(1, 40, len(readings)) * (rng.random(len(readings)) < 0.01)


HISTORIES = {
    "commissioning": unsettled,
    "unlogged faults": lambda: reduce(
        lambda rows, day: with_fault(rows, "vibration", day, 8, 2), [3, 9], plant(15, 0, 0)
    ),
    "a shutdown": lambda: with_stop(plant(15, 0, 0), 6, 36),
    "spikes of any size": lambda: with_fault(plant(15, 0, 0), "vibration", 0, 360, spiked),
    "dropouts": lambda: with_dropouts(plant(15, 0, 0), "vibration"),
}


@pytest.mark.parametrize("history", HISTORIES.values(), ids=HISTORIES)
def test_a_later_fault_is_told_whatever_the_history_held(history):
    later = with_fault(plant(4, 15), "vibration", 17, 3, 0.7)
    assert "vibration high" in told(trained(history()), later, 17, 3)


@pytest.mark.parametrize("method", ["puma", "graph-pu"])
def test_every_method_with_views_sets_the_same_time_aside(method):
    history = with_fault(unsettled(), "flow", 8, 3, 12)
    own, auto = (trained(history, method=name, events=log_of([8], 3)).training for name in (method, "auto"))
    assert own.set_aside == auto.set_aside != ()


def test_train_lists_what_it_set_aside_and_healthy_takes_it_back():
    given = "train", write("r.csv", with_fault(plant(15, 0, 0), "vibration", 5, 12, 2)), "-o", "m.puad"
    grid = "--window", GRID[0], "--bag", GRID[1]
    assert says(puad(*given, *grid).err, "Set aside 1 stretch", "2025-02-08 00:00:00 to", "(vibration)", "--healthy")
    [stretch] = puad("info", "m.puad", "--json").json["set_aside"]
    healthy = write("healthy.csv", f"start,end\n{stretch['start']},{stretch['end']}\n")
    assert "Set aside" not in puad(*given, *grid, "--healthy", healthy).err
    assert not told("m.puad", with_fault(plant(4, 15), "vibration", 17, 12, 2), 17, 13)


@pytest.mark.parametrize(("days", "hours"), [([5], 120), ([1, 4, 7, 10, 13], 12)], ids=["for long", "again and again"])
def test_a_second_regime_stays_healthy(days, hours):
    def in_regime(frame, day):
        return with_fault(with_fault(frame, "vibration", day, hours, 2), "flow", day, hours, 200)

    model = trained(reduce(in_regime, days, plant(15, 0, 0)))
    assert sum(stretch.windows for stretch in model.training.set_aside) < 10
    scores = pumacli.score(model, in_regime(plant(6, 15), 16))
    assert scores.loc[during(scores, 16.1, hours - 3, "start"), "alert"].mean() < 0.05


def test_dropouts_that_go_on_raise_nothing_but_a_sensor_that_stays_there_does():
    model = trained(with_dropouts(plant(15, 0, 0)))
    assert [dropout.sensor for dropout in model.preprocessor.dropouts] == ["bearing"]
    assert "bearing" not in told(model, with_dropouts(plant(4, 15)), 15, 96)
    assert "bearing low" in told(model, with_fault(plant(4, 15), "bearing", 17, 3, lambda _: 0), 17, 1.5)


def test_stops_are_no_dropouts():
    history = reduce(lambda frame, day: with_stop(frame, day, 2), [2, 5, 8, 11, 13], plant(15, 0, 0))
    assert not trained(history).preprocessor.dropouts


@pytest.mark.parametrize("stand_in", [-9999, 32767, -999.25])
def test_a_stand_in_is_a_missing_value(stand_in):
    frame = plant(2)
    holes, stand_ins = (
        with_fault(frame, "flow", 14.3, 1, lambda _, value=value: value) for value in (np.nan, stand_in)
    )
    pd.testing.assert_frame_equal(pumacli.bag(stand_ins, *GRID), pumacli.bag(holes, *GRID))


def test_a_meter_may_pass_9999():
    frame = plant(1).assign(meter=9900 + np.cumsum(np.tile([1, 2], 72)))
    assert 9999 in set(pumacli.bag(frame, "10min", "4h")["meter__mean"])


def test_a_log_of_trips_hides_no_other_fault():
    days = [2.4, 7.7, 11.1, 13.6]
    model = trained(reduce(lambda frame, day: with_stop(frame, day, 6), days, plant(15, 0, 0)), events=log_of(days, 6))
    later = with_fault(plant(4, 15), "bearing", 17.5, 3, 4)
    whole = pumacli.score(model, later, level="alert")
    assert "bearing high" in told(model, later, 17.5, 1)
    cut = int(np.searchsorted(later["timestamp"], at(17.5))) + 3
    pieces = [
        pumacli.score(model, part, level="alert", state="s", flush=is_last)
        for part, is_last in ((later[:cut], False), (later[cut:], True))
    ]
    assert list(pd.concat(pieces)["id"]) == list(whole["id"])


def test_a_no_on_one_machine_hides_nothing_on_another():
    def fleet(days, first, day, machines):
        units = {name: plant(days, first, first + seed).assign(unit=name) for seed, name in enumerate("AB")}
        return pd.concat(with_fault(one, "vibration", day, 2, 2 * (name in machines)) for name, one in units.items())

    model = trained(fleet(15, 0, 6, "A"), entity="unit", events=log_of([6], 2).assign(unit="A", fault="no"))
    alerts = pumacli.score(model, fleet(4, 15, 17, "AB"), level="alert")
    assert list(alerts.loc[during(alerts, 17, 2, "start"), "entity"]) == ["B"]


def test_a_log_that_the_readings_do_not_bear_out_leaves_the_model_as_quiet_as_none():
    history, later = plant(28, 0, 0), with_fault(plant(14, 28), "vibration", 35, 2, 2)
    model = trained(history, events=log_of([1.1 + 2.3 * number for number in range(12)], 2))
    assert "no better than chance" in model.training.verdict.warning()
    assert len(pumacli.score(model, later, level="alert")) <= 2 and "vibration high" in told(model, later, 35, 2)


def reactor(days, first):
    """Batches at no fixed hours: idle, heat, hold and cool. From day 17 they are held at 72 degrees, not 80."""
    rng, temperature, steam = np.random.default_rng(first), [], []
    while len(steam) < days * 720:
        hold_at = 80 if first + len(steam) / 720 < 17 else 72
        idle, hold = rng.integers(20, 90), rng.integers(50, 70)
        temperature += (
            [20] * idle + [*np.linspace(20, hold_at, 20)] + [hold_at] * hold + [*np.linspace(hold_at, 20, 25)]
        )
        steam += [0] * idle + [80] * 20 + [20] * hold + [0] * 25
    time = pd.date_range(at(first), periods=days * 720, freq="2min")
    values = np.array([temperature, steam])[:, : len(time)] + rng.normal(0, 0.3, (2, len(time)))
    return pd.DataFrame({"timestamp": time, "temperature": values[0], "steam": values[1]})


def test_a_reading_that_suits_another_phase_is_wrong_in_this_one():
    model = pumacli.train(reactor(15, 0), window="10min", bag="8h")
    alerts = pumacli.score(model, reactor(3, 15), level="alert")
    [reason, *_] = alerts.loc[alerts["start"] >= at(17), "reason"]
    assert (
        re.match(r"temperature low: \S+ against (79|80)\.\d expected", reason) and (alerts["start"] < at(17)).sum() <= 1
    )


def depth(scorer):
    parts = [one for value in vars(scorer).values() for one in (value if isinstance(value, list) else [value])]
    return 1 + max((depth(part) for part in parts if isinstance(part, Scorer)), default=0)


def test_the_scorer_of_a_logged_series_is_three_deep_and_reads_only_views(pump_model):
    model = pumacli.load_model(pump_model)
    assert depth(model.detector.scorer) == 3 and model.inputs == model.views.features


def test_spikes_that_came_all_along_are_no_likely_faults_and_hardly_alert():
    def spiky(readings):
        return readings + 2.0 * (np.random.default_rng(len(readings)).random(len(readings)) < 0.002)

    model = trained(with_fault(plant(60, 0, 0), "vibration", 0, 60 * 24, spiky))
    assert len(model.training.set_aside) <= 3
    assert len(pumacli.score(model, with_fault(plant(20, 60), "vibration", 60, 20 * 24, spiky), level="alert")) <= 3


def test_a_model_with_views_reads_no_relative_feature(pump_model):
    assert not [name for name in pumacli.load_model(pump_model).columns if name.endswith("_rel")]
