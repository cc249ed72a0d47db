"""A table of windows that grows, as a folder with a Parquet file for each week."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from pumacli.core.clock.durations import DAY
from pumacli.core.clock.zones import day_of_week
from pumacli.core.errors import PuadError
from pumacli.core.table import Table, concat, padded
from pumacli.core.timeline import NEVER
from pumacli.io.formats.writers import table_output
from pumacli.scoring.resume.new_readings import ROUNDING

# Takes the stored rows and the new ones for the same windows, and gives those to keep.
Combine = Callable[[Table, Table], Table]


def _mondays(instants: np.ndarray) -> np.ndarray:
    days = instants // DAY
    return (days - day_of_week(days)).astype("datetime64[D]")


def _keys(table: Table) -> list[tuple[str, int]]:
    entities = table["entity"].tolist() if "entity" in table else [""] * len(table)
    return list(zip(entities, table.instants("start").tolist(), strict=True))


def _differ(old: Table, new: Table) -> np.ndarray:
    """A mask of the rows."""
    same = [
        np.isclose(old[name], column, ROUNDING, 0, equal_nan=True) if column.dtype.kind == "f" else old[name] == column
        for name, column in new.columns.items()
    ]
    return ~np.all(same, axis=0)


class Weeks:
    """A window has one row, so adding the same rows again, as after a kill, changes nothing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def files(self, since: int = NEVER) -> list[Path]:
        """In time order. Each is named for its Monday."""
        first = "" if since == NEVER else str(_mondays(np.array([since]))[0])
        return sorted(path for path in self.folder.glob("????-??-??.parquet") if path.stem >= first)

    def read(self, since: int = NEVER) -> Table | None:
        """It has the recipe of the last week, and is None without rows."""
        if not (tables := list(map(self.read_file, self.files(since)))):
            return None
        table = replace(concat(padded(tables)), recipe=tables[-1].recipe, name=str(self.folder))
        return table.take(table.instants("start") >= since) or None

    def read_file(self, path: Path) -> Table:
        from pyarrow.parquet import ParquetFile

        try:
            with ParquetFile(path) as file:
                return Table.from_arrow(file.read(use_threads=False))
        except (pa.ArrowInvalid, OSError) as error:
            raise PuadError(f"{path} cannot be read. Restore it from a backup, or remove it.") from error

    def add(self, table: Table, combine: Combine = lambda old, new: new) -> np.ndarray:
        """Returns a mask of the rows that changed what was stored."""
        self.folder.mkdir(exist_ok=True)
        mondays, is_news = _mondays(table.instants("start")), np.zeros(len(table), dtype=bool)
        for monday in np.unique(mondays):
            rows, path = mondays == monday, self.folder / f"{monday}.parquet"
            new = table.take(rows)
            old = self.read_file(path) if path.exists() else new.take(slice(0))
            old, new = padded([old, new])
            week, is_news[rows] = _merged(old, new, combine)
            if is_news[rows].any():
                self.write_file(path, replace(week, recipe=table.recipe, zone=table.zone))
        return is_news

    def write_file(self, path: Path, table: Table) -> None:
        with table_output(path) as writer:
            writer.write(table)

    def drop_from(self, time: int) -> None:
        """From its week on."""
        for path in self.files(time):
            path.unlink()

    def drop_before(self, time: int) -> None:
        for path in set(self.files()) - set(self.files(time)):
            path.unlink()


def _merged(old: Table, new: Table, combine: Combine) -> tuple[Table, np.ndarray]:
    """Machine by machine in time order, and a mask of the `new` rows that were news."""
    place = {key: row for row, key in enumerate(_keys(old))}
    twins = np.array([place.get(key, -1) for key in _keys(new)])
    is_news = twins < 0
    known = old.take(twins[~is_news])
    combined = combine(known, new.take(~is_news))
    week = concat([old.take(np.setdiff1d(np.arange(len(old)), twins)), combined, new.take(is_news)])
    is_news[~is_news] = _differ(known, combined)
    keys = _keys(week)
    return week.take(np.array(sorted(range(len(keys)), key=keys.__getitem__))), is_news
