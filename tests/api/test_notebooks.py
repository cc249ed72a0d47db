"""What a notebook needs: a frame's own index, a figure, and results that show themselves."""

import numpy as np
import pandas as pd
import pytest
from plants import GRID, TRAINING_DAYS, plant, with_fault
from sharing import shared
from support import planted_bags, puad, refusal, write

import pumacli

SENSOR = "<b>shake</b>"


def readings(days, first=0):
    return plant(days, first).rename(columns={"vibration": SENSOR})


@shared
def series_model():
    return pumacli.train(pumacli.bag(readings(TRAINING_DAYS), *GRID))


@shared
def table_model():
    return pumacli.train(planted_bags(), "novelty")


def test_the_scores_of_a_table_keep_its_index():
    table = planted_bags(seed=1).set_axis([f"part {number}" for number in range(640)])
    shuffled = table.sample(frac=1, random_state=0)
    scores, again = (pumacli.score(table_model(), rows)["instance_prob"] for rows in (table, shuffled))
    assert again.index.equals(shuffled.index)
    np.testing.assert_allclose(again[table.index], scores)


def test_the_scores_of_a_bag_table_with_a_gap_keep_its_index():
    bags = pumacli.bag(readings(2, TRAINING_DAYS), *GRID).drop(range(20, 30))
    scores = pumacli.score(series_model(), bags)
    assert scores.index.equals(bags.index) and scores["start"].equals(bags["start"])


def test_drop_keeps_an_id_out_of_a_tables_features():
    table = planted_bags().assign(serial=np.random.default_rng(0).permutation(640))
    assert pumacli.train(table, "novelty", drop="serial").features == table_model().features


def test_keep_passes_ids_on_as_they_are_written():
    pumacli.save_model(table_model(), "m.puad")
    serials = [f"{number:05}" for number in range(640)]
    write("parts.csv", planted_bags(seed=1).assign(serial=serials))
    header, *rows = puad("score", "m.puad", "parts.csv", "--keep", "serial").out.splitlines()
    assert header.endswith(",serial") and [row.rsplit(",", 1)[1] for row in rows] == serials
    assert '"serial"' in refusal("score", "m.puad", "parts.csv", "--keep", "seriel")


def test_keep_is_refused_for_readings():
    with pytest.raises(pumacli.PuadError, match="windows"):
        pumacli.score(series_model(), readings(2, TRAINING_DAYS), keep="load")


def test_a_table_names_its_own_label_column():
    table = planted_bags()
    renamed = pumacli.train(table.rename(columns={"label": "y"}), "novelty", label_column="y")
    assert renamed.features == table_model().features
    assert renamed.training.flagged_bags == table_model().training.flagged_bags > 0


def test_a_figure_has_the_scores_the_alerts_and_the_faulty_sensor_first():
    model, week = series_model(), with_fault(readings(3, TRAINING_DAYS), SENSOR, TRAINING_DAYS + 2, 5, 3)
    figure, alerts = pumacli.plot(model, week), pumacli.score(model, week, level="alert")
    np.testing.assert_allclose(figure.data[0].y, pumacli.score(model, week)["instance_prob"])
    assert [title.text for title in figure.layout.annotations[:2]] == ["probability", "&lt;b&gt;shake&lt;/b&gt;"]
    shaded = [(shape.name, pd.Timestamp(shape.x0)) for shape in figure.layout.shapes if shape.type == "rect"]
    assert shaded == list(zip(alerts["id"], alerts["start"], strict=True)) != []
    with pytest.raises(pumacli.PuadError, match="load"):
        pumacli.plot(model, week, sensors=["laod"])


def test_a_model_and_an_evaluation_show_themselves_as_tables():
    shown = series_model()._repr_html_()
    assert "<table>" in shown and "novelty" in shown and "&lt;b&gt;shake" in shown and SENSOR not in shown
    figures = pumacli.evaluate(pumacli.score(table_model(), planted_bags(seed=1)))
    assert "<table>" in figures._repr_html_() and f"{figures['instance']['roc_auc']:.3f}" in figures._repr_html_()
