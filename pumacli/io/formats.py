"""Opens a source as a raw table, whatever its format."""

import csv
import io
import json
import warnings
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, time, timedelta
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from pumacli.errors import PuadError, closest, listing
from pumacli.io.lines import line_blocks
from pumacli.io.options import ReadOptions
from pumacli.io.raw_table import Block, RawTable
from pumacli.io.sources import Source
from pumacli.io.text_table import LastLine, TextTable
from pumacli.io.vocabulary import fold

BLOCK_BYTES = 2 * 2**20
BLOCK_CELLS = 2**20
SAMPLE_ROWS = 4096
RECIPE_KEY = b"puad.recipe"


def open_table(source: Source, options: ReadOptions, last_line: LastLine = "judge") -> RawTable:
    if source.kind == "frame":
        return _frame_table(source)
    if source.kind == "parquet":
        return _parquet_table(source)
    if source.kind == "xlsx":
        return _workbook_table(source, options)

    def blocks() -> Iterator[bytes]:
        return line_blocks(source.pieces(BLOCK_BYTES), options.encoding, source.name)

    if next(source.pieces(2), b"") == b'{"':
        return _json_lines_table(source.name, blocks)
    if last_line == "wait" and not source.recently_written:
        last_line = "judge"
    return TextTable(source.name, blocks, options, last_line)


class ArrowTable(RawTable):
    """A table whose columns have types of their own."""

    place = "row"

    def __init__(self, name: str, kind: str, schema: Any, batches: Callable[[int], Iterator[Any]]) -> None:
        self.name, self.kind, self.batches, self.metadata = name, kind, batches, schema.metadata or {}
        self.kept = [i for i, field in enumerate(schema) if not pa.types.is_nested(field.type)]
        self.names = self.header = [schema.names[i].strip() for i in self.kept]
        self.above = []
        self.sample = next(self._blocks(SAMPLE_ROWS), None) or self._block(schema.empty_table(), 1)

    def describe(self) -> str:
        return self.kind

    def blocks(self, types: Mapping[int, Any] | None = None, decimal: str = ".") -> Iterator[Block]:
        return self._blocks(max(BLOCK_CELLS // max(len(self.names), 1), 1))

    def _blocks(self, rows: int) -> Iterator[Block]:
        first = 1
        try:
            for batch in self.batches(rows):
                yield self._block(batch, first)
                first += batch.num_rows
        except (pa.ArrowInvalid, OSError) as error:
            raise PuadError(f"{self.name} is damaged ({error}). Copy or export it again.") from error

    def _block(self, batch: Any, first: int) -> Block:
        return Block({n: _plain_column(batch.column(i)) for n, i in enumerate(self.kept)}, batch.num_rows, first)


def _plain_column(column: Any) -> Any:
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_timestamp, pa.types.is_date
    if any(is_kind(column.type) for is_kind in kinds):
        return column
    try:
        return column.cast(pa.float64() if pa.types.is_decimal(column.type) else pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.nulls(len(column), pa.string())


def _parquet_table(source: Source) -> RawTable:
    from pyarrow.parquet import ParquetFile

    def batches(rows: int) -> Iterator[Any]:
        with ParquetFile(source.path, pre_buffer=False, buffer_size=2**16) as file:
            yield from file.iter_batches(rows, use_threads=False)

    try:
        with ParquetFile(source.path) as file:
            schema = file.schema_arrow
    except (pa.ArrowInvalid, OSError) as error:
        raise PuadError(f"{source.name} is a Parquet file that is cut short or damaged. Copy it again.") from error
    return ArrowTable(source.name, "Parquet", schema, batches)


def _in_memory(name: str, kind: str, table: Any) -> RawTable:
    return ArrowTable(name, kind, table.schema, lambda rows: iter(table.to_batches(rows)))


def _frame_table(source: Source) -> RawTable:
    frame = source.frame
    if not hasattr(frame, "reset_index") or not hasattr(frame, "columns"):
        raise PuadError(f"expected a path or a pandas DataFrame, but got {type(frame).__name__}.")
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if named or (frame.index.dtype.kind == "M" and frame.index.name is None):
        frame = frame.reset_index()
    columns = []
    for _, series in frame.items():
        try:
            columns.append(pa.array(series))
        except (pa.ArrowInvalid, pa.ArrowTypeError):  # words among numbers
            columns.append(pa.array(series.astype("string")))
    metadata = {RECIPE_KEY: recipe} if (recipe := source.frame.attrs.get("recipe")) else None
    return _in_memory(
        source.name, "DataFrame", pa.table(columns, names=list(map(str, frame.columns)), metadata=metadata)
    )


def _json_lines_table(name: str, blocks: Callable[[], Iterator[bytes]]) -> RawTable:
    """Flat records, read as the CSV that they would make."""

    def records() -> Iterator[Any]:
        return (json.loads(line) for block in blocks() for line in block.splitlines() if line.strip())

    def as_csv() -> Iterator[bytes]:
        try:
            names = list(dict.fromkeys(name for record in records() for name in record))
            yield from _csv_blocks(chain([names], (map(record.get, names) for record in records())))
        except (ValueError, TypeError, AttributeError) as error:
            raise PuadError(f"{name} is not JSON Lines, with one flat record a line. Export it as CSV.") from error

    return TextTable(name, as_csv, ReadOptions(delimiter=",", header_row=1))


def _csv_blocks(rows: Iterator[Any]) -> Iterator[bytes]:
    while some := list(islice(rows, SAMPLE_ROWS)):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(some)
        yield text.getvalue().encode()


def _cell_text(value: object) -> object:
    if isinstance(value, float):
        # With an exponent, 4.175 cannot be taken for a thousands group beside cells typed with a decimal comma.
        return f"{value!r}e0" if f"{value!r}"[-4:-3] == "." and "e" not in f"{value!r}" else repr(value)
    if isinstance(value, datetime):
        near_second = value + timedelta(milliseconds=5)  # a serial's last digits are noise
        return (near_second.replace(microsecond=0) if near_second.microsecond < 10_000 else value).isoformat(" ")
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return value.isoformat() if isinstance(value, time) else value


def _workbook_table(source: Source, options: ReadOptions) -> RawTable:
    from openpyxl import load_workbook
    from openpyxl.styles.numbers import is_datetime

    def text_of(cell: Any) -> object:
        value = cell.value
        whole_day = isinstance(value, datetime) and value.time() == time() and is_datetime(cell.number_format) == "date"
        return value.date().isoformat() if whole_day else _cell_text(value)

    def rows() -> Iterator[list[object]]:
        try:
            with source.path.open("rb") as file, warnings.catch_warnings(action="ignore"):
                sheet = _choose_sheet(load_workbook(file, read_only=True, data_only=True), options.sheet, source.name)
                sheet.reset_dimensions()  # some writers state them wrongly
                yield from ([text_of(cell) for cell in row] for row in sheet.iter_rows())
        except (KeyError, ValueError, TypeError, SyntaxError, OSError) as error:
            raise PuadError(f"{source.name} is not a readable workbook ({error}). Save it again as xlsx.") from error

    table = TextTable(
        source.name, lambda: _csv_blocks(rows()), ReadOptions(delimiter=",", header_row=options.header_row)
    )
    table.place = "row"
    return table


def _choose_sheet(book: Any, wanted: str | None, name: str) -> Any:
    sheets = {fold(sheet.title): sheet for sheet in book.worksheets}
    titles = [sheet.title for sheet in book.worksheets]
    if wanted is not None:
        by_number = {str(number): sheet for number, sheet in enumerate(book.worksheets, 1)}
        if (sheet := (by_number | sheets).get(fold(wanted))) is None:
            raise PuadError(f'{name} has no sheet "{wanted}".{closest(wanted, titles)} Name one with --sheet.')
        return sheet

    def data_rows(sheet: Any) -> int:
        sheet.reset_dimensions()
        rows = ([cell for cell in row if cell is not None] for row in islice(sheet.iter_rows(values_only=True), 50))
        return sum(len(row) > 1 and any(any(c.isdigit() for c in str(cell)) for cell in row) for row in rows)

    counts = {sheet: data_rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    tables = [sheet for sheet, rows in counts.items() if rows and rows >= min(5, max(counts.values()))]
    if len(tables) > 1:
        raise PuadError(f"{name} has data on sheets {listing(sheet.title for sheet in tables)}. Pick one with --sheet.")
    return (tables or book.worksheets)[0]
