"""Where each level's rows go."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from pumacli.core.clock.durations import in_words
from pumacli.core.clock.zones import iso_times
from pumacli.core.errors import PuadError, UsageError
from pumacli.core.log import log
from pumacli.core.stored.upgrades import ADDED_COLUMNS
from pumacli.core.table import Table, concat
from pumacli.core.text import terminal_width
from pumacli.io.files.atomic import Target, is_stream
from pumacli.io.formats.writers import TableWriter, csv_header, format_for
from pumacli.scoring.commit.appends import appended, first_line
from pumacli.scoring.commit.journal import Commit
from pumacli.scoring.status.forms import fitted_columns

GIVES_WAY = ("similar", "reason", "id", "ended", "kind", "peak_prob", "sensors")


class AlertList:
    """Writes `--level alert` as a table for a terminal, once it has all pieces, since they decide what fits."""

    def __init__(self, file: IO[bytes], width: int) -> None:
        self.file, self.width = file, width
        self.pieces: list[Table] = []

    def write(self, alerts: Table) -> None:
        if len(alerts):
            self.pieces.append(alerts)

    def close(self) -> None:
        if self.pieces:
            lines = fitted_columns(_alert_cells(concat(self.pieces)), self.width, GIVES_WAY)
            self.file.write("".join(f"{line}\n" for line in lines).encode())


def _alert_cells(alerts: Table) -> dict[str, list[str]]:
    """Returns the cells by column, with a length in place of the end and the count of windows."""
    start, end = alerts.instants("start"), alerts.instants("end")
    times = iso_times(start, alerts.zone).to_pylist()
    return {
        "entity": list(alerts["entity"]) if "entity" in alerts else [],
        "start": [time[:19].replace("T", " ").removesuffix(":00") for time in times],
        "length": [in_words(length) for length in (end - start).tolist()],
        "severity": list(alerts["severity"]),
        "peak_prob": ["" if np.isnan(peak) else f"{peak:.2f}" for peak in alerts["peak_prob"]],
        **{name: list(alerts[name]) for name in ("sensors", "reason", "similar", "kind", "ended", "id")},
    }


def waiting_file(path: Path) -> Path:
    """Returns the file that takes the rows for `path` for as long as another program holds that."""
    return path.with_name(f"{path.name}.waiting")


def _is_held(path: Path) -> bool:
    """Returns whether the file cannot be written although its rights allow it, as in a spreadsheet on Windows."""
    try:
        path.open("r+b").close()
    except OSError as error:
        return isinstance(error, PermissionError) and os.access(path, os.W_OK)
    return False


@dataclass
class Destination:
    """Where a level's rows go. Under `--follow` it is opened for each batch, and goes on where it stopped.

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
        """Returns the target, after adding any rows that have waited for it; or if it is held, its waiting file."""
        path = Path(self.target or "")
        waiting = waiting_file(path)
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
                writer.write(self._with_file_columns(table))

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

    def _with_file_columns(self, table: Table) -> Table:
        """Returns the table with the columns of the file that it is added to, which may lack the newest ones."""
        if not self.grows or self.form == "table" or not len(table):
            return table
        line = first_line(Path(self.target or ""))
        if not line:
            return table
        names = list(table.columns)
        for count in range(len(names), 0, -1):
            earlier = table.select(*names[:count])
            if self._has_columns(line, earlier):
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
