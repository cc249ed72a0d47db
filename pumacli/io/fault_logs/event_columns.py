"""The columns of a fault log: which give the times, and which show that some rows are no faults."""

import re
from dataclasses import dataclass

import numpy as np

from pumacli.clock.stamps import is_clock
from pumacli.errors import PuadError, UsageError, listing
from pumacli.io import vocabulary
from pumacli.io.columns.time_columns import CLOCK, TimeColumn, find_time_columns, named_time_column
from pumacli.io.formats.raw_table import Block, RawTable
from pumacli.io.options import EventOptions
from pumacli.io.vocabulary import BLANKS, YES_OR_NO, fold, has_digit, one_of, plain
from pumacli.log import log

STILL_OPEN = {*BLANKS, "open", "ongoing", "active", "now", "present", "?", "offen", "tbd"}
_END_ITSELF = one_of("end( time| date)?|to|ende|bis")
_BACK_IN_SERVICE = re.compile(r"\b(re ?start|resum|back (in|on|up)|wiederanlauf|neustart)")
_STOP = re.compile(r"\bstop(ped)?\b")
_VERDICT = one_of("(is )?(fault|faulty|failure|confirmed|anomaly|label|flag|flagged|truth)")
_SAYS_FAULT = one_of("(is )?(fault|faulty|failure|anomaly)")  # "confirmed: no" only means that nobody has looked
_PLAINLY_AN_ANSWER = re.compile(r"(no|nein|false)$|yes\b")  # "no flow" is a fault
_CATEGORY = re.compile(r"status|state|type|typ\b|art\b|class|category|kind|severity|level")
_NO_FAULT = one_of(
    "info(rmation(al)?)?|ok|normal|run(ning)?|healthy|production|full performance|pm|planned.*|scheduled.*|preventive.*"
    "|routine.*|inspection|(self )?test|can|cancell?ed|rejected|duplicate|false alarm|geplant|storniert|wartung"
)
_TRANSITION = re.compile(r"state|event|transition|action|status|zustand|type|active")
_TRANSITION_WORDS = one_of(
    r"\d|(in)?active|clear(ed)?|ack(nowledged)?|came|went|on|off|rtn|start(ed)?|end(ed)?|raised|set|reset|true|false"
    "|(ge)?komm(t|en)|geht|gegangen|quittiert|alarm|normal|in|out"
)


@dataclass(frozen=True)
class EventColumns:
    start: TimeColumn
    end: TimeColumn | None
    duration: int | None
    entity: int | None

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
            return f'from {start} for "{table.names[self.duration]}"'
        return f'from {start} to "{self.end.name(table)}"' if self.end else f"at {start}, with no end"


def _role(table: RawTable, time: TimeColumn) -> str | None:
    """The last telling word of its name decides, as in "Stop start"."""
    name = plain(time.name(table))
    words = [(match.end(), "start") for match in vocabulary.START.finditer(name)]
    words += [(match.end(), "end") for match in vocabulary.END.finditer(name)]
    return max(words)[1] if words else None


def _starts_and_ends(
    table: RawTable, times: list[TimeColumn], options: EventOptions
) -> tuple[list[TimeColumn], list[TimeColumn]]:
    """The candidates for each. A log's only time is its start, whatever it is called."""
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


def _on_date_of(start: TimeColumn, clock: int) -> TimeColumn:
    return TimeColumn((start.columns[0], clock), start.form, (" ", ""))


def _refuse_unclear_order(table: RawTable, start: TimeColumn, end: TimeColumn) -> None:
    """Two clocks on one date make sense either way round, since an early end is taken for the next day's."""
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
    times = find_time_columns(table)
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
    end = ends[0] if ends else None
    if may_miss_end:
        end = _other_end(table, starts[0], used)
    elif end and end.form == CLOCK:
        end = _on_date_of(starts[0], end.columns[0])
    elif end and not (options.start or options.end):
        _refuse_unclear_order(table, starts[0], end)
    return EventColumns(starts[0], end, duration, _entity_column(table, entity, machines, used))


def _other_end(table: RawTable, start: TimeColumn, used: set[int]) -> TimeColumn | None:
    """An end that holds only clocks, or nothing yet. No other column that looks like a time may go unread."""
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
    named += [column for column in columns if (cells := set(table.cells(column))) and cells <= set(machines)]
    return next((column for column in named if column is not None), None)


def _conditions(table: RawTable, options: EventOptions) -> list[tuple[int, bool, set[str]]]:
    """For each --where: its column, whether the values are wanted or unwanted, and the values."""
    conditions = []
    for condition in options.where:
        if not (match := re.fullmatch(r"(.+?)(!=|==?)(.*)", condition)):
            raise UsageError(f'--where "{condition}" is not a condition. Write it like Status=Stop or Status!=CAN.')
        allowed = {fold(value) for value in [match[3], *match[3].split(",")]}
        conditions.append((table.need(match[1].strip(), "--where"), match[2] != "!=", allowed))
    return conditions


def _folded(block: Block, column: int) -> np.ndarray:
    words, which = block.words(column)
    return np.array([fold(word) for word in words], dtype=object)[which]


def _answer(cell: str) -> float | None:
    """1 for yes and 0 for no, also as pandas writes those."""
    return YES_OR_NO.get(cell.removesuffix(".0"))


def is_our_sheet(table: RawTable) -> bool:
    """Whether it began as a list of alerts or of questions, whose words are then ours and not a person's."""
    names = [name for name in map(fold, table.names) if name != "entity"]
    return "peak_prob" in names or names[:4] == ["start", "end", "reason", "fault"]


def has_answer_columns(table: RawTable) -> bool:
    return all(table.find(name) is not None for name in ("start", "end", "fault"))


def _is_verdict(table: RawTable, column: int, values: set[str]) -> bool:
    """A column of yes and no. In a sheet of ours, it counts even before it is filled in."""
    if not _VERDICT.match(plain(table.names[column])):
        return False
    is_review = is_our_sheet(table)
    odd = sorted(value for value in values - {"?"} if _answer(value) is None)
    # A column of this name may also describe each fault, in words or by a code.
    if odd and (is_review or any(map(_PLAINLY_AN_ANSWER.match, values))):
        raise PuadError(
            f'{table.name} has "{odd[0][:40]}" among the answers in its column "{table.names[column]}". '
            "Write yes, no or nothing there, and remarks in a column of their own; or give --all-events."
        )
    return not odd and (bool(values) or is_review)


def wanted_rows(table: RawTable, block: Block, options: EventOptions) -> np.ndarray:
    """A mask of those that pass the user's filter."""
    rows = np.ones(block.rows, dtype=bool)
    for column, wanted, allowed in _conditions(table, options):
        rows &= np.isin(_folded(block, column), list(allowed)) == wanted
        if not rows.any():
            found = listing(sorted(set(table.cells(column))))
            raise PuadError(f'--where leaves no row of {table.name}: its column "{table.names[column]}" holds {found}.')
    return rows


def fault_rows(
    table: RawTable, block: Block, rows: np.ndarray, columns: EventColumns, options: EventOptions, fleet: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """Masks of the faults among `rows`, and of those marked as none, if it has such a column.

    A log that plainly needs one more filter is refused.
    """
    if options.all_rows:
        return rows, None
    cells, conditions = [_folded(block, column) for column in block.columns], _conditions(table, options)
    dismissed = None
    judged = {column for column, _, _ in conditions} | {column for time in columns.times for column in time.columns}
    dated = np.array([has_digit(cell) for cell in cells[columns.start.columns[0]]], dtype=bool)
    for column in sorted(set(block.columns) - judged):
        values = set(cells[column][rows & dated]) - BLANKS
        if _is_verdict(table, column, values):
            name = table.names[column]
            answers = np.array(list(map(_answer, cells[column])))
            confirmed = answers == 1
            took = f'took the rows marked yes in "{name}", {(rows & confirmed).sum()} of {rows.sum()}'
            if _SAYS_FAULT.match(plain(name)):
                dismissed = rows & (answers == 0)
            if not options.lists_healthy_time:
                log.info(f"{table.name}: {took}.")
            rows = rows & confirmed
        elif len(values) > 1:
            _refuse_mixed_rows(table, column, values, columns, fleet, options.any_kind)
    return rows, dismissed


def _refuse_mixed_rows(
    table: RawTable, column: int, values: set[str], columns: EventColumns, fleet: bool, any_kind: bool
) -> None:
    name = table.names[column]
    shown = listing(sorted(set(table.cells(column))), 4)
    remedy = f'Keep the faults with --where "{name}=...", or take every row with --all-events.'
    instants = columns.end is None and columns.duration is None
    if instants and _TRANSITION.search(plain(name)) and all(map(_TRANSITION_WORDS.match, values)):
        raise PuadError(
            f'{table.name} is an alarm journal, with a row for each change of "{name}" and no end column. '
            "puad does not pair such rows: export start and end, "
            f'or flag the instants of one state with --where "{name}=...".'
        )
    if column == columns.entity and not fleet:
        raise PuadError(
            f'{table.name} covers several machines ("{name}": {shown}), but the readings are taken as one\'s. '
            f"If they have a column of machines, name it with --entity. Else {remedy[0].lower()}{remedy[1:]}"
        )
    harmless = [value for value in values if _NO_FAULT.match(value)]
    if _CATEGORY.search(plain(name)) and 0 < len(harmless) < len(values) and not any_kind:
        raise PuadError(f'{table.name} holds rows that seem to be no faults ("{name}": {shown}). {remedy}')
