"""The role of each column in a table of readings."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import PurePath

import numpy as np

from pumacli.clock.durations import DAY
from pumacli.clock.stamps import NO_TIME
from pumacli.errors import PuadError, closest, listing
from pumacli.io import vocabulary
from pumacli.io.columns.numbers import is_numeric
from pumacli.io.columns.time_columns import TEXT, TimeColumn, find_time_columns, named_time_column, stated_zone
from pumacli.io.columns.time_formats import settle_form
from pumacli.io.files.sources import DATA_SUFFIXES, FRAME_NAME, STDIN_NAME
from pumacli.io.formats.raw_table import RawTable
from pumacli.io.options import Conventions, ReadOptions
from pumacli.io.readings.long_tables import find_long_columns, has_numbers, tells_rows_apart
from pumacli.io.readings.quality import find_quality
from pumacli.io.vocabulary import fold, plain

LABEL, TRUTH = "label", "truth"
FROM_FILE, FROM_FOLDER = ":file", ":folder"
VAGUE_ZONES = ("CET", "EET", "WET")  # these may or may not mean that summer time is kept, so the user's word counts
_BOOKKEEPING_TIME = re.compile("created|inserted|updated|modified|received")


@dataclass
class Layout:
    """With a `tag` column the table is long, and `values` are the columns that its one value may stand in."""

    time: TimeColumn
    zone: str | None
    entity: int | None = None
    machine: str = ""  # of every row, where no column names it
    tag: int | None = None
    values: list[int] = field(default_factory=list)
    marks: dict[str, int] = field(default_factory=dict)
    quality: dict[int, int | None] = field(default_factory=dict)
    ignored: dict[int, str] = field(default_factory=dict)


def selects(patterns: tuple[str, ...], name: str) -> bool:
    """Tags hold brackets, so of the shell's wildcards only * and ? count."""
    return any(fnmatchcase(fold(name), fold(pattern).replace("[", "[[]")) for pattern in patterns)


def sensors_matching(pattern: str, sensors: Sequence[str], option: str) -> list[str]:
    if found := [sensor for sensor in sensors if selects((pattern,), sensor)]:
        return found
    raise PuadError(f'{option} "{pattern}" matches no sensor.{closest(pattern, sensors)}')


def find_layout(table: RawTable, options: ReadOptions, conventions: Conventions) -> Layout:
    times = find_time_columns(table)
    time = named_time_column(table, options.time, "--time") if options.time else _choose_time(table, times, options)
    time = settle_form(table, time, options, conventions)
    _refuse_unread_clock(table, time)
    zone = stated_zone(table, time)
    layout = Layout(time, None if options.tz and zone in VAGUE_ZONES else zone)
    if options.entity in (FROM_FILE, FROM_FOLDER):
        layout.machine = _machine_in_path(table.name, options.entity)
    elif options.entity:
        layout.entity = table.need(options.entity, "--entity")
    for mark, name in ((LABEL, options.label_column), (TRUTH, options.truth_column)):
        if name:
            layout.marks[mark] = table.need(name, f"--{mark}-column")
    free = _set_aside_non_sensors(table, layout, times, options)
    _choose_values(table, layout, free, options)
    return layout


def _machine_in_path(name: str, part: str) -> str:
    path = PurePath(re.sub(r"(?i)\.zip:", "/", name))  # an archive of several files is a folder
    machine = path.parent.name if part == FROM_FOLDER else path.name
    while part == FROM_FILE and PurePath(machine).suffix.lower() in DATA_SUFFIXES:
        machine = PurePath(machine).stem
    if machine in ("", "..") or name in (STDIN_NAME, FRAME_NAME):
        raise PuadError(f"{name} has no {part[1:]} name for --entity {part} to use. Give a path like pumps/P1.csv.")
    return machine


def _set_aside_non_sensors(table: RawTable, layout: Layout, times: list[TimeColumn], options: ReadOptions) -> list[int]:
    """Notes the ignored and the quality columns in `layout`, and returns those that still have no role."""
    taken = {*layout.time.columns, layout.entity, *layout.marks.values()}
    time_columns = {column for time in times for column in time.columns}
    asked_for = set(map(fold, options.columns))
    free = []
    for column, name in enumerate(table.names):
        if column in taken:
            continue
        if selects(options.drop, name):
            layout.ignored[column] = "dropped"
        elif fold(name) not in asked_for and (why := _why_no_sensor(table, column, time_columns)):
            layout.ignored[column] = why
        else:
            free.append(column)
    layout.quality = find_quality(table, [column for column in free if fold(table.names[column]) not in asked_for])
    return [column for column in free if column not in layout.quality]


def _choose_values(table: RawTable, layout: Layout, free: list[int], options: ReadOptions) -> None:
    """Notes in `layout` which of the `free` columns hold readings, and why the others are ignored."""
    numeric = [column for column in free if not table.is_text(column) or is_numeric(table.cells(column, 100))]
    if long_columns := find_long_columns(table, layout.time, layout.entity, free, numeric, options):
        layout.tag, layout.values = long_columns
        ignored = layout.ignored | dict.fromkeys(free, "not the value")
        layout.ignored = {column: why for column, why in ignored.items() if column not in (layout.tag, *layout.values)}
        return
    _refuse_unnamed_machines(table, layout, free)
    layout.ignored |= {column: "text" for column in free if column not in numeric}
    sensors = [column for column in numeric if not _is_machine_number(table.names[column])]
    layout.values = [c for c in sensors if not options.columns or selects(options.columns, table.names[c])]
    _refuse_repeated_names(table, layout.values)


def _choose_time(table: RawTable, times: list[TimeColumn], options: ReadOptions) -> TimeColumn:
    if not times:
        return _unrecognised_time(table, options)
    _refuse_time_for_each_tag(table, [time for time in times if not time.is_numeric])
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
    """When no column looks like times, only --time-format can make one of them readable."""
    named = [column for column, name in enumerate(table.names) if vocabulary.TIME.match(plain(name))]
    if options.time_format:
        return TimeColumn((named[0] if named else 0,), TEXT)
    if named and (cells := table.cells(named[0])):
        raise PuadError(
            f'{table.name}: column "{table.names[named[0]]}" holds "{cells[0][:40]}", '
            "which is no date and time that puad knows. "
            "Give its pattern with --time-format (s for elapsed seconds), or another column with --time."
        )
    raise PuadError(
        f"{table.name} has no time column among {listing(table.names)}. "
        "Name it with --time, or give --time-format or --delimiter if those are unusual."
    )


def _refuse_time_for_each_tag(table: RawTable, times: list[TimeColumn]) -> None:
    """Such a table is made of equal groups of columns, each led by times of its own."""
    if len(times) < 2:
        return
    starts = [time.columns[0] for time in times]
    *widths, last_width = np.diff([*starts, len(table.names)])
    in_groups = starts[0] == 0 and len(set(widths)) == 1 and 1 < widths[0] <= last_width
    if in_groups and not all(time.cells(table.sample).equals(times[0].cells(table.sample)) for time in times):
        raise PuadError(
            f"{table.name} gives each tag a time column of its own, as compressed-data exports do, so a row is not one "
            "instant. puad does not read this layout: export sampled data, or rows of time, tag and value."
        )


def _refuse_unread_clock(table: RawTable, time: TimeColumn) -> None:
    """Otherwise a day's rows would all land on its midnight."""
    times = time.parse(table.sample).times
    times = times[times != NO_TIME]
    if (times % DAY).any() or len(np.unique(times)) == len(times):
        return
    for column, name in enumerate(table.names):
        if column not in time.columns and vocabulary.CLOCK.match(plain(name)) and (cells := table.cells(column)):
            raise PuadError(
                f'{table.name}: "{time.name(table)}" has only dates, '
                f'and "{cells[-1][:30]}" in "{name}" is no time of day that puad knows. '
                f'Write it like 13:05, or give --time "{time.name(table)},{name}" with --time-format.'
            )


def _why_no_sensor(table: RawTable, column: int, time_columns: set[int]) -> str | None:
    name = plain(table.names[column])
    if column in time_columns or (len(name) > 2 and vocabulary.TIME.match(name)):  # T and TS may be temperatures
        return "another time"
    if name in (LABEL, TRUTH, "ground truth"):
        return f"labels; --{name.split()[-1]}-column reads them"
    if vocabulary.COUNTER.match(name) and _counts_rows(table, column, is_named=not name.startswith("column")):
        return "a row counter"
    return None


def _counts_rows(table: RawTable, column: int, is_named: bool) -> bool:
    """Mostly whole numbers, which nearly always move one way."""
    cells = table.sample.text(column).to_pylist()
    steps = np.diff([int(cell) for cell in cells if cell.isascii() and cell.isdigit()])
    if len(steps) + 1 < 0.8 * len(cells):
        return False
    if not len(steps):
        return is_named
    # Without a name, only steps of one mark a counter: an energy meter rises too.
    counting = steps * np.sign(steps.sum()) > 0 if is_named else np.abs(steps) == 1
    return bool(counting.mean() > 0.9)


def _is_machine_number(name: str) -> bool:
    return bool(vocabulary.MACHINE.match(plain(name)) and vocabulary.MACHINE_NUMBER.search(plain(name)))


def _refuse_unnamed_machines(table: RawTable, layout: Layout, free: list[int]) -> None:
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


def _refuse_repeated_names(table: RawTable, columns: list[int]) -> None:
    for name, times in Counter(fold(table.names[column]) for column in columns).items():
        if times > 1:
            raise PuadError(
                f'{table.name} has {times} columns named "{name}". Rename them, or leave them out with --drop.'
            )


def applicable(options: ReadOptions, table: RawTable) -> ReadOptions:
    """Options stored at training, less those that speak of what this table lacks."""

    def if_present(name: str | None) -> str | None:
        if not name:
            return None
        is_present = table.find(name) is not None or all(table.find(p.strip()) is not None for p in name.split(","))
        return name if is_present else None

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
