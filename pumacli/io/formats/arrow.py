"""Parquet files and DataFrames as raw tables."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from pumacli.clock.zones import zone_name
from pumacli.errors import PuadError, UsageError, listing
from pumacli.io.files.sources import Source
from pumacli.io.formats.raw_table import Block, RawTable
from pumacli.log import log
from pumacli.table import RECIPE_KEY

BLOCK_CELLS, BUFFER_BYTES = 2**20, 2**25
FEWEST_BLOCK_ROWS = 256  # or, in a very wide table, handling the columns costs more than their cells
SAMPLE_ROWS = 4096
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class ArrowTable(RawTable):
    """A table whose columns have types of their own. A struct's fields are columns, named like `motor.current`."""

    place = "row"

    def __init__(
        self, name: str, kind: str, schema: Any, batches: Callable[[int], Iterator[Any]], keys: Collection[str] = ()
    ) -> None:
        self.name, self.kind, self.batches = name, kind, batches
        self.metadata = schema.metadata or {}
        empty = schema.empty_table()
        flat = _flattened(empty).schema
        kept = {i: field.name for i, field in enumerate(flat) if not pa.types.is_nested(field.type)}
        self.kept = list(kept)
        if lists := [field.name for field in flat if pa.types.is_nested(field.type)]:
            log.info(f"{name}: left out {listing(lists)}, whose cells hold lists.")
        self.names = self.header = [name.strip() for name in kept.values()]
        self.keys = {column for column, own in enumerate(self.names) if own in keys}
        self.above = []
        sample_rows = SAMPLE_ROWS if self._block_rows > FEWEST_BLOCK_ROWS else FEWEST_BLOCK_ROWS
        self.sample = next(self._blocks(sample_rows), None) or self._block(empty, 1)

    def describe(self) -> str:
        return self.kind

    def blocks(self, types: Mapping[int, Any] | None = None, decimal: str = ".") -> Iterator[Block]:
        return self._blocks(self._block_rows)

    @property
    def _block_rows(self) -> int:
        return max(BLOCK_CELLS // max(len(self.names), 1), FEWEST_BLOCK_ROWS)

    def _blocks(self, rows: int) -> Iterator[Block]:
        first = 1
        try:
            for batch in self.batches(rows):
                yield self._block(batch, first)
                first += batch.num_rows
        except (pa.ArrowInvalid, OSError) as error:
            raise PuadError(f"{self.name} is damaged ({error}). Copy or export it again.") from error

    def _block(self, batch: Any, first: int) -> Block:
        batch = _flattened(batch)
        return Block({n: _plain_column(batch.column(i)) for n, i in enumerate(self.kept)}, batch.num_rows, first)


def _flattened(batch: Any) -> Any:
    while any(map(pa.types.is_struct, batch.schema.types)):
        batch = pa.table(batch).flatten()
    return batch


def _known_zone(zone: str) -> str:
    """Arrow keeps the instants in UTC, so they are right even where the zone's name means nothing here."""
    try:
        return zone_name(zone)
    except UsageError:
        return "UTC"


def _plain_column(column: Any) -> Any:
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if zone := getattr(column.type, "tz", None):
        return column.cast(pa.timestamp(column.type.unit, _known_zone(zone)))
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_timestamp, pa.types.is_date
    if any(is_kind(column.type) for is_kind in kinds):
        return column
    try:
        return column.cast(pa.float64() if pa.types.is_decimal(column.type) else pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.nulls(len(column), pa.string())


def _hive_keys(path: Path) -> dict[str, str]:
    """The columns that a partitioned set keeps in the names of its folders, as in `machine=A/part-0.parquet`."""
    matches = takewhile(bool, (re.fullmatch(r"([^=]+)=(.*)", folder.name) for folder in path.absolute().parents))
    return {unquote(match[1]): unquote(match[2]).replace(HIVE_NULL, "") for match in matches if match}


def parquet_table(source: Source) -> RawTable:
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(source.path) as file:
            schema = file.schema_arrow
    except (pa.ArrowInvalid, OSError) as error:
        raise PuadError(f"{source.name} is a Parquet file that is cut short or damaged. Copy it again.") from error
    folders = {name: value for name, value in _hive_keys(source.path).items() if name not in schema.names}
    index = [name for name in (schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(name, str)]
    for name in folders:
        schema = schema.append(pa.field(name, pa.string()))

    buffer = min(2**16, BUFFER_BYTES // max(len(schema), 1))  # each column has its own

    def batches(rows: int) -> Iterator[Any]:
        with ParquetFile(source.path, pre_buffer=False, buffer_size=buffer) as file:
            for batch in file.iter_batches(rows, use_threads=False):
                constants = [pa.repeat(value, batch.num_rows) for value in folders.values()]
                yield pa.record_batch([*batch.columns, *constants], names=schema.names) if folders else batch

    return ArrowTable(source.name, "Parquet", schema, batches, keys=[*index, *folders])


def frame_table(source: Source) -> RawTable:
    frame = source.frame
    if not hasattr(frame, "reset_index") or not hasattr(frame, "columns"):
        raise PuadError(f"expected a path or a pandas DataFrame, but got {type(frame).__name__}.")
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if named or (frame.index.dtype.kind == "M" and frame.index.name is None):
        frame = frame.reset_index()
    columns = []
    for name, series in frame.items():
        if series.dtype.kind == "c":
            raise PuadError(f'{source.name}: "{name}" holds complex numbers. Give their magnitude, or their two parts.')
        try:
            columns.append(pa.array(series))
        except (pa.ArrowException, OverflowError, TypeError):  # words among numbers, or objects of other kinds
            columns.append(pa.array(series.astype(object).astype("string")))
    metadata = {RECIPE_KEY: recipe} if (recipe := source.frame.attrs.get("recipe")) else None
    table = pa.table(columns, names=list(map(str, frame.columns)), metadata=metadata)
    return ArrowTable(source.name, "DataFrame", table.schema, lambda rows: iter(table.to_batches(rows)))
