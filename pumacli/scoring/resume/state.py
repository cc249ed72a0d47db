"""The state file: what `score --state` carries from one run to the next."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from pumacli.alerts.alerting import Alerting, Standing
from pumacli.alerts.conditions import LOGGING_RATE, Counts
from pumacli.alerts.episodes import Episode
from pumacli.alerts.findings import Finding, MachineCondition
from pumacli.core.clock.zones import zone_name
from pumacli.core.errors import PuadError, UsageError, require
from pumacli.core.log import log
from pumacli.core.stored.archive import Archive, pack, peek, unpack
from pumacli.io.readings.chunks import Chunk
from pumacli.scoring.resume import schema
from pumacli.scoring.resume.memory import Machine, Memory
from pumacli.scoring.resume.schema import (
    STATE,
    Shape,
    StoredEpisode,
    StoredFinding,
    StoredIncident,
    StoredMachine,
    StoredState,
    gap_of,
)
from pumacli.windows.tally import WINDOW_STATISTICS, Windows

# Arrays by name, each with its type and the names of its axes.
ArraySchema = Mapping[str, tuple[Any, tuple[str, ...]]]


@contextmanager
def locked(path: Path, patience_seconds: float = 0) -> Iterator[None]:
    """Keeps other runs off this state. The system holds the lock, so it goes when the process does."""
    from filelock import FileLock, Timeout

    real = path.resolve()
    try:
        lock = FileLock(real.with_name(real.name + ".lock")).acquire(timeout=patience_seconds)
    except Timeout:
        raise PuadError(
            f"{path} is in use by another puad run. Nothing was done; run again when that has ended."
        ) from None
    with lock:
        yield


def peek_state(path: Path) -> StoredState:
    """All but its arrays, which needs no model."""
    try:
        state = msgspec.convert(peek(path, STATE), StoredState)
        return msgspec.structs.replace(state, zone=state.zone and zone_name(state.zone))
    except FileNotFoundError:
        raise PuadError(f"{path} does not exist. Name a file that `puad score --state` has written.") from None
    except (KeyError, TypeError, ValueError, UsageError, msgspec.ValidationError) as error:
        raise PuadError(f"{path} is not a valid state file ({error}). {STATE.remedy}") from error


class StateFile:
    """Holds the file's content as last read or written."""

    def __init__(self, path: Path, alerting: Alerting) -> None:
        model, recipe = alerting.model, alerting.model.recipe
        assert recipe is not None
        self.path = path
        self.model = model
        self.alerting = alerting
        self.conditions = [(condition.kind, condition.subject) for condition in alerting.conditions.conditions]
        self.shape = Shape(recipe.grid_text(), recipe.hold, bool(recipe.reader.entity), recipe.sensors)
        self.stored = self._blank = StoredState(
            model.fingerprint, self.shape, None, [], self.conditions, [], model.judged, recipe.bag, model.limits
        )
        self.arrays: dict[str, np.ndarray] = {}

    def load(self, adopt: bool) -> Memory:
        """What the last run remembered; nothing if there is no file. With `adopt`, that may be another model's."""
        if not self.path.exists():
            return Memory(self.alerting)
        archive = unpack(self.path.read_bytes(), str(self.path), STATE)
        self.arrays = archive.arrays
        try:
            content = {"header": archive.header, "arrays": archive.arrays, "inputs": len(self.model.inputs)}
            STATE.upgrade(content, archive.format)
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
        arrays = self._checked(prefix, schema.MACHINE_ARRAYS, judged=len(self.stored.judged))
        condition = self._condition(stored, prefix, arrays["far"])
        memory.machines[entity] = Machine(
            tail=tail,
            alerts=Standing(self._counts(stored, prefix), condition, stored.is_off, stored.limited),
            scored_until=stored.scored_until,
            bags_until=stored.bags_until,
            newest=stored.newest,
            pending=pending,
            times=arrays["times"],
        )

    def _condition(self, stored: StoredMachine, prefix: str, far: np.ndarray) -> MachineCondition:
        episodes = [
            self._episode(stored.entity, one, f"{prefix}episodes.{i}.") for i, one in enumerate(stored.episodes)
        ]
        findings = {}
        for one in stored.findings:
            episode = None if one.episode is None else dict(enumerate(episodes))[one.episode]
            fields: dict[str, Any] = asdict(one) | {"episode": episode, "course": one.course.restored()}
            findings[one.sensor] = Finding(**fields)
        if self._is_adopted or self.stored.judged != self.model.judged:  # there are other levels to drift from
            far = np.zeros(len(self.model.judged), dtype=np.int64)
        plain = {name: getattr(stored, name) for name in schema.CONDITION_FIELDS}
        plain["is_adopted"] |= self._is_adopted
        return MachineCondition(far, findings, episodes, **plain)

    def _episode(self, entity: str, stored: StoredEpisode, prefix: str) -> Episode:
        strongest, width = self._checked(prefix, schema.EPISODE_ARRAYS), len(self.model.inputs)
        x = strongest["x"]
        require(len(x) and (self._is_adopted or x.shape[1] == width), f"{prefix}x has the wrong type or shape")
        if x.shape[1] != width or self.stored.shape.sensors != self.shape.sensors:
            x = np.zeros((len(x), width))
        fields: dict[str, Any] = asdict(stored) | {"quotes": {name: gap_of(gap) for name, gap in stored.quotes.items()}}
        return Episode(entity, probabilities=strongest["probabilities"], x=x, **fields)

    def _counts(self, stored: StoredMachine, prefix: str) -> Counts:
        """Matched by name, since another model may count other conditions. It has its own logging rate, too."""
        theirs = self._checked(f"{prefix}conditions.", schema.COUNT_ARRAYS, conditions=len(self.stored.conditions))
        counts, place = Counts.none(len(self.conditions)), self.alerting.conditions.numbers
        for number, (kind, subject) in enumerate(self.stored.conditions):
            if (kind, subject) in place and not (self._is_adopted and kind == LOGGING_RATE):
                for name, values in theirs.items():
                    getattr(counts, name)[place[kind, subject]] = values[number]
        counts.incidents = [one.restored(stored.entity) for one in stored.incidents]
        for incident in counts.incidents:
            incident.standing = tuple(subject for subject in incident.standing if (incident.kind, subject) in place)
        return counts

    def packed(self, memory: Memory) -> bytes:
        """The file's next content."""
        self.arrays = {}
        machines = [
            self._store(entity, machine, f"{number}.")
            for number, (entity, machine) in enumerate(memory.machines.items())
        ]
        self.stored = replace(self._blank, zone=memory.zone, machines=machines, said=sorted(memory.said))
        header = msgspec.json.decode(msgspec.json.encode(self.stored))  # which turns NaN into None
        return pack(STATE.kind, Archive(STATE.number, header, self.arrays))

    def _store(self, entity: str, machine: Machine, prefix: str) -> StoredMachine:
        counts, condition = machine.alerts.counts, machine.alerts.condition
        arrays = {f"tail.{name}": getattr(machine.tail, name) for name in schema.TAIL_ARRAYS}
        arrays |= {"times": machine.times, "far": condition.far}
        arrays |= {f"conditions.{name}": getattr(counts, name) for name in schema.COUNT_ARRAYS}
        for i, chunk in enumerate(machine.pending):
            arrays |= {f"pending.{i}.{name}": getattr(chunk, name) for name in schema.PENDING_ARRAYS}
        for i, episode in enumerate(condition.episodes):
            arrays |= {f"episodes.{i}.{name}": getattr(episode, name) for name in schema.EPISODE_ARRAYS}
        self.arrays |= {prefix + name: array for name, array in arrays.items()}
        findings = [
            vars(one) | {"episode": condition.episodes.index(one.episode) if one.episode else None}
            for one in condition.findings.values()
        ]
        return StoredMachine(
            entity=entity,
            scored_until=machine.scored_until,
            bags_until=machine.bags_until,
            newest=machine.newest,
            pending=[chunk.sensors for chunk in machine.pending],
            incidents=msgspec.convert(counts.incidents, list[StoredIncident], from_attributes=True),
            episodes=msgspec.convert(condition.episodes, list[StoredEpisode], from_attributes=True),
            findings=msgspec.convert(findings, list[StoredFinding], from_attributes=True),
            is_off=bool(machine.alerts.is_off),
            limited=machine.alerts.limited,
            **{name: getattr(condition, name) for name in schema.CONDITION_FIELDS},
        )
