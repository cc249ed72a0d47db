"""A table of any format before its cells are given a meaning."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pumacli.core.clock.zones import as_strings
from pumacli.core.errors import PuadError, closest
from pumacli.core.log import log
from pumacli.io.formats.sniff import unguard
from pumacli.io.vocabulary import fold

MOST_DAMAGED_LINES = 10


def skip_damaged(problem: PuadError, count: int, is_feed: bool) -> None:
    """Nobody is there to mend a feed's line, so a few are skipped with a warning. `count` includes this one."""
    if not is_feed or count > MOST_DAMAGED_LINES:
        raise problem from None
    log.warning(f"skipped {problem}")


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a file, as Arrow arrays by column number, before the cells are given a meaning.

    `widths` has the number of cells in each row, if some rows may be short.
    """

    columns: dict[int, Any]
    rows: int
    first_line: int
    widths: np.ndarray | None = None

    def text(self, column: int) -> Any:
        return pc.utf8_trim_whitespace(as_strings(self.columns[column]).fill_null(""))

    def row(self, row: int) -> list[str]:
        return [self.cell(row, column) for column in self.columns]

    def cell(self, row: int, column: int) -> str:
        value = self.columns[column][row].as_py()
        return "" if value is None else str(value).strip()

    def words(self, column: int) -> tuple[list[str], np.ndarray]:
        """The distinct texts of a column, and which of them each row has."""
        coded = pc.dictionary_encode(self.text(column))
        return [unguard(word) for word in coded.dictionary.to_pylist()], np.asarray(coded.indices)


class RawTable(ABC):
    name: str
    names: list[str]
    sample: Block
    header: list[str]
    above: list[list[str]]
    delimiter: str | None = None
    metadata: Mapping[bytes, bytes] = {}
    keys: Collection[int] = ()  # columns from a stored index or from folder names, which measure nothing
    place = "line"
    is_feed = False
    counts_from_1904 = False  # a workbook's serials
    takes_time_format = False  # that flag applies to readings, not to logs or bag tables

    @abstractmethod
    def blocks(
        self, types: Mapping[int, Any] | None = None, decimal: str = ".", needed: Collection[int] = ()
    ) -> Iterator[Block]:
        """`types` are Arrow types that some columns are expected to have: a hint, which makes text faster to read.

        If some columns are `needed`, a format may leave out the others.
        """

    @abstractmethod
    def describe(self) -> str: ...

    def find(self, name: str) -> int | None:
        for matches in (lambda other: other == name, lambda other: fold(other) == fold(name)):
            for number, other in enumerate(self.names):
                if matches(other):
                    return number
        return None

    def need(self, name: str, flag: str) -> int:
        number = self.find(name)
        if number is None:
            raise PuadError(f'{self.name} has no column "{name}", which {flag} names.{closest(name, self.names)}')
        return number

    def cells(self, column: int, most: int = 300) -> list[str]:
        """Filled cells from all over the sample."""
        text = self.sample.text(column)
        text = text.filter(pc.not_equal(text, ""))
        return text.take(np.linspace(0, len(text) - 1, min(len(text), most)).astype(np.int64)).to_pylist()

    def is_text(self, column: int) -> bool:
        return bool(pa.types.is_string(self.sample.columns[column].type))

    def at(self, block: Block, row: int, column: int | None = None) -> str:
        where = f"{self.name}, {self.place} {block.first_line + row}"
        return where if column is None else f'{where}, column "{self.names[column]}"'
