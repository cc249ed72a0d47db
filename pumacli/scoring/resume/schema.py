"""What a state file holds."""

from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from pumacli.stored import upgrades
from pumacli.stored.versions import Format


class Undo(NamedTuple):
    """An append that the first release began: the file, and its size before. One that was not there has no `inode`."""

    path: str
    inode: int | None
    size: int


class Shape(NamedTuple):
    """Models can take over each other's state if they agree on this, though they need share only some sensors."""

    grid: str
    hold: int
    is_fleet: bool
    sensors: tuple[str, ...]


class StoredEpisode(Struct, forbid_unknown_fields=True):
    start: int
    end: int
    windows: int
    announced: bool
    size: float
    ended: str


class StoredIncident(Struct, forbid_unknown_fields=True):
    kind: Literal["frozen", "missing"]
    sensors: tuple[str, ...]
    start: int
    end: int
    windows: int
    peak_prob: float
    announced: bool
    quiet: int
    ended: str
    took_over: bool


class StoredMachine(Struct, forbid_unknown_fields=True):
    """`pending` has the sensors of each chunk of unfinished readings."""

    entity: str
    scored_until: int
    bags_until: int
    newest: int
    pending: list[tuple[str, ...]]
    seen_until: int
    quiet: int
    told_until: int
    incidents: list[StoredIncident]
    episode: StoredEpisode | None


class StoredState(Struct, forbid_unknown_fields=True):
    """`model` is the fingerprint of the model's file. `conditions` has the kind and sensor of each that is counted.

    `said` has the last run's warnings about its input.
    """

    model: str
    shape: Shape
    zone: str | None
    machines: list[StoredMachine]
    undo: list[Undo]
    conditions: list[tuple[str, str]]
    said: list[str] = []


# The arrays of machine N are stored as "N.name", with these types and axes.
TAIL_ARRAYS = {
    "start": (np.int64, ("windows",)),
    "readings": (np.int64, ("windows",)),
    "stats": (np.float64, ("statistics", "sensors", "windows")),
    "excluded": (np.bool_, ("windows",)),
    "label": (np.bool_, ("windows",)),
    "truth": (np.bool_, ("windows",)),
}
MACHINE_ARRAYS = {
    "times": (np.int64, ("times",)),
    "recent": (np.float64, ("rarities",)),
    "onset": (np.float64, ("judged",)),
}
COUNT_ARRAYS = dict.fromkeys(("count", "since", "wait"), (np.int64, ("conditions",)))
PENDING_ARRAYS = {"times": (np.int64, ("rows",)), "values": (np.float64, ("sensors", "rows"))}
EPISODE_ARRAYS = {"probabilities": (np.float64, ("windows",)), "x": (np.float64, ("windows", "inputs"))}


STATE = Format("state", "Restore it from a backup, or remove it to score from the beginning.", [upgrades.state_to_2])
