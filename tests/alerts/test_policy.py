"""Training, scoring and evaluation count alert episodes alike."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pumacli.alerts.episodes import ScoredWindows, Tracker, Watched
from pumacli.alerts.policy import AlertPolicy, Holding
from pumacli.alerts.signs import Signs
from pumacli.features.feature import Feature
from pumacli.timeline import Timeline

LOGIT_IS_RARITY = Holding(np.array([0.0, 10.0]), np.array([0.0, 10.0]), memory=30)


def timeline_of(start):
    return Timeline(np.array(start), np.array(start) + 1, np.zeros(len(start)))


def followed(policy, timeline, rarity, cuts=()):
    """Each alert's start, end and ending, at a threshold of rarity 4."""
    tracker = Tracker(policy, 1 / (1 + np.exp(-4)), Signs([Feature("a")]))
    probability, watched, events = 1 / (1 + np.exp(-np.array(rarity, dtype=float))), Watched(), []
    for rows in np.split(np.arange(len(rarity)), cuts):
        windows = ScoredWindows(timeline.take(rows), probability[rows], np.ones((len(rows), 1)), rows < 0)
        events += tracker.feed("", watched, windows).events
        events += tracker.reach(watched, timeline.end[rows[-1]])
    events += tracker.reach(watched, None)
    return [(episode.start, episode.end, episode.ended) for *_, moment, episode in events if moment == "end"]


def test_episodes_by_hand():
    start = np.array([0, 1, 2, 3, 7, 8, 0])
    timeline = Timeline(start, start + 1, machine=np.array([0, 0, 0, 0, 0, 0, 1]))
    alerting = np.array([1, 0, 1, 1, 1, 0, 1]) > 0
    assert AlertPolicy(bridge=1).episodes(timeline, alerting).tolist() == [[0, 3], [4, 4], [6, 6]]
    assert len(AlertPolicy(bridge=0).episodes(timeline, alerting)) == 4


def test_an_alert_is_raised_at_the_threshold_and_held_just_under_it():
    rarity = [0, 3.8, 5, 3.8, 0, 0, 3.8, 0, 0, 0, 3.8, 0, 5]
    policy = AlertPolicy(bridge=2, holding=LOGIT_IS_RARITY, window=1)
    assert followed(policy, timeline_of(range(13)), rarity) == [(2, 7, "recovered"), (12, 13, "open")]
    assert [start for start, *_ in followed(policy.plain(0), timeline_of(range(13)), rarity)] == [2, 12]


def test_windows_that_overlap_are_bridged_by_the_time_between_them():
    timeline = Timeline(np.arange(8), np.arange(8) + 4, np.zeros(8))
    assert followed(AlertPolicy(bridge=0), timeline, [5, 0, 0, 0, 5, 0, 0, 0]) == [(0, 8, "recovered")]


def test_a_pause_ends_no_alert_unless_it_outlasts_the_memory():
    policy = AlertPolicy(bridge=2, holding=LOGIT_IS_RARITY, window=1)
    assert followed(policy, timeline_of([0, 20, 21]), [5, 5, 0]) == [(0, 21, "recovered")]
    assert followed(policy, timeline_of([0, 40, 41]), [5, 5, 0]) == [(0, 1, "open"), (40, 41, "recovered")]


def test_a_plateau_is_told_once_and_a_slow_creep_is_told():
    policy = AlertPolicy(bridge=2, holding=LOGIT_IS_RARITY, window=1)
    assert followed(policy, timeline_of(range(100)), [5] * 100) == [(0, 16, "new_normal")]
    [(start, *_)] = followed(policy, timeline_of(range(100)), np.linspace(0.05, 5, 100))
    assert start in (79, 80)


@given(seed=st.integers(0, 1000), bridge=st.integers(0, 4), cut=st.integers(1, 119), holds=st.booleans())
def test_counting_at_once_and_following_in_batches_agree(seed, bridge, cut, holds):
    rng, policy = np.random.default_rng(seed), AlertPolicy(bridge, holding=LOGIT_IS_RARITY if holds else None, window=1)
    timeline = timeline_of(np.cumsum(rng.choice([1, 3, 40], 120, p=[0.8, 0.17, 0.03])))
    rarity = 4.5 * rng.random(120) + np.repeat(rng.choice([0, 2], 6), 20)
    masks = LOGIT_IS_RARITY.background(rarity, rarity[:0]).raises_and_holds(rarity, 4) if holds else [rarity >= 4]
    at_once = [(timeline.start[first], timeline.end[last]) for first, last in policy.episodes(timeline, *masks)]
    in_batches = followed(policy, timeline, rarity, [cut])
    assert in_batches == followed(policy, timeline, rarity) and [alert[:2] for alert in in_batches] == at_once
