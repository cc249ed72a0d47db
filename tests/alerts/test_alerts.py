"""Thresholds, episodes and their reasons."""

from pathlib import Path

import pandas as pd
import pytest
from support import EXPORTS, QUICK, planted_bags, puad, pump_readings, scores_of, with_faults, write

import pumacli


def test_episodes_their_length_and_their_gaps(hour_model):
    with_faults((100, 104, "flow", -300), (160, 164, "pressure", 1))

    def episodes(*flags):
        return puad("score", hour_model, "r.csv", "--level", "alert", "--threshold", 0.9, *flags).frame

    found = episodes()
    assert list(found)[:4] == ["start", "end", "peak_prob", "sensors"] and list(found["start"].str[11:16]) == [
        "01:40",
        "02:40",
    ]
    assert [text.split()[:2] for text in found["sensors"]] == [["flow", "low"], ["pressure", "high"]]
    assert list(episodes("--bridge", "1h")["end"]) == [found["end"][1]]
    assert len(episodes("--min-length", "30min")) == 0
    run = puad("score", hour_model, "r.csv", "--threshold", 0.9, "--fail-on-alert", "-q", "-o", "s.csv", status=3)
    assert "flow low" in run.err and Path("s.csv").exists()


@pytest.mark.parametrize("method", ["auto", "puma", "rf", "iforest", "nnpu"])
def test_any_method_gives_reasons(method):
    model = pumacli.train(planted_bags(), method, prior=0.075, **QUICK.get(method, {}))
    scores = pumacli.score(model, planted_bags(seed=1), explain=True)
    assert (scores["sensors"] != "").all() and not scores["alert"].all()
    assert scores["sensors"][(scores["truth"] == 1) & (scores["alert"] == 1)].str.match("a high|b low").mean() > 0.8


def test_excluded_time_never_alerts(hour_model):
    write("stop.csv", "start,end\n2025-03-18 01:40,2025-03-18 02:00\n")
    scores = puad(
        "score", hour_model, with_faults((100, 119, "flow", -1250)), "--exclude", "stop.csv", "--threshold", 0.99
    ).frame
    assert list(scores.index[scores["status"] == "off"]) == [20, 21, 22, 23] and scores["alert"].sum() == 0


def test_the_threshold_is_the_stored_one(hour_model, clean):
    clean = pd.concat([pump_readings(30, start="2025-03-18 11:00"), clean])
    scores, stored = scores_of(hour_model, clean), puad("info", hour_model, "--json").json["thresholds"]
    assert (
        list(scores["alert"]) == list(scores["instance_prob"] >= stored["instance"]) and 0 < scores["alert"].sum() < 18
    )
    assert scores_of(hour_model, clean, "--threshold", 0)["alert"].all()
    assert "best F1 (optimistic)" in puad("eval", write("s.csv", scores), "--truth", EXPORTS / "events/clean.csv").out
