"""Training, scoring and evaluation count alert episodes alike."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pumacli.alerts.episodes import Tracker
from pumacli.alerts.policy import AlertPolicy
from pumacli.alerts.timeline import Timeline


def test_episodes_by_hand():
    start = np.array([0, 1, 2, 3, 7, 8, 0])
    timeline = Timeline(start, start + 1, machine=np.array([0, 0, 0, 0, 0, 0, 1]))
    alerting = np.array([1, 0, 1, 1, 1, 0, 1]) > 0
    assert [list(rows) for rows in AlertPolicy(bridge=1).episodes(timeline, alerting)] == [[0, 2, 3], [4], [6]]
    assert len(AlertPolicy(bridge=0).episodes(timeline, alerting)) == 4


@given(seed=st.integers(0, 1000), bridge=st.integers(0, 4), cut=st.integers(1, 59))
def test_counting_at_once_and_following_in_batches_agree(seed, bridge, cut):
    rng, policy = np.random.default_rng(seed), AlertPolicy(bridge=bridge)
    start, scores = np.cumsum(rng.choice([1, 1, 1, 3], 60)), rng.random(60)
    timeline, tracker = Timeline(start, start + 1, np.zeros(60)), Tracker(policy, {})
    events = []
    for rows in np.split(np.arange(60), [cut]):
        events += tracker.feed("", timeline.take(rows), scores[rows], scores[rows] >= 0.7, scores[rows, None])
    begun = sum(moment == "start" for moment, _ in events)
    assert begun == len(policy.episodes(timeline, scores >= 0.7)) == policy.episodes_at(timeline, scores, [0.7])[0]
