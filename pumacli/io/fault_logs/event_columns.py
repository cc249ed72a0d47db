"""The columns of a fault log that say when and where."""

import re
from dataclasses import dataclass, replace

from pumacli.core.clock.stamps import is_clock
from pumacli.core.errors import PuadError, listing
from pumacli.io import vocabulary
from pumacli.io.columns.time_columns import CLOCK, TimeColumn, find_time_columns, named_time_column
from pumacli.io.formats.raw_table import RawTable
from pumacli.io.options import EventOptions
from pumacli.io.vocabulary import BLANKS, fold, has_digit, one_of, plain

STILL_OPEN = {*BLANKS, "open", "ongoing", "active", "now", "present", "?", "offen", "tbd"}
_END_ITSELF = one_of("end( time| date)?|to|ende|bis")
_BACK_IN_SERVICE = re.compile(r"\b(re ?start|resum|back (in|on|up)|wiederanlauf|neustart)")
_STOP = re.compile(r"\bstop(ped)?\b")
_BEGINS_DOWNTIME = re.compile(r"\b(stop(ped)?|went)\b")


@dataclass(frozen=True)
class EventColumns:
    """The columns of a log that hold start, end, duration and machine.

    With `counts_back`, the one time in `start` is when a fault was over, and the duration lies before it.
    """

    start: TimeColumn
    end: TimeColumn | None
    duration: int | None
    entity: int | None
    counts_back: bool = False

    @property
    def times(self) -> list[TimeColumn]:
        return [self.start, self.end] if self.end else [self.start]

    @property
    def taken(self) -> set[int]:
        """The columns that say when and where."""
        times = (column for time in self.times for column in time.columns)
        return {column for column in (*times, self.duration, self.entity) if column is not None}

    def describe(self, table: RawTable) -> str:
        start = f'"{self.start.name(table)}"'
        if self.duration is not None:
            return f'{"until" if self.counts_back else "from"} {start} for "{table.names[self.duration]}"'
        return f'from {start} to "{self.end.name(table)}"' if self.end else f"at {start}, with no end"


def _role(table: RawTable, time: TimeColumn) -> str | None:
    """Returns "start", "end" or None, by the last such word in the column's name, as in "Stop start"."""
    name = plain(time.name(table))
    words = [(match.end(), "start") for match in vocabulary.START.finditer(name)]
    words += [(match.end(), "end") for match in vocabulary.END.finditer(name)]
    return max(words)[1] if words else None


def _starts_and_ends(
    table: RawTable, times: list[TimeColumn], options: EventOptions
) -> tuple[list[TimeColumn], list[TimeColumn]]:
    """Returns the candidates for start and for end. A log's only time is its start, whatever it is called."""
    roles = {time: _role(table, time) for time in times}
    ends = [time for time in times if roles[time] == "end"] if len(times) > 1 else []
    starts = [time for time in times if roles[time] == "start"] or [time for time in times if time not in ends]
    names = [plain(time.name(table)) for time in times]
    if len(times) == 2 and _STOP.search(names[0]) and _BACK_IN_SERVICE.search(names[1]):
        starts, ends = times[:1], times[1:]
    if options.start:
        chosen = named_time_column(table, options.start, "--event-start")
        # Downtime runs from a stop to the start that follows it.
        restarts = [time for time in starts if roles[time] == "start" and time.columns > chosen.columns]
        ends = restarts if ends == [chosen] else [time for time in ends if time != chosen]
        starts = [chosen]
    if options.end:
        ends = [named_time_column(table, options.end, "--event-end")]
        starts = [time for time in starts if time not in ends] or [time for time in times if time not in ends]
    if not ends and len(starts) == 2 and not table.header:
        starts, ends = starts[:1], starts[1:]
    return [time for time in starts if time not in ends], ends


def _end_without_start(table: RawTable, times: list[TimeColumn], options: EventOptions) -> TimeColumn | None:
    """Returns the time that a duration would lead up to, in a log that has no start."""
    if options.start:
        return None
    if options.end:
        chosen = named_time_column(table, options.end, "--event-end")
        return chosen if options.duration or times == [chosen] else None
    if len(times) != 1 or _role(table, times[0]) == "start":
        return None
    name = plain(times[0].name(table))
    return times[0] if "complet" in name or vocabulary.END.search(_BEGINS_DOWNTIME.sub("", name)) else None


def _with_own_date(table: RawTable, end: TimeColumn) -> TimeColumn:
    """Returns `end`, joined to the date column before it if that is named as an end and still blank."""
    # While every order is open, the end's dates are blank, and its clocks would pass for the start day's.
    before = end.columns[-1] - 1
    name = plain(table.names[before])
    is_blank_date = re.search("date|datum", name) and vocabulary.END.search(name) and not table.cells(before)
    return replace(end, columns=(before, end.columns[1])) if len(end.columns) == 2 and is_blank_date else end


def _on_date_of(start: TimeColumn, clock: int) -> TimeColumn:
    return TimeColumn((start.columns[0], clock), start.form, (" ", ""))


def _refuse_unclear_order(table: RawTable, start: TimeColumn, end: TimeColumn) -> None:
    """Raises if start and end are clocks on one date, and the end comes first without plainly being one."""
    # They make sense either way round, since an early end is taken for the next day's.
    first, second = (table.names[time.columns[-1]] for time in (end, start))
    is_reversed = end.columns[0] == start.columns[0] and end.columns[-1] < start.columns[-1]
    if is_reversed and not _END_ITSELF.match(plain(first)):
        raise PuadError(
            f'{table.name} has "{first}" before "{second}", so it is unclear which begins a fault. '
            f'Give --event-start "{first}" --event-end "{second}", or the other way round.'
        )


def find_event_columns(
    table: RawTable, options: EventOptions, entity: str | None, machines: tuple[str, ...]
) -> EventColumns:
    """Returns the log's columns by role. Raises if it has no start, or several times to choose from."""
    times = find_time_columns(table)
    if finish := _end_without_start(table, times, options):
        used = set(finish.columns)
        duration = _duration_column(table, options, used)
        if duration is not None:
            return EventColumns(finish, None, duration, _entity_column(table, entity, machines, used), counts_back=True)
    starts, ends = _starts_and_ends(table, times, options)
    if not starts:
        raise PuadError(
            f"{table.name} has no column of start times among {listing(table.names)}. Name it with --event-start."
        )
    used = {column for time in (*starts, *ends) for column in time.columns}
    duration = _duration_column(table, options, used) if options.duration or not ends else None
    if duration is not None:
        ends = []
    may_miss_end = not ends and duration is None and not options.start
    if len(starts) > 1 or len(ends) > 1 or (may_miss_end and len(times) > 1):
        raise PuadError(
            f"{table.name} has several time columns: {listing(time.name(table) for time in times)}. "
            "Choose with --event-start and --event-end."
        )
    end = _with_own_date(table, ends[0]) if ends else None
    if may_miss_end:
        end = _clock_or_empty_end(table, starts[0], used)
    elif end and end.form == CLOCK:
        end = _on_date_of(starts[0], end.columns[0])
    elif end and not (options.start or options.end):
        _refuse_unclear_order(table, starts[0], end)
    return EventColumns(starts[0], end, duration, _entity_column(table, entity, machines, used))


def _clock_or_empty_end(table: RawTable, start: TimeColumn, used: set[int]) -> TimeColumn | None:
    """Returns an end that holds only clocks, or nothing yet. Raises if an unused column looks like a time."""
    for column, name in enumerate(table.names):
        if column in used:
            continue
        cells = table.cells(column)
        filled = list(filter(has_digit, cells))
        words = set(map(fold, cells)) - set(map(fold, filled))
        if vocabulary.END.search(plain(name)) and all(map(is_clock, filled)) and words <= STILL_OPEN:
            return _on_date_of(start, column)
        has_clocks = any(re.match(r"\d+:\d\d", cell) for cell in filled)
        if has_clocks or (filled and _END_ITSELF.match(plain(name))):
            raise PuadError(
                f'{table.name}, column "{name}": cannot tell what "{filled[0][:40]}" is. Write starts and ends as '
                "dates with times, or choose columns with --event-start, --event-end and --event-duration."
            )
    return None


def _duration_column(table: RawTable, options: EventOptions, used: set[int]) -> int | None:
    if options.duration:
        name = options.duration if table.find(options.duration) is not None else options.duration.rpartition(":")[0]
        return table.need(name or options.duration, "--event-duration")
    columns = (c for c, name in enumerate(table.names) if c not in used and vocabulary.DURATION.search(plain(name)))
    return next((column for column in columns if table.cells(column)), None)


def _entity_column(table: RawTable, entity: str | None, machines: tuple[str, ...], used: set[int]) -> int | None:
    columns = range(len(table.names))
    if not table.header:
        filled = (column for column in columns if column not in used and table.cells(column))
        return next(filled, None) if entity else None
    named = [table.find(name) for name in (entity, "entity") if name]
    named += [column for column, name in enumerate(table.names) if vocabulary.MACHINE.match(plain(name))]
    # Scores do not say what the machine column was called, so it is known by its values.
    for column in columns:
        cells = set(table.cells(column))
        if cells and cells <= set(machines):
            named.append(column)
    return next((column for column in named if column is not None), None)
