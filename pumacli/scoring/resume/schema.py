"""What a state file holds, and the steps that upgrade older files."""

from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from pumacli.stored.versions import Format


class Undo(NamedTuple):
    """An append that was begun: the file, and its size before. A file that was not there has no `inode`."""

    path: str
    inode: int | None
    size: int


class Shape(NamedTuple):
    """Models that agree on this can take over each other's state."""

    grid: str
    hold: int
    is_fleet: bool
    sensors: tuple[str, ...]


class StoredEpisode(Struct, forbid_unknown_fields=True):
    start: int
    end: int
    windows: int
    announced: bool


class StoredMachine(Struct, forbid_unknown_fields=True):
    """`pending` has the sensors of each chunk of unfinished readings."""

    entity: str
    scored_until: int
    bags_until: int
    newest: int
    pending: list[tuple[str, ...]]
    drift_rows: int
    drift_alerting: int
    drift_other_rate: int
    episode: StoredEpisode | None


class StoredState(Struct, forbid_unknown_fields=True):
    """`model` is the fingerprint of the model's file."""

    model: str
    shape: Shape
    zone: str | None
    machines: list[StoredMachine]
    undo: list[Undo]


# The arrays of machine N are stored as "N.name", with these types and axes.
TAIL_ARRAYS = {
    "start": (np.int64, ("windows",)),
    "readings": (np.int64, ("windows",)),
    "stats": (np.float64, ("statistics", "sensors", "windows")),
    "excluded": (np.bool_, ("windows",)),
    "label": (np.bool_, ("windows",)),
    "truth": (np.bool_, ("windows",)),
}
MACHINE_ARRAYS = {"times": (np.int64, ("times",)), "drift": (np.int64, ("features",))}
PENDING_ARRAYS = {"times": (np.int64, ("rows",)), "values": (np.float64, ("sensors", "rows"))}
EPISODE_ARRAYS = {"probabilities": (np.float64, ("windows",)), "x": (np.float64, ("windows", "inputs"))}


def _upgrade_to_2(header: dict[str, Any]) -> None:
    del header["shape"][4:]  # format 1 allows further entries, which do not bind
    for machine in header["machines"]:
        for count in ("drift_rows", "drift_alerting", "drift_other_rate"):
            machine.setdefault(count, 0)


STATE = Format("state", "Restore it from a backup, or remove it to score from the beginning.", [_upgrade_to_2])
