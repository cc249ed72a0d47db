"""Where to cut held-out scores, so that alerts come as often as wanted."""

import numpy as np

from pumacli.alerts.policy import AlertPolicy
from pumacli.alerts.timeline import Timeline


def _just_above(score: float) -> float:
    return float(score + 1e-6 * max(abs(score), 1))


def cut_at_share(scores: np.ndarray, share: float) -> float:
    """The score that about this share of `scores` reach. Rows that tie there stay below it."""
    descending = np.sort(scores)[::-1]
    wanted = max(round(share * len(scores)), 1)
    first_quiet = descending[min(wanted, len(scores) - 1)]
    louder = descending[descending > first_quiet]
    return float((louder[-1] + first_quiet) / 2) if len(louder) else _just_above(first_quiet)


def cut_at_alerts(policy: AlertPolicy, timeline: Timeline, scores: np.ndarray, alerts: float) -> float:
    """The lowest cut before the alerts first outnumber `alerts`. Far lower, they would merge into few long ones."""
    cuts = np.unique(scores)[::-1][: max(len(scores) // 2, 1)]
    too_many = np.flatnonzero(policy.episodes_at(timeline, scores, cuts) > alerts)
    if not len(too_many):
        return float(cuts[-1])
    if too_many[0] == 0:
        return _just_above(cuts[0])
    return float(cuts[too_many[0] - 1])
