"""Fault logs, as intervals on the clock of the readings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from pumacli.durations import DAY, HOUR, MINUTE, SECOND, UNITS, parse_duration, read_duration
from pumacli.errors import PuadError, counted
from pumacli.io.event_columns import STILL_OPEN, EventColumns, fault_rows, find_event_columns
from pumacli.io.formats import open_table
from pumacli.io.intervals import ALL_MACHINES, OPEN_END, Intervals
from pumacli.io.options import EventOptions, Habits, ReadOptions
from pumacli.io.raw_table import Block, RawTable
from pumacli.io.sources import Input, Source, open_sources
from pumacli.io.stamps import NO_TIME
from pumacli.io.time_columns import TimeColumn, stated_zone
from pumacli.io.time_formats import settle_form
from pumacli.io.vocabulary import fold
from pumacli.io.zones import instants_of
from pumacli.log import log

FAR_FUTURE = np.datetime64("2999", "us").astype(np.int64)


@dataclass(frozen=True)
class EventLog:
    """`entries` counts the rows read, those that a filter left out included."""

    name: str
    intervals: Intervals
    entries: int


@dataclass(frozen=True)
class Context:
    """What is known of the readings that a log speaks of. `entity` names their machine column, if they have one."""

    zone: str | None = None
    entity: str | None = None
    dayfirst: bool | None = None
    machines: tuple[str, ...] = ()


def read_events(inputs: Sequence[Input], context: Context, options: EventOptions | None = None) -> EventLog:
    with open_sources(inputs) as sources:
        logs = [_read_log(source, context, options or EventOptions()) for source in sources]
    parts = zip(*((one.intervals.start, one.intervals.end, one.intervals.entity) for one in logs), strict=True)
    intervals = Intervals(*map(np.concatenate, parts))
    if options and options.lead:
        intervals = replace(intervals, start=intervals.start - parse_duration(options.lead, "--lead"))
    return EventLog(", ".join(one.name for one in logs), intervals, sum(one.entries for one in logs))


def _read_log(source: Source, context: Context, options: EventOptions) -> EventLog:
    table = open_table(source, ReadOptions(), last_line="keep")
    blocks = list(table.blocks())
    if not any(any(block.row(row)) for block in blocks for row in range(block.rows)):
        nothing = np.zeros(0, dtype=np.int64)
        return EventLog(source.name, Intervals(nothing, nothing, nothing.astype(object)), 0)
    whole = {column: pa.concat_arrays([block.columns[column] for block in blocks]) for column in blocks[0].columns}
    block = table.sample = Block(whole, sum(block.rows for block in blocks), blocks[0].first_line)
    columns = _settled(table, find_event_columns(table, options, context.entity, context.machines), context)
    if table.header and list(map(fold, table.names[:2])) != ["start", "end"]:
        log.info(f"{table.name}: faults run {columns.describe(table)}.")
    rows = fault_rows(table, block, columns, options, fleet=bool(context.entity))
    entries = np.array([any(block.row(row)) for row in range(block.rows)])

    start = _LogTimes(table, block, columns.start, rows & entries, context.zone)
    if (undated := rows & entries & ~start.known).any():
        log.warning(
            f"{table.name}: skipped {counted(int(undated.sum()), 'row')} without a start, "
            f"first at {table.place} {block.first_line + undated.argmax()}."
        )
    rows &= start.known
    begins, ends = start.instants(), _ends(table, block, columns, options, start, rows)
    for row in np.flatnonzero(rows & (ends < begins))[:1]:
        raise PuadError(
            f"{table.at(block, row)}: the fault ends before it starts. Mend the row, "
            "or give --event-start and --event-end."
        )
    if still_open := int((rows & (ends == OPEN_END)).sum()):
        log.warning(
            f"{table.name}: {counted(still_open, 'entry', 'entries')} without an end taken to last through the data."
        )
    entity = np.full(block.rows, ALL_MACHINES, dtype=object)
    if context.entity and columns.entity is not None:
        words, which = block.words(columns.entity)
        entity = np.array(words, dtype=object)[which]
    elif context.entity:
        log.warning(f'{table.name} names no machines, so it applies to all. If it should not, add a column "entity".')
    intervals = Intervals(begins[rows], np.maximum(ends, begins + 1)[rows], entity[rows])
    return EventLog(source.name, intervals, int(entries.sum()))


def _settled(table: RawTable, columns: EventColumns, context: Context) -> EventColumns:
    """Start and end share one format, which either may show. Failing that, the log is read like the readings."""
    times, habits, problem = [time for time in (columns.start, columns.end) if time], Habits(), None
    for time in times:
        try:
            settle_form(table, time, ReadOptions(), habits)
        except PuadError as error:
            problem = error
    if problem and habits.dayfirst is None:
        if context.dayfirst is None:
            raise problem
        log.info(f"{table.name}: read its dates {'day' if context.dayfirst else 'month'} first, like the readings.")
    dayfirst = context.dayfirst if habits.dayfirst is None else habits.dayfirst
    start, *end = (settle_form(table, time, ReadOptions(dayfirst=dayfirst), habits) for time in times)
    return replace(columns, start=start, end=end[0] if end else None)


class _LogTimes:
    """One time column of a log. `whole_day` marks bare dates: midnight written out is an instant."""

    def __init__(self, table: RawTable, block: Block, time: TimeColumn, rows: np.ndarray, zone: str | None) -> None:
        stamps = time.parse(block)
        self.times, self.aware, self.known = stamps.times.copy(), stamps.aware, stamps.times != NO_TIME
        self.zone = stated_zone(table, time) or zone
        texts = [time.text(block, row) for row in range(block.rows)]
        for row in np.flatnonzero(rows & ~self.known).tolist():
            last_cell = fold(block.row(row)[time.columns[-1]])
            if any(map(str.isdigit, last_cell)) and re.match(r"\d|\w+ \d", texts[row]):
                raise time.unreadable(table, block, int(row))
        self.has_word = np.array(
            [fold(block.row(row)[time.columns[-1]]) not in STILL_OPEN for row in range(block.rows)]
        )
        never = self.times >= FAR_FUTURE  # how databases write "no end yet"
        self.known, self.has_word, rows = self.known & ~never, self.has_word & ~never, rows & ~never
        time.check_years(table, block, np.where(rows, self.times, NO_TIME))
        self.times[~self.known] = 0
        self.whole_day = (self.times % DAY == 0) & ~self.aware & np.array([":" not in text for text in texts])
        if time.form in ("excel", "compact"):
            self.whole_day &= self.whole_day[self.known].all()
        if zone is None and (self.aware.any() or self.zone):
            log.warning(
                f"{table.name} gives a zone, but the readings do not, so they are taken as UTC. If not, give --tz."
            )

    def instants(self, later_by: np.ndarray | int = 0, latest: bool = False) -> np.ndarray:
        """In a repeated hour a start is the earlier instant, and an end the later."""
        times = self.times + later_by
        return np.where(self.aware, times, instants_of(times, self.zone)[latest])


def _ends(
    table: RawTable, block: Block, columns: EventColumns, options: EventOptions, start: _LogTimes, rows: np.ndarray
) -> np.ndarray:
    if columns.duration is not None:
        lengths = _durations(table, block, columns.duration, options, rows)
        ends = np.where(lengths == OPEN_END, OPEN_END, start.instants() + np.where(lengths == OPEN_END, 0, lengths))
        # With a date alone, the fault was somewhere in that day.
        return np.where(start.whole_day, np.maximum(ends, start.instants(DAY)), ends)
    if columns.end is None:
        return start.instants(DAY * start.whole_day)
    end = _LogTimes(table, block, columns.end, rows, start.zone)
    for row in np.flatnonzero(rows & ~end.known & end.has_word)[:1]:
        raise columns.end.unreadable(table, block, int(row))
    overnight = (end.times < start.times) & (columns.end.columns[0] == columns.start.columns[0])
    # A log that holds "from the 3rd to the 3rd" counts its last days in.
    bare = rows & end.known & end.whole_day
    inclusive = (bare & (end.times <= start.times)).any()
    if bare.any():
        log.info(f"{table.name}: an end that is a bare date {'includes' if inclusive else 'excludes'} that day.")
    return np.where(end.known, end.instants(DAY * (overnight | (bare & inclusive)), latest=True), OPEN_END)


def _durations(table: RawTable, block: Block, column: int, options: EventOptions, rows: np.ndarray) -> np.ndarray:
    name = table.names[column]
    units_row = [row[column] for row in table.above if len(row) > column][-1:]
    words = re.findall(r"[a-z]+", " ".join([name, *units_row, (options.duration or "").rpartition(":")[2]]).lower())
    unit = next((word for word in reversed(words) if word in UNITS), "")
    lengths = np.zeros(block.rows, dtype=np.int64)
    for row in np.flatnonzero(rows).tolist():
        cell = block.row(row)[column]
        if (length := _length(cell, unit, "mm" in words and "ss" in words and "hh" not in words)) is None:
            raise PuadError(
                f'{table.at(block, row, column)}: "{cell[:40]}" is not plainly a duration with a unit. '
                f'Write it without thousands groups, and name the unit, as in --event-duration "{name}:min".'
            )
        lengths[row] = length
    return lengths


def _length(cell: str, unit: str, minutes_first: bool) -> int | None:
    if clock := re.fullmatch(r"(?:(\d+) days?,? )?(\d+):(\d\d)(?::(\d\d)(?:\.\d+)?)?", cell):
        sizes = (DAY, MINUTE, SECOND, 0) if minutes_first and not clock[4] else (DAY, HOUR, MINUTE, SECOND)
        return sum(int(part or 0) * size for part, size in zip(clock.groups(), sizes, strict=True))
    if fold(cell) in STILL_OPEN:
        return OPEN_END
    if re.match(r"[1-9]\d{0,2},\d{3}\b", cell):
        return None
    return read_duration(cell.replace(",", ".") + (unit if cell[-1].isdigit() else ""))
