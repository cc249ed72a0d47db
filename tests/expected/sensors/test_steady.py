"""A last digit is judged for each machine."""

import numpy as np
import pandas as pd
import pytest
from plants import GRID, at, plant, with_fault
from sharing import shared

import pumacli
from pumacli.core.table import Table
from pumacli.expected.sensors.steady import fit_steady

WANDERS = None
FLEETS = {"apart": (50.1, 60.1), "some wander": (50.1, 60.0, WANDERS), "alike": (50.1, 50.1), "alone": (50.1,)}
LAST_DIGITS = {
    "for hours": (4, 0.1),
    "for good": (999, -0.1),
    "flickers": (24, lambda held: held + np.resize([0.1, 0, -0.1, 0.1, 0.1], len(held))),
}


def machine(name, value, days=10, first=14, seed=9):
    frame = plant(days, first, seed)[["timestamp", "load", "bearing"]]
    wandering = np.random.default_rng(seed).normal(55, 1, len(frame)).round(1)
    return frame.assign(entity=name, supply=wandering if value is WANDERS else value)


@shared
def model_of(fleet):
    frames = [machine(f"m{i}", value, days=14, first=0, seed=i) for i, value in enumerate(FLEETS[fleet])]
    return pumacli.train(pumacli.bag(pd.concat(frames), *GRID, entity="entity"))


def supply_alerts(fleet, frame):
    alerts = pumacli.score(model_of(fleet), frame, level="alert")
    return alerts[alerts["reason"].str.startswith("supply")]


MACHINES = [
    *((fleet, name, 50.1) for fleet in FLEETS for name in ("m0", "new")),
    ("apart", "m1", 60.1),
    ("apart", "new", 57.3),
    ("some wander", "m1", 60.0),
]


@pytest.mark.parametrize("move", LAST_DIGITS)
@pytest.mark.parametrize(("fleet", "name", "value"), MACHINES)
def test_a_last_digit_is_no_fault(fleet, name, value, move):
    assert supply_alerts(fleet, with_fault(machine(name, value), "supply", 19, *LAST_DIGITS[move])).empty


@pytest.mark.parametrize(("fleet", "name", "value"), MACHINES)
def test_a_step_of_many_digits_alerts_at_once(fleet, name, value):
    [alert] = supply_alerts(fleet, with_fault(machine(name, value), "supply", 19, 4, 1)).itertuples()
    assert alert.start == at(19) and alert.reason.startswith(
        f"supply high: {value + 1:.1f} against {value:.1f} expected"
    )


def test_a_machine_may_not_take_the_value_of_another():
    assert len(supply_alerts("apart", with_fault(machine("m0", 50.1), "supply", 19, 4, 10))) == 1


def test_a_saved_model_keeps_each_machines_value():
    pumacli.save_model(model_of("apart"), "fleet.puad")
    frame = pd.concat(with_fault(machine(*one), "supply", 19, 4, 0.1) for one in [("m1", 60.1), ("new", 57.3)])
    pd.testing.assert_frame_equal(pumacli.score("fleet.puad", frame), pumacli.score(model_of("apart"), frame))


@pytest.mark.parametrize(
    ("readings", "bands", "slack"),
    [
        ({"a": [50.1] * 4, "b": [60] * 4}, [0.15, 0.15, 0], {"x": 0.3}),
        ({"a": [50] * 4, "b": [60] * 4}, [1.5, 1.5, 0], {"x": 3}),
        ({"a": [50.1] * 4, "b": [np.nan] * 4}, [0.15, 0.15, 0.15], {"x": 0.3}),
        ({"standby": [0] * 4, "b": [0.04, 0.05, 0.07, 0.09]}, [0.15, 0, 0], {}),
    ],
)
def test_the_bands_of_a_fleet(readings, bands, slack):
    values = np.array(list(readings.values()), dtype=float).ravel()
    entity = np.repeat(list(readings), 4).astype(object)
    steady = fit_steady(Table({"entity": entity, "x__min": values, "x__max": values}), ["x"])
    assert steady.dead_band[:, 0] == pytest.approx(bands)
    assert steady.slack("new") == pytest.approx(slack) and not steady.slack("b")
