"""Which columns of a table hold times, alone or joined."""

import re
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pumacli.core.clock import stamps
from pumacli.core.clock.stamps import NO_TIME, Stamps, is_clock, is_compact, match_stamp, parse_stamps
from pumacli.core.clock.zones import mentions_zone, offset_named, zone_in
from pumacli.core.errors import PuadError
from pumacli.core.log import log
from pumacli.io import limits, vocabulary
from pumacli.io.formats.raw_table import Block, RawTable, skip_damaged
from pumacli.io.vocabulary import has_digit, plain

CLOCK, TEXT, TYPED = "clock", "text", "typed"
# From 1970 or 1980 to about 2100. The ranges do not overlap, so a number's size tells its form.
NUMERIC_RANGES = {
    "excel": (stamps.EXCEL_1970, 80_000),
    "s": (3e8, 4.2e9),
    "ms": (3e11, 4.2e12),
    "us": (3e14, 4.2e15),
    "ns": (3e17, 4.2e18),
}
UNNAMED = "column"
DATE_PARTS = ("year|jahr|yyyy", "month|monat", "day|tag")
ORDINAL_PARTS = (DATE_PARTS[0], "doy|day of (the )?year|julian( day)?|[jy] ?day")
CLOCK_PARTS = ("hours?|stunde|hr", "minutes?|min", "seconds?|sec|sekunde")
_MIDNIGHT = re.compile(r"(?i)[ T](00?:00(:00(\.0+)?)?|12:00(:00)? ?AM)$")
_DAY_ZERO = r"^(?:1899-12-3[01]|1900-01-01|1970-01-01|12/30/1899|30.12.1899)[ T]"
_DAY_END = r"^(1900-01-01|1904-01-02)( 00:00:00)?$", "24:00:00"  # day 1 of a workbook, in a column of clocks
_UNUSUAL_CLOCK = re.compile(rf"(?!0\.\d{{3}})\d\d?[.h]\d\d(\.\d\d)?|\d{{1,4}}|\d{{6}}|{_DAY_ZERO}\d.*")
_SPEAKS_OF_ZONE = re.compile(r"(?i)zone|\btz\b|times? (are|in)\b")
FORM_NAMES = {"ymd": "year first", "dmy": "day first", "mdy": "month first", "excel": "Excel serial", TYPED: "typed"}
FORM_NAMES |= {"excel1904": "Excel serial from 1904"}
FORM_NAMES |= {unit: f"epoch {unit}" for unit in stamps.EPOCH_UNITS}
EARLIEST, LATEST = (np.datetime64(str(year), "us").astype(np.int64) for year in limits.YEARS)

Columns = tuple[int, ...]


@dataclass(frozen=True)
class TimeColumn:
    """One column of times, or several that are joined, each followed by one of the `separators`.

    `form` is TEXT until the order of day and month is settled. With `is_ordinal`, the first two columns are the year
    and its day. The last is padded to `digits`. `zone` says what abbreviations like CST mean.
    """

    columns: Columns
    form: str
    separators: tuple[str, ...] = ()
    is_ordinal: bool = False
    digits: int = 2
    zone: str | None = None

    @property
    def is_numeric(self) -> bool:
        return self.form in NUMERIC_RANGES or self.form in stamps.SERIAL_DAYS

    def name(self, table: RawTable) -> str:
        return " + ".join(table.names[column] for column in self.columns)

    def cells(self, block: Block) -> Any:
        """Returns each row's time, with its parts joined, as an Arrow array."""
        if len(self.columns) == 1:
            return block.columns[self.columns[0]]
        first, *rest = (block.text(column) for column in self.columns)
        if self.is_ordinal:
            first = stamps.ordinal_dates(first, rest.pop(0))
        # A date may come with a midnight, and a clock with the day on which its program began to count.
        parts = [pc.replace_substring_regex(first, r"[ T]\d\d?:\d\d.*$", "")]
        for part in rest:
            part = pc.replace_substring_regex(part, *_DAY_END)
            part = pc.replace_substring_regex(part, _DAY_ZERO, "")
            parts.append(pc.utf8_lpad(part, 2, "0"))
        parts[-1] = pc.utf8_lpad(parts[-1], self.digits, "0")
        pieces = chain.from_iterable(zip(parts, self.separators, strict=True))
        joined = pc.binary_join_element_wise(*pieces, "")
        return pc.if_else(pc.equal(rest[-1], ""), "", joined) if rest else joined

    def text(self, block: Block, row: int) -> str:
        return " ".join(filter(None, (block.cell(row, column) for column in self.columns)))

    def parse(self, block: Block) -> Stamps:
        return parse_stamps(self.cells(block), self.form, self.zone)

    def has_offsets(self, table: RawTable) -> bool:
        """Whether any time in the table's sample comes with an offset or a zone."""
        return bool(self.parse(table.sample).aware.any())

    def unreadable(self, table: RawTable, block: Block, row: int) -> PuadError:
        """Returns the error for a row whose time cannot be parsed."""
        where, text = table.at(block, row, self.columns[0]), self.text(block, row)[:60]
        if len(self.columns) > 1 and not block.cell(row, self.columns[0]):
            return PuadError(f'{where}: the cell is empty, so "{text}" has no date. Fill it in.')
        stamp = match_stamp(text)
        if stamp and stamp["zone"] and offset_named(stamp["zone"], self.zone) is None:
            return PuadError(f'{where}: "{stamp["zone"]}" names no one zone. Give the zone that uses it with --tz.')
        return PuadError(
            f'{where}: "{text}" is not a time in this column\'s format ({FORM_NAMES.get(self.form, self.form)}). '
            f"Mend the cell{_time_format_hint(table)}."
        )

    def outside_years(self, table: RawTable, block: Block, times: np.ndarray) -> np.ndarray:
        """Returns a mask of the rows whose year is out of bounds. Raises for them, unless the table is a feed."""
        outside = (times != NO_TIME) & ((times < EARLIEST) | (times >= LATEST))
        for count, row in enumerate(np.flatnonzero(outside).tolist(), 1):
            problem = (
                f'{table.at(block, row, self.columns[0])}: "{self.text(block, row)}" lies outside the years '
                f"{limits.YEARS[0]} to {limits.YEARS[1] - 1}. Mend or remove the row{_time_format_hint(table)}."
            )
            skip_damaged(PuadError(problem), count, table.is_feed)
        return outside


def _time_format_hint(table: RawTable) -> str:
    return ", or give --time-format" if table.takes_time_format else ""


def _numeric_form(cells: list[str], name: str, is_first: bool) -> str | None:
    """Returns the form of numbers that are times, or None. The name must suggest times, or be missing."""
    if not (name == UNNAMED or vocabulary.TIME_HINT.search(name) or (is_first and vocabulary.TIME.match(name))):
        return None
    if sum(map(is_compact, cells)) > 0.9 * len(cells):
        return "compact"
    try:
        numbers = [float(cell.replace(",", ".")) for cell in cells if cell[0].isdigit()]
    except ValueError:
        return None
    middle = np.median(numbers) if len(numbers) > len(cells) / 2 else 0
    form = next((form for form, (low, high) in NUMERIC_RANGES.items() if low < middle < high), None)
    # Whole numbers near 45,000 are more often elapsed seconds, or a runtime meter, than days.
    if form == "excel" and not re.search("date|datum|start|end", name):
        is_fractional = any(number % 1 for number in numbers)
        return form if is_fractional and (vocabulary.TIME.match(name) or (name == UNNAMED and is_first)) else None
    return form


def form_of(table: RawTable, column: int, named: bool = False) -> str | None:
    """Returns the form of the column's times, or None if it holds none. `named` says that the user chose it."""
    kind = table.sample.columns[column].type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return TYPED
    name = "date" if named else re.sub(r"^(column|unnamed) \d+$", UNNAMED, plain(table.names[column]))
    if not table.is_text(column) and name != UNNAMED and not vocabulary.TIME_HINT.search(name):
        return None
    cells = [cell for cell in table.cells(column, 60) if cell.casefold() not in vocabulary.BLANKS]
    digits = list(filter(has_digit, cells))
    if not digits or len(digits) < 0.3 * len(cells):  # a log's ends may mostly be words like "open"
        return None
    for form, fits in ((TEXT, match_stamp), (CLOCK, is_clock)):
        if sum(bool(fits(cell)) for cell in digits) > len(digits) / 2:
            return form
    return _numeric_form(digits, name, is_first=column == 0)


def _has_no_clock(table: RawTable, column: int) -> bool:
    return all(not re.search(r"\d:\d", _MIDNIGHT.sub("", cell)) for cell in table.cells(column))


def _is_unusual_clock(table: RawTable, column: int) -> bool:
    """Whether the column is named as a time of day, and holds cells like 1000, 10.05 or 1899-12-30 10:00."""
    if not vocabulary.CLOCK.match(plain(table.names[column])):
        return False
    cells = table.cells(column)
    is_telling = _is_hhmm(table, column) or any(len(cell) > 2 for cell in cells)
    return is_telling and all(map(_UNUSUAL_CLOCK.fullmatch, cells))


def _is_hhmm(table: RawTable, column: int) -> bool:
    """Whether the column holds hours and minutes as one number, so that 30 is half past midnight."""
    cells = table.cells(column)
    lengths = {len(cell) for cell in cells} if all(map(str.isdigit, cells)) else {0}
    return plain(table.names[column]) == "hhmm" or max(lengths, default=0) in (3, 4)


def _is_duration(table: RawTable, column: int) -> bool:
    name = plain(table.names[column])
    return bool(vocabulary.DURATION.search(name) and not (vocabulary.START.search(name) or vocabulary.END.search(name)))


def _named_parts(table: RawTable, patterns: tuple[str, ...]) -> Columns:
    """Returns the column that each pattern names, up to the first pattern that names none."""
    parts = []
    for pattern in patterns:
        column = next((c for c, name in enumerate(table.names) if re.fullmatch(pattern, plain(name))), None)
        if column is None:
            break
        parts.append(column)
    return tuple(parts)


def _is_bare_hour(table: RawTable, clock: Columns) -> bool:
    return len(clock) == 1 and max(map(len, table.cells(clock[0])), default=0) in (1, 2)


def _is_am_or_pm(table: RawTable, column: int) -> bool:
    words = {cell.upper() for cell in table.cells(column)}
    return bool(words) and words <= {"AM", "PM"}


def _joined(table: RawTable, date: Columns, clock: Columns, form: str = TEXT) -> TimeColumn:
    """Returns the time that a date and a clock make together.

    `date` is one column, year and day, or three. `clock` is a clock, or hour, minute and second.
    """
    joined = TimeColumn((*date, *clock), form, is_ordinal=len(date) == 2)
    within_date = ("-", "-") if len(date) == 3 else ()
    if not clock:
        return replace(joined, separators=(*within_date, ""))
    is_hhmm = len(clock) == 1 and _is_hhmm(table, clock[0])
    within_clock = (":",) * (len(clock) - 1)
    after_clock = ":00" if _is_bare_hour(table, clock) and not is_hhmm else ""
    separators = (*within_date, " ", *within_clock, after_clock)
    following = clock[-1] + 1
    if following < len(table.names) and _is_am_or_pm(table, following):
        return replace(joined, columns=(*joined.columns, following), separators=(*separators, ""))
    return replace(joined, separators=separators, digits=4 if is_hhmm else 2)


def _bare_dates(table: RawTable, forms: dict[int, str], unusual_clocks: set[int]) -> list[Columns]:
    """Returns the columns of dates without a time of day, or else the columns named year, month and day."""
    dates: list[Columns] = [
        (column,)
        for column, form in forms.items()
        if form in (TEXT, TYPED, "compact") and column not in unusual_clocks and _has_no_clock(table, column)
    ]
    if dates:
        return dates
    parts = _named_parts(table, DATE_PARTS)
    ordinal = _named_parts(table, ORDINAL_PARTS)
    if len(parts) < 3 and len(ordinal) == 2:
        return [ordinal]
    is_date = len(parts) == 3 or (len(parts) == 1 and parts[0] in forms)
    return [parts] if is_date else []


def _clocks(table: RawTable, forms: dict[int, str], unusual_clocks: set[int]) -> list[Columns]:
    """Returns the columns of times of day, or else the columns named hour, minute and second."""
    columns = unusual_clocks | {column for column, form in forms.items() if form == CLOCK}
    clocks: list[Columns] = [(column,) for column in sorted(columns) if not _is_duration(table, column)]
    if clocks or len(forms) > 1:
        return clocks
    parts = _named_parts(table, CLOCK_PARTS)
    if not parts:
        return []
    holds_hours = all(cell.isdigit() and int(cell) <= 24 for cell in table.cells(parts[0]))
    is_counted = len(parts) == 1 and plain(table.names[parts[0]]) == "hours"
    return [parts] if holds_hours and not is_counted else []


def _joined_times(table: RawTable, forms: dict[int, str]) -> list[TimeColumn]:
    """Returns each clock, joined to the nearest bare date before it, or else after it."""
    unusual_clocks = {column for column in range(len(table.names)) if _is_unusual_clock(table, column)}
    dates = _bare_dates(table, forms, unusual_clocks)
    if not dates:
        return []
    clocks = _clocks(table, forms, unusual_clocks)
    if not clocks and not forms:  # year, month and day are all the time there is
        return [_joined(table, dates[0], ())]
    times = []
    for clock in clocks:
        date = max((date for date in dates if date[0] < clock[0]), default=dates[0])
        form = "compact" if forms.get(date[0]) == "compact" else TEXT
        times.append(_joined(table, date, clock, form))
    return times


def find_time_columns(table: RawTable) -> list[TimeColumn]:
    """Returns the table's time columns, from left to right. A clock counts only together with a date."""
    all_forms = (form_of(table, column) for column in range(len(table.names)))
    forms = {column: form for column, form in enumerate(all_forms) if form}
    joined = _joined_times(table, forms)
    used = {column for time in joined for column in time.columns}
    alone = [TimeColumn((column,), form) for column, form in forms.items() if form != CLOCK and column not in used]
    return sorted(joined + alone, key=lambda time: time.columns)


def name_parts(table: RawTable, name: str) -> list[str]:
    """Returns the column names in `name`: one, or several with commas between, or plus signs as in messages."""
    if table.find(name) is not None:
        return [name]
    return [part.strip() for part in name.split(" + " if " + " in name else ",")]


def named_time_column(table: RawTable, name: str, flag: str) -> TimeColumn:
    """Returns the time column that the user named with the option `flag`."""
    columns = tuple(table.need(part, flag) for part in name_parts(table, name))

    def is_meant(time: TimeColumn) -> bool:
        return columns == time.columns or (len(columns) == 1 and columns[0] in time.columns)

    found = list(filter(is_meant, find_time_columns(table)))
    if len(found) == 1:
        return found[0]
    if len(columns) > 1:
        date_parts = 3 if len(columns) > 2 and form_of(table, columns[0]) is None else 1
        date_parts = 2 if columns[:2] == _named_parts(table, ORDINAL_PARTS) else date_parts
        return _joined(table, columns[:date_parts], columns[date_parts:])
    return TimeColumn(columns, form_of(table, columns[0], named=True) or TEXT)


def _texts_on_zone(table: RawTable, time: TimeColumn) -> list[str]:
    """Returns the texts that may state a zone: the column's name, its unit, and lines above the table on time."""
    column = time.columns[-1]
    units = [row[column] for row in table.above if len(row) == len(table.names) > 2]
    remarks = filter(_SPEAKS_OF_ZONE.search, map(" ".join, table.above))
    name = time.name(table)
    return [name if "/" in name else re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", name), *units, *remarks]


def stated_zone(table: RawTable, time: TimeColumn) -> str | None:
    return next(filter(None, map(zone_in, _texts_on_zone(table, time))), None)


def warn_of_unclear_zone(table: RawTable, time: TimeColumn) -> None:
    text = next(filter(mentions_zone, _texts_on_zone(table, time)), None)
    if text and not stated_zone(table, time) and not time.has_offsets(table):
        log.warning(f'{table.name}: cannot tell the zone from "{text[:60]}", so times stand as they are. Give --tz.')
