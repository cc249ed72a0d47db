"""Which columns of a table hold times, and in what format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pumacli.errors import PuadError, UsageError
from pumacli.io import limits, stamps, vocabulary
from pumacli.io.options import Habits, ReadOptions
from pumacli.io.raw_table import Block, RawTable
from pumacli.io.stamps import NO_TIME, Stamps, is_clock, is_compact, match_stamp, parse_stamps
from pumacli.io.vocabulary import plain
from pumacli.io.zones import zone_in
from pumacli.log import log

CLOCK, TEXT, TYPED = "clock", "text", "typed"
NUMERIC_RANGES = {"excel": (25_569, 80_000), "s": (3e8, 4.2e9), "ms": (3e11, 4.2e12), "us": (3e14, 4.2e15)}
NUMERIC_RANGES["ns"] = (3e17, 4.2e18)
NAMED_FORMATS = {"iso": "ymd", "excel": "excel", "compact": "compact", **{unit: unit for unit in stamps.EPOCH_UNITS}}
NAMED_FORMATS |= {order: order for order in stamps.TEXT_ORDERS}
DATE_PARTS = ("year|jahr|yyyy", "month|monat", "day|tag")
CLOCK_PARTS = ("hours?|stunde|hr", "minutes?|min", "seconds?|sec|sekunde")
_MIDNIGHT = re.compile(r"(?i)[ T](00?:00(:00(\.0+)?)?|12:00(:00)? ?AM)$")
_DAY_ZERO = r"^(?:1899-12-3[01]|1900-01-01|1970-01-01|12/30/1899|30.12.1899)[ T]"
FORM_NAMES = {"ymd": "year first", "dmy": "day first", "mdy": "month first", "excel": "Excel serial", TYPED: "typed"}
FORM_NAMES |= {unit: f"epoch {unit}" for unit in stamps.EPOCH_UNITS}
EARLIEST, LATEST = (np.datetime64(str(year), "us").astype(np.int64) for year in limits.YEARS)


@dataclass(frozen=True)
class TimeColumn:
    """One column, or several that are joined, each followed by its `glue`.

    `form` is TEXT until the order of day and month is settled.
    """

    columns: tuple[int, ...]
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
        joined = pc.binary_join_element_wise(
            *(piece for pair in zip(parts, self.glue, strict=True) for piece in pair), ""
        )
        return pc.if_else(pc.equal(rest[-1], ""), "", joined)

    def text(self, block: Block, row: int) -> str:
        return " ".join(filter(None, (block.row(row)[column] for column in self.columns)))

    def parse(self, block: Block) -> Stamps:
        return parse_stamps(self.cells(block), self.form)

    def unreadable(self, table: RawTable, block: Block, row: int) -> PuadError:
        return PuadError(
            f'{table.at(block, row, self.columns[0])}: "{self.text(block, row)[:60]}" is not a time in this column\'s '
            f"format ({FORM_NAMES.get(self.form, self.form)}). Mend the cell, or give --time-format."
        )

    def check_years(self, table: RawTable, block: Block, times: np.ndarray) -> None:
        for row in np.flatnonzero((times != NO_TIME) & ((times < EARLIEST) | (times >= LATEST)))[:1]:
            raise PuadError(
                f'{table.at(block, row, self.columns[0])}: "{self.text(block, row)}" lies outside the years '
                f"{limits.YEARS[0]} to {limits.YEARS[1] - 1}. Mend or remove the row, or give --time-format."
            )


def _numeric_form(cells: list[str], name: str, leads: bool) -> str | None:
    """Numbers count as times only with a name that says so, or in a column that has no name."""
    if name != "column" and not vocabulary.TIME_HINT.search(name) and not (leads and vocabulary.TIME.match(name)):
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
        return form if is_fractional and (vocabulary.TIME.match(name) or (name == "column" and leads)) else None
    return form


def form_of(table: RawTable, column: int, named: bool = False) -> str | None:
    """How the column would be read as times; None if it holds none. `named` says that the user chose it."""
    kind = table.sample.columns[column].type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return TYPED
    name = "date" if named else re.sub(r"^(column|unnamed) \d+$", "column", plain(table.names[column]))
    if not table.is_text(column) and name != "column" and not vocabulary.TIME_HINT.search(name):
        return None
    cells = [cell for cell in table.cells(column, 60) if cell.casefold() not in vocabulary.BLANKS]
    digits = [cell for cell in cells if any(map(str.isdigit, cell))]
    if not digits or len(digits) < 0.3 * len(cells):
        return None
    for form, fits in ((TEXT, match_stamp), (CLOCK, is_clock)):
        if sum(bool(fits(cell)) for cell in digits) > len(digits) / 2:
            return form
    return _numeric_form(digits, name, column == 0)


def has_no_clock(table: RawTable, column: int) -> bool:
    return all(not re.search(r"\d:\d", _MIDNIGHT.sub("", cell)) for cell in table.cells(column))


def _is_unusual_clock(table: RawTable, column: int) -> bool:
    """Like 1000, 10.05 or 1899-12-30 10:00, in a column whose name says that it is the time of day."""
    pattern = rf"(?!0\.\d{{3}})\d\d?[.h]\d\d(\.\d\d)?|\d{{3,4}}|\d{{6}}|{_DAY_ZERO}\d.*"
    cells = table.cells(column) if vocabulary.CLOCK.match(plain(table.names[column])) else []
    return bool(cells) and all(re.fullmatch(pattern, cell) for cell in cells)


def _named_parts(table: RawTable, patterns: tuple[str, ...]) -> list[int]:
    columns = (next((c for c, name in enumerate(table.names) if re.fullmatch(p, plain(name))), None) for p in patterns)
    return [column for column in takewhile(lambda column: column is not None, columns) if column is not None]


def _joined(table: RawTable, date: Sequence[int], clock: Sequence[int], form: str = TEXT) -> TimeColumn:
    """`date` is one column or three. `clock` is a clock, or hour, minute and second, and AM or PM may follow it."""
    is_hour = len(clock) == 1 and {len(cell) for cell in table.cells(clock[0])} in ({1}, {2}, {1, 2})
    glue = [*["-"] * (len(date) - 1), " " * bool(clock), *[":"] * (len(clock) - 1), *[":00" * is_hour] * bool(clock)]
    after = [column + 1 for column in clock[-1:] if column + 1 < len(table.names)]
    if after and (words := set(map(str.upper, table.cells(after[0])))) and words <= {"AM", "PM"}:
        return TimeColumn((*date, *clock, *after), form, (*glue, ""))
    return TimeColumn((*date, *clock), form, tuple(glue))


def find_time_columns(table: RawTable) -> list[TimeColumn]:
    """Each clock is joined to the nearest bare date before it, or else after it."""
    forms = {column: form for column in range(len(table.names)) if (form := form_of(table, column))}
    unusual = [column for column in range(len(table.names)) if _is_unusual_clock(table, column)]
    dates: list[tuple[int, ...]] = [
        (c,) for c, form in forms.items() if form in (TEXT, TYPED, "compact") and has_no_clock(table, c)
    ]
    dates = [date for date in dates if date[0] not in unusual] or [tuple(_named_parts(table, DATE_PARTS))]
    if len(dates[0]) not in (1, 3) or (len(dates[0]) == 1 and dates[0][0] not in forms):
        return [TimeColumn((column,), form) for column, form in forms.items() if form != CLOCK]
    clocks = [
        [c] for c in sorted({*forms, *unusual}) if (c in unusual or forms[c] == CLOCK) and not _is_length(table, c)
    ]
    hours = _named_parts(table, CLOCK_PARTS)
    if (
        not clocks
        and hours
        and len(forms) <= 1
        and all(cell.isdigit() and int(cell) <= 24 for cell in table.cells(hours[0]))
    ):
        is_counted = plain(table.names[hours[0]]) == "hours" and len(hours) == 1
        clocks = [] if is_counted else [hours]
    found = []
    for clock in clocks or [[]] * (len(dates[0]) == 3 and not forms):
        date = max((date for date in dates if clock and date[0] < clock[0]), default=dates[0])
        found.append(_joined(table, date, clock, "compact" if forms.get(date[0]) == "compact" else TEXT))
    joined = {column for time in found for column in time.columns}
    found += [TimeColumn((c,), form) for c, form in forms.items() if form != CLOCK and c not in joined]
    return sorted(found, key=lambda time: time.columns)


def _is_length(table: RawTable, column: int) -> bool:
    name = plain(table.names[column])
    return bool(vocabulary.DURATION.search(name) and not (vocabulary.START.search(name) or vocabulary.END.search(name)))


def named_time_column(table: RawTable, name: str, flag: str) -> TimeColumn:
    """`name` is one column, or several with commas between."""
    parts = [name] if table.find(name) is not None else [part.strip() for part in name.split(",")]
    columns = tuple(table.need(part, flag) for part in parts)
    if len(columns) > 1:
        date_parts = 3 if len(columns) > 2 and form_of(table, columns[0]) is None else 1
        return _joined(table, columns[:date_parts], columns[date_parts:])
    joined = [time for time in find_time_columns(table) if columns[0] in time.columns]
    return joined[-1] if len(joined) == 1 else TimeColumn(columns, form_of(table, columns[0], named=True) or TEXT)


def given_form(time_format: str) -> str:
    if "%" not in time_format and time_format.lower() not in NAMED_FORMATS:
        raise UsageError(
            f'--time-format "{time_format}" is unknown. Give a pattern like "%d.%m.%Y %H:%M", '
            f"or one of {', '.join(NAMED_FORMATS)}."
        )
    return NAMED_FORMATS.get(time_format.lower(), time_format)


class UnsettledOrderError(PuadError):
    """No date in the column tells day from month."""


def settle_form(table: RawTable, time: TimeColumn, options: ReadOptions, habits: Habits) -> TimeColumn:
    if options.time_format and time.form != TYPED:
        return replace(time, form=given_form(options.time_format))
    if time.form != TEXT:
        return time
    cells = [cell.strip() for cell in time.cells(table.sample).cast(pa.string()).drop_null()[:2000].to_pylist()]
    first = next(filter(None, map(match_stamp, cells)), None)
    if first is None:
        return replace(time, form="ymd")
    if "mark" not in first.groupdict():
        return replace(time, form="compact")
    if not first["a"].isdigit() or len(first["a"]) == 4 or not first["b"].isdigit():
        return replace(time, form="mdy" if not first["a"].isdigit() else "ymd" if len(first["a"]) == 4 else "dmy")
    if len(first["c"]) < 4:
        _refuse_short_year_first(table, time, cells, first, options)
    dayfirst = options.dayfirst if options.dayfirst is not None else _dayfirst_by_evidence(table, time)
    if dayfirst is not None:
        habits.dayfirst = dayfirst
    elif (dayfirst := habits.dayfirst) is None:
        if first["mark"] != ".":
            raise UnsettledOrderError(
                f'{table.name}, column "{time.name(table)}": no date tells day from month ("{first.string}"). '
                "Say which comes first, with --dayfirst or --monthfirst."
            )
        log.info(f'{table.name}: read "{first.string}" day first, as dotted dates are; --monthfirst says otherwise.')
        dayfirst = True
    return replace(time, form="dmy" if dayfirst else "mdy")


def _refuse_short_year_first(
    table: RawTable, time: TimeColumn, cells: list[str], first: re.Match[str], options: ReadOptions
) -> None:
    """25-03-18 may be in 2025 or in 2018."""
    dates = [match for match in map(match_stamp, cells[:: len(cells) // 200 + 1]) if match]
    last_part_moves = len({date["c"] for date in dates}) > len({date["a"] for date in dates}) == 1
    if options.dayfirst is None and (last_part_moves or first["mark"] == "-"):
        raise PuadError(
            f'{table.name}, column "{time.name(table)}": "{first.string}" does not show which part is the year. '
            "Give --time-format ymd, dmy or mdy."
        )


def _dayfirst_by_evidence(table: RawTable, time: TimeColumn) -> bool | None:
    """The first date with a part above 12 settles it, wherever in the file it stands."""
    for blocks in (lambda: [table.sample], table.blocks):
        for block in blocks():
            parts = stamps.stamp_parts(time.cells(block))
            a, b = (stamps.part_values(parts, part, stamps.small_number) for part in "ab")
            if len(telling := np.flatnonzero((a > 12) != (b > 12))):
                return bool(a[telling[0]] > 12)
    return None


def stated_zone(table: RawTable, time: TimeColumn) -> str | None:
    """The zone given in the column's name, in its unit, or in a line above the table that speaks of time."""
    column = time.columns[-1]
    units = [row[column] for row in table.above if len(row) == len(table.names) > 2]
    remarks = [" ".join(row) for row in table.above if re.search(r"(?i)zone|\btz\b|times? (are|in)\b", " ".join(row))]
    return next(filter(None, map(zone_in, [time.name(table), plain(time.name(table)), *units, *remarks])), None)
