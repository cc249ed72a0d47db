"""`--watch` and `--context`."""

import pytest
from plants import blamed, explained, history, model_of, plant, rank, windows_in, with_fault
from support import planted_bags

import pumacli
from pumacli.expected.sensors.roles import watched_sensors

SENSORS = ["bearing 1", "bearing 2", "flow", "PLC:speed", "tank:low"]


@pytest.mark.parametrize(
    ("entries", "watched"),
    [
        (["bearing*:high", "FLOW"], {"bearing 1": 1, "bearing 2": 1, "flow": 0}),
        (["flow: Low"], {"flow": -1}),
        (["flow:low", "flow:high"], {"flow": 0}),
        (["PLC:speed"], {"PLC:speed": 0}),
        (["PLC:speed:high"], {"PLC:speed": 1}),
        (["tank:low"], {"tank:low": 0}),
        (["tank:low:high"], {"tank:low": 1}),
    ],
)
def test_watch_takes_patterns_and_directions(entries, watched):
    assert watched_sensors(entries, SENSORS, context=[]) == watched


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"watch": "baering"}, '"bearing"'),
        ({"context": "ambient*"}, "--context"),
        ({"watch": "flow:up"}, "is no direction"),
        ({"watch": "flow", "context": "f*"}, "both name"),
        ({"context": "*"}, "every sensor"),
        ({"watch": "flow", "method": "iforest"}, "methods with expected values"),
    ],
)
def test_roles_that_make_no_sense_are_refused(options, words):
    with pytest.raises(pumacli.PuadError, match=words):
        pumacli.train(history(), **options)


def test_roles_need_a_series():
    with pytest.raises(pumacli.PuadError, match="a table with times"):
        pumacli.train(planted_bags(), watch="a")


def test_a_watched_sensor_counts_for_more_in_its_direction():
    def rank_of(change, model):
        return rank(pumacli.score(model, with_fault(plant(8), "vibration", 21, 12, change)), 21, 12)

    watching = model_of(watch="vib*:high")
    assert rank_of(0.05, watching) > rank_of(0.05, model_of())
    assert rank_of(0.05, watching) > rank_of(-0.05, watching) + 0.2


def test_watching_one_sensor_hides_no_gross_fault():
    frame = with_fault(with_fault(plant(4), "bearing", 15, 3, 60), "vibration", 17, 3, -2.5)
    scores = pumacli.score(model_of(watch="vib*:high"), frame)
    assert windows_in(scores, 15, 3)["alert"].all() and windows_in(scores, 17, 3)["alert"].all()


def test_context_never_alerts_and_is_never_named():
    model, frame = model_of(context="load,vib*"), with_fault(plant(5), "vibration", 17, 6, 30)
    assert not windows_in(pumacli.score(model, frame), 17, 6)["alert"].any()
    named = explained(model, with_fault(frame, "load", 18, 6, 200), 14, 120)
    assert named["sensors"].str.len().all() and not (named["sensors"] + named["reason"]).str.contains("load|vib").any()


def test_context_explains_the_others():
    bags, frame = history(), with_fault(plant(5), "bearing", 17, 6, 5)
    model = pumacli.train(bags.loc[:, ~bags.columns.str.startswith("power")], context="load")
    assert rank(pumacli.score(model, frame), 17, 6) > 0.95
    assert blamed(explained(model, frame, 17, 6)) == "bearing high"
