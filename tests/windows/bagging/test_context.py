"""The `--context` that `bag --check` and `train` suggest."""

import shlex

import numpy as np
import pytest
from plants import plant
from support import puad, write

import pumacli
from pumacli.core.options import split_names
from pumacli.expected.sensors.roles import context_sensors
from pumacli.windows.bagging.context import SET_POINT, WEATHER, context_advice, likely_context

GRID = ("--window", "30min", "--bag", "4h")
NAMES = {
    WEATHER: "rain|Amb_WindSpeed_Avg|windspeed10m|T_amb|AHU1.OutdoorAirTemp [°F]|Ambient|GHI|Außentemperatur",
    SET_POINT: "setpoint|Zone2SetPoint|TIC101.Sollwert|pump speed set-point|SATSetpt",
    None: "drain|winding temp|wind power|rain water tank|outdoor air damper|outdoor fan speed|bearing temp outside"
    "|setpoint error|temp above ambient|supply air temperature|air temperature|humidity|speed|duct SP|water demand",
}


def found_in(*sensors, held=0.0):
    return likely_context(sensors, lambda _: held)


def pasted(text):
    """The words of the one suggested option, as a shell would pass them."""
    [line] = [line for line in text.splitlines() if "--context" in line and "would quiet" not in line]
    return shlex.split(line[line.index("--context") :])


@pytest.mark.parametrize(("name", "kind"), [(name, kind) for kind in NAMES for name in NAMES[kind].split("|")])
def test_what_a_name_says(name, kind):
    assert [suggestion.kind for suggestion in found_in(name).values()] == ([kind] if kind else [])


def test_an_unclear_name_needs_a_second_sign():
    assert list(found_in("TIC101_SP", "valve", held=0.99)) == ["TIC101_SP"]
    assert list(found_in("air_temperature", "rain", "supply air temperature")) == ["air_temperature", "rain"]


@pytest.mark.parametrize("name", ["rain, daily", 'rain "x" $HOME', "Bob's rain [mm]", "rain*", "rain\n\x1bgauge"])
def test_the_option_names_exactly_that_sensor(name):
    sensors = [name, "rain water tank"]
    _, value = pasted(context_advice(found_in(*sensors), sensors))
    assert context_sensors(split_names([value]), sensors) == [name]


@pytest.mark.parametrize(
    ("sensors", "context"), [(["rain", "wind"], []), (["rain", "load"], ["lo*"]), (["rain?", "rains"], [])]
)
def test_nothing_is_suggested_that_leaves_no_sensor_or_takes_another(sensors, context):
    assert context_advice(found_in(*sensors), sensors, context) is None


@pytest.fixture
def readings():
    frame = plant(6).rename(columns={"load": "Outdoor Temp, north", "vibration": "duct_SP"})
    return write("r.csv", frame.assign(supply_SP=np.where(frame.index // 200 % 2, 50.5, 55.0)))


def test_check_and_train_suggest_the_same_and_it_can_be_pasted(readings):
    option = pasted(puad("bag", readings, "--check").out)
    assert option == ["--context", '"Outdoor Temp, north",supply_SP']
    assert puad("bag", readings, "--json").json["likely_context"]["supply_SP"]["kind"] == SET_POINT
    puad("bag", readings, *GRID, "-o", "bags.parquet")
    assert pasted(puad("train", "bags.parquet", "-o", "m.puad").err) == option
    assert "--context" not in puad("train", "bags.parquet", "-o", "m.puad", *option).err
    assert pumacli.load_model("m.puad").judged == ["bearing", "duct_SP", "flow", "power"]


def test_train_keeps_the_roles_that_were_given(readings):
    told = puad("train", readings, *GRID, "-o", "m.puad", "--context", "fl*", "--watch", "out*:high").err
    assert pasted(told) == ["--context", "fl*,supply_SP"]


def test_a_method_that_takes_no_context_suggests_none(readings):
    assert "--context" not in puad("train", readings, *GRID, "-o", "m.puad", "--method", "iforest").err
