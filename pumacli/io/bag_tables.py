"""Reads bag tables, scores and lists of alerts, whether puad or another program wrote them."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pumacli.core.bags import run_offsets
from pumacli.core.clock.durations import SECOND, in_words
from pumacli.core.clock.stamps import NO_TIME, part_values
from pumacli.core.clock.zones import fixed_offset, zone_name, zone_with
from pumacli.core.errors import NoReadingsError, PuadError, counted, listing
from pumacli.core.log import log
from pumacli.core.table import (
    ALERT_TEXT_COLUMNS,
    MARKS,
    RECIPE_KEY,
    RESERVED,
    SCORE_TEXT_COLUMNS,
    STATUSES,
    TEXT_COLUMNS,
    TIME_COLUMNS,
    Table,
    as_times,
    concat,
)
from pumacli.io.columns.indexes import is_index
from pumacli.io.columns.numbers import NumberReader, is_numeric, is_reading, read_marks
from pumacli.io.columns.time_columns import TimeColumn, form_of
from pumacli.io.columns.time_formats import settle_form
from pumacli.io.formats.raw_table import Block, RawTable
from pumacli.io.options import Conventions, ReadOptions
from pumacli.io.vocabulary import SWITCH_LETTERS, fold, matches_any

_RECIPE_START = re.compile(r"\W*format\W+\d+\W+window")  # loosely, so that a mangled one is told as damaged
FOOTER = r"(?i)^(total|```|\(\d+ rows?\))$"
_GRID_IN_RECIPE = re.compile(r'"(window|bag|offset)": ?(-?\d+)')
MARK_COLUMNS = ("label", "truth", *MARKS, "alert", "bag_alert")
ALERT_LIST_COLUMNS = ("start", "end", "peak_prob", "sensors")
SENSOR_ROW_COLUMNS = ("sensor", "reading", "expected", "low", "high", "deviation", "view")


def is_alert_list(names: Collection[str]) -> bool:
    """Whether these are the columns that `score --level alert` writes."""
    folded = set(map(fold, names))
    return folded.issuperset(ALERT_LIST_COLUMNS) and folded.isdisjoint(("label", "bag", "instance_prob", "bag_prob"))


def is_written_by_score(names: Collection[str]) -> bool:
    """Whether these are the columns that `score` writes, at any --level."""
    folded = set(map(fold, names))
    return is_alert_list(names) or folded >= set(SENSOR_ROW_COLUMNS) or bool(folded & {"instance_prob", "bag_prob"})


def _holds_numbers(cells: list[str]) -> bool:
    is_of_letters = any({cell.casefold() for cell in cells} <= set(pair) for pair in SWITCH_LETTERS)
    return is_of_letters or (is_numeric(cells) and any(map(is_reading, cells)))


def _find_all(raw: RawTable, names: Collection[str]) -> dict[str, int]:
    """Returns the column of each of these names that the table has."""
    exact = {name: column for column, name in reversed(list(enumerate(raw.names)))}  # one search for all
    found = {name: exact[name] if name in exact else raw.find(name) for name in names}
    return {name: column for name, column in found.items() if column is not None}


def _output_text_columns(raw: RawTable) -> dict[str, int]:
    """Returns the text columns of scores or of a list of alerts, by name. Other tables have none."""
    if is_alert_list(raw.names):
        return _find_all(raw, ALERT_TEXT_COLUMNS)
    if not _find_all(raw, ("instance_prob", "bag_prob")):
        return {}
    found = _find_all(raw, SCORE_TEXT_COLUMNS)
    # A table for training may carry earlier scores beside a feature of this name.
    reasons = raw.cells(found["reason"], 40) if "reason" in found else []
    if reasons and _holds_numbers(reasons):
        del found["reason"]
    return found


def _recipe_columns(raw: RawTable) -> list[int]:
    """Returns the columns named "recipe" that hold puad's recipe or are empty."""
    # Plants have recipes too, so ours is known by what it holds. It is empty once the first row is cut away.
    named = (column for column, name in enumerate(raw.names) if fold(name) == "recipe")
    return [column for column in named if all(map(_RECIPE_START.match, raw.cells(column, 1)))]


def stored_recipe(raw: RawTable) -> str | None:
    """Returns the recipe's text, from the table's metadata or from its "recipe" column."""
    if RECIPE_KEY in raw.metadata:
        return raw.metadata[RECIPE_KEY].decode()
    return next((cell for column in _recipe_columns(raw) for cell in raw.cells(column, 1)), None)


class TableReader:
    """Reads a raw table as a `Table`. With `wanted`, only those features are read, under that spelling."""

    def __init__(self, raw: RawTable, options: ReadOptions, wanted: Collection[str] | None = None) -> None:
        self.is_alert_list = wanted is None and is_alert_list(raw.names)
        if not raw.sample.rows and not self.is_alert_list:
            raise NoReadingsError(f"{raw.name} has a header but no rows. Check the command that wrote it.")
        if set(map(fold, raw.names)).issuperset(SENSOR_ROW_COLUMNS):
            raise PuadError(
                f"{raw.name} has the rows of --level sensor, which hold neither probabilities nor features. "
                "Score with another --level."
            )
        self.raw, self.recipe = raw, stored_recipe(raw)
        self.texts = _output_text_columns(raw) if wanted is None else {}
        self.roles = self._find_roles(options) | self.texts
        conventions = Conventions()
        self.times = self._find_times(options, conventions)
        if "start" not in self.times or ("end" in self.roles and "end" not in self.times):
            self.roles = {name: column for name, column in self.roles.items() if name not in TIME_COLUMNS}
            self.times = {name: time for name, time in self.times.items() if name == "bag"}
        self.features = self._find_features(options.drop) if wanted is None else _find_all(raw, wanted)
        number_roles = ["readings", "instance_prob", "bag_prob"]
        if self.is_alert_list:
            number_roles.append("windows")
        numeric = [self.roles[name] for name in number_roles if name in self.roles]
        self.numbers = NumberReader(raw, [*self.features.values(), *numeric], options, conventions)
        # No recipe keeps a table's words, so only those that mean the same in every table can be a switch.
        self.numbers.own_words = {at: own for at, own in self.numbers.own_words.items() if tuple(own) in SWITCH_LETTERS}
        self.zone = self._zone()
        self.offsets: list[tuple[int, int]] = []
        self.joins: list[int] = []  # the rows before which the header comes again

    def _find_roles(self, options: ReadOptions) -> dict[str, int]:
        """Returns the columns that have reserved names, or that the options name for such a role."""
        roles = _find_all(self.raw, RESERVED)
        for role, name in (("label", options.label_column), ("truth", options.truth_column)):
            column = self.raw.find(name) if name else None
            if column is not None:
                roles[role] = column
        roles.pop("row", None)  # rows are known by their place
        return roles

    def _find_times(self, options: ReadOptions, conventions: Conventions) -> dict[str, TimeColumn]:
        """Returns those of "start", "end" and "bag" that hold times. A bag like 20240105 is a number."""
        times = {}
        for name in ("start", "end", "bag"):
            form = form_of(self.raw, self.roles[name]) if name in self.roles else None
            if form and (name != "bag" or form != "compact"):
                times[name] = settle_form(self.raw, TimeColumn((self.roles[name],), form), options, conventions)
        return times

    def _find_features(self, drop: tuple[str, ...]) -> dict[str, int]:
        """Returns the numeric columns that have no role and are no index, and logs those that it leaves out."""
        raw = self.raw
        taken = {*self.roles.values(), *_recipe_columns(raw)}
        ignored = [name for name in raw.names if fold(name) in TIME_COLUMNS and fold(name) not in self.roles]
        features: dict[str, int] = {}
        for column, name in enumerate(raw.names):
            if fold(name) in RESERVED or column in taken or matches_any(drop, name):
                continue
            cells = raw.cells(column, 40) if raw.is_text(column) else []
            is_time = pa.types.is_temporal(raw.sample.columns[column].type)
            is_statistic = "__" in name.strip("_")  # like flow__mean
            if is_time or (not is_statistic and is_index(raw, column)) or not _holds_numbers(cells):
                ignored.append(name)
            elif features.setdefault(name, column) != column:
                raise PuadError(f'{raw.name} has two columns named "{name}". Rename one.')
        if ignored:
            log.info(f"{raw.name}: {listing(ignored)} left out, being no numeric features.")
        return features

    def _zone(self) -> str | None:
        """Returns the zone of the column's type, or else of the recipe, or UTC. None if times have no offset."""
        time = next(iter(self.times.values()), None)
        if time is None or not time.has_offsets(self.raw):
            return None
        own = getattr(self.raw.sample.columns[time.columns[0]].type, "tz", None)
        stored = re.search(r'"tz": ?"([\w/+:-]+)"', self.recipe or "")
        return zone_name(own or (stored[1] if stored else "UTC"))

    def read(self, with_features: bool = True) -> Table:
        """Returns the whole table. Without features it is small, and `feature_blocks` gives the rest."""
        if not self.raw.sample.rows:
            return _empty_alert_list(self.raw)
        table = concat(list(self._tables(self.roles, self.features if with_features else {})))
        if self.joins and not self.is_alert_list:
            parts = (table.take(slice(*ends)) for ends in pairwise([0, *self.joins, len(table)]))
            table = replace(join_tables(list(filter(len, parts)) or [table]), name=table.name)
        if self.is_alert_list and len(table) and "start" not in table:
            raise PuadError(f'{table.name} lists alerts, but its "start" and "end" are not all times. Mend them.')
        if "start" in table and "end" not in table:
            table = _with_ends(table)
        if "status" in table and not set(table["status"]) <= set(STATUSES):
            say = log.warning if self.recipe else log.info  # in a table of puad's, it marked the time off
            say(f'{table.name}: its "status" column is not puad\'s, and is left out.')
            table = replace(table, columns={name: column for name, column in table.columns.items() if name != "status"})
        if not self.offsets:
            return table
        # Text keeps offsets but no zone, and a fault log in local time needs one.
        instants, offsets = np.array(self.offsets).T
        return replace(table, zone=zone_with(instants, offsets) or self.zone)

    def feature_blocks(self) -> Iterator[Table]:
        return self._tables({}, self.features)

    def read_unparsed(self, names: Sequence[str]) -> Table:
        """Returns these columns, with a row for each of the table's. Text stays text, so that 007 is not 7."""
        columns, pieces = {name: self.raw.need(name, "--keep") for name in names}, []
        for block in self.raw.blocks({}, self.numbers.mark or ".", set(columns.values())):
            table = Table({name: _unparsed(block, column) for name, column in columns.items()})
            pieces.append(table.take(self._data_rows(block)[0]))
        return concat(pieces)

    def _note_offsets(self, block: Block, instants: np.ndarray, rows: np.ndarray) -> None:
        """Notes the first and last time of each stretch of rows with one UTC offset."""
        found = pc.extract_regex(block.text(self.roles["start"]), r"(?P<offset>[+-]\d\d:\d\d)$")
        offsets, instants = part_values(found, "offset", lambda text: fixed_offset(text) or 0)[rows], instants[rows]
        ends = run_offsets(offsets)
        self.offsets += [(instants[row], offsets[row]) for row in np.union1d(ends[:-1], ends[1:] - 1)[:100]]

    def _tables(self, roles: dict[str, int], features: dict[str, int]) -> Iterator[Table]:
        used = {*roles.values(), *features.values()}
        types = {column: kind for column, kind in self.numbers.arrow_types().items() if column in used}
        self.joins, done = [], 0
        for block in self.raw.blocks(types, self.numbers.mark or ".", used):
            rows, headers = self._data_rows(block)
            self.joins += [done + int(rows[:row].sum()) for row in headers]
            done += int(rows.sum())
            self._check_recipes(block)
            columns = {name: self._read_role(block, name, rows) for name in sorted(roles, key=roles.__getitem__)}
            columns |= {name: self._read_numbers(block, column, rows) for name, column in features.items()}
            columns = columns or {"windows": np.full(block.rows, np.nan)}  # a table needs a column to have a length
            table = Table(columns, self.zone, self.recipe, self.raw.name)
            if self.zone == "UTC" and "start" in table and self.raw.is_text(self.roles["start"]):
                self._note_offsets(block, table.instants("start"), rows)
            yield table if rows.all() else table.take(rows)
        for column, words in self.numbers.rejected.items():
            if words and column in used:
                log.warning(
                    f'{self.raw.name}, column "{self.raw.names[column]}": {counted(words.total(), "cell")} without a '
                    f"number taken as missing ({listing(words, 3)})."
                )

    def _data_rows(self, block: Block) -> tuple[np.ndarray, list[int]]:
        """Returns a mask that leaves out blank lines, footers and repeated headers, and the rows of those headers."""
        # A table may have no times, so the first cell tells, and not the time as in readings.
        if self.raw.delimiter is None or len(self.raw.names) == 1:
            return np.ones(block.rows, dtype=bool), []
        first = pc.utf8_lower(block.text(0))
        rows = ~np.asarray(pc.match_substring_regex(first, FOOTER))
        doubtful = np.flatnonzero(pc.is_in(first, pa.array(["", self.raw.names[0].lower()]))).tolist()
        skipped = [row for row in doubtful if self.raw.is_blank_or_header(block, row, key=0)]
        rows[skipped] = False
        return rows, [row for row in skipped if any(block.row(row))]

    def _check_recipes(self, block: Block) -> None:
        """Raises if the table was joined from some that have other windows or bags."""
        for column in _recipe_columns(self.raw) if self.recipe and self.joins else ():
            for recipe in filter(_RECIPE_START.match, block.words(column)[0]):
                if _GRID_IN_RECIPE.findall(recipe) != _GRID_IN_RECIPE.findall(self.recipe or ""):
                    raise PuadError(
                        f"{self.raw.name} joins tables that were bagged differently. Bag them with the same options."
                    )

    def _read_numbers(self, block: Block, column: int, rows: np.ndarray) -> np.ndarray:
        values = self.numbers.read(block, column, rows)
        return np.where(np.isinf(values), np.nan, values)

    def _read_role(self, block: Block, name: str, rows: np.ndarray) -> np.ndarray:
        column = self.roles[name]
        if name in self.times:
            times = self.times[name].parse(block).times
            timeless = rows & (times == NO_TIME)
            if timeless.any():
                raise self.times[name].unreadable(self.raw, block, int(timeless.argmax()))
            return as_times(times)
        if name in MARK_COLUMNS:
            return read_marks(self.raw, block, column, rows)
        if column in self.numbers.rejected:
            return self._read_numbers(block, column, rows)
        cells = block.columns[column]
        if name not in (*TEXT_COLUMNS, *self.texts) and pa.types.is_integer(cells.type) and not cells.null_count:
            return np.asarray(cells).astype(np.int64)
        if name == "status":
            return block.folded(column)
        strings = block.strings(column)
        blank = rows & (strings == "")
        if name in ("bag", "entity") and blank.any():
            raise PuadError(f"{self.raw.at(block, int(blank.argmax()), column)}: the cell is empty. Fill it in.")
        return strings


def _unparsed(block: Block, column: int) -> np.ndarray:
    cells = block.columns[column]
    if pa.types.is_floating(cells.type) or (pa.types.is_integer(cells.type) and not cells.null_count):
        return cells.to_numpy(zero_copy_only=False)
    return block.strings(column)


def _empty_alert_list(raw: RawTable) -> Table:
    columns = {} if raw.find("entity") is None else {"entity": np.zeros(0, dtype=object)}
    columns |= {name: as_times(np.zeros(0)) for name in TIME_COLUMNS}
    return Table(columns | {"peak_prob": np.zeros(0), "sensors": np.zeros(0, dtype=object)}, name=raw.name)


def _join_alert_lists(tables: list[Table]) -> Table:
    """Returns the lists as one. They may be empty, may repeat an alert, and may lack some columns."""
    filled = [table for table in tables if len(table)] or tables[:1]
    texts_held = [name for name in ALERT_TEXT_COLUMNS if any(name in table for table in filled)]
    alike = [
        table.select("entity", *ALERT_LIST_COLUMNS).with_columns(
            windows=table.columns.get("windows", np.full(len(table), np.nan)),
            **{name: table.columns.get(name, np.full(len(table), "", dtype=object)) for name in texts_held},
        )
        for table in filled
    ]
    _check_alike(alike)
    return replace(concat(alike), name=", ".join(table.name for table in tables))


def _with_ends(table: Table) -> Table:
    """Returns the table with an "end" column, one median step after each start."""
    steps = np.concatenate([np.diff(table.instants("start")[rows]) for _, rows in table.machines()])
    length = int(np.quantile(steps[steps > 0], 0.5, method="lower")) if steps.any() else SECOND
    log.info(f'{table.name} has no "end", so each row is taken to last the usual step, {in_words(length)}.')
    return table.with_columns(end=as_times(table.instants("start") + length))


def _check_alike(tables: list[Table]) -> None:
    """Raises if the tables differ in their columns, optional ones apart, or if only some have a zone."""
    first = tables[0]
    for other in tables[1:]:
        differing = set(first.columns) ^ set(other.columns)
        optional = {"truth", *SCORE_TEXT_COLUMNS} - {*first.features, *other.features}
        if odd := sorted(differing - optional):
            raise PuadError(f"{first.name} and {other.name} differ in the columns {listing(odd)}. Make them alike.")
        if (first.zone is None) != (other.zone is None):
            raise PuadError(f"Only one of {first.name} and {other.name} has a time zone. Bag both with the same --tz.")
        if "alert_id" in differing:
            log.warning(f'Only one of {first.name} and {other.name} has an "alert_id" column, so it is left out.')


def join_tables(tables: list[Table]) -> Table:
    """Returns several files' tables as one. Each file's numbered bags stay its own."""
    if all(is_alert_list(table.columns) for table in tables):
        return _join_alert_lists(tables)
    for name in MARKS:
        if any(name in table for table in tables):
            tables = [one if name in one else one.with_columns(**{name: np.zeros(len(one))}) for one in tables]
    first = tables[0]
    _check_alike(tables)
    if len(tables) > 1 and "bag" in first and any(table["bag"].dtype.kind != "M" for table in tables):
        tables = [
            table.with_columns(bag=np.array([f"{number}:{bag}" for bag in table["bag"]], dtype=object))
            for number, table in enumerate(tables, 1)
        ]
    names = [name for name in first.columns if all(name in table for table in tables)]
    columns = concat([table.select(*names) for table in tables]).columns
    joined = replace(first, columns=columns, name=", ".join(table.name for table in tables))
    starts = [joined.instants("start")[rows] for _, rows in joined.machines()] if "start" in joined else []
    if repeated := sum(int((np.diff(one) == 0).sum()) for one in starts):
        log.warning(
            f"{joined.name}: {counted(repeated, 'row')} repeat a window, and count twice. "
            "Remove the overlap, or give --entity to `puad bag` if they are several machines'."
        )
    return joined
