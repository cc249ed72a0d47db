"""The state file: what `score --state` carries from one run to the next."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from pumacli.alerts.episodes import Episode
from pumacli.errors import PuadError
from pumacli.io.files.atomic import open_output
from pumacli.io.readings.chunks import Chunk
from pumacli.log import log
from pumacli.model import archive
from pumacli.model.model import Model
from pumacli.scoring.health.drift import Drift
from pumacli.scoring.resume.memory import Machine
from pumacli.scoring.session import Session
from pumacli.windows.tally import Windows

FORMAT = 1
REMEDY = "Restore it from a backup, or remove it to score from the beginning."
_DRIFT_COUNTS = ("rows", "alerting", "other_rate")
_EPISODE_NUMBERS = ("start", "end", "windows", "announced")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The system holds the lock, so it goes when the process does, however that ends."""
    from filelock import FileLock, Timeout

    real = path.resolve()
    try:
        lock = FileLock(real.with_name(real.name + ".lock")).acquire(timeout=0)
    except Timeout:
        raise PuadError(
            f"{path} is in use by another puad run. Nothing was done; run again when that has ended."
        ) from None
    with lock:
        yield


def _shape(model: Model) -> list[Any]:
    """Models that agree on this can take over each other's state."""
    assert model.recipe is not None
    recipe = model.recipe
    return [recipe.grid_text(), recipe.hold, bool(recipe.reader.entity), list(recipe.sensors)]


def _forget_features(session: Session) -> None:
    """Drift was measured from the old model's levels, and that may even have had other features."""
    for machine in session.machines.values():
        machine.drift = Drift.none(session.model)
    width = len(session.model.features)
    for episode in session.tracker.open.values():
        if episode.x.shape[1] != width:
            episode.x = np.zeros((len(episode.x), width))


class StateFile:
    """`undo` lists appends that were begun and not seen through, as [path, inode, size before]."""

    def __init__(self, path: Path, model: Model) -> None:
        self.path, self.owner = path, {"model": model.fingerprint, "shape": _shape(model)}
        self.header: dict[str, Any] = {**self.owner, "zone": None, "machines": [], "undo": []}
        self.arrays: dict[str, np.ndarray] = {}

    def load(self, session: Session, adopt: bool) -> None:
        if not self.path.exists():
            return
        self.header, self.arrays = archive.unpack(self.path.read_bytes(), self.path, "state", FORMAT, REMEDY)
        is_adopted = self.header["model"] != self.owner["model"]
        if is_adopted:
            shape = self.owner["shape"]
            if self.header["shape"][: len(shape)] != shape:  # format 1 allows further entries, which do not bind
                raise PuadError(
                    f"{self.path} belongs to another model, with other windows or sensors. Start a new state file."
                )
            if not adopt:
                raise PuadError(
                    f"{self.path} belongs to another model. If this one is its retrained successor, give --adopt "
                    "to go on where that stopped; otherwise use another state file."
                )
            log.info(f"{self.path} now belongs to this model.")
        session.zone = self.header["zone"]
        by_machine: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        for key, array in self.arrays.items():
            number, _, name = key.partition(".")
            by_machine[number][name] = array
        try:
            for place, record in enumerate(self.header["machines"]):
                self._restore(session, record, by_machine[str(place)])
        except (KeyError, TypeError, ValueError) as error:
            raise PuadError(f"{self.path} is not a valid state file. {REMEDY}") from error
        if is_adopted:
            _forget_features(session)

    @staticmethod
    def _restore(session: Session, record: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        entity = record["entity"]
        session.machines[entity] = Machine(
            tail=Windows(*(arrays[f"tail.{entry.name}"] for entry in fields(Windows))),
            drift=Drift(arrays["drift"], **{name: record.get(f"drift_{name}", 0) for name in _DRIFT_COUNTS}),
            scored_until=record["scored_until"],
            bags_until=record["bags_until"],
            newest=record["newest"],
            pending=[
                Chunk(entity, tuple(sensors), arrays[f"pending.{i}.times"], arrays[f"pending.{i}.values"])
                for i, sensors in enumerate(record["pending"])
            ],
            times=arrays["times"],
        )
        if episode := record["episode"]:
            session.tracker.open[entity] = Episode(
                entity, probabilities=arrays["episode.probabilities"], x=arrays["episode.x"], **episode
            )

    def note_appends(self, undo: list[list[Any]]) -> None:
        """Saves the state as it was, with what to take back if this run does not finish."""
        self.header["undo"] = undo
        self._write()

    def save(self, session: Session) -> None:
        records, self.arrays = [], {}
        for number, (entity, machine) in enumerate(session.machines.items()):
            episode = session.tracker.open.get(entity)
            arrays = {f"tail.{entry.name}": getattr(machine.tail, entry.name) for entry in fields(Windows)}
            arrays |= {"times": machine.times, "drift": machine.drift.far}
            for i, chunk in enumerate(machine.pending):
                arrays |= {f"pending.{i}.times": chunk.times, f"pending.{i}.values": chunk.values}
            if episode:
                arrays |= {"episode.probabilities": episode.probabilities, "episode.x": episode.x}
            self.arrays |= {f"{number}.{name}": array for name, array in arrays.items()}
            records.append(
                {name: getattr(machine, name) for name in ("scored_until", "bags_until", "newest")}
                | {"entity": entity, "pending": [chunk.sensors for chunk in machine.pending]}
                | {f"drift_{name}": getattr(machine.drift, name) for name in _DRIFT_COUNTS}
                | {"episode": episode and {name: getattr(episode, name) for name in _EPISODE_NUMBERS}}
            )
        self.header = {**self.owner, "zone": session.zone, "machines": records, "undo": []}
        self._write()

    def _write(self) -> None:
        with open_output(self.path) as file:
            file.write(archive.pack("state", FORMAT, self.header, self.arrays))
