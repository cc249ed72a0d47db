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
    """Raises `problem`, or in a feed warns of the first few. `count` includes this one."""
    # Nobody is there to mend a feed's line.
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
        """Returns the column as trimmed Arrow strings, without nulls."""
        return pc.utf8_trim_whitespace(as_strings(self.columns[column]).fill_null(""))

    def row(self, row: int) -> list[str]:
        return [self.cell(row, column) for column in self.columns]

    def cell(self, row: int, column: int) -> str:
        value = self.columns[column][row].as_py()
        return "" if value is None else str(value).strip()

    def words(self, column: int) -> tuple[list[str], np.ndarray]:
        """Returns the distinct texts of a column, and which of them each row has."""
        coded = pc.dictionary_encode(self.text(column))
        return [unguard(word) for word in coded.dictionary.to_pylist()], np.asarray(coded.indices)

    def strings(self, column: int) -> np.ndarray:
        """Returns each row's text, as a NumPy array of Python strings."""
        words, which = self.words(column)
        return np.array(words, dtype=object)[which]

    def folded(self, column: int) -> np.ndarray:
        """Returns each row's text, in the form that `fold` gives it."""
        words, which = self.words(column)
        return np.array(list(map(fold, words)), dtype=object)[which]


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
        """Yields the rows in blocks. If some columns are `needed`, a format may leave out the others.

        `types` are Arrow types that some columns are expected to have: a hint, which makes text faster to read.
        """

    @abstractmethod
    def describe(self) -> str: ...

    def find(self, name: str) -> int | None:
        """Returns the first column of exactly this name, or else the first that differs only in case and spaces."""
        if name in self.names:
            return self.names.index(name)
        folded = fold(name)
        return next((column for column, other in enumerate(self.names) if fold(other) == folded), None)

    def need(self, name: str, flag: str) -> int:
        """Returns the named column. Raises if there is none, citing the option `flag`."""
        number = self.find(name)
        if number is None:
            raise PuadError(f'{self.name} has no column "{name}", which {flag} names.{closest(name, self.names)}')
        return number

    def cells(self, column: int, most: int = 300) -> list[str]:
        """Returns up to `most` filled cells, from all over the sample."""
        text = self.sample.text(column)
        text = text.filter(pc.not_equal(text, ""))
        return text.take(np.linspace(0, len(text) - 1, min(len(text), most)).astype(np.int64)).to_pylist()

    def is_text(self, column: int) -> bool:
        return bool(pa.types.is_string(self.sample.columns[column].type))

    def at(self, block: Block, row: int, column: int | None = None) -> str:
        """Returns the place of a row or a cell, for a message."""
        where = f"{self.name}, {self.place} {block.first_line + row}"
        return where if column is None else f'{where}, column "{self.names[column]}"'

    def is_blank_or_header(self, block: Block, row: int, key: int) -> bool:
        """Returns whether a row is empty or repeats the header, as in files that were joined with `cat`.

        Raises for a header that is unlike the first. That is known by the name of the column `key`.
        """
        words = [fold(cell) for cell in block.row(row) if cell]
        if words in ([], [fold(name) for name in self.header if name]):
            return True
        if self.header and fold(self.names[key]) in words:
            raise PuadError(
                f"{self.at(block, row)}: a second header, unlike the first. "
                "Give the exports as separate files, so that each is read by its own header."
            )
        return False
