"""Parquet files as raw tables."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from pumacli.core.errors import PuadError
from pumacli.io.files.sources import Source
from pumacli.io.formats.arrow import ArrowTable, names_pick_columns
from pumacli.io.formats.raw_table import RawTable

BUFFER_BYTES = 2**25
COLUMNS_AT_ONCE, SHORT_GROUP_ROWS = 2048, 2048
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def parquet_table(source: Source) -> RawTable:
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(source.path) as file:
            schema = file.schema_arrow
    except (pa.ArrowInvalid, OSError) as error:
        raise PuadError(f"{source.name} is a Parquet file that is cut short or damaged. Copy it again.") from error
    stored = schema.names if names_pick_columns(schema) else None
    folders = {name: value for name, value in _hive_keys(source.path).items() if name not in schema.names}
    index = [name for name in (schema.pandas_metadata or {}).get("index_columns", ()) if isinstance(name, str)]
    for name in folders:
        schema = schema.append(pa.field(name, pa.string()))

    buffer = min(2**16, BUFFER_BYTES // max(len(schema), 1))  # each column has its own

    def batches(rows: int, names: list[str] | None) -> Iterator[Any]:
        in_file = [name for name in names if name not in folders] if names else stored
        constants = [value for name, value in folders.items() if not names or name in names]
        with ParquetFile(source.path, pre_buffer=False, buffer_size=buffer) as file:
            for batch in _batches(file, rows, in_file):
                columns = [pa.repeat(value, batch.num_rows) for value in constants]
                yield pa.record_batch([*batch.columns, *columns], names=names or schema.names) if columns else batch

    return ArrowTable(source.name, "Parquet", schema, batches, keys=[*index, *folders])


def _batches(file: Any, rows: int, names: list[str] | None) -> Iterator[Any]:
    """Yields the file's record batches, reading the short row groups of a wide file some columns at a time."""
    # A reader for each of very many columns takes more memory than their cells.
    groups = range(file.num_row_groups)
    lengths = (file.metadata.row_group(group).num_rows for group in groups)
    if names is None or len(names) <= COLUMNS_AT_ONCE or max(lengths, default=0) > SHORT_GROUP_ROWS:
        yield from file.iter_batches(rows, columns=names, use_threads=False)
        return
    parts = [names[first : first + COLUMNS_AT_ONCE] for first in range(0, len(names), COLUMNS_AT_ONCE)]
    for group in groups:
        queues = [deque(file.iter_batches(rows, [group], part, use_threads=False)) for part in parts]
        while queues[0]:
            yield pa.record_batch([column for queue in queues for column in queue.popleft().columns], names=names)


def _hive_keys(path: Path) -> dict[str, str]:
    """Returns the columns that a partitioned set keeps in its folders' names, as in `machine=A/part-0.parquet`."""
    matches = takewhile(bool, (re.fullmatch(r"([^=]+)=(.*)", folder.name) for folder in path.absolute().parents))
    return {unquote(match[1]): unquote(match[2]).replace(HIVE_NULL, "") for match in matches if match}
