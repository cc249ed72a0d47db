"""Readings as they stream: some rows of some sensors of one machine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

# Labels travel with the readings, as series under names that no sensor can have.
MARK = "\0"


@dataclass(frozen=True)
class Chunk:
    """Readings of one machine's named sensors: what the reader hands on, whatever the file's layout was.

    `values` is (sensors, rows): NaN where a cell was empty, and infinite where it said "no reading". `file` names
    the one that they were read from, if that can be written again.
    """

    entity: str
    sensors: tuple[str, ...]
    times: np.ndarray
    values: np.ndarray
    file: str = ""

    def __len__(self) -> int:
        return len(self.times)

    @property
    def holds_marks(self) -> bool:
        return self.sensors[0].startswith(MARK)

    def take(self, rows: np.ndarray | slice) -> "Chunk":
        return replace(self, times=self.times[rows], values=self.values[:, rows])


def join(chunks: Sequence[Chunk]) -> Chunk:
    """Returns one machine's chunks end to end, over all of their sensors."""
    sensors = tuple(dict.fromkeys(sensor for chunk in chunks for sensor in chunk.sensors))
    position = {sensor: i for i, sensor in enumerate(sensors)}
    values, start = np.full((len(sensors), sum(map(len, chunks))), np.nan), 0
    for chunk in chunks:
        values[[position[sensor] for sensor in chunk.sensors], start : start + len(chunk)] = chunk.values
        start += len(chunk)
    return Chunk(chunks[0].entity, sensors, np.concatenate([chunk.times for chunk in chunks]), values)
