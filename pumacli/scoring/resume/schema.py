"""What a state file holds, and the steps that upgrade older files."""

from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import Struct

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


def _upgrade_to_2(content: dict[str, Any]) -> None:
    """Format 1 counted signs of drift only until its next warning, so that count starts again."""
    header, arrays = content["header"], content["arrays"]
    del header["shape"][4:]  # format 1 allows further entries, which do not bind
    header["conditions"] = []
    for number, machine in enumerate(header["machines"]):
        for count in ("drift_rows", "drift_alerting", "drift_other_rate"):
            machine.pop(count, None)
        del arrays[f"{number}.drift"]
        arrays[f"{number}.recent"] = arrays[f"{number}.onset"] = np.zeros(0)
        arrays |= {f"{number}.conditions.{name}": np.zeros(0, dtype=np.int64) for name in ("count", "since", "wait")}
        machine.update(seen_until=machine["scored_until"], quiet=0, told_until=-(2**62), incidents=[])
        if episode := machine["episode"]:
            machine["quiet"] = machine["scored_until"] - episode["end"]
            episode.update(size=0.0, ended="open")


STATE = Format("state", "Restore it from a backup, or remove it to score from the beginning.", [_upgrade_to_2])
