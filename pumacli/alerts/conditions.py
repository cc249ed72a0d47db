"""Sick sensors and a changed logging rate. Each is an incident, which is told once when it has lasted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pumacli.alerts.episodes import NEW_NORMAL, OPEN, RECOVERED, alert_id
from pumacli.alerts.gaps import Gap
from pumacli.core.timeline import Timeline

FROZEN, MISSING, LIMIT, DRIFT, LOGGING_RATE = "frozen", "missing", "limit", "drift", "logging_rate"
CONDITION_SEVERITIES = {FROZEN: "medium", MISSING: "medium", LIMIT: "high", LOGGING_RATE: "low"}
FEWEST_SICK_WINDOWS = 3
CLEAR_WEIGHT = 2  # a window without the condition undoes so many with it
QUIET_BAGS = 8  # within which a machine's drift is told once, and a sensor that falls sick again has relapsed
RELAPSE_BAGS = 2  # a sensor that falls sick again so soon may only be flickering, and must stay sick for this long


class Condition(NamedTuple):
    """It begins once it has shown in `needed` windows. Its `subject` is a sensor, or nothing."""

    kind: str
    subject: str
    needed: int


@dataclass(eq=False)
class Incident:
    """Conditions of one kind that began together. Those `standing` have shown within the last bag.

    One that `took_over` goes on from an alert that had been told as a fault, under the same id. One that `is_open` has
    not had its row. `quotes` has the gaps of drifted sensors. A limit's subject is its rule: the reading `crossing`
    went past it, `latest` is the last one, and they were not clear of it before `near_until`.
    All are `announced`, except in a table without times.
    """

    entity: str
    kind: str
    subjects: tuple[str, ...]
    start: int
    end: int
    windows: int
    peak_prob: float
    standing: tuple[str, ...] = ()
    announced: bool = True
    is_open: bool = True
    ended: str = OPEN
    took_over: bool = False
    crossing: float | None = None
    latest: float | None = None
    near_until: int = 0
    quotes: dict[str, Gap] = field(default_factory=dict)
    together: int = 0

    @property
    def cause(self) -> str:
        return " ".join([self.kind, *self.subjects])

    @property
    def id(self) -> str:
        return alert_id(self.entity, self.start, "" if self.took_over else self.cause)


@dataclass
class Counts:
    """What is remembered of one machine's conditions.

    `count` rises toward a condition's beginning, from the time `since`. Once it has begun, `wait` is the number of
    clear windows before it is forgotten.
    """

    count: np.ndarray
    since: np.ndarray
    wait: np.ndarray
    incidents: list[Incident] = field(default_factory=list)

    @classmethod
    def none(cls, conditions: int) -> "Counts":
        return cls(*np.zeros((3, conditions), dtype=np.int64))


class Moment(NamedTuple):
    """`what` is "start", "hold" for each window that shows it, "mend" where some subjects stop `standing`, or "end"."""

    row: int
    what: str
    incident: Incident
    standing: tuple[str, ...]


class ConditionTracker:
    """`bag` counts windows. A condition is over when it has been clear for as many."""

    def __init__(self, conditions: Sequence[Condition], bag: int) -> None:
        self.conditions, self.bag = conditions, bag
        self.numbers = {(one.kind, one.subject): number for number, one in enumerate(conditions)}
        kinds = np.array([one.kind for one in conditions])
        self.needed = np.array([one.needed for one in conditions])
        self.needed_again = np.maximum(self.needed, RELAPSE_BAGS * bag)
        self.is_lasting = kinds == LOGGING_RATE  # which waits for a retraining, and not for an end

    def feed(
        self, entity: str, counts: Counts, timeline: Timeline, shown: np.ndarray, probability: np.ndarray
    ) -> Iterator[Moment]:
        """`shown` is a mask, (windows, conditions)."""
        showing = np.append(np.flatnonzero(shown.any(axis=1)), len(shown))
        row = 0
        while row < len(shown):
            if not counts.incidents and not counts.count.any():  # nothing can happen before something shows
                following = int(showing[np.searchsorted(showing, row)])
                counts.wait = np.maximum(counts.wait - (following - row), 0)
                if (row := following) == len(shown):
                    break
            start, end = int(timeline.start[row]), int(timeline.end[row])
            is_told = self.is_lasting & (counts.wait > 0)
            for incident in counts.incidents:
                is_told[[self.numbers[incident.kind, subject] for subject in incident.standing]] = True
            counts.since = np.where(counts.count == 0, start, counts.since)
            counts.count = np.maximum(counts.count + np.where(shown[row], 1, -CLEAR_WEIGHT), 0) * ~is_told
            counts.wait = np.where(is_told & shown[row], QUIET_BAGS * self.bag, np.maximum(counts.wait - 1, 0))
            begun = np.flatnonzero(counts.count >= np.where(counts.wait > 0, self.needed_again, self.needed))
            for incident in list(counts.incidents):
                for what in self._go_on(counts, incident, shown[row], end, float(probability[row])):
                    yield Moment(row, what, incident, incident.standing)
            for incident in self._begin(entity, counts, begun.tolist(), end, float(probability[row])):
                moments = ("start", "hold") if incident.standing else ("start", "hold", "end")
                yield from (Moment(row, what, incident, incident.standing) for what in moments)
            row += 1

    def _go_on(
        self, counts: Counts, incident: Incident, now: np.ndarray, end: int, probability: float
    ) -> Iterator[str]:
        numbers = {subject: self.numbers[incident.kind, subject] for subject in incident.standing}
        if now[list(numbers.values())].any():
            incident.end, incident.ended = end, OPEN
            incident.windows += 1
            incident.peak_prob = max(incident.peak_prob, probability)
            yield "hold"
        elif not numbers:  # a new model no longer counts them
            incident.ended = NEW_NORMAL
        else:
            incident.ended = RECOVERED
        incident.standing = tuple(one for one, i in numbers.items() if counts.wait[i] > (QUIET_BAGS - 1) * self.bag)
        if len(incident.standing) < len(numbers):
            yield "mend"
        if not incident.standing:
            counts.incidents.remove(incident)
            yield "end"

    def _begin(self, entity: str, counts: Counts, begun: list[int], end: int, probability: float) -> Iterator[Incident]:
        """Sensors that fall sick together share an incident."""
        together: dict[str, list[int]] = {}
        for number in begun:
            together.setdefault(self.conditions[number].kind, []).append(number)
        for kind, numbers in together.items():
            subjects = tuple(self.conditions[number].subject for number in numbers)
            start, windows = int(counts.since[numbers].min()), int(counts.count[numbers].max())
            incident = Incident(entity, kind, subjects, start, end, windows, probability)
            counts.count[numbers], counts.wait[numbers] = 0, QUIET_BAGS * self.bag
            if kind == LOGGING_RATE:
                incident.ended = NEW_NORMAL
            else:
                incident.standing = subjects
                counts.incidents.append(incident)
            yield incident
