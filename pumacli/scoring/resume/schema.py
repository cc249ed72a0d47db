"""What a state file holds."""

from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from pumacli.alerts.conditions import Incident
from pumacli.alerts.course import Course, Mean
from pumacli.alerts.episodes import alert_id
from pumacli.alerts.findings import Origin, Reference
from pumacli.alerts.gaps import Gap
from pumacli.core.stored import upgrades
from pumacli.core.stored.versions import Format
from pumacli.expected.sensors.limits import Limit


class Shape(NamedTuple):
    """Models can take over each other's state if they agree on this, though they need share only some sensors."""

    grid: str
    hold: int
    is_fleet: bool
    sensors: tuple[str, ...]


class Fields(Struct, forbid_unknown_fields=True):
    """Its heirs hold the fields of the classes that they are named after."""


# The fields of a `Gap`, with None for NaN.
Number = float | None
StoredGap = tuple[int, str, Number, Number, Number, Number, Number, Number, Number, Number, bool, bool]


def gap_of(stored: StoredGap) -> Gap:
    return Gap._make(np.nan if value is None else value for value in stored)


class StoredEpisode(Fields):
    start: int
    end: int
    windows: int
    announced: bool
    size: float
    ended: str
    quiet: int
    quotes: dict[str, StoredGap]
    cause: str
    together: int


class StoredCourse(Fields):
    gaps: list[StoredGap]
    means: list[Mean]

    def restored(self) -> Course:
        return Course(list(map(gap_of, self.gaps)), self.means)


class StoredFinding(Fields):
    """`episode` is a number among the machine's."""

    sensor: str
    reference: Reference
    origin: Origin | None
    episode: int | None
    is_accepted: bool
    is_mended: bool
    is_clear: bool
    is_of_level: bool
    told: float
    told_at: int
    level: float
    lately: float
    age: int
    back: float
    grown: int
    away_until: int
    course: StoredCourse


class StoredIncident(Fields):
    kind: Literal["frozen", "missing", "limit"]
    subjects: tuple[str, ...]
    start: int
    end: int
    windows: int
    peak_prob: float
    standing: tuple[str, ...]
    announced: bool
    ended: str
    took_over: bool
    is_open: bool
    crossing: float | None
    together: int

    def restored(self, entity: str) -> Incident:
        return Incident(entity, **asdict(self))


class StoredMachine(Fields):
    """`pending` has the sensors of each chunk of unfinished readings."""

    entity: str
    scored_until: int
    bags_until: int
    newest: int
    pending: list[tuple[str, ...]]
    seen_until: int
    incidents: list[StoredIncident]
    episodes: list[StoredEpisode]
    findings: list[StoredFinding]
    drift_told: int
    probability: float
    last_alert: Origin | None
    last_alert_end: int
    is_adopted: bool
    is_off: bool
    limited: dict[str, float]

    def open_spans(self) -> list[tuple[str, int, int]]:
        """The id, start and end so far of each alert that has been told and goes on."""
        incidents = (one.restored(self.entity) for one in self.incidents if one.announced and one.is_open)
        episodes = (one for one in self.episodes if one.announced)
        return [
            *((one.id, one.start, one.end) for one in incidents),
            *((alert_id(self.entity, one.start), one.start, one.end) for one in episodes),
        ]


class StoredState(Fields):
    """`model` is the fingerprint of the model's file. `conditions` has the kind and subject of each that is counted.

    `said` has the last run's warnings about its input. `judged` are the sensors that count toward drift. `bag` and
    `limits` are the model's, for `status`.
    """

    model: str
    shape: Shape
    zone: str | None
    machines: list[StoredMachine]
    conditions: list[tuple[str, str]]
    said: list[str]
    judged: list[str]
    bag: int
    limits: list[Limit]


# The fields that a stored machine has from its `MachineCondition`, as they are.
CONDITION_FIELDS = ("seen_until", "probability", "drift_told", "last_alert", "last_alert_end", "is_adopted")
# The arrays of machine N are stored as "N.name", with these types and axes.
TAIL_ARRAYS = {
    "start": (np.int64, ("windows",)),
    "readings": (np.int64, ("windows",)),
    "stats": (np.float64, ("statistics", "sensors", "windows")),
    "excluded": (np.bool_, ("windows",)),
    "label": (np.bool_, ("windows",)),
    "truth": (np.bool_, ("windows",)),
}
MACHINE_ARRAYS = {"times": (np.int64, ("times",)), "far": (np.int64, ("judged",))}
COUNT_ARRAYS = dict.fromkeys(("count", "since", "wait"), (np.int64, ("conditions",)))
PENDING_ARRAYS = {"times": (np.int64, ("rows",)), "values": (np.float64, ("sensors", "rows"))}
EPISODE_ARRAYS = {"probabilities": (np.float64, ("windows",)), "x": (np.float64, ("windows", "inputs"))}


STATE = Format("state", "Restore it from a backup, or remove it to score from the beginning.", upgrades.STATE_STEPS)
