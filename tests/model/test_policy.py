"""Training, scoring and evaluation count alert episodes alike."""

import numpy as np
import pytest
from plants import model_of, plant, with_fault

import pumacli
from pumacli.alerts.thresholds import Replay
from pumacli.core.timeline import Timeline
from pumacli.model.policy import AlertPolicy, Holding

LOGIT_IS_RARITY = Holding(np.array([0.0, 10.0]), np.array([0.0, 10.0]), memory=30)


def replayed(start, rarity):
    """The first and the last row of each alert, at a threshold of rarity 4."""
    start, policy = np.array(start), AlertPolicy(bridge=2, holding=LOGIT_IS_RARITY, window=1)
    timeline, nothing = Timeline(start, start + 1, np.zeros(len(start))), np.zeros(len(start), dtype=bool)
    return (
        Replay(policy, timeline, np.array(rarity, dtype=float), nothing - 1, nothing, 0, nothing, nothing, 0)
        .alerts(4)
        .tolist()
    )


@pytest.mark.parametrize(
    ("logged", "expected"), [([5.55, 9], 5.5), ([8, 9], 5.1 + np.log(4)), ([3, 4], 5.1 + np.log(4))]
)
def test_the_margin_over_unknown_alerts_loses_no_logged_fault_above_them(logged, expected):
    start, rarity, episode = np.arange(200), np.zeros(200), np.full(200, -1)
    rarity[[50, 100, 150]], episode[[100, 150]] = [5.05, *logged], [0, 1]
    policy, nothing = AlertPolicy(bridge=2, holding=LOGIT_IS_RARITY, window=1), np.zeros(200, dtype=bool)
    replay = Replay(policy, Timeline(start, start + 1, np.zeros(200)), rarity, episode, nothing, 0, nothing, nothing, 0)
    assert replay.threshold_for_unknown(0.25) == pytest.approx(expected)


def test_episodes_by_hand():
    start = np.array([0, 1, 2, 3, 7, 8, 0])
    timeline = Timeline(start, start + 1, machine=np.array([0, 0, 0, 0, 0, 0, 1]))
    alerting = np.array([1, 0, 1, 1, 1, 0, 1]) > 0
    assert AlertPolicy(bridge=1).episodes(timeline, alerting).tolist() == [[0, 3], [4, 4], [6, 6]]
    assert len(AlertPolicy(bridge=0).episodes(timeline, alerting)) == 4


def test_an_alert_is_raised_at_the_threshold_and_held_just_under_it():
    assert replayed(range(13), [0, 3.8, 5, 3.8, 0, 0, 3.8, 0, 0, 0, 3.8, 0, 5]) == [[2, 6], [12, 12]]


def test_windows_that_overlap_are_bridged_by_the_time_between_them():
    timeline = Timeline(np.arange(8), np.arange(8) + 4, np.zeros(8))
    assert AlertPolicy(bridge=0).episodes(timeline, np.arange(8) % 4 == 0).tolist() == [[0, 4]]


def test_a_plateau_counts_once_and_a_slow_creep_counts():
    assert replayed(range(100), [5] * 100) == [[0, 15]]
    assert [first for first, _ in replayed(range(100), np.linspace(0.05, 5, 100))] in ([79], [80])


@pytest.mark.parametrize(("pause", "rows"), [(20, 1), (40, 2)])
def test_a_pause_ends_no_alert_unless_it_outlasts_the_memory(pause, rows):
    assert len(replayed([0, pause, pause + 1], [5, 5, 0])) == rows


@pytest.mark.parametrize("bridge", ["0", "30min", "2h"])
def test_counting_at_once_and_following_agree_under_the_plain_rule(bridge):
    frame = with_fault(plant(4), "vibration", 15, 48, lambda values: values + (np.arange(len(values)) % 17 < 2))
    frame = frame[frame.index % 101 > 8]
    scores = pumacli.score(model_of(), frame).query("status != 'no_data'")
    start, end = (scores[name].astype("datetime64[us]").astype(int).to_numpy() for name in ("start", "end"))
    policy = AlertPolicy({"0": 0, "30min": 1800, "2h": 7200}[bridge] * 10**6)
    at_once = policy.episodes(Timeline(start, end, np.zeros(len(start))), scores["alert"].to_numpy() > 0)
    alerts = pumacli.score(model_of(), frame, level="alert", bridge=bridge).query("kind == 'fault'")
    assert len(alerts) > 1 and list(alerts["start"]) == list(scores["start"].iloc[at_once[:, 0]])
