"""The record of an alert that has been told, by which it is known when its time is scored again."""

from dataclasses import dataclass

import numpy as np

from pumacli.alerts.conditions import Incident
from pumacli.alerts.events import Alert


def subjects_of(alert: Alert) -> list[str]:
    """The sensors or the limit that it is about, with the one that stands out most first."""
    if isinstance(alert, Incident):
        return list(alert.subjects)
    deviations = {sensor: np.nan_to_num(gap.size / gap.spread) for sensor, gap in alert.quotes.items()}
    return sorted(deviations, key=lambda sensor: -deviations[sensor])


@dataclass(eq=False)
class ToldAlert:
    """`id` is the one that people have seen; if it is empty, that is the alert's own."""

    id: str
    kind: str
    subjects: list[str]
    start: int
    end: int
    has_row: bool = False

    def covers(self, alert: Alert, slack: int = 0) -> bool:
        """Whether it told of the same thing at the same time. Late readings may have moved an alert's start."""
        if alert.kind != self.kind or alert.start >= self.end + slack or alert.end <= self.start - slack:
            return False
        subjects = subjects_of(alert)
        shared = set(self.subjects).intersection(subjects if alert.id == self.id else subjects[:1])
        return bool(shared or not subjects or not self.subjects)

    def extend(self, alert: Alert) -> None:
        self.start, self.end = min(self.start, alert.start), max(self.end, alert.end)
        self.subjects = list(dict.fromkeys([*self.subjects, *subjects_of(alert)]))
