"""A plant may call its columns anything, also what puad calls its own."""

import numpy as np
import pandas as pd
import pytest
from support import GRID, planted_bags, puad, pump_readings, write

import pumacli
from pumacli.core.table import RESERVED

FRAME = pump_readings(300)
QUICKLY = ("--method", "ecod", "-o", "m.puad")
WITH_A_ROLE = ("label", "truth", "entity")  # no sensors, unless --columns names them


def probabilities(data):
    return list(puad("score", "m.puad", data).frame["instance_prob"])


@pytest.mark.parametrize(
    "names",
    [["recipe", "vib__mean", "flow__mean", "flow__mean_rel"], WITH_A_ROLE, sorted({*RESERVED} - {*WITH_A_ROLE})],
)
def test_a_sensor_may_have_any_name(names):
    chosen = ("--columns", ",".join([*names, *FRAME.columns[1:]])) if names is WITH_A_ROLE else ()
    write("r.csv", FRAME.assign(**{name: FRAME["pressure"] + number for number, name in enumerate(names)}))
    puad("train", "r.csv", *GRID, *chosen, *QUICKLY)
    assert set(pumacli.load_model("m.puad").recipe.sensors) == {*names, *FRAME.columns[1:]}
    direct = probabilities("r.csv")
    puad("bag", "r.csv", *GRID, *chosen, "-o", "bags.csv")
    puad("train", "bags.csv", *QUICKLY)
    bare = write("bare.csv", pd.read_csv("bags.csv").drop(columns="recipe"))
    assert len(direct) == 60
    for data in ("r.csv", "bags.csv", bare):
        assert probabilities(data) == pytest.approx(direct, abs=1e-6)


@pytest.mark.parametrize(
    "more", [{"Recipe": "PET 0.5 l"}, {"recipe": '{"format": "0.5 l"}'}, {"bag": "paper"}, {"label": "Brand A"}]
)
def test_a_column_of_words_makes_no_bag_table(more):
    write("r.csv", FRAME.assign(**more))
    puad("train", "r.csv", "--events", write("log.csv", "start\n2025-03-18 03:00\n"), *QUICKLY)
    assert pumacli.load_model("m.puad").recipe.sensors == ("flow", "pressure", "temperature")
    assert len(puad("score", "m.puad", "r.csv", "--state", "state").frame) > 0


def test_a_new_tag_that_is_called_like_a_feature_changes_no_score():
    puad("train", write("r.csv", FRAME), *GRID, *QUICKLY)
    assert probabilities(write("more.csv", FRAME.assign(flow__mean=1, flow__max=2))) == probabilities("r.csv")


def test_a_table_s_recipe_is_a_feature_unless_it_is_ours():
    assert "recipe" in pumacli.train(write("t.csv", planted_bags().rename(columns={"a": "recipe"})), "ecod").features
    assert "recipe" not in pumacli.train(write("t.csv", planted_bags().assign(recipe=np.nan)), "ecod").features


def test_windows_without_a_recipe_or_bags_are_still_a_table():
    table = puad("bag", write("r.csv", FRAME), *GRID).frame.drop(columns=["recipe", "bag", "label"])
    log = write("log.csv", "start\n2025-03-18 03:00\n")
    assert "flow__mean" in pumacli.train(write("t.csv", table), "ecod", events=log).features
