"""The readings that cross a limit while the machine runs. A window's extremes cannot tell those just before a stop."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pumacli.core.clock.intervals import Intervals
from pumacli.io.readings.chunks import Chunk
from pumacli.io.vocabulary import fold
from pumacli.windows.off import Condition, parse_rule


class Samples(NamedTuple):
    times: np.ndarray
    values: np.ndarray


def _folded(condition: Condition) -> Condition:
    return replace(condition, sensor=fold(condition.sensor))


class Crossings:
    """Notes the readings that cross the limits of these `rules`, and when the conditions of the `off` rule turn.

    A window counts as off for one reading, so only these show what was crossed just before a stop.
    """

    def __init__(self, rules: Sequence[str], off: str | None) -> None:
        self.watched = {_folded(one[0]) for rule in rules for one in parse_rule(rule, "--limit")}
        self.off = [list(map(_folded, one)) for one in parse_rule(off)] if off and rules else []
        self.noted: dict[tuple[str, Condition], list[Samples]] = defaultdict(list)

    def noting(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Yields the chunks unchanged, and notes their crossings. Each sensor's readings must come in time order."""
        self.noted.clear()
        conditions = self.watched.union(*self.off)
        for chunk in chunks:
            sensors = list(map(fold, chunk.sensors)) if conditions else []
            for condition in (one for one in conditions if one.sensor in sensors):
                values = chunk.values[sensors.index(condition.sensor)]
                times, values = chunk.times[np.isfinite(values)], values[np.isfinite(values)]
                holds = condition.holds(values, values)
                matters = np.diff(holds, prepend=~holds[:1]) | (holds & (condition in self.watched))
                self.noted[chunk.entity, condition].append(Samples(times[matters], values[matters]))
            yield chunk

    def _readings(self, entity: str, condition: Condition) -> Samples:
        parts = [Samples(np.zeros(0, dtype=np.int64), np.zeros(0)), *self.noted[entity, condition]]
        return Samples(*map(np.concatenate, zip(*parts, strict=True)))

    def _holds_at(self, entity: str, condition: Condition, times: np.ndarray) -> np.ndarray:
        """Returns whether the condition holds at each time, by its sensor's latest reading."""
        noted = self._readings(entity, condition)
        holds = np.append(False, condition.holds(noted.values, noted.values))
        return holds[np.searchsorted(noted.times, times, "right")]

    def while_running(self, entity: str, condition: Condition, excluded: Intervals | None) -> Samples:
        """Returns the readings that met a limit's first condition while the machine ran."""
        condition = _folded(condition)
        times, values = self._readings(entity, condition)
        counts = condition.holds(values, values)
        for alternative in self.off:
            counts &= ~np.all([self._holds_at(entity, one, times) for one in alternative], axis=0)
        if excluded:
            counts &= ~excluded.overlap(entity, times, times + 1)
        return Samples(times[counts], values[counts])
