"""Where each level's rows go, and how adding to a file is made safe against a crash."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pumacli.errors import PuadError, UsageError
from pumacli.io.files.atomic import Target, is_stream, open_output, sync
from pumacli.io.formats.writers import TableWriter, csv_header, format_for
from pumacli.log import log
from pumacli.scoring.resume.schema import Undo
from pumacli.table import Table

COPIED_AT_ONCE = 64 * 2**20
ADDED_COLUMNS = ("reason", "alert_id", "id", "severity", "ended", "kind", "similar")  # since the first release


def take_back(undo: list[Undo]) -> None:
    """Cuts off what an unfinished run appended; this run will write those rows again."""
    for name, inode, size in undo:
        path = Path(name)
        if path.is_file() and inode in (None, path.stat().st_ino) and path.stat().st_size > size:
            log.info(f"{path}: took back what an interrupted run had added.")
            if size:
                os.truncate(path, size)
            else:
                path.unlink()


@dataclass
class Destination:
    """Under `--follow` it is opened once for each batch of readings, and goes on where it stopped."""

    level: str
    target: Target
    form: str | None = None
    append: bool = False
    started: bool = False

    def __post_init__(self) -> None:
        self.form = format_for(self.target, self.form)

    def check_growable(self, flag: str) -> None:
        if self.form == "parquet":
            raise UsageError(f"{flag} cannot add to Parquet. Write CSV or JSON Lines.")

    @property
    def grows(self) -> bool:
        return (self.append or self.started) and not is_stream(self.target)

    def _first_line(self) -> bytes:
        """Nothing if the file holds no rows yet: a header left by an empty night binds no later run."""
        path = Path(self.target or "")
        if not path.exists():
            return b""
        with path.open("rb") as file:
            line = file.readline(2**20)
            is_own_header = self.form == "csv" and line.startswith((b"entity,", b"bag,", b"start,"))
            return line if file.read(1) or not is_own_header else b""

    def undo_entry(self) -> Undo:
        path = Path(self.target or "").resolve()
        if not self._first_line():
            return Undo(str(path), inode=None, size=0)
        return Undo(str(path), path.stat().st_ino, path.stat().st_size)

    @contextmanager
    def writer(self) -> Iterator[TableWriter]:
        has_rows = self.grows and bool(self._first_line())
        with self._appending() if has_rows else open_output(self.target) as file:
            writer = TableWriter(file, self.form or "csv", continues=has_rows or (self.started and not self.grows))
            try:
                yield writer
            finally:
                writer.close()
        self.started = True

    def fitted(self, table: Table) -> Table:
        """The table, for a file that may hold rows already. One from an earlier release lacks the newest columns."""
        if not self.grows or self.form == "table" or not len(table) or not (line := self._first_line()):
            return table
        names = list(table.columns)
        for count in range(len(names), 0, -1):
            if self._has_columns(line, earlier := table.select(*names[:count])):
                return earlier
            if names[count - 1] not in ADDED_COLUMNS:
                break
        raise PuadError(f"{self.target} has other columns than this run writes. Append to a new file.")

    def _has_columns(self, first_line: bytes, table: Table) -> bool:
        if self.form == "csv":
            return first_line.rstrip() == csv_header(table).rstrip()
        try:
            return list(json.loads(first_line)) == list(table.columns)
        except (ValueError, TypeError):
            return False

    @contextmanager
    def _appending(self) -> Iterator[IO[bytes]]:
        """Rows are gathered first and added in one go; if that fails, the file is cut back to what it was."""
        with tempfile.SpooledTemporaryFile(COPIED_AT_ONCE) as gathered:
            yield gathered
            gathered.seek(0)
            with Path(self.target or "").open("r+b", buffering=0) as raw:
                size = raw.seek(-1, os.SEEK_END) + 1
                try:
                    if raw.read(1) != b"\n":
                        raw.write(b"\n")
                    with open(raw.fileno(), "wb", closefd=False) as file:
                        shutil.copyfileobj(gathered, file, COPIED_AT_ONCE)
                        sync(file)
                except BaseException as error:
                    raw.truncate(size)
                    if isinstance(error, OSError):
                        error.filename = str(self.target)
                    raise
