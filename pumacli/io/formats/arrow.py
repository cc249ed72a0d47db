"""Arrow's typed tables, and so DataFrames, as raw tables."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import pyarrow as pa

from pumacli.core.clock.zones import zone_name
from pumacli.core.errors import PuadError, UsageError, listing
from pumacli.core.log import log
from pumacli.core.table import RECIPE_KEY
from pumacli.io.files.sources import Source
from pumacli.io.formats.raw_table import Block, RawTable

BLOCK_CELLS = 2**20
FEWEST_BLOCK_ROWS = 256  # or, in a very wide table, handling the columns costs more than their cells
SAMPLE_ROWS = 4096

# Gives batches of so many rows, with the columns of these names in that order, or else with all.
Batches = Callable[[int, list[str] | None], Iterator[Any]]


class ArrowTable(RawTable):
    """A table whose columns have types of their own. A struct's fields are columns, named like `motor.current`."""

    place = "row"

    def __init__(self, name: str, kind: str, schema: Any, batches: Batches, keys: Collection[str] = ()) -> None:
        self.name, self.kind, self.schema, self.batches = name, kind, schema, batches
        self.metadata = schema.metadata or {}
        empty = schema.empty_table()
        flat = _flattened(empty).schema
        self.kept = [i for i, field in enumerate(flat) if not pa.types.is_nested(field.type)]
        if lists := [field.name for field in flat if pa.types.is_nested(field.type)]:
            log.info(f"{name}: left out {listing(lists)}, whose cells hold lists.")
        self.names = self.header = [flat.field(i).name.strip() for i in self.kept]
        self.keys = {column for column, own in enumerate(self.names) if own in keys}
        self.above = []
        sample_rows = SAMPLE_ROWS if self._block_rows > FEWEST_BLOCK_ROWS else FEWEST_BLOCK_ROWS
        self.sample = next(self._blocks(sample_rows), None) or self._block(empty, 1)

    def describe(self) -> str:
        return self.kind

    def blocks(
        self, types: Mapping[int, Any] | None = None, decimal: str = ".", needed: Collection[int] = ()
    ) -> Iterator[Block]:
        picked = sorted(needed) if needed and names_pick_columns(self.schema) else None
        return self._blocks(self._block_rows, picked)

    @property
    def _block_rows(self) -> int:
        return max(BLOCK_CELLS // max(len(self.names), 1), FEWEST_BLOCK_ROWS)

    def _blocks(self, rows: int, picked: list[int] | None = None) -> Iterator[Block]:
        names = [self.schema.field(column).name for column in picked] if picked else None
        first = 1
        try:
            for batch in self.batches(rows, names):
                yield self._block(batch, first, picked)
                first += batch.num_rows
        except (pa.ArrowInvalid, OSError) as error:
            raise PuadError(f"{self.name} is damaged ({error}). Copy or export it again.") from error

    def _block(self, batch: Any, first: int, picked: list[int] | None = None) -> Block:
        batch = _flattened(batch)
        cells = zip(picked, batch.columns, strict=True) if picked else enumerate(map(batch.column, self.kept))
        return Block({number: _plain_column(column) for number, column in cells}, batch.num_rows, first)


def names_pick_columns(schema: Any) -> bool:
    """Whether each name stands for exactly one column of plain cells."""
    return len(set(schema.names)) == len(schema) and not any(map(pa.types.is_nested, schema.types))


def _flattened(batch: Any) -> Any:
    while any(map(pa.types.is_struct, batch.schema.types)):
        batch = pa.table(batch).flatten()
    return batch


def _known_zone(zone: str) -> str:
    """Returns the zone's name, or UTC if it is unknown."""
    # Arrow keeps the instants in UTC, so they are right either way.
    try:
        return zone_name(zone)
    except UsageError:
        return "UTC"


def _plain_column(column: Any) -> Any:
    """Returns the column as one array of numbers, booleans, times or strings."""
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
    recipe = source.frame.attrs.get("recipe")
    metadata = {RECIPE_KEY: recipe} if recipe else None
    table = pa.table(columns, names=list(map(str, frame.columns)), metadata=metadata)

    def batches(rows: int, names: list[str] | None) -> Iterator[Any]:
        return iter((table.select(names) if names else table).to_batches(rows))

    return ArrowTable(source.name, "DataFrame", table.schema, batches)
