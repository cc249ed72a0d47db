"""Training, scoring and evaluation count alert episodes alike."""

import numpy as np
import pytest
from plants import model_of, plant, with_fault

import pumacli
from pumacli.alerts.thresholds import AlertRuns
from pumacli.core.timeline import Timeline
from pumacli.model.policy import AlertPolicy, Hysteresis

LOGIT_IS_RARITY = Hysteresis(np.array([0.0, 10.0]), np.array([0.0, 10.0]), memory=30)


def runs_of(start, rarity):
    start, policy = np.array(start), AlertPolicy(bridge=2, hysteresis=LOGIT_IS_RARITY, window=1)
    return AlertRuns(policy, Timeline(start, start + 1, np.zeros(len(start))), np.array(rarity, dtype=float))


@pytest.mark.parametrize(("alerts", "allowed"), [(1, 1), (2, 2), (3, 4)])
def test_a_threshold_gives_as_many_runs_as_are_allowed(alerts, allowed):
    rarity = np.zeros(200)
    rarity[[20, 21, 50, 100, 150, 180]] = [9, 8, 5.05, 7, 3, 2]
    runs = runs_of(range(200), rarity)
    assert len(runs.at(runs.threshold_for(alerts))) == allowed
    assert runs.threshold_for(alerts / 4) == pytest.approx(9 + np.log(4 / alerts), abs=0.11)


def test_episodes_by_hand():
    start = np.array([0, 1, 2, 3, 7, 8, 0])
    timeline = Timeline(start, start + 1, machine=np.array([0, 0, 0, 0, 0, 0, 1]))
    alerting = np.array([1, 0, 1, 1, 1, 0, 1]) > 0
    assert AlertPolicy(bridge=1).runs(timeline, alerting).tolist() == [[0, 3], [4, 4], [6, 6]]
    assert len(AlertPolicy(bridge=0).runs(timeline, alerting)) == 4


def test_a_run_takes_in_the_windows_that_it_bridges():
    runs = runs_of(range(10), [0, 5, 0, 0, 5, 0, 0, 0, 5, 3.8])
    assert runs.at(4).tolist() == [[1, 4], [8, 8]]


def test_windows_that_overlap_are_bridged_by_the_time_between_them():
    timeline = Timeline(np.arange(8), np.arange(8) + 4, np.zeros(8))
    assert AlertPolicy(bridge=0).runs(timeline, np.arange(8) % 4 == 0).tolist() == [[0, 4]]


@pytest.mark.parametrize(("pause", "rows"), [(20, 1), (40, 2)])
def test_a_pause_ends_no_alert_unless_it_outlasts_the_memory(pause, rows):
    assert len(runs_of([0, pause, pause + 1], [5, 5, 0]).at(4)) == rows


@pytest.mark.parametrize("bridge", ["0", "30min", "2h"])
def test_counting_at_once_and_following_agree_under_the_plain_rule(bridge):
    frame = with_fault(plant(4), "vibration", 15, 48, lambda values: values + (np.arange(len(values)) % 17 < 2))
    frame = frame[frame.index % 101 > 8]
    scores = pumacli.score(model_of(), frame).query("status != 'no_data'")
    start, end = (scores[name].astype("datetime64[us]").astype(int).to_numpy() for name in ("start", "end"))
    policy = AlertPolicy({"0": 0, "30min": 1800, "2h": 7200}[bridge] * 10**6)
    at_once = policy.runs(Timeline(start, end, np.zeros(len(start))), scores["alert"].to_numpy() > 0)
    alerts = pumacli.score(model_of(), frame, level="alert", bridge=bridge).query("kind == 'fault'")
    assert len(alerts) > 1 and list(alerts["start"]) == list(scores["start"].iloc[at_once[:, 0]])
