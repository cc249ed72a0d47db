"""Tables that would be misread as a row for each instant, and are refused by name."""

import re

import numpy as np

from pumacli.core.clock.durations import DAY, HOUR
from pumacli.core.clock.stamps import NO_TIME
from pumacli.core.errors import PuadError
from pumacli.io import vocabulary
from pumacli.io.columns.time_columns import TimeColumn
from pumacli.io.formats.raw_table import RawTable
from pumacli.io.vocabulary import fold, has_digit, plain

FEWEST_CLOCKS, FEWEST_PERIODS = 4, 23  # the day on which clocks go forward has 23 hours
PERIODS_A_DAY = (24, 48, 96, 144, 288)
MOST_OTHER_NUMBERS = 4  # beside a day's values: a record type, a meter's number, a total
_CLOCK_NAME = re.compile(r"(.*\D)?\d\d?(:\d\d| ?[ap]m\b).*")
_PERIOD_NAME = re.compile(r"(h|hh|he|hr|hour|stunde|int(erval)?|period|sp|slot)?[ _.-]?\d{1,4} ?h?")


def refuse_time_for_each_tag(table: RawTable, times: list[TimeColumn]) -> None:
    """Such a table is made of equal groups of columns, each led by times of its own."""
    if len(times) < 2:
        return
    starts = [time.columns[0] for time in times]
    *widths, last_width = np.diff([*starts, len(table.names)])
    in_groups = starts[0] == 0 and len(set(widths)) == 1 and len(times[0].columns) < widths[0] <= last_width
    if in_groups and not all(time.cells(table.sample).equals(times[0].cells(table.sample)) for time in times):
        raise PuadError(
            f"{table.name} gives each tag a time column of its own, as compressed-data exports do, so a row is not one "
            "instant. puad does not read this layout: export sampled data, or rows of time, tag and value."
        )


def refuse_unread_clock(table: RawTable, time: TimeColumn) -> None:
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


def refuse_row_for_each_day(table: RawTable, time: TimeColumn, sensors: list[int]) -> None:
    """Its columns are times of day, by their names, or by their number where they have none."""
    names = [fold(table.names[column]) for column in sensors]
    # This meter format names itself, and its rows' times may be those of their updates.
    is_nem12 = any(row[:2] == ["100", "NEM12"] for row in (table.header, *table.above, table.sample.row(0)))
    clocks, periods = (sum(bool(pattern.fullmatch(name)) for name in names) for pattern in (_CLOCK_NAME, _PERIOD_NAME))
    unnamed = [column for column in sensors if table.names[column] == f"column {column + 1}"]
    values = sum(any(map(has_digit, table.cells(column, 3))) for column in unnamed)
    fills_day = any(0 <= values - count <= MOST_OTHER_NUMBERS for count in PERIODS_A_DAY)
    if clocks < FEWEST_CLOCKS and periods < FEWEST_PERIODS and not (fills_day or is_nem12):
        return
    times = time.parse(table.sample).times
    if is_nem12 or (np.diff(np.unique(times[times != NO_TIME])) >= DAY - HOUR).all():
        raise PuadError(
            f"{table.name} has a row for each day and a column for each time of day. puad does not read this layout: "
            'export a row for each reading, or give --columns "*" if they really are sensors that are read daily.'
        )
