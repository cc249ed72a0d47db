"""Tells new readings from those that an earlier run has scored, and keeps the unfinished ones for the next."""

from collections.abc import Iterable, Iterator

import numpy as np

from pumacli.io.readings.chunks import MARK, Chunk, join
from pumacli.io.readings.strays import Strays
from pumacli.scoring.resume.memory import NEVER, Machine
from pumacli.windows.recipe import Recipe
from pumacli.windows.tally import Tally, Windows

REMEMBERED_TIMES = 20_000
ROUNDING = 1e-6  # of a value that is exported again, perhaps by another program


class NewReadings:
    """One pass over new readings. Passes on only those that are yet to be scored, and counts the others.

    `latest_changed` is the time of the last old row that cannot be one that was scored and is merely sent again.
    """

    def __init__(self, machines: dict[str, Machine], recipe: Recipe) -> None:
        self.machines, self.recipe = machines, recipe
        # An angle's extremes go round the circle, so they do not bound its readings.
        self.places = {sensor: i for i, sensor in enumerate(recipe.sensors) if sensor not in recipe.angles}
        self.restart()

    def restart(self) -> None:
        self.times = {entity: machine.times for entity, machine in self.machines.items()}
        self.pending: dict[tuple[str, tuple[str, ...]], Chunk] = {}
        self.unproven: list[Chunk] = []
        self.standing: dict[tuple[str, str], Chunk] = {}
        self.new = self.late = self.forgotten = 0
        self.earliest_late, self.latest_changed = -NEVER, NEVER

    def unscored(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        self.restart()
        for machine in self.machines.values():
            yield from machine.pending
        for chunk in chunks:
            known = self.machines.get(chunk.entity)
            is_old = chunk.times < (known.scored_until if known else NEVER)
            if not chunk.sensors[0].startswith(MARK):
                self._count(chunk, is_old)
            if known and len(known.tail):
                self._note_changed(chunk.take(is_old & (chunk.times >= known.tail.start[0])), known.tail)
            if not is_old.all():
                yield chunk.take(~is_old) if is_old.any() else chunk

    def _count(self, chunk: Chunk, is_old: np.ndarray) -> None:
        times = self.times.get(chunk.entity, chunk.times[:0])
        before = self.machines[chunk.entity].times if chunk.entity in self.machines else times[:0]
        filled = np.isfinite(chunk.values).any(axis=0)
        too_old = is_old & (chunk.times < (before[0] if len(before) == REMEMBERED_TIMES else NEVER))
        unseen = filled & ~too_old & ~np.isin(chunk.times, before)
        self.new += int((unseen & ~is_old).sum())
        self.late += int((unseen & is_old).sum())
        self.earliest_late = int(chunk.times[unseen & is_old].min(initial=self.earliest_late))
        self.forgotten += int((too_old & filled).sum())
        self.times[chunk.entity] = np.union1d(times, chunk.times[unseen])[-REMEMBERED_TIMES:]

    def _note_changed(self, old: Chunk, scored: Windows) -> None:
        """The state keeps no readings, but one that was scored lies between the extremes of its window."""
        own = [i for i, sensor in enumerate(old.sensors) if sensor in self.places]
        windows = np.searchsorted(scored.start, old.times, "right") - 1
        cells = np.ix_(np.array([self.places[old.sensors[i]] for i in own], dtype=int), windows)
        values = np.where(np.isfinite(old.values[own]), old.values[own], np.nan)
        nearest = np.clip(values, scored["min"][cells], scored["max"][cells])
        changed = (np.abs(values - nearest) > ROUNDING * np.abs(values)).any(axis=0)
        self.latest_changed = int(old.times[changed].max(initial=self.latest_changed))

    def keeping_unfinished(self, chunks: Iterable[Chunk], tally: Tally, wait: int) -> Iterator[Chunk]:
        """Passes ordered chunks on to `tally`, and keeps those rows that the next run will need again.

        A finished window may have to `wait` so long for its peers.
        """
        for chunk in chunks:
            yield chunk
            key = chunk.entity, chunk.sensors
            chunk = chunk.take(~np.isnan(chunk.values).all(axis=0))
            self.pending[key] = join([self.pending[key], chunk]) if key in self.pending else chunk
            if chunk.entity in tally.newest:
                self._forget(key, int(tally.open_window(chunk.entity)[0]) - wait, bool(tally.recipe.hold))

    def note_strays(self, strays: Strays, tally: Tally) -> None:
        """Rows from the future wait for those that would bear them out, until the machine's real time moves on."""
        for chunk in strays.unproven:
            machine = self.machines.get(chunk.entity)
            if machine and tally.newest.get(chunk.entity, NEVER) <= machine.newest:
                self.unproven.append(chunk)

    def _forget(self, key: tuple[str, tuple[str, ...]], before: int, holds: bool) -> None:
        chunk = self.pending[key]
        old, self.pending[key] = chunk.take(chunk.times < before), chunk.take(chunk.times >= before)
        for i, sensor in enumerate(chunk.sensors if holds and not chunk.sensors[0].startswith(MARK) else ()):
            last = np.flatnonzero(~np.isnan(old.values[i]))[-1:]
            known = self.standing.get((chunk.entity, sensor))
            if len(last) and (known is None or known.times[0] < old.times[last[0]]):
                self.standing[chunk.entity, sensor] = Chunk(
                    chunk.entity, (sensor,), old.times[last], old.values[[i]][:, last]
                )

    def remember(self, holds: bool) -> None:
        """Hands each machine its unfinished readings and latest times. Call it once `scored_until` has moved on."""
        for machine in self.machines.values():
            machine.pending = []
        for key in self.pending:
            if key[0] in self.machines:
                self._forget(key, self.machines[key[0]].scored_until, holds)
        for chunk in (*self.standing.values(), *self.pending.values(), *self.unproven):
            if len(chunk) and chunk.entity in self.machines:
                self.machines[chunk.entity].pending.append(chunk)
        for entity, machine in self.machines.items():
            machine.times = self.times.get(entity, machine.times)
