"""Delimited text as blocks of Arrow columns. Arrow parses regular blocks, and Python's csv module the odd ones."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pumacli.core.errors import PuadError
from pumacli.core.log import log
from pumacli.core.parallel import on_threads
from pumacli.io.formats.raw_table import MOST_DAMAGED_LINES, Block, RawTable, skip_damaged
from pumacli.io.formats.sniff import DELIMITERS, is_comment, sniff, split_rows
from pumacli.io.options import ReadOptions
from pumacli.io.vocabulary import has_digit

SAMPLE_BYTES = 256 * 2**10
HEAD_LINE_ENDS = 8  # however wide the table, sniffing needs a few lines
CSV_BLOCK_ROWS = 4096
# What to do with a last line that has no line end: judge it by its shape, leave it for a later run, or trust it.
LastLine = Literal["judge", "wait", "keep"]


def csv_blocks(rows: Iterator[Any]) -> Iterator[bytes]:
    """Yields rows of any other format as CSV text, for a `TextTable`."""
    while some := list(islice(rows, CSV_BLOCK_ROWS)):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(some)
        yield text.getvalue().encode()


def _head(blocks: Iterator[bytes]) -> bytes:
    head = b""
    while len(head) < SAMPLE_BYTES or head.count(b"\n") + head.count(b"\r") < HEAD_LINE_ENDS:
        block = next(blocks, b"")
        if not block:
            break
        head += block
    return head


def _has_open_quote(line: str) -> bool:
    return line.count('"') % 2 == 1


def _decimals(cell: str) -> int:
    """Returns the number of decimals, or -1 without a decimal mark."""
    *whole, fraction = re.split(r"[.,]", cell)
    return len(fraction) if whole else -1


def _unsigned_length(cell: str) -> int:
    return len(cell.lstrip("-"))


def _looks_cut(last: list[str], rows: list[list[str]]) -> bool:
    """Whether the last row has fewer cells than those before it, or ends in a number shorter than any of theirs."""
    if rows and len(last) < min(map(len, rows[-20:])):
        return has_digit(last[0])  # or else it is a footer
    endings = [row[-1] for row in rows if len(row) == len(last)]
    above = [cell for cell in endings if not cell or cell[-1].isdigit()]
    if len(above) < 5 or not re.fullmatch(r"[-+\d.,:/ T]*", last[-1]):  # too few to judge by, or no number or time
        return False
    return any(size(last[-1]) < min(map(size, above)) for size in (_decimals, _unsigned_length))


class _RaggedRowError(Exception):
    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = row, problem


class TextTable(RawTable):
    """A table of delimited text.

    `open_blocks` gives the text anew for each pass. `kind` names the format, if the text was made from another.
    """

    delimiter: str
    kind: str | None = None

    def __init__(
        self,
        name: str,
        open_blocks: Callable[[], Iterator[bytes]],
        options: ReadOptions,
        last_line: LastLine = "judge",
        is_feed: bool = False,
    ) -> None:
        self.is_feed = is_feed
        self.name, self.open_blocks, self.last_line = name, open_blocks, last_line
        self.warned_of_cut = False
        head = self.head = _head(open_blocks())
        self.dialect = sniff(head[: 16 * SAMPLE_BYTES].decode(errors="ignore"), name, options)
        self.names, self.header, self.above = self.dialect.names, self.dialect.header, self.dialect.above
        self.delimiter = self.dialect.delimiter
        self.sample = self._parse_sample(head)

    def _parse_sample(self, head: bytes) -> Block:
        data = b"".join(self._data_blocks([head]))
        if not data:
            return Block({i: pa.array([], pa.string()) for i in range(len(self.names))}, 0, 1)
        hundred_lines = 100 * data.find(b"\n")  # so that a wide table still has rows to judge by
        size = max(SAMPLE_BYTES, min(len(data) // 2, hundred_lines))
        end = data.find(b"\n", size) + 1
        if end and data.count(b'"', 0, end) % 2 == 0:  # never cut inside a quoted cell
            data = data[:end]
        [sample] = self._parsed([data], {}, ".")
        return sample

    def describe(self) -> str:
        word = next((word for word, mark in DELIMITERS.items() if mark == self.delimiter), repr(self.delimiter))
        kind = self.kind or f"{word}-separated text"
        start = f"data from {self.place} {self.sample.first_line}" if self.header else "no header"
        return f"{kind}, {start}"

    def blocks(
        self, types: Mapping[int, Any] | None = None, decimal: str = ".", needed: Collection[int] = ()
    ) -> Iterator[Block]:
        return self._parsed(self._data_blocks(self.open_blocks()), types or {}, decimal)

    def more(self, text: bytes, first_line: int) -> Iterator[Block]:
        """Parses lines that came after the table was opened."""
        if text and not text.endswith((b"\n", b"\r")):
            text = self._without_cut_line(self.head, text)
        return self._parsed([text] if text else [], {}, ".", first_line)

    def _parsed(self, texts: Iterable[bytes], types: Mapping[int, Any], decimal: str, line: int = 0) -> Iterator[Block]:
        line = line or self.dialect.lines_before_data + 1
        for block, damaged in on_threads(lambda text: self._parse_around_damage(text, types, decimal), texts):
            for count, error in enumerate(damaged, 1):
                skip_damaged(PuadError(f"{self.name}, line {line + error.row}: {error.problem}"), count, self.is_feed)
            assert block is not None
            yield replace(block, first_line=line)
            line += block.rows

    def _parse_around_damage(
        self, text: bytes, types: Mapping[int, Any], decimal: str
    ) -> tuple[Block | None, list[_RaggedRowError]]:
        """Returns the block, with lines that do not parse left empty, and their errors. With too many, no block."""
        damaged: list[_RaggedRowError] = []
        tolerated = MOST_DAMAGED_LINES if self.is_feed else 0
        while len(damaged) <= tolerated:
            try:
                return self._parse(text, types, decimal), damaged
            except _RaggedRowError as error:
                damaged.append(error)
                lines = text.splitlines(keepends=True)
                text = b"".join([*lines[: error.row], b"\n", *lines[error.row + 1 :]])
        return None, damaged

    def _data_blocks(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        to_skip, previous = self.dialect.lines_before_data, b""
        for block in blocks:
            if to_skip:
                *skipped, block = re.split(rb"\r\n|\n|\r", block, maxsplit=to_skip)
                to_skip -= len(skipped)
                block = b"" if to_skip else block
            if block and not block.endswith((b"\n", b"\r")) and self.last_line != "keep":
                block = self._without_cut_line(previous, block)
            if block:
                previous = block
                yield block

    def _without_cut_line(self, previous: bytes, block: bytes) -> bytes:
        """Returns the block without its last line, which has no line end, unless that line seems whole."""
        # A cut number still parses, so the line is held against the shape of those before it.
        start = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
        line = block[start:].decode(errors="replace").rstrip("\0\x1a")
        lines_before = (previous[-SAMPLE_BYTES:] + block[:start]).splitlines()[-200:]
        before = [text.decode(errors="replace") for text in lines_before]
        rows = [row for text in (*before, line) for row in split_rows(text, self.delimiter)]
        last = rows.pop() if rows else []
        closes_quote = _has_open_quote(line) and any(map(_has_open_quote, before))
        if not line.strip() or closes_quote:
            return block.rstrip(b"\0\x1a")
        if not (self.last_line == "wait" or _looks_cut(last, rows) or _has_open_quote(line)):
            return block[:start] + line.encode()
        if not self.warned_of_cut:
            say = log.info if self.last_line == "wait" else log.warning
            say(f'{self.name}: left out the last line, "{line[:60]}", which looks unfinished. If it is whole, end it.')
        self.warned_of_cut = True
        return block[:start]

    def _parse(self, text: bytes, types: Mapping[int, Any], decimal: str) -> Block:
        """Returns columns of the wanted types where every cell allows it, and of text otherwise."""
        quoted = b'"' in text
        has_padded_quotes = quoted and f'{self.delimiter} "'.encode() in text
        has_comments = text.startswith(b"#") or (b"#" in text and b"\n#" in text)  # one byte is faster to rule out
        if has_padded_quotes or has_comments:
            return self._parse_ragged(text.decode())
        table = self._parse_regular(text, types, decimal, quoted)
        if table is None and types:
            table = self._parse_regular(text, {}, decimal, quoted)
        # A cell that spans lines would put the line numbers out.
        if table is None or (quoted and table.num_rows < text.count(b"\n")):
            return self._parse_ragged(text.decode())
        columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
        return Block(dict(enumerate(columns)), table.num_rows, first_line=0)

    def _parse_regular(self, text: bytes, types: Mapping[int, Any], decimal: str, quoted: bool) -> Any:
        """Returns an Arrow table, or None if some row or cell does not fit."""
        names = [str(i) for i in range(len(self.names))]
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(text),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter,
                    quote_char='"' if quoted else False,
                    newlines_in_values=quoted,
                    ignore_empty_lines=False,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types={name: types.get(i, pa.string()) for i, name in enumerate(names)},
                    null_values=[""],
                    decimal_point=decimal,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None

    def _parse_ragged(self, text: str) -> Block:
        """Parses with Python's csv module. Comments become empty rows, to keep line numbers; short rows are padded."""
        width = len(self.names)
        rows: list[list[str]] = []
        reader = split_rows(re.sub(r"(?m)^# .*$", "", text), self.delimiter)
        try:
            for row in reader:
                if is_comment(row) and not self._holds_readings(row):
                    row = []
                if any(cell.strip() for cell in row[width:]):
                    raise _RaggedRowError(
                        len(rows),
                        f"it has {len(row)} cells, but the table has {width} columns. "
                        "Mend the line, or give --delimiter or --header-row if the layout was misjudged.",
                    )
                # An open quote swallows the rows after it, with their delimiters and their times.
                spanned = [cell for cell in row if "\n" in cell and cell.count(self.delimiter) >= width - 1 > 0]
                if spanned and re.search(r"\n.*\d[-/.:]\d", spanned[0]):
                    raise _RaggedRowError(len(rows), "a quotation mark is never closed. Remove it or double it.")
                rows.append(row)
                rows += [[]] * (reader.line_num - len(rows))
        except csv.Error as error:
            raise _RaggedRowError(len(rows), f"{error}. Mend the line.") from error
        columns = {i: pa.array([row[i] if i < len(row) else "" for row in rows], pa.string()) for i in range(width)}
        return Block(columns, len(rows), first_line=0, widths=np.array(list(map(len, rows))))

    def _holds_readings(self, row: list[str]) -> bool:
        """Whether a row that begins like a comment is data."""
        # A machine or a work order may be called "#2"; a row that was commented out starts with its date.
        return len(row) == len(self.names) > 1 and not re.match(r"(#|//)\s*\d+[-/.]\d", row[0])
