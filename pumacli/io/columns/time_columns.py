"""Which columns of a table hold times, alone or joined."""

import re
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pumacli.clock import stamps
from pumacli.clock.stamps import NO_TIME, Stamps, is_clock, is_compact, match_stamp, parse_stamps
from pumacli.clock.zones import zone_in
from pumacli.errors import PuadError
from pumacli.io import limits, vocabulary
from pumacli.io.formats.raw_table import Block, RawTable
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
CLOCK_PARTS = ("hours?|stunde|hr", "minutes?|min", "seconds?|sec|sekunde")
_MIDNIGHT = re.compile(r"(?i)[ T](00?:00(:00(\.0+)?)?|12:00(:00)? ?AM)$")
_DAY_ZERO = r"^(?:1899-12-3[01]|1900-01-01|1970-01-01|12/30/1899|30.12.1899)[ T]"
_UNUSUAL_CLOCK = re.compile(rf"(?!0\.\d{{3}})\d\d?[.h]\d\d(\.\d\d)?|\d{{3,4}}|\d{{6}}|{_DAY_ZERO}\d.*")
_SPEAKS_OF_ZONE = re.compile(r"(?i)zone|\btz\b|times? (are|in)\b")
FORM_NAMES = {"ymd": "year first", "dmy": "day first", "mdy": "month first", "excel": "Excel serial", TYPED: "typed"}
FORM_NAMES |= {unit: f"epoch {unit}" for unit in stamps.EPOCH_UNITS}
EARLIEST, LATEST = (np.datetime64(str(year), "us").astype(np.int64) for year in limits.YEARS)

Columns = tuple[int, ...]


@dataclass(frozen=True)
class TimeColumn:
    """One column, or several that are joined, each followed by its `glue`.

    `form` is TEXT until the order of day and month is settled.
    """

    columns: Columns
    form: str
    glue: tuple[str, ...] = ()

    @property
    def is_numeric(self) -> bool:
        return self.form in NUMERIC_RANGES

    def name(self, table: RawTable) -> str:
        return " + ".join(table.names[column] for column in self.columns)

    def cells(self, block: Block) -> Any:
        if len(self.columns) == 1:
            return block.columns[self.columns[0]]
        first, *rest = (block.text(column) for column in self.columns)
        # A date may come with a midnight, and a clock with the day on which its program began to count.
        parts = [pc.replace_substring_regex(first, r"[ T]\d\d?:\d\d.*$", "")]
        parts += [pc.utf8_lpad(pc.replace_substring_regex(part, _DAY_ZERO, ""), 2, "0") for part in rest]
        pieces = chain.from_iterable(zip(parts, self.glue, strict=True))
        joined = pc.binary_join_element_wise(*pieces, "")
        return pc.if_else(pc.equal(rest[-1], ""), "", joined)

    def text(self, block: Block, row: int) -> str:
        return " ".join(filter(None, (block.row(row)[column] for column in self.columns)))

    def parse(self, block: Block) -> Stamps:
        return parse_stamps(self.cells(block), self.form)

    def unreadable(self, table: RawTable, block: Block, row: int) -> PuadError:
        where, text = table.at(block, row, self.columns[0]), self.text(block, row)[:60]
        if len(self.columns) > 1 and not block.row(row)[self.columns[0]]:
            return PuadError(f'{where}: the cell is empty, so "{text}" has no date. Fill it in.')
        return PuadError(
            f'{where}: "{text}" is not a time in this column\'s format ({FORM_NAMES.get(self.form, self.form)}). '
            f"Mend the cell{_or_by_flag(table)}."
        )

    def check_years(self, table: RawTable, block: Block, times: np.ndarray) -> None:
        outside = (times != NO_TIME) & ((times < EARLIEST) | (times >= LATEST))
        if outside.any():
            row = int(outside.argmax())
            raise PuadError(
                f'{table.at(block, row, self.columns[0])}: "{self.text(block, row)}" lies outside the years '
                f"{limits.YEARS[0]} to {limits.YEARS[1] - 1}. Mend or remove the row{_or_by_flag(table)}."
            )


def _or_by_flag(table: RawTable) -> str:
    return ", or give --time-format" if table.takes_time_format else ""


def _numeric_form(cells: list[str], name: str, leads: bool) -> str | None:
    """Numbers count as times only with a name that says so, or in a column that has no name."""
    if not (name == UNNAMED or vocabulary.TIME_HINT.search(name) or (leads and vocabulary.TIME.match(name))):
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
        return form if is_fractional and (vocabulary.TIME.match(name) or (name == UNNAMED and leads)) else None
    return form


def form_of(table: RawTable, column: int, named: bool = False) -> str | None:
    """How the column would be read as times; None if it holds none. `named` says that the user chose it."""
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
    return _numeric_form(digits, name, leads=column == 0)


def _has_no_clock(table: RawTable, column: int) -> bool:
    return all(not re.search(r"\d:\d", _MIDNIGHT.sub("", cell)) for cell in table.cells(column))


def _is_unusual_clock(table: RawTable, column: int) -> bool:
    """Like 1000, 10.05 or 1899-12-30 10:00, in a column whose name says that it is the time of day."""
    if not vocabulary.CLOCK.match(plain(table.names[column])):
        return False
    cells = table.cells(column)
    return bool(cells) and all(map(_UNUSUAL_CLOCK.fullmatch, cells))


def _is_length(table: RawTable, column: int) -> bool:
    name = plain(table.names[column])
    return bool(vocabulary.DURATION.search(name) and not (vocabulary.START.search(name) or vocabulary.END.search(name)))


def _named_parts(table: RawTable, patterns: tuple[str, ...]) -> Columns:
    """The column that each pattern names, up to the first pattern that names none."""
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
    """`date` is one column or three. `clock` is a clock, or hour, minute and second, and AM or PM may follow it."""
    within_date = ("-",) * (len(date) - 1)
    if not clock:
        return TimeColumn(date, form, (*within_date, ""))
    within_clock = (":",) * (len(clock) - 1)
    after_clock = ":00" if _is_bare_hour(table, clock) else ""
    glue = (*within_date, " ", *within_clock, after_clock)
    following = clock[-1] + 1
    if following < len(table.names) and _is_am_or_pm(table, following):
        return TimeColumn((*date, *clock, following), form, (*glue, ""))
    return TimeColumn((*date, *clock), form, glue)


def _bare_dates(table: RawTable, forms: dict[int, str], unusual_clocks: set[int]) -> list[Columns]:
    """The columns of dates without a time of day, or else the columns named year, month and day."""
    dates: list[Columns] = [
        (column,)
        for column, form in forms.items()
        if form in (TEXT, TYPED, "compact") and column not in unusual_clocks and _has_no_clock(table, column)
    ]
    if dates:
        return dates
    parts = _named_parts(table, DATE_PARTS)
    is_date = len(parts) == 3 or (len(parts) == 1 and parts[0] in forms)
    return [parts] if is_date else []


def _clocks(table: RawTable, forms: dict[int, str], unusual_clocks: set[int]) -> list[Columns]:
    """The columns of times of day, or else the columns named hour, minute and second."""
    columns = unusual_clocks | {column for column, form in forms.items() if form == CLOCK}
    clocks: list[Columns] = [(column,) for column in sorted(columns) if not _is_length(table, column)]
    if clocks or len(forms) > 1:
        return clocks
    parts = _named_parts(table, CLOCK_PARTS)
    if not parts:
        return []
    holds_hours = all(cell.isdigit() and int(cell) <= 24 for cell in table.cells(parts[0]))
    is_counted = len(parts) == 1 and plain(table.names[parts[0]]) == "hours"
    return [parts] if holds_hours and not is_counted else []


def _joined_times(table: RawTable, forms: dict[int, str]) -> list[TimeColumn]:
    """Each clock is joined to the nearest bare date before it, or else after it."""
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
    """From left to right. A clock counts only together with a date."""
    forms = {column: form for column in range(len(table.names)) if (form := form_of(table, column))}
    joined = _joined_times(table, forms)
    used = {column for time in joined for column in time.columns}
    alone = [TimeColumn((column,), form) for column, form in forms.items() if form != CLOCK and column not in used]
    return sorted(joined + alone, key=lambda time: time.columns)


def named_time_column(table: RawTable, name: str, flag: str) -> TimeColumn:
    """`name` is one column, or several with commas between."""
    parts = [name] if table.find(name) is not None else [part.strip() for part in name.split(",")]
    columns = tuple(table.need(part, flag) for part in parts)
    if len(columns) > 1:
        date_parts = 3 if len(columns) > 2 and form_of(table, columns[0]) is None else 1
        return _joined(table, columns[:date_parts], columns[date_parts:])
    found = [time for time in find_time_columns(table) if columns[0] in time.columns]
    if len(found) == 1:
        return found[0]
    return TimeColumn(columns, form_of(table, columns[0], named=True) or TEXT)


def stated_zone(table: RawTable, time: TimeColumn) -> str | None:
    """The zone given in the column's name, in its unit, or in a line above the table that speaks of time."""
    column = time.columns[-1]
    units = [row[column] for row in table.above if len(row) == len(table.names) > 2]
    remarks = filter(_SPEAKS_OF_ZONE.search, map(" ".join, table.above))
    texts = [time.name(table), plain(time.name(table)), *units, *remarks]
    return next(filter(None, map(zone_in, texts)), None)
