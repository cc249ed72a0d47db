"""Sick sensors, drift and a changed logging rate. Each is an incident: told once when it has lasted, and not again
until it has been gone for a good while."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pumacli.alerts.episodes import NEW_NORMAL, OPEN, RECOVERED, alert_id
from pumacli.timeline import Timeline

FROZEN, MISSING, DRIFT, LOGGING_RATE = "frozen", "missing", "drift", "logging_rate"
LASTING_KINDS = (DRIFT, LOGGING_RATE)  # these wait for a retraining, and not for an end
CLEAR_WEIGHT = 2  # a window without the condition undoes so many with it
QUIET_BAGS = 8
RELAPSE_BAGS = 2  # a sensor that falls sick again so soon may only be flickering, and must stay sick for this long


class Condition(NamedTuple):
    """It begins once it has shown in `needed` windows. That of the logging rate has no `sensor`."""

    kind: str
    sensor: str
    needed: int


@dataclass
class Incident:
    """Conditions of one kind that began together. `quiet` counts the windows since one of them last showed.

    One that `took_over` goes on from an alert that had been told as a fault, under the same id.
    """

    entity: str
    kind: str
    sensors: tuple[str, ...]
    start: int
    end: int
    windows: int
    peak_prob: float
    announced: bool = False
    quiet: int = 0
    ended: str = OPEN
    took_over: bool = False

    @property
    def id(self) -> str:
        return alert_id(self.entity, self.start, "" if self.took_over else " ".join([self.kind, *self.sensors]))


@dataclass
class Counts:
    """What is remembered of one machine's conditions.

    `count` rises toward a condition's beginning, from the time `since`. Once it has begun, `wait` is the number of
    clear windows before it is news again.
    """

    count: np.ndarray
    since: np.ndarray
    wait: np.ndarray
    incidents: list[Incident] = field(default_factory=list)

    @classmethod
    def none(cls, conditions: int) -> "Counts":
        return cls(*np.zeros((3, conditions), dtype=np.int64))


@dataclass(frozen=True)
class ConditionTracker:
    """`bag` counts windows. An incident ends when it has been clear for as many."""

    conditions: Sequence[Condition]
    bag: int

    def feed(
        self, entity: str, counts: Counts, timeline: Timeline, shown: np.ndarray, probability: np.ndarray
    ) -> list[tuple[int, str, Incident]]:
        """`shown` is a mask, (windows, conditions). Gives (row, moment, incident), where an incident's moments are
        "start", "hold" for each window that shows it, "wait" for each that does not, and "end"."""
        events: list[tuple[int, str, Incident]] = []
        needed = np.array([condition.needed for condition in self.conditions])
        needed_again = np.maximum(needed, RELAPSE_BAGS * self.bag)
        is_lasting = np.array([condition.kind in LASTING_KINDS for condition in self.conditions])
        is_drift = np.array([condition.kind == DRIFT for condition in self.conditions])
        showing = np.append(np.flatnonzero(shown.any(axis=1)), len(shown))
        row = 0
        while row < len(shown):
            if not counts.incidents and not counts.count.any():  # nothing can happen before something shows
                following = int(showing[np.searchsorted(showing, row)])
                counts.wait = np.maximum(counts.wait - (following - row), 0)
                if (row := following) == len(shown):
                    break
            now, start, end = shown[row], int(timeline.start[row]), int(timeline.end[row])
            events += [(row, *event) for event in self._go_on(counts, now, end, float(probability[row]))]
            counts.since = np.where(counts.count == 0, start, counts.since)
            # A sick sensor is told until its incident ends, and drift until none has shown for a good while.
            is_told = is_lasting & (counts.wait > 0)
            goes_on = is_told & np.where(is_drift, now[is_drift].any(), now)
            for incident in counts.incidents:
                numbers = self._numbers(incident.kind, incident.sensors)
                is_told[numbers] = goes_on[numbers] = True
            counts.count = np.maximum(counts.count + np.where(now, 1, -CLEAR_WEIGHT), 0) * ~is_told
            counts.wait = np.where(goes_on, QUIET_BAGS * self.bag, np.maximum(counts.wait - 1, 0))
            if (begun := counts.count >= np.where(counts.wait > 0, needed_again, needed)).any():
                events += [
                    (row, *event) for event in self._begin(entity, counts, begun, now, end, float(probability[row]))
                ]
            row += 1
        return events

    def is_showing(self, counts: Counts, incident: Incident) -> bool:
        """Whether one of its conditions has shown within the last bag."""
        return bool((counts.wait[self._numbers(incident.kind, incident.sensors)] > (QUIET_BAGS - 1) * self.bag).any())

    def _numbers(self, kind: str, sensors: Sequence[str] | None = None) -> list[int]:
        return [
            i
            for i, one in enumerate(self.conditions)
            if one.kind == kind and (sensors is None or one.sensor in sensors)
        ]

    def _go_on(self, counts: Counts, now: np.ndarray, end: int, probability: float) -> list[tuple[str, Incident]]:
        events = []
        for incident in list(counts.incidents):
            if now[self._numbers(incident.kind, incident.sensors)].any():
                incident.end = end
                incident.windows += 1
                incident.peak_prob = max(incident.peak_prob, probability)
                incident.quiet = 0
                incident.ended = OPEN
                events.append(("hold", incident))
                continue
            incident.quiet += 1
            incident.ended = RECOVERED
            if incident.quiet >= self.bag:
                counts.incidents.remove(incident)
            events.append(("end" if incident.quiet >= self.bag else "wait", incident))
        return events

    def _begin(
        self, entity: str, counts: Counts, begun: np.ndarray, now: np.ndarray, end: int, probability: float
    ) -> list[tuple[str, Incident]]:
        by_kind = defaultdict(list)
        for number in np.flatnonzero(begun).tolist():
            by_kind[self.conditions[number].kind].append(number)
        events = []
        for kind, numbers in by_kind.items():
            if kind in LASTING_KINDS:
                numbers = [number for number in self._numbers(kind) if now[number] and counts.count[number]]
            sensors = tuple(self.conditions[number].sensor for number in numbers)
            start, windows = int(counts.since[numbers].min()), int(counts.count[numbers].max())
            incident = Incident(entity, kind, sensors, start, end, windows, probability)
            # A season moves one sensor after another, and one retraining answers them all.
            resting = self._numbers(kind) if kind == DRIFT else numbers
            counts.count[resting] = 0
            counts.wait[resting] = QUIET_BAGS * self.bag
            events += [("start", incident), ("hold", incident)]
            if kind in LASTING_KINDS:
                incident.ended = NEW_NORMAL
                events.append(("end", incident))
            else:
                counts.incidents.append(incident)
        return events
