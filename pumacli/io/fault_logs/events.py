"""Fault logs, as intervals on the clock of the readings."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa

from pumacli.core.clock.durations import DAY, HOUR, MINUTE, SECOND, UNITS, parse_duration, read_duration
from pumacli.core.clock.intervals import ALL_MACHINES, OPEN_END, Intervals
from pumacli.core.clock.stamps import NO_TIME
from pumacli.core.clock.zones import instants_of
from pumacli.core.errors import PuadError, counted
from pumacli.core.log import log, said_once
from pumacli.io.columns.time_columns import TimeColumn, stated_zone
from pumacli.io.columns.time_formats import settle_form
from pumacli.io.fault_logs.event_columns import STILL_OPEN, EventColumns, find_event_columns
from pumacli.io.fault_logs.event_rows import fault_rows, has_answer_columns, wanted_rows
from pumacli.io.fault_logs.remarks import read_remarks
from pumacli.io.files.decoding import encoding_of
from pumacli.io.files.sources import Input, Source, open_sources
from pumacli.io.formats.excel import NoSuchSheetError
from pumacli.io.formats.raw_table import Block, RawTable
from pumacli.io.formats.tables import BLOCK_BYTES, open_table
from pumacli.io.options import Conventions, EventOptions, ReadOptions
from pumacli.io.vocabulary import fold, has_digit

FAR_FUTURE = np.datetime64("2999", "us").astype(np.int64)  # how databases write "no end yet"
_UNSET = re.compile(r"[0\W]*|12:00(:00)? ?am")  # and how they write a date or a clock that nobody has entered


@dataclass(frozen=True)
class EventLog:
    """The faults of one or more logs.

    `entries` counts the rows read, those that a filter left out included. `remarks` has a text for each interval, and
    `starts` its start as it was logged, before any `--lead`.

    `dismissed` are the entries that are marked as no fault. `asked` are all those of files of answers, whatever they
    say, and `logged` the faults of the other files.
    """

    name: str
    intervals: Intervals
    entries: int
    remarks: np.ndarray
    starts: np.ndarray
    dismissed: Intervals = field(default_factory=Intervals.joined)
    asked: Intervals = field(default_factory=Intervals.joined)
    logged: Intervals = field(default_factory=Intervals.joined)


@dataclass(frozen=True)
class LogContext:
    """What is known of the readings that a log speaks of. `entity` names their machine column, if they have one.

    `sheet` and `encoding` are what the user gave. `workbooks` names the readings' own, which that sheet may mean.
    """

    zone: str | None = None
    entity: str | None = None
    dayfirst: bool | None = None
    machines: tuple[str, ...] = ()
    moved_to_utc: bool = False  # from local times, as no --tz was given
    sheet: str | None = None
    encoding: str | None = None
    workbooks: tuple[str, ...] = ()


def read_events(inputs: Sequence[Input], context: LogContext, options: EventOptions | None = None) -> EventLog:
    options = options or EventOptions()
    with open_sources(inputs) as sources:
        logs = [_read_log(source, context, options, is_alone=len(sources) == 1) for source in sources]
    return EventLog(
        name=", ".join(one.name for one in logs),
        entries=sum(one.entries for one in logs),
        remarks=np.concatenate([one.remarks for one in logs]),
        starts=np.concatenate([one.starts for one in logs]),
        intervals=Intervals.joined(*(one.intervals for one in logs)),
        dismissed=Intervals.joined(*(one.dismissed for one in logs)),
        asked=Intervals.joined(*(one.asked for one in logs)),
        logged=Intervals.joined(*(one.logged for one in logs)),
    )


def open_log(source: Source, context: LogContext, options: EventOptions) -> RawTable:
    """Opens a log as a raw table, with the readings' --sheet and --encoding only where they fit it."""
    # A log often comes from another program than the readings.
    open_with = partial(open_table, source, last_line="keep", is_log=True)
    if source.kind == "text" and context.encoding and not context.encoding.lower().startswith("utf"):
        is_unicode = encoding_of(b"".join(source.pieces(BLOCK_BYTES))).startswith("utf")
        return open_with(ReadOptions(encoding=None if is_unicode else context.encoding))
    if options.sheet or not context.workbooks:
        return open_with(ReadOptions(sheet=options.sheet or context.sheet))
    if context.sheet and not context.sheet.isdigit() and source.name not in context.workbooks:
        with suppress(NoSuchSheetError):
            return open_with(ReadOptions(sheet=context.sheet))
    return open_with(ReadOptions())


def _options_for_one_of_several(options: EventOptions, table: RawTable) -> EventOptions:
    """Returns the options, less those that do not apply if the table is a file of answers to alerts."""
    # Such a file may come beside a log from another program, whose columns the options name.
    if not has_answer_columns(table):
        return options
    where = tuple(test for test in options.where if table.find(re.split("!?=", test)[0].strip()) is not None)
    return replace(options, start=None, end=None, duration=None, where=where, all_rows=False, lead=None)


def _read_log(source: Source, context: LogContext, options: EventOptions, is_alone: bool) -> EventLog:
    table = open_log(source, context, options)
    options = options if is_alone else _options_for_one_of_several(options, table)
    entries = load_log(table)
    if not entries.any():
        return EventLog(source.name, Intervals.joined(), 0, np.zeros(0, dtype=object), np.zeros(0, dtype=np.int64))
    columns = with_settled_times(table, find_event_columns(table, options, context.entity, context.machines), context)
    if table.header and list(map(fold, table.names[:2])) != ["start", "end"]:
        what = "periods" if options.lists_healthy_time else "faults"
        log.info(f"{table.name}: {what} run {columns.describe(table)}.")
    wanted = wanted_rows(table, options)
    rows, dismissed = fault_rows(table, wanted, columns, options, fleet=bool(context.entity))
    if options.lists_healthy_time and dismissed is not None:
        rows, dismissed = dismissed, None
    with said_once():
        read = partial(intervals_in, table, columns, context=context, options=options)
        intervals, rows = read(rows & entries)
        starts, remarks = intervals.start, read_remarks(table, rows, columns.taken)
        if options.lead:
            intervals = replace(intervals, start=starts - parse_duration(options.lead, "--lead"))
        found = EventLog(source.name, intervals, int(entries.sum()), remarks, starts)
        if dismissed is not None and dismissed.any():
            found = replace(found, dismissed=read(dismissed)[0])
        if dismissed is None or not has_answer_columns(table):
            return replace(found, logged=intervals)
        return replace(found, asked=Intervals.joined(intervals, read(wanted & entries)[0]))


def load_log(table: RawTable) -> np.ndarray:
    """Makes the whole log the table's sample, and returns a mask of its rows that are not blank."""
    blocks = list(table.blocks())
    if not blocks:
        return np.zeros(0, dtype=bool)
    columns = {column: pa.concat_arrays([block.columns[column] for block in blocks]) for column in blocks[0].columns}
    whole = table.sample = Block(columns, sum(block.rows for block in blocks), blocks[0].first_line)
    return np.array([any(whole.row(row)) for row in range(whole.rows)], dtype=bool)


def intervals_in(
    table: RawTable, columns: EventColumns, rows: np.ndarray, context: LogContext, options: EventOptions
) -> tuple[Intervals, np.ndarray]:
    """Returns an interval for each of `rows`, a mask, that has a start; and the mask of those."""
    start = _read_times(table, columns.start, rows, context.zone)
    if context.moved_to_utc and not (stated_zone(table, columns.start) or start.aware.any()):
        log.warning(
            f"{table.name} gives no zone, so its times are taken as UTC, although the readings are in local time. "
            "If the log is too, give that zone with --tz."
        )
    undated = rows & ~start.known
    if undated.any():
        log.warning(
            f"{table.name}: skipped {counted(int(undated.sum()), 'row')} without "
            f"{'an end' if columns.counts_back else 'a start'}, "
            f"first at {table.place} {table.sample.first_line + undated.argmax()}."
        )
    rows = rows & start.known
    begins, ends = _spans(table, columns, options, start, rows)
    backwards = rows & (ends < begins)
    if backwards.any():
        raise PuadError(
            f"{table.at(table.sample, int(backwards.argmax()))}: the fault ends before it starts. "
            "Mend the row, or give --event-start and --event-end."
        )
    if still_open := int((rows & (ends == OPEN_END)).sum()):
        log.warning(
            f"{table.name}: {counted(still_open, 'entry', 'entries')} without an end taken to last through the data."
        )
    ends = np.maximum(ends, begins + 1)  # ends are excluded, so an instant needs a length
    return Intervals(begins[rows], ends[rows], _machines(table, columns.entity, context)[rows]), rows


def _machines(table: RawTable, column: int | None, context: LogContext) -> np.ndarray:
    if context.entity and column is not None:
        return table.sample.strings(column)
    if context.entity:
        log.warning(f'{table.name} names no machines, so it applies to all. If it should not, add a column "entity".')
    return np.full(table.sample.rows, ALL_MACHINES, dtype=object)


def with_settled_times(table: RawTable, columns: EventColumns, context: LogContext) -> EventColumns:
    """Returns `columns` with the format of their times settled.

    Start and end share one format, which either may show. Failing that, the log is read like the readings.
    """
    conventions = Conventions()
    problem = None
    for time in columns.times:
        try:
            settle_form(table, time, ReadOptions(), conventions)
        except PuadError as error:
            problem = error
    if problem and conventions.dayfirst is None:
        if context.dayfirst is None:
            raise problem
        log.info(f"{table.name}: read its dates {'day' if context.dayfirst else 'month'} first, like the readings.")
    dayfirst = context.dayfirst if conventions.dayfirst is None else conventions.dayfirst
    options = ReadOptions(dayfirst=dayfirst)
    start = settle_form(table, columns.start, options, conventions)
    end = settle_form(table, columns.end, options, conventions) if columns.end else None
    return replace(columns, start=start, end=end)


@dataclass(frozen=True)
class _LogTimes:
    """One time column of a log, with masks over its rows."""

    times: np.ndarray  # 0 where not known
    zone: str | None
    aware: np.ndarray
    known: np.ndarray
    still_open: np.ndarray  # the cell is blank, or says that there is no time yet
    whole_day: np.ndarray  # a bare date: midnight written out is an instant

    def instants(self, later_by: np.ndarray | int = 0, latest: bool = False) -> np.ndarray:
        """Returns the times in UTC. In a repeated hour it is the earlier instant, or for an end the `latest`."""
        times = self.times + later_by
        earlier, later, _ = instants_of(times, self.zone)
        return np.where(self.aware, times, later if latest else earlier)


def _is_unset(block: Block, row: int, time: TimeColumn) -> bool:
    cells = (fold(block.cell(row, column)) for column in time.columns)
    return all(cell in STILL_OPEN or _UNSET.fullmatch(cell) for cell in cells)


def _read_times(table: RawTable, time: TimeColumn, rows: np.ndarray, zone: str | None) -> _LogTimes:
    """Parses a time column. Only `rows`, a mask, are checked. `zone` applies unless the log states its own."""
    block = table.sample
    stamps = time.parse(block)
    own_zone = stated_zone(table, time)
    texts = [time.text(block, row) for row in range(block.rows)]
    last_cells = [fold(block.cell(row, time.columns[-1])) for row in range(block.rows)]
    parsed = stamps.times != NO_TIME
    unset = ~parsed & np.array([_is_unset(block, row, time) for row in range(block.rows)])
    for row in np.flatnonzero(rows & ~parsed & ~unset).tolist():
        is_meant_as_time = has_digit(last_cells[row]) and re.match(r"\d|\w+ \d", texts[row])
        if is_meant_as_time:
            raise time.unreadable(table, block, row)
    never = stamps.times >= FAR_FUTURE
    time.outside_years(table, block, np.where(rows & ~never, stamps.times, NO_TIME))
    if zone is None and (stamps.aware.any() or own_zone):
        log.warning(f"{table.name} gives a zone, but the readings do not, so they are taken as UTC. If not, give --tz.")

    known = parsed & ~never
    times = np.where(known, stamps.times, 0)
    still_open = never | unset | np.array([cell in STILL_OPEN for cell in last_cells])
    whole_day = (times % DAY == 0) & ~stamps.aware & np.array([":" not in text for text in texts])
    if time.form in ("excel", "compact"):  # these write midnight like a bare date, so only the whole column tells
        whole_day &= whole_day[known].all()
    return _LogTimes(times, own_zone or zone, stamps.aware, known, still_open, whole_day)


def _spans(
    table: RawTable, columns: EventColumns, options: EventOptions, time: _LogTimes, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each row's start and end. With a date alone, the fault was somewhere in that day."""
    first, last = time.instants(), time.instants(np.where(time.whole_day, DAY, 0))
    if columns.end is not None:
        shares_date = columns.end.columns[0] == columns.start.columns[0]
        return first, _ends(table, columns.end, time, rows, shares_date)
    if columns.duration is None:
        return first, last
    lengths = _durations(table, columns.duration, options, rows)
    is_open = lengths == OPEN_END
    lengths[is_open] = 0
    if columns.counts_back:
        if unknown := int(is_open.sum()):
            log.warning(f"{table.name}: {counted(unknown, 'entry', 'entries')} without a duration flag only their end.")
        return np.minimum(first, last - lengths), last
    return first, np.where(is_open, OPEN_END, np.maximum(first + lengths, last))


def _ends(table: RawTable, column: TimeColumn, start: _LogTimes, rows: np.ndarray, shares_date: bool) -> np.ndarray:
    end = _read_times(table, column, rows, start.zone)
    unreadable = rows & ~end.known & ~end.still_open
    if unreadable.any():
        raise column.unreadable(table, table.sample, int(unreadable.argmax()))
    overnight = shares_date & (end.times < start.times)
    # A log that holds "from the 3rd to the 3rd" counts its last days in.
    bare = rows & end.known & end.whole_day
    inclusive = (bare & (end.times <= start.times)).any()
    if bare.any():
        log.info(f"{table.name}: an end that is a bare date {'includes' if inclusive else 'excludes'} that day.")
    later_by = np.where(overnight | (bare & inclusive), DAY, 0)
    return np.where(end.known, end.instants(later_by, latest=True), OPEN_END)


def _durations(table: RawTable, column: int, options: EventOptions, rows: np.ndarray) -> np.ndarray:
    block, name = table.sample, table.names[column]
    unit_above = [row[column] for row in table.above if len(row) > column][-1:]
    unit_given = (options.duration or "").rpartition(":")[2]
    words = re.findall(r"[a-z]+", " ".join([name, *unit_above, unit_given]).lower())
    unit = next((word for word in reversed(words) if word in UNITS), "")
    minutes_first = "mm" in words and "ss" in words and "hh" not in words
    lengths = np.zeros(block.rows, dtype=np.int64)
    for row in np.flatnonzero(rows).tolist():
        cell = block.cell(row, column)
        length = _parse_length(cell, unit, minutes_first)
        if length is None:
            raise PuadError(
                f'{table.at(block, row, column)}: "{cell[:40]}" is not plainly a duration with a unit. '
                f'Write it without thousands groups, and name the unit, as in --event-duration "{name}:min".'
            )
        lengths[row] = length
    return lengths


def _parse_length(cell: str, unit: str, minutes_first: bool) -> int | None:
    if clock := re.fullmatch(r"(?:(\d+) days?,? )?(\d+):(\d\d)(?::(\d\d)(?:\.\d+)?)?", cell):
        sizes = (DAY, MINUTE, SECOND, 0) if minutes_first and not clock[4] else (DAY, HOUR, MINUTE, SECOND)
        return sum(int(part or 0) * size for part, size in zip(clock.groups(), sizes, strict=True))
    if fold(cell) in STILL_OPEN:
        return OPEN_END
    if re.match(r"[1-9]\d{0,2},\d{3}\b", cell):  # a thousands group, or a decimal comma
        return None
    return read_duration(cell.replace(",", ".") + (unit if cell[-1].isdigit() else ""))
