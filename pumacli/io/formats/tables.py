"""Opens a source as a raw table, whatever its format."""

import json
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import Any

import pyarrow as pa

from pumacli.errors import PuadError
from pumacli.io.files.lines import line_blocks
from pumacli.io.files.sources import Source
from pumacli.io.formats.csv import LastLine, TextTable, csv_blocks
from pumacli.io.formats.excel import workbook_table
from pumacli.io.formats.raw_table import Block, RawTable
from pumacli.io.options import ReadOptions
from pumacli.table import RECIPE_KEY

BLOCK_BYTES = 2 * 2**20
BLOCK_CELLS = 2**20
SAMPLE_ROWS = 4096


def open_table(source: Source, options: ReadOptions, last_line: LastLine = "judge", is_log: bool = False) -> RawTable:
    if source.kind == "frame":
        return _frame_table(source)
    if source.kind == "parquet":
        return _parquet_table(source)
    if source.kind == "xlsx":
        return workbook_table(source, options, is_log)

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
        self.name, self.kind, self.batches = name, kind, batches
        self.metadata = schema.metadata or {}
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
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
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
    table = pa.table(columns, names=list(map(str, frame.columns)), metadata=metadata)
    return ArrowTable(source.name, "DataFrame", table.schema, lambda rows: iter(table.to_batches(rows)))


def _json_lines_table(name: str, blocks: Callable[[], Iterator[bytes]]) -> RawTable:
    """Flat records, read as the CSV that they would make."""

    def records() -> Iterator[Any]:
        return (json.loads(line) for block in blocks() for line in block.splitlines() if line.strip())

    def as_csv() -> Iterator[bytes]:
        try:
            names = list(dict.fromkeys(name for record in records() for name in record))
            yield from csv_blocks(chain([names], (map(record.get, names) for record in records())))
        except (ValueError, TypeError, AttributeError) as error:
            raise PuadError(f"{name} is not JSON Lines, with one flat record a line. Export it as CSV.") from error

    return TextTable(name, as_csv, ReadOptions(delimiter=",", header_row=1))
