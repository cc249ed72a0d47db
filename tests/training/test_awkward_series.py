"""Series that are small, degenerate or extreme still train and score."""

import numpy as np
import pandas as pd
import pytest
from plants import GRID, log_of, model_of, plant, windows_in, with_fault

import pumacli

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SHAPES = {
    "a few hours": lambda frame: frame[:60],
    "two days": lambda frame: frame[:290],
    "one sensor": lambda frame: frame[["timestamp", "bearing"]],
    "only a counter": lambda frame: frame[["timestamp"]].assign(meter=frame["load"].cumsum()),
    "only an angle": lambda frame: frame[["timestamp"]].assign(heading=frame["load"].cumsum() % 360),
    "a constant sensor": lambda frame: frame.assign(flow=0.0, power=7.5),
    "one reading of a sensor": lambda frame: frame.assign(flow=frame["flow"][:1]),
    "a sensor read only while flagged": lambda frame: frame.assign(flow=frame["flow"][24:30]),
    "twin sensors": lambda frame: frame.assign(flow=frame["load"]),
    "huge values": lambda frame: frame.assign(flow=frame["flow"] * 1e24, load=frame["load"] + 1e15),
    "tiny values": lambda frame: frame.assign(flow=frame["flow"] * 1e-30),
    "one wild reading": lambda frame: with_fault(frame, "flow", 2, 1 / 6, 1e25),
    "one reading a window": lambda frame: frame[::3],
    "every other window": lambda frame: frame[::6],
    "a machine with one window": lambda frame: frame.assign(pump=np.where(frame.index < 3, "a", "b")),
}


def assert_scored(scores):
    probabilities = scores.loc[scores["status"] != "no_data", "instance_prob"]
    assert probabilities.between(0, 1).all() and probabilities.nunique() > 1


@pytest.mark.parametrize("name", SHAPES)
def test_awkward_readings(name):
    frame = SHAPES[name](plant(3.5, first=0))
    bags = pumacli.bag(frame, *GRID, events=log_of([1 / 6, 3], 1), entity="pump" if "pump" in frame else None)
    assert_scored(pumacli.score(pumacli.train(bags), frame[:48], threshold=1e-9, explain=True))


@pytest.mark.parametrize(("window", "bag"), [("30min", "30min"), ("70min", "7h")])
def test_awkward_grids(window, bag):
    frame = plant(7, first=0)
    assert_scored(pumacli.score(pumacli.train(pumacli.bag(frame, window, bag, events=log_of([1, 3], 2))), frame))


def test_a_sensor_whose_columns_are_all_empty():
    frame = plant(5, first=0)
    bags = pumacli.bag(frame, *GRID)
    bags.loc[:, bags.columns.str.startswith("flow")] = np.nan
    assert_scored(pumacli.score(pumacli.train(bags), frame))


def test_a_series_made_elsewhere():
    def table(frame):
        return frame.rename(columns={"timestamp": "start"}).assign(label=0, spare=np.nan)

    model = pumacli.train(table(plant(5, first=0)))
    scores = pumacli.score(model, table(with_fault(plant(2), "bearing", 15, 2, 25)))
    assert windows_in(scores, 15, 2)["alert"].all()


def test_eighty_sensors():
    frame, rng = plant(4, first=0)[["timestamp", "load"]], np.random.default_rng(0)
    frame = frame.join(pd.DataFrame(frame[["load"]].to_numpy() + rng.normal(0, 1, (len(frame), 79))).add_prefix("s"))
    scores = pumacli.score(pumacli.train(pumacli.bag(frame, *GRID)), with_fault(frame, "s7", 3, 2, 60), explain=True)
    assert windows_in(scores, 3, 2)["sensors"].str.startswith("s7 high").all()


@pytest.mark.parametrize("wild", [1e9, -1e25])
def test_a_wild_reading_alerts_and_is_forgotten(wild):
    scores = pumacli.score(model_of(), with_fault(plant(5), "flow", 15, 1 / 6, wild))
    assert_scored(scores)
    assert windows_in(scores, 15, 0.5)["alert"].all() and windows_in(scores, 16, 72)["alert"].mean() < 0.1
