"""Rows of many machines or tags, as they stand in a file, to a chunk for each series."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pumacli.core.bags import run_offsets
from pumacli.core.errors import PuadError
from pumacli.io.formats.raw_table import Block, RawTable

# A chunk costs about as much as this many rows. A block of a large fleet has only a few for each machine.
ROWS_WORTH_A_CHUNK = 1024
MOST_CELLS_HELD = 2**22


@dataclass(frozen=True)
class ParsedRows:
    """A `Block` whose cells have become times and numbers, with its machines and tags still mixed as in the file.

    The last axis of every array runs over the rows. `entity` and `tag` are numbers given by `NameCodes`, and `aware`
    says which times came with an offset.
    """

    times: np.ndarray
    aware: np.ndarray
    entity: np.ndarray
    tag: np.ndarray
    values: np.ndarray
    marks: np.ndarray

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: np.ndarray) -> "ParsedRows":
        return ParsedRows(*(array.take(rows, axis=-1) for array in vars(self).values()))

    def series_keys(self) -> np.ndarray:
        """Returns for each row a number that identifies its machine, its tag, and whether its time needs a zone."""
        machine_and_tag = self.entity * (self.tag.max() + 1) + self.tag
        needs_zone = ~self.aware
        return 2 * machine_and_tag + needs_zone

    def by_series(self) -> Iterator["ParsedRows"]:
        """Yields the rows of one series after another, each in the order of the file."""
        series = self.series_keys()
        if (series == series[0]).all():
            yield self
            return
        order = np.argsort(series, kind="stable")
        ordered = vars(self.take(order)).values()
        for start, end in pairwise(run_offsets(series[order])):
            yield ParsedRows(*(array[..., start:end] for array in ordered))


class NameCodes(list[str]):
    """The names met in a column, each coded by its place. Without a column, every row has the `only` one."""

    def __init__(self, table: RawTable, column: int | None, only: str = "") -> None:
        super().__init__([only] if column is None else [])
        self.table, self.column = table, column
        self.numbers: dict[str, int] = {}

    def encode(self, block: Block, rows: np.ndarray) -> np.ndarray:
        """Returns each row's place in this list. Raises if one of `rows`, a mask, has no name."""
        if self.column is None:
            return np.zeros(block.rows, dtype=np.int64)
        words, which = block.words(self.column)
        if "" in words:
            blank = rows & (which == words.index(""))
            if blank.any():
                where = self.table.at(block, int(blank.argmax()), self.column)
                raise PuadError(f"{where}: the name is missing. Fill it in.")
        for word in words:
            if word not in self.numbers:
                self.numbers[word] = len(self)
                self.append(word)
        return np.array([self.numbers[word] for word in words], dtype=np.int64)[which]


def join_small_blocks(blocks: Iterable[ParsedRows]) -> Iterator[ParsedRows]:
    """Joins blocks until each series has a fair number of rows, as far as memory allows."""
    held: list[ParsedRows] = []
    rows = wanted = 0
    for block in filter(len, blocks):
        if not held:
            most = MOST_CELLS_HELD // (len(block.values) + 4)
            further_series = int(np.count_nonzero(np.diff(np.sort(block.series_keys()))))
            rows, wanted = 0, min(further_series * ROWS_WORTH_A_CHUNK, most)
        held.append(block)
        rows += len(block)
        if rows >= wanted:
            yield _joined(held)
    if held:
        yield _joined(held)


def _joined(held: list[ParsedRows]) -> ParsedRows:
    """Returns the blocks end to end. Empties `held`, so that its memory is free while the result is used."""
    blocks = held.copy()
    held.clear()
    if len(blocks) == 1:
        return blocks[0]
    by_field = zip(*(vars(block).values() for block in blocks), strict=True)
    return ParsedRows(*(np.concatenate(arrays, axis=-1) for arrays in by_field))
