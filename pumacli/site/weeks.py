"""A table of windows that grows, as a folder with a Parquet file for each week."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from pumacli.core.clock.durations import DAY
from pumacli.core.clock.intervals import Intervals
from pumacli.core.clock.zones import day_of_week
from pumacli.core.errors import PuadError
from pumacli.core.table import Table, concat, padded
from pumacli.core.timeline import NEVER
from pumacli.io.formats.writers import table_output
from pumacli.scoring.commit.journal import Commit
from pumacli.windows.marks import rows_met


def _mondays(instants: np.ndarray) -> np.ndarray:
    days = instants // DAY
    return (days - day_of_week(days)).astype("datetime64[D]")


class Weeks:
    """A table in weekly files. Weeks that have `changed` are read from memory, and reach the disk with a commit."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.changed: dict[Path, Table] = {}

    def files(self, since: int = NEVER) -> list[Path]:
        """Returns the weeks' files in time order. Each is named for its Monday."""
        first = "" if since == NEVER else str(_mondays(np.array([since]))[0])
        return sorted(path for path in {*self.folder.glob("????-??-??.parquet"), *self.changed} if path.stem >= first)

    def read(self, since: int = NEVER) -> Table | None:
        """Returns the rows from `since` on, with the recipe of the last week, or None if there are none."""
        tables = list(map(self.read_file, self.files(since)))
        if not tables:
            return None
        table = replace(concat(padded(tables)), recipe=tables[-1].recipe, name=str(self.folder))
        return table.take(table.instants("start") >= since) or None

    def read_file(self, path: Path) -> Table:
        from pyarrow.parquet import ParquetFile

        if path in self.changed:
            return self.changed[path]
        try:
            with ParquetFile(path) as file:
                return Table.from_arrow(file.read(use_threads=False))
        except (pa.ArrowInvalid, OSError) as error:
            raise PuadError(f"{path} cannot be read. Restore it from a backup, or remove it.") from error

    def put(self, table: Table, outdated: Intervals) -> None:
        """Puts the table's rows in the place of those that meet the `outdated` time."""
        mondays, stored = _mondays(table.instants("start")), self.files(int(outdated.start.min()))
        for path in {*stored, *(self.folder / f"{monday}.parquet" for monday in np.unique(mondays))}:
            new = table.take(mondays == np.datetime64(path.stem))
            old = self.read_file(path) if path in stored else new.take(slice(0))
            is_outdated = rows_met(old, outdated)
            if is_outdated.any() or len(new):
                week = concat(padded([new, old.take(~is_outdated)]))
                in_order = [rows for _, rows in sorted(week.machines(), key=lambda machine: machine[0])]
                self.changed[path] = week.take(np.concatenate(in_order)) if len(week) else week

    def drop_before(self, time: int) -> None:
        for path in set(self.files()) - set(self.files(time)):
            self.changed[path] = Table({})

    def write(self, commit: Commit) -> None:
        for path, week in self.changed.items():
            if not len(week):
                path.unlink(missing_ok=True)
                continue
            self.folder.mkdir(exist_ok=True)
            with table_output(path, opened_by=commit.replacements.open) as writer:
                writer.write(week)
