"""Alerts that begin on several machines at once, for the same cause. That points to the site, and to no machine."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator

from pumacli.alerts.alert import Alert

TOGETHER_WINDOWS = 2  # their starts lie no further apart


def _by_cause(alerts: Iterable[Alert]) -> Iterable[list[Alert]]:
    """Groups alerts by their cause, each group in the order of their starts. One without a cause stands alone."""
    alike: dict[object, list[Alert]] = defaultdict(list)
    for alert in sorted(dict.fromkeys(alerts), key=lambda alert: alert.start):
        alike[alert.cause if alert.subjects else alert].append(alert)
    return alike.values()


def count_together(alerts: Iterable[Alert], window: int) -> None:
    """Sets each one's `together`. That never falls, since a later run no longer sees those that have ended."""
    reach = TOGETHER_WINDOWS * window
    for alike in _by_cause(alerts):
        starts = [alert.start for alert in alike]
        for alert in alike:
            near = alike[bisect_left(starts, alert.start - reach) : bisect_right(starts, alert.start + reach)]
            alert.together = max(alert.together, len({other.entity for other in near}) - 1)


def grouped(alerts: Iterable[Alert], window: int) -> Iterator[list[Alert]]:
    """Yields the groups of alerts that are announced as one."""
    for alike in _by_cause(alerts):
        group: dict[str, Alert] = {}
        for alert in alike:
            first = next(iter(group.values()), alert)
            if alert.entity in group or alert.start - first.start > TOGETHER_WINDOWS * window:
                yield list(group.values())
                group = {}
            group[alert.entity] = alert
        yield list(group.values())
