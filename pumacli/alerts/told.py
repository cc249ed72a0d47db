"""The record of an alert that has been told, by which it is known when its time is scored again."""

from dataclasses import dataclass

from pumacli.alerts.alert import FALSE_STOP, FAULT, FROZEN, Alert
from pumacli.alerts.departures import SEVERITIES

_TOLD_AS_FAULTS = {FROZEN: FAULT, FALSE_STOP: FAULT}  # a freeze may take over the alert that it raised as one


@dataclass(eq=False)
class ToldAlert:
    """What people have been told of an alert, and under which `id`."""

    id: str
    kind: str
    subjects: list[str]
    start: int
    end: int
    has_row: bool = False

    def covers(self, alert: Alert, its_id: str, stood_until: int, slack: int = 0) -> bool:
        """Whether it told of the same thing, while the alert's findings stood. Late readings may have moved a start."""
        is_same = its_id == self.id
        kinds = {_TOLD_AS_FAULTS.get(kind, kind) if is_same else kind for kind in (alert.kind, self.kind)}
        if len(kinds) > 1 or alert.start >= self.end + slack or stood_until <= self.start - slack:
            return False
        shared = set(self.subjects).intersection(alert.subjects if is_same else alert.ranked[:1])
        return bool(shared or not alert.subjects or not self.subjects or (is_same and alert.kind == FALSE_STOP))

    def lacks_a_finding_of(self, alert: Alert) -> bool:
        """Whether a finding of at least medium severity has joined the alert since it was told."""
        joined = (
            departure
            for one, departure in alert.quotes.items()
            if one not in self.subjects and departure.time >= self.end
        )
        return bool(self.subjects) and any(departure.tolerances >= SEVERITIES["medium"] for departure in joined)

    def extend(self, alert: Alert) -> None:
        self.start, self.end, self.kind = min(self.start, alert.start), max(self.end, alert.end), alert.kind
        self.subjects = list(dict.fromkeys([*self.subjects, *alert.ranked]))
