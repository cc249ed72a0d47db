"""Where each level's rows go."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pumacli.core.errors import PuadError, UsageError
from pumacli.core.log import log
from pumacli.core.stored.upgrades import ADDED_COLUMNS
from pumacli.core.table import Table
from pumacli.core.text import terminal_width
from pumacli.io.files.atomic import Target, is_stream
from pumacli.io.formats.writers import TableWriter, csv_header, format_for
from pumacli.scoring.alert_list import AlertList
from pumacli.scoring.commit.appends import appended, first_line
from pumacli.scoring.commit.journal import Commit


def waiting_file(path: Path) -> Path:
    """Has the rows for a file for as long as another program holds that."""
    return path.with_name(f"{path.name}.waiting")


def _is_held(path: Path) -> bool:
    """On Windows, a file that is open in a spreadsheet cannot be written, although its rights allow it."""
    try:
        path.open("r+b").close()
    except OSError as error:
        return isinstance(error, PermissionError) and os.access(path, os.W_OK)
    return False


@dataclass
class Destination:
    """Under `--follow` it is opened once for each batch of readings, and goes on where it stopped.

    `is_unread` says that it is a pipe whose reader has left.
    """

    level: str
    target: Target
    form: str | None = None
    append: bool = False
    started: bool = False
    is_unread: bool = False

    def __post_init__(self) -> None:
        self.form = format_for(self.target, self.form)

    def check_growable(self, flag: str) -> None:
        if self.form == "parquet":
            raise UsageError(f"{flag} cannot add to Parquet. Write CSV or JSON Lines.")

    @property
    def grows(self) -> bool:
        return (self.append or self.started) and not is_stream(self.target)

    @property
    def has_header(self) -> bool:
        return self.form != "jsonl"

    def _free_file(self) -> Path:
        """The target, which first gets any rows that have waited for it; or while it is held, its waiting file."""
        waiting = waiting_file(path := Path(self.target or ""))
        if _is_held(path):
            log.warning(f"{path} is open in another program. Until that closes it, its rows go to {waiting.name}.")
            return waiting
        if waiting.exists():
            if self.grows:
                with appended(path, waiting, self.has_header, since=0):
                    log.info(f"{path} is free again, and has got the rows of {waiting.name}.")
            waiting.unlink()
        return path

    @contextmanager
    def writing(self, commit: Commit) -> Iterator[Callable[[Table], None]]:
        """Gives the function that writes some rows."""
        if self.grows:
            opened = commit.appending(self._free_file(), self.has_header)
        else:
            can_wait = commit.state and not is_stream(self.target)
            opened = commit.replacements.open(self._free_file() if can_wait else self.target)
        continues = self.started and not self.grows

        def write(table: Table) -> None:
            with self._while_read():
                writer.write(self._fitted(table))

        with self._while_read(), opened as file, closing(self._writer(file, continues)) as writer:
            yield write
        self.started = True

    def _writer(self, file: IO[bytes], continues: bool) -> TableWriter | AlertList:
        if (self.level, self.form) == ("alert", "table") and (width := terminal_width(file)):
            return AlertList(file, width)
        return TableWriter(file, self.form or "csv", continues)

    @contextmanager
    def _while_read(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            self.is_unread = True

    def _fitted(self, table: Table) -> Table:
        """The table, for a file that may hold rows already. That may lack the newest columns."""
        if not self.grows or self.form == "table" or not len(table):
            return table
        if not (line := first_line(Path(self.target or ""))):
            return table
        names = list(table.columns)
        for count in range(len(names), 0, -1):
            if self._has_columns(line, earlier := table.select(*names[:count])):
                return earlier
            if names[count - 1] not in ADDED_COLUMNS:
                break
        raise PuadError(f"{self.target} has other columns than this run writes. Append to a new file.")

    def _has_columns(self, line: bytes, table: Table) -> bool:
        if self.form == "csv":
            return line.rstrip() == csv_header(table).rstrip()
        try:
            return list(json.loads(line)) == list(table.columns)
        except (ValueError, TypeError):
            return False
