"""The state file: what `score --state` carries from one run to the next."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from pumacli.alerts.conditions import LASTING_KINDS, Counts, Incident
from pumacli.alerts.episodes import Episode, Watched
from pumacli.clock.zones import zone_name
from pumacli.errors import PuadError, UsageError, require
from pumacli.io.readings.chunks import Chunk
from pumacli.log import log
from pumacli.scoring.alerting import Alerting, Standing
from pumacli.scoring.resume import schema
from pumacli.scoring.resume.memory import Machine, Memory
from pumacli.scoring.resume.schema import STATE, Shape, StoredEpisode, StoredIncident, StoredMachine, StoredState
from pumacli.stored.archive import Archive, pack, unpack
from pumacli.windows.tally import WINDOW_STATISTICS, Windows

# Arrays by name, each with its type and the names of its axes.
ArraySchema = Mapping[str, tuple[Any, tuple[str, ...]]]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other runs off this state. The system holds the lock, so it goes when the process does."""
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


class StateFile:
    """Holds the file's content as last read or written."""

    def __init__(self, path: Path, alerting: Alerting) -> None:
        model, recipe = alerting.model, alerting.model.recipe
        assert recipe is not None
        self.path = path
        self.model = model
        self.alerting = alerting
        self.conditions = [(condition.kind, condition.sensor) for condition in alerting.conditions.conditions]
        self.shape = Shape(recipe.grid_text(), recipe.hold, bool(recipe.reader.entity), recipe.sensors)
        self.stored = StoredState(
            model=model.fingerprint, shape=self.shape, zone=None, machines=[], undo=[], conditions=[]
        )
        self.arrays: dict[str, np.ndarray] = {}

    def load(self, adopt: bool) -> Memory:
        """What the last run remembered; nothing if there is no file. With `adopt`, that may be another model's."""
        if not self.path.exists():
            return Memory(self.alerting)
        archive = unpack(self.path.read_bytes(), str(self.path), STATE)
        self.arrays = archive.arrays
        try:
            STATE.upgrade({"header": archive.header, "arrays": archive.arrays}, archive.format)
            self.stored = msgspec.convert(archive.header, StoredState)
            if self._is_adopted:
                self._check_adoption(adopt)
            memory = Memory(self.alerting, self.stored.zone and zone_name(self.stored.zone), set(self.stored.said))
            for number, machine in enumerate(self.stored.machines):
                self._restore(memory, machine, f"{number}.")
        except (KeyError, TypeError, ValueError, AttributeError, UsageError, msgspec.ValidationError) as error:
            raise PuadError(f"{self.path} is not a valid state file ({error}). {STATE.remedy}") from error
        return memory

    @property
    def _is_adopted(self) -> bool:
        return self.stored.model != self.model.fingerprint

    def _check_adoption(self, adopt: bool) -> None:
        theirs, mine = self.stored.shape, self.shape
        if theirs._replace(sensors=()) != mine._replace(sensors=()) or set(theirs.sensors).isdisjoint(mine.sensors):
            raise PuadError(
                f"{self.path} belongs to another model, with other windows or sensors. Start a new state file."
            )
        if not adopt:
            raise PuadError(
                f"{self.path} belongs to another model. If this one is its retrained successor, give --adopt "
                "to go on where that stopped; otherwise use another state file."
            )
        log.info(f"{self.path} now belongs to this model.")

    def _checked(self, prefix: str, wanted: ArraySchema, **lengths: int) -> dict[str, np.ndarray]:
        """The arrays under `prefix`. Axes of one name must be equally long, and as long as `lengths` says."""
        found = {name: self.arrays[prefix + name] for name in wanted}
        for name, (dtype, axes) in wanted.items():
            shape = found[name].shape
            expected = tuple(lengths.setdefault(axis, length) for axis, length in zip(axes, shape, strict=False))
            fits = found[name].dtype == dtype and len(shape) == len(axes) and shape == expected
            require(fits, f"{prefix}{name} has the wrong type or shape")
        return found

    def _restore(self, memory: Memory, stored: StoredMachine, prefix: str) -> None:
        entity = stored.entity
        sizes = {"statistics": len(WINDOW_STATISTICS), "sensors": len(self.stored.shape.sensors)}
        tail = Windows(**self._checked(f"{prefix}tail.", schema.TAIL_ARRAYS, **sizes))
        require((np.diff(tail.start) > 0).all(), "its windows are out of order")
        tail = tail.for_sensors(self.shape.sensors, own=self.stored.shape.sensors)
        pending = [
            Chunk(entity, names, **self._checked(f"{prefix}pending.{i}.", schema.PENDING_ARRAYS, sensors=len(names)))
            for i, names in enumerate(stored.pending)
        ]
        require(all(chunk.sensors and len(chunk) for chunk in pending), "it holds an empty set of readings")
        arrays = self._checked(prefix, schema.MACHINE_ARRAYS)
        episode = self._episode(stored, prefix)
        if self._is_adopted:  # what the old model found rare says nothing of what the new one does
            arrays["recent"] = np.zeros(0)
        if self.stored.shape.sensors != self.shape.sensors:
            arrays["onset"] = np.zeros(0)
        faults = Watched(episode, arrays["recent"], stored.seen_until, stored.quiet, stored.told_until, arrays["onset"])
        memory.machines[entity] = Machine(
            tail=tail,
            alerts=Standing(self._counts(stored, prefix), faults),
            scored_until=stored.scored_until,
            bags_until=stored.bags_until,
            newest=stored.newest,
            pending=pending,
            times=arrays["times"],
        )

    def _episode(self, stored: StoredMachine, prefix: str) -> Episode | None:
        if stored.episode is None:
            return None
        width = len(self.model.inputs)
        lengths = {} if self._is_adopted else {"inputs": width}
        strongest: dict[str, Any] = self._checked(f"{prefix}episode.", schema.EPISODE_ARRAYS, **lengths)
        require(len(strongest["x"]), "an alert has no window")
        has_other_inputs = strongest["x"].shape[1] != width or self.stored.shape.sensors != self.shape.sensors
        if has_other_inputs:
            strongest["x"] = np.zeros((len(strongest["x"]), width))
        episode = Episode(stored.entity, **strongest, **msgspec.structs.asdict(stored.episode))
        episode.size = episode.size or max(float(self.alerting.signs.sizes(row).max()) for row in episode.x)
        return episode

    def _counts(self, stored: StoredMachine, prefix: str) -> Counts:
        """Matched by name, since another model may count other conditions. It has other levels to drift from, too."""
        theirs = self._checked(f"{prefix}conditions.", schema.COUNT_ARRAYS, conditions=len(self.stored.conditions))
        counts = Counts.none(len(self.conditions))
        place = {condition: number for number, condition in enumerate(self.conditions)}
        for number, (kind, sensor) in enumerate(self.stored.conditions):
            if (kind, sensor) in place and not (self._is_adopted and kind in LASTING_KINDS):
                for name, values in theirs.items():
                    getattr(counts, name)[place[kind, sensor]] = values[number]
        counts.incidents = [Incident(stored.entity, **msgspec.structs.asdict(one)) for one in stored.incidents]
        return counts

    @property
    def begun_appends(self) -> dict[str, int]:
        return {one.path: one.size for one in self.stored.undo}

    def packed(self, memory: Memory) -> bytes:
        """The file's next content."""
        self.arrays = {}
        machines = [
            self._store(entity, machine, f"{number}.")
            for number, (entity, machine) in enumerate(memory.machines.items())
        ]
        self.stored = StoredState(
            self.model.fingerprint, self.shape, memory.zone, machines, [], self.conditions, sorted(memory.said)
        )
        return pack(STATE.kind, Archive(STATE.number, msgspec.to_builtins(self.stored), self.arrays))

    def _store(self, entity: str, machine: Machine, prefix: str) -> StoredMachine:
        faults, counts, episode = machine.alerts.faults, machine.alerts.conditions, machine.alerts.faults.episode
        arrays = {f"tail.{name}": getattr(machine.tail, name) for name in schema.TAIL_ARRAYS}
        arrays |= {"times": machine.times, "recent": faults.recent, "onset": faults.onset}
        arrays |= {f"conditions.{name}": getattr(counts, name) for name in schema.COUNT_ARRAYS}
        for i, chunk in enumerate(machine.pending):
            arrays |= {f"pending.{i}.{name}": getattr(chunk, name) for name in schema.PENDING_ARRAYS}
        if episode:
            arrays |= {f"episode.{name}": getattr(episode, name) for name in schema.EPISODE_ARRAYS}
        self.arrays |= {prefix + name: array for name, array in arrays.items()}
        return StoredMachine(
            entity=entity,
            scored_until=machine.scored_until,
            bags_until=machine.bags_until,
            newest=machine.newest,
            pending=[chunk.sensors for chunk in machine.pending],
            seen_until=faults.seen_until,
            quiet=faults.quiet,
            told_until=faults.told_until,
            incidents=msgspec.convert(counts.incidents, list[StoredIncident], from_attributes=True),
            episode=msgspec.convert(episode, StoredEpisode | None, from_attributes=True),
        )
