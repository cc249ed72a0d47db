"""The state file: what `score --state` carries from one run to the next."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from pumacli.core.clock.zones import zone_name
from pumacli.core.errors import PuadError, UsageError, require
from pumacli.core.log import log
from pumacli.core.stored import upgrades
from pumacli.core.stored.archive import Archive, pack, peek, unpack
from pumacli.core.stored.versions import Format
from pumacli.model.model import Model
from pumacli.scoring.state import State
from pumacli.windows.tally import WINDOW_STATISTICS

STATE = Format("state", "Restore it from a backup, or remove it to score from the beginning.", upgrades.STATE_STEPS)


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


def packed(state: State) -> bytes:
    """Returns the bytes of a state file. Its header has the state's fields, with a name in place of each array."""
    arrays: dict[str, np.ndarray] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        name = str(len(arrays))
        arrays[name] = value
        return name

    return pack(STATE.kind, Archive(STATE.number, msgspec.to_builtins(state, enc_hook=plain), arrays))


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise PuadError(f"{path} does not exist. Name a file that `puad score --state` has written.") from None
    except (LookupError, TypeError, ValueError, AttributeError, UsageError, msgspec.ValidationError) as error:
        raise PuadError(f"{path} is not a valid state file ({error}). {STATE.remedy}") from error


def _decoded(header: dict[str, Any], array_named: Callable[[str], np.ndarray]) -> State:
    state = msgspec.convert(header, State, dec_hook=lambda _, name: array_named(name))
    state.zone = state.zone and zone_name(state.zone)
    return state


def peek_state(path: Path) -> State:
    """Returns the state with its arrays left empty, which is quick."""
    with _refusing_damage(path):
        return _decoded(peek(path, STATE), lambda _: np.zeros(0))


def load_state(path: Path, model: Model | None = None) -> State:
    """Returns the state, or an empty one if there is no file. The oldest formats need a `model` to be upgraded."""
    if not path.exists():
        return State()
    with _refusing_damage(path):
        archive = unpack(path.read_bytes(), str(path), STATE)
        inputs = [feature.sensor for feature in model.inputs] if model else []
        STATE.upgrade({"header": archive.header, "arrays": archive.arrays, "inputs": inputs}, archive.format)
        state = _decoded(archive.header, archive.arrays.__getitem__)
        _check_arrays(state)
    return state


def _check_arrays(state: State) -> None:
    for machine in state.machines.values():
        windows = machine.windows
        shapes: list[tuple[np.ndarray, tuple[int, ...]]]
        shapes = [(windows.stats, (len(WINDOW_STATISTICS), len(state.sensors), len(windows)))]
        shapes += [(one, (len(windows),)) for one in (windows.readings, windows.excluded, windows.label, windows.truth)]
        shapes += [(one, own.start.shape) for own in machine.watched for one in (own.end, own.reading, own.signal)]
        shapes += [(block.values, (len(block.sensors), len(block.times))) for block in machine.recent.blocks]
        require(all(array.shape == shape for array, shape in shapes), "an array has the wrong shape")
        require(windows.start.dtype == np.int64 and (np.diff(windows.start) > 0).all(), "its windows are out of order")


def check_adoption(path: Path, state: State, model: Model, adopt: bool) -> None:
    """Raises if the state is another model's, unless this one is to `adopt` it and can.

    It can if their windows are the same, and they share some sensors.
    """
    recipe = model.recipe
    if state.model in (None, model.fingerprint) or recipe is None:
        return
    own_windows = recipe.grid_text(), recipe.hold, bool(recipe.reader.entity)
    if (state.grid, state.hold, state.is_fleet) != own_windows or set(state.sensors).isdisjoint(recipe.sensors):
        raise PuadError(f"{path} belongs to another model, with other windows or sensors. Start a new state file.")
    if not adopt:
        raise PuadError(
            f"{path} belongs to another model. If this one is its retrained successor, give --adopt "
            "to go on where that stopped; otherwise use another state file."
        )
    log.info(f"{path} now belongs to this model.")
