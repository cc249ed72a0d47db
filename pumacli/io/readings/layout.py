"""The role of each column in a table of readings."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import numpy as np

from pumacli.core.clock.stamps import NO_TIME
from pumacli.core.errors import PuadError, closest, listing
from pumacli.core.log import log
from pumacli.io import vocabulary
from pumacli.io.columns.indexes import counts_rows
from pumacli.io.columns.numbers import is_numeric
from pumacli.io.columns.time_columns import (
    TEXT,
    TimeColumn,
    find_time_columns,
    name_parts,
    named_time_column,
    stated_zone,
    warn_of_unclear_zone,
)
from pumacli.io.columns.time_formats import settle_form
from pumacli.io.files.sources import DATA_SUFFIXES, FRAME_NAME, STDIN_NAME
from pumacli.io.formats.raw_table import RawTable
from pumacli.io.formats.sniff import HEADER_REACH, WORD, kind_of
from pumacli.io.options import Conventions, ReadOptions
from pumacli.io.readings.long_tables import find_long_columns, has_numbers, tells_rows_apart
from pumacli.io.readings.quality import find_quality
from pumacli.io.readings.unsupported import refuse_row_for_each_day, refuse_time_for_each_tag, refuse_unread_clock
from pumacli.io.vocabulary import fold, matches_any, plain

LABEL, TRUTH = "label", "truth"
FROM_FILE, FROM_FOLDER = ":file", ":folder"
VAGUE_ZONES = ("CET", "EET", "WET")  # these may or may not mean that summer time is kept, so the user's word counts
_BOOKKEEPING_TIME = re.compile("created|inserted|updated|modified|received")


@dataclass
class Layout:
    """The role of each column.

    With a `tag` column the table is long, and `values` are the columns that its one value may stand in.
    """

    time: TimeColumn
    zone: str | None
    entity: int | None = None
    machine: str = ""  # of every row, where no column names it
    tag: int | None = None
    values: list[int] = field(default_factory=list)
    marks: dict[str, int] = field(default_factory=dict)
    quality: dict[int, int | None] = field(default_factory=dict)
    ignored: dict[int, str] = field(default_factory=dict)


def sensors_matching(pattern: str, sensors: Sequence[str], option: str) -> list[str]:
    if found := [sensor for sensor in sensors if matches_any((pattern,), sensor)]:
        return found
    raise PuadError(f'{option} "{pattern}" matches no sensor.{closest(pattern, sensors)}')


def find_layout(table: RawTable, options: ReadOptions, conventions: Conventions) -> Layout:
    repeated = _number_repeated_names(table)
    times = find_time_columns(table)
    time = named_time_column(table, options.time, "--time") if options.time else _choose_time(table, times, options)
    time = settle_form(table, time, options, conventions)
    refuse_unread_clock(table, time)
    zone = stated_zone(table, time)
    if not options.tz:
        warn_of_unclear_zone(table, time)
    layout = Layout(time, None if options.tz and zone in VAGUE_ZONES else zone)
    if options.entity in (FROM_FILE, FROM_FOLDER):
        layout.machine = _machine_in_path(table.name, options.entity)
    elif options.entity:
        layout.entity = table.need(options.entity, "--entity")
    for mark, name in ((LABEL, options.label_column), (TRUTH, options.truth_column)):
        if name:
            layout.marks[mark] = table.need(name, f"--{mark}-column")
    free = _set_aside_non_sensors(table, layout, times, options)
    layout.quality = find_quality(table, free, options, conventions.quality_codes or ())
    _choose_values(table, layout, [column for column in free if column not in layout.quality], options)
    if layout.tag is None and not options.columns:
        refuse_row_for_each_day(table, time, layout.values)
        if renamed := [table.names[column] for column in layout.values if column in repeated]:
            log.warning(f"{table.name} repeats a name, so {listing(renamed)} is known by its place. Keep that order.")
    return layout


def _number_repeated_names(table: RawTable) -> set[int]:
    """Gives the second "Flow" the name "Flow (2)". Returns the columns that it renamed."""
    seen: Counter[str] = Counter()
    names = []
    for name in table.names:
        seen[fold(name)] += 1
        names.append(name if seen[fold(name)] == 1 else f"{name} ({seen[fold(name)]})")
    renamed = {column for column, name in enumerate(names) if name != table.names[column]}
    table.names = names
    return renamed


def _machine_in_path(name: str, part: str) -> str:
    path = PurePath(re.sub(r"(?i)\.zip:", "/", name))  # an archive of several files is a folder
    machine = path.parent.name if part == FROM_FOLDER else path.name
    while part == FROM_FILE and PurePath(machine).suffix.lower() in DATA_SUFFIXES:
        machine = PurePath(machine).stem
    if machine in ("", "..") or name in (STDIN_NAME, FRAME_NAME):
        raise PuadError(f"{name} has no {part[1:]} name for --entity {part} to use. Give a path like pumps/P1.csv.")
    return machine


def _set_aside_non_sensors(table: RawTable, layout: Layout, times: list[TimeColumn], options: ReadOptions) -> list[int]:
    """Notes the ignored columns in `layout`, and returns those that still have no role."""
    taken = {*layout.time.columns, layout.entity, *layout.marks.values()}
    time_columns = {column for time in times for column in time.columns}
    asked_for = set(map(fold, options.columns))
    free = []
    for column, name in enumerate(table.names):
        if column in taken:
            continue
        if matches_any(options.drop, name):
            layout.ignored[column] = "dropped"
        elif fold(name) in asked_for:
            free.append(column)
        elif why := _why_no_sensor(table, column, time_columns):
            layout.ignored[column] = why
        else:
            free.append(column)
    return free


def _choose_values(table: RawTable, layout: Layout, free: list[int], options: ReadOptions) -> None:
    """Notes in `layout` which of the `free` columns hold readings, and why the others are ignored."""
    wanted = set(map(fold, options.columns))
    asked_for = {column for column in free if fold(table.names[column]) in wanted}
    numeric = [c for c in free if c in asked_for or not table.is_text(c) or is_numeric(table.cells(c, 100))]
    if long_columns := find_long_columns(table, layout.time, layout.entity, free, numeric, options):
        layout.tag, layout.values = long_columns
        ignored = layout.ignored | dict.fromkeys(free, "not the value")
        layout.ignored = {column: why for column, why in ignored.items() if column not in (layout.tag, *layout.values)}
        return
    _refuse_unnamed_machines(table, layout, [column for column in free if column not in asked_for])
    layout.ignored |= {column: "text" for column in free if column not in numeric}
    layout.ignored |= {column: "an index or a folder's key" for column in numeric if column in table.keys}
    sensors = [c for c in numeric if c in asked_for or not (c in table.keys or _is_machine_number(table.names[c]))]
    counters = [c for c in sensors if c not in asked_for and counts_rows(table, c)]
    counters = [column for column in counters if not matches_any(options.named_sensors, table.names[column])]
    if len(counters) < len(sensors):
        layout.ignored |= dict.fromkeys(counters, "a row counter")
    sensors = [column for column in sensors if column in asked_for or column not in layout.ignored]
    layout.ignored = {column: why for column, why in layout.ignored.items() if column not in sensors}
    layout.values = [c for c in sensors if c in asked_for or not wanted or matches_any(options.columns, table.names[c])]


def _choose_time(table: RawTable, times: list[TimeColumn], options: ReadOptions) -> TimeColumn:
    """Returns the likeliest of the table's time columns."""
    if not times:
        return _unrecognised_time(table, options)
    refuse_time_for_each_tag(table, [time for time in times if not time.is_numeric])
    distinct = {time: len(time.cells(table.sample).unique()) for time in times}
    most = max(distinct.values())
    moving = [time for time in times if distinct[time] > most / 2]
    written = [time for time in moving if not time.is_numeric]

    def merit(time: TimeColumn) -> tuple[bool, bool, bool]:
        """A time in UTC is never ambiguous, so it is preferred to the local one beside it."""
        name = plain(time.name(table))
        return stated_zone(table, time) == "UTC", not _BOOKKEEPING_TIME.search(name), bool(vocabulary.TIME.match(name))

    return max(written or moving, key=merit)


def _unrecognised_time(table: RawTable, options: ReadOptions) -> TimeColumn:
    """Returns the column that --time-format is to read, where none looks like times. Raises without that option."""
    named = [column for column, name in enumerate(table.names) if vocabulary.TIME.match(plain(name))]
    if options.time_format:
        return TimeColumn((named[0] if named else 0,), TEXT)
    cells = table.cells(named[0]) if named else []
    if cells:
        raise PuadError(
            f'{table.name}: column "{table.names[named[0]]}" holds "{cells[0][:40]}", '
            "which is no date and time that puad knows. "
            "Give its pattern with --time-format (s for elapsed seconds), or another column with --time."
        )
    for row in range(min(table.sample.rows, HEADER_REACH)):
        if table.delimiter and all(kind_of(cell) == WORD for cell in table.sample.row(row)):
            line = table.sample.first_line + row
            raise PuadError(
                f"{table.name} has no time column among {listing(table.names)}. "
                f"If {table.place} {line} names its columns, give --header-row {line}; otherwise name one with --time."
            )
    raise PuadError(
        f"{table.name} has no time column among {listing(table.names)}. "
        "Name it with --time, or give --time-format or --delimiter if those are unusual."
    )


def _why_no_sensor(table: RawTable, column: int, time_columns: set[int]) -> str | None:
    name = plain(table.names[column])
    if column in time_columns or (len(name) > 2 and vocabulary.TIME.match(name)):  # T and TS may be temperatures
        return "another time"
    if vocabulary.LABELS.match(name):
        return f"labels; --{TRUTH if TRUTH in name else LABEL}-column reads them"
    if vocabulary.COUNTER.match(name) and counts_rows(table, column):
        return "a row counter"
    return None


def _is_machine_number(name: str) -> bool:
    return bool(vocabulary.MACHINE.match(plain(name)) and vocabulary.MACHINE_NUMBER.search(plain(name)))


def _refuse_unnamed_machines(table: RawTable, layout: Layout, free: list[int]) -> None:
    """Raises if a column tells several series apart, and no --entity names it."""
    if layout.entity is not None:
        return
    times = layout.time.parse(table.sample).times
    times_repeat = len(np.unique(times)) < 0.8 * len(times)  # more often than overlapping exports would explain
    for column in free:
        if _names_several_machines(table, column) or (times_repeat and _names_series(table, layout.time, column)):
            name, shown = table.names[column], listing(sorted(set(table.cells(column))), 3)
            raise PuadError(
                f'{table.name} holds several series, told apart by "{name}" ({shown}). '
                f'Give --entity "{name}" if they are machines, or --tag and --value if they are sensors.'
            )


def _names_several_machines(table: RawTable, column: int) -> bool:
    name = plain(table.names[column])
    if not vocabulary.MACHINE.match(name) or name == "unit":  # which may be a unit of measure
        return False
    holds_names = _is_machine_number(name) or not has_numbers(table, column)
    return holds_names and len(set(table.cells(column))) > 1


def _names_series(table: RawTable, time: TimeColumn, column: int) -> bool:
    name = plain(table.names[column])
    is_named = any(pattern.match(name) for pattern in (vocabulary.MACHINE, *vocabulary.TAGS))
    return (is_named or not has_numbers(table, column)) and tells_rows_apart(table, time, None, column)


def applicable_options(options: ReadOptions, table: RawTable) -> ReadOptions:
    """Returns the options stored at training, less those that name what this table lacks."""

    def if_present(name: str | None) -> str | None:
        return name if name and all(table.find(part) is not None for part in name_parts(table, name)) else None

    options = replace(
        options,
        time=if_present(options.time),
        tag=if_present(options.tag),
        value=if_present(options.value),
        label_column=if_present(options.label_column),
        truth_column=if_present(options.truth_column),
    )
    if options.time_format and table.sample.rows:
        times = find_time_columns(table)
        time = named_time_column(table, options.time, "--time") if options.time else next(iter(times), None)
        if time and (settle_form(table, time, options, Conventions()).parse(table.sample).times == NO_TIME).all():
            options = replace(options, time_format=None)
    return options
