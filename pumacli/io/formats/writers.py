"""Tables as CSV, JSON Lines, Parquet or aligned text, a piece at a time."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from pumacli.core.clock.zones import iso_times
from pumacli.core.errors import UsageError, printable
from pumacli.core.table import Table, concat, texts
from pumacli.core.text import aligned
from pumacli.io.files.atomic import Target, is_stream, open_output

FORMATS = ("csv", "jsonl", "parquet", "table")
SUFFIXES = {".parquet": "parquet", ".pq": "parquet", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"}
# Other endings, like .txt, .out or a date, promise nothing.
_PROMISES_OTHER_FORMAT = re.compile(
    r"\.(xls[xmb]?|ods|docx?|pdf|html?|xml|ya?ml|toml|md|tsv|png|jpe?g|svg"
    r"|gz|tgz|zstd?|zip|bz2|xz|lz4|7z|rar|tar"
    r"|db3?|sqlite3?|duckdb|sql|mdb|accdb|dbf"
    r"|feather|arrows?|ipc|orc|avro|h5|hdf5?|nc|mat|np[yz]|pkl|pickle|rds|rdata|dta|sav|tdms|puad)"
)
FEWEST_GROUP_ROWS = 512
TEXT_CELLS_AT_ONCE = 2**19


def format_for(target: Target, chosen: str | None = None) -> str:
    """Returns the chosen format, or else the one of the target's suffix. Raises if puad cannot write it."""
    if chosen is not None and chosen not in FORMATS:
        raise UsageError(f'--format "{chosen}" is not one of {", ".join(FORMATS)}.')
    suffix = "" if is_stream(target) else Path(target or "").suffix.lower()
    if not chosen and _PROMISES_OTHER_FORMAT.fullmatch(suffix):
        raise UsageError(f"{target}: puad does not write {suffix} files. End the name in .csv, .parquet or .jsonl.")
    return chosen or SUFFIXES.get(suffix, "csv")


def csv_cell(text: str) -> str:
    """Guards text that a spreadsheet would run as a formula, and quotes only what needs it."""
    if re.match(r"'*[=+\-@]", text) and not re.fullmatch(r"[+-]\d+(\.\d*)?([eE][+-]?\d+)?", text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",\r\n]', text) else text


def _with_text_times(table: Table) -> Any:
    """Returns the table as an Arrow table, with its times as ISO text."""
    arrow = table.to_arrow()
    for number, (name, column) in enumerate(table.columns.items()):
        if column.dtype.kind == "M":
            arrow = arrow.set_column(number, name, iso_times(table.instants(name), table.zone))
    return arrow


def _csv_column(column: Any) -> Any:
    if not pa.types.is_string(column.type):
        return column.cast(pa.string())
    if not pc.any(pc.match_substring_regex(column, "^['=+@-]|[\",\r\n]")).as_py():
        return column
    coded = column.dictionary_encode()
    return pa.array([csv_cell(word) for word in coded.dictionary.to_pylist()], pa.string()).take(coded.indices)


def csv_header(table: Table) -> bytes:
    return (",".join(map(csv_cell, table.columns)) + "\n").encode()


def csv_rows(table: Table) -> bytes:
    columns = [_csv_column(column.combine_chunks()) for column in _with_text_times(table).columns]
    lines = pc.binary_join_element_wise(*columns, ",", null_handling="replace")
    [text] = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
    return text.as_buffer().to_pybytes() + b"\n" if len(lines) else b""


def records(table: Table) -> list[dict[str, Any]]:
    """Returns the rows as dictionaries that JSON can hold."""
    return _with_text_times(table).to_pylist()


def _json_rows(table: Table) -> bytes:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records(table)).encode()


class TableWriter:
    """Writes a table piece by piece.

    Each piece has the columns of the first, which may have no rows. `continues` leaves out the header.
    """

    def __init__(self, file: IO[bytes], form: str, continues: bool = False) -> None:
        self.file, self.form, self.started = file, form, continues
        self.parquet: Any = None
        self.waiting: list[Table] = []
        self.widest: list[str] = []

    def write(self, table: Table) -> None:
        if self.form == "parquet":
            self._write_parquet(table)
        elif self.form == "table":
            self._write_aligned(table)
        else:
            self._write_text(table)
        self.started = True
        self.file.flush()

    def _write_text(self, table: Table) -> None:
        if table.recipe:
            recipe = texts("", len(table))
            recipe[:1] = "" if self.started else table.recipe
            table = table.with_columns(recipe=recipe)
        if self.form == "csv" and not self.started:
            self.file.write(csv_header(table))
        as_text = csv_rows if self.form == "csv" else _json_rows
        step = max(TEXT_CELLS_AT_ONCE // len(table.columns), 1)
        for start in range(0, len(table), step):
            self.file.write(as_text(table.take(slice(start, start + step))))

    def _write_parquet(self, table: Table) -> None:
        """Gathers pieces until they fill a row group."""
        # A very wide table comes in pieces of few rows. As row groups of their own they would be slow to read.
        self.waiting.append(table)
        if sum(map(len, self.waiting)) >= FEWEST_GROUP_ROWS:
            self._write_row_group()

    def _write_row_group(self) -> None:
        from pyarrow.parquet import ParquetWriter

        arrow, self.waiting = concat(self.waiting).to_arrow(), []
        if self.parquet is None:
            self.parquet = ParquetWriter(
                self.file, arrow.schema, use_dictionary=["entity", "status"], write_statistics=False
            )
        self.parquet.write_table(arrow)

    def _write_aligned(self, table: Table) -> None:
        def shown(value: object) -> str:
            if value is None:
                return ""
            return f"{value:.4f}" if isinstance(value, float) else printable(str(value))

        columns = _with_text_times(table).to_pydict()
        # After the first piece, the widest cells so far stand in for the header, so that no column narrows.
        header = self.widest or list(map(printable, columns))
        body = [list(map(shown, row)) for row in zip(*columns.values(), strict=True)]
        rows = [header, *body]
        self.widest = [max(column, key=len) for column in zip(*rows, strict=True)]
        lines = aligned(rows)[1:] if self.started else aligned(rows)
        self.file.write("".join(line + "\n" for line in lines).encode())

    def close(self) -> None:
        if self.waiting:
            self._write_row_group()
        if self.parquet is not None:
            self.parquet.close()


@contextmanager
def table_output(
    target: Target,
    chosen_format: str | None = None,
    opened_by: Callable[[Target], AbstractContextManager[IO[bytes]]] = open_output,
) -> Iterator[TableWriter]:
    form = format_for(target, chosen_format)
    with opened_by(target) as file:
        writer = TableWriter(file, form)
        try:
            yield writer
        finally:
            writer.close()
