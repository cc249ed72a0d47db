"""Delimited text as blocks of Arrow columns. Arrow parses regular blocks, and Python's csv module the odd ones."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, Literal

import pyarrow as pa
import pyarrow.csv

from pumacli.errors import PuadError
from pumacli.io.dialect import DELIMITERS, is_comment, sniff, split_rows
from pumacli.io.options import ReadOptions
from pumacli.io.raw_table import Block, RawTable
from pumacli.log import log
from pumacli.parallel import on_threads

SAMPLE_BYTES = 256 * 2**10
# What to do with a last line that has no line end: judge it by its shape, leave it for a later run, or trust it.
LastLine = Literal["judge", "wait", "keep"]


def _looks_cut(last: list[str], rows: list[list[str]]) -> bool:
    """Whether it has fewer cells than the rows before it, or ends in a number shorter than any of theirs."""
    if rows and len(last) < min(map(len, rows[-20:])):
        return any(map(str.isdigit, last[0]))
    above = [row[-1] for row in rows if len(row) == len(last) and any(map(str.isdigit, row[-1][-1:] or "0"))]
    if len(above) < 5 or not re.fullmatch(r"[-+\d.,:/ T]*", last[-1]):
        return False

    def decimals(cell: str) -> int:
        return len(re.split(r"[.,]", cell)[-1]) if re.search(r"[.,]", cell) else -1

    return any(size(last[-1]) < min(map(size, above)) for size in (decimals, lambda cell: len(cell.lstrip("-"))))


class _RaggedRowError(Exception):
    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = row, problem


class TextTable(RawTable):
    """`open_blocks` gives the text anew for each pass."""

    delimiter: str

    def __init__(
        self, name: str, open_blocks: Callable[[], Iterator[bytes]], options: ReadOptions, last_line: LastLine = "judge"
    ) -> None:
        self.name, self.open_blocks, self.last_line = name, open_blocks, last_line
        self.warned_of_cut = False
        head, blocks = b"", open_blocks()
        while len(head) < SAMPLE_BYTES or head.count(b"\n") + head.count(b"\r") < 8:
            if not (block := next(blocks, b"")):
                break
            head += block
        self.dialect = sniff(head[: 16 * SAMPLE_BYTES].decode(errors="ignore"), name, options)
        self.names, self.header, self.above = self.dialect.names, self.dialect.header, self.dialect.above
        self.delimiter = self.dialect.delimiter
        self.sample = self._numbered_parse(self._sampled(head), {})

    def _sampled(self, head: bytes) -> bytes:
        data = b"".join(self._data_blocks([head]))
        end = data.find(b"\n", max(SAMPLE_BYTES, min(len(data) // 2, 100 * data.find(b"\n")))) + 1
        return data[:end] if end and data.count(b'"', 0, end) % 2 == 0 else data

    def _numbered_parse(self, text: bytes, types: Mapping[int, Any]) -> Block:
        blocks = list(self._parsed([text] if text else [], types, "."))
        return blocks[0] if blocks else Block({i: pa.array([], pa.string()) for i in range(len(self.names))}, 0, 1)

    def describe(self) -> str:
        word = next((word for word, mark in DELIMITERS.items() if mark == self.delimiter), repr(self.delimiter))
        return (
            f"{word}-separated text, {'data from line ' + str(self.sample.first_line) if self.header else 'no header'}"
        )

    def blocks(self, types: Mapping[int, Any] | None = None, decimal: str = ".") -> Iterator[Block]:
        return self._parsed(self._data_blocks(self.open_blocks()), types or {}, decimal)

    def more(self, text: bytes, first_line: int) -> Iterator[Block]:
        """Whole lines that came after the table was opened."""
        return self._parsed([text], {}, ".", first_line)

    def _parsed(self, texts: Iterable[bytes], types: Mapping[int, Any], decimal: str, line: int = 0) -> Iterator[Block]:
        line = line or self.dialect.lines_before_data + 1
        try:
            for columns in on_threads(lambda text: self._parse(text, types, decimal), texts):
                block = Block(dict(enumerate(columns)), len(columns[0]), line)
                line += block.rows
                yield block
        except _RaggedRowError as error:
            raise PuadError(f"{self.name}, line {line + error.row}: {error.problem}") from None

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
        """A last line without a line end is whole if it has the shape of those before it: a cut number still parses."""
        start = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
        line = block[start:].decode(errors="replace").rstrip("\0\x1a")
        before = [
            text.decode(errors="replace") for text in (previous[-SAMPLE_BYTES:] + block[:start]).splitlines()[-200:]
        ]
        *rows, last = [row for text in chain(before, [line]) for row in split_rows(text, self.delimiter)] or [[]]
        if not line.strip() or (line.count('"') % 2 and any(text.count('"') % 2 for text in before)):
            return block.rstrip(b"\0\x1a")
        if not (self.last_line == "wait" or _looks_cut(last, rows) or line.count('"') % 2):
            return block[:start] + line.encode()
        if not self.warned_of_cut:
            say = log.info if self.last_line == "wait" else log.warning
            say(f'{self.name}: left out the last line, "{line[:60]}", which looks unfinished. If it is whole, end it.')
        self.warned_of_cut = True
        return block[:start]

    def _parse(self, text: bytes, types: Mapping[int, Any], decimal: str) -> list[Any]:
        """Columns of the wanted types where every cell allows it, and of text otherwise."""
        names = [str(i) for i in range(len(self.names))]
        quoted = b'"' in text
        odd = (
            (quoted and (self.delimiter + ' "').encode() in text)
            or text.startswith(b"#")
            or (b"#" in text and b"\n#" in text)
        )
        for attempt in [] if odd else [types, {}] if types else [{}]:
            try:
                table = pyarrow.csv.read_csv(
                    pa.BufferReader(text),
                    pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
                    pyarrow.csv.ParseOptions(
                        delimiter=self.delimiter,
                        quote_char='"' if quoted else False,
                        newlines_in_values=quoted,
                        ignore_empty_lines=False,
                    ),
                    pyarrow.csv.ConvertOptions(
                        column_types={name: attempt.get(i, pa.string()) for i, name in enumerate(names)},
                        null_values=[""],
                        decimal_point=decimal,
                        check_utf8=False,
                    ),
                )
            except pa.ArrowInvalid:
                continue
            if not quoted or table.num_rows >= text.count(b"\n"):
                return [
                    column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
                ]
            break
        return self._parse_ragged(text.decode())

    def _parse_ragged(self, text: str) -> list[Any]:
        """Comments become empty rows, and short rows are filled up, so that rows keep their line numbers."""
        width = len(self.names)
        rows: list[list[str]] = []
        reader = split_rows(re.sub(r"(?m)^# .*$", "", text), self.delimiter)
        try:
            for row in reader:
                row = [] if is_comment(row) and not self._holds_readings(row) else row
                if any(cell.strip() for cell in row[width:]):
                    raise _RaggedRowError(
                        len(rows),
                        f"it has {len(row)} cells, but the table has {width} columns. Mend the line, or give "
                        "--delimiter or --header-row if the layout was misjudged.",
                    )
                spanned = [cell for cell in row if cell.count("\n") and cell.count(self.delimiter) >= width - 1 > 0]
                if spanned and re.search(r"\n.*\d[-/.:]\d", spanned[0]):
                    raise _RaggedRowError(len(rows), "a quotation mark is never closed. Remove it or double it.")
                rows.append(row[:width] + [""] * (width - len(row)))
                rows += [[""] * width] * (reader.line_num - len(rows))
        except csv.Error as error:
            raise _RaggedRowError(len(rows), f"{error}. Mend the line.") from error
        return [pa.array([row[i] for row in rows], pa.string()) for i in range(width)]

    def _holds_readings(self, row: list[str]) -> bool:
        """A machine or a work order may be called "#2"; a row that was commented out starts with its date."""
        return len(row) == len(self.names) > 1 and not re.match(r"(#|//)\s*\d+[-/.]\d", row[0])
