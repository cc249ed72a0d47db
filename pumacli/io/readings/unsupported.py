"""Tables that would be misread, and are refused with the name of their layout."""

import re

import numpy as np

from pumacli.core.clock.durations import DAY, HOUR
from pumacli.core.clock.stamps import NO_TIME
from pumacli.core.errors import PuadError
from pumacli.io import vocabulary
from pumacli.io.columns.time_columns import TimeColumn
from pumacli.io.formats.raw_table import RawTable
from pumacli.io.readings.chunks import Chunk
from pumacli.io.vocabulary import fold, has_digit, plain

FEWEST_CLOCKS, FEWEST_PERIODS = 4, 23  # the day on which clocks go forward has 23 hours
PERIODS_A_DAY = (24, 48, 96, 144, 288)
MOST_OTHER_NUMBERS = 4  # beside a day's values: a record type, a meter's number, a total
_SECOND_TABLE = re.compile(r";\w")
_CLOCK_NAME = re.compile(r"(.*\D)?\d\d?(:\d\d| ?[ap]m\b).*")
_PERIOD_NAME = re.compile(r"(h|hh|he|hr|hour|stunde|int(erval)?|period|sp|slot)?[ _.-]?\d{1,4} ?h?")

# What marks a sensor as logged only when it changes.
FEWEST_SPARSE_ROWS = 8
SPARSE_SHARE = 0.7  # of the rows of the densest series
FEWEST_TAG_ROWS = 30  # in a long table every tag may be sparse, so there is nothing to compare with


def _sample_times(table: RawTable, time: TimeColumn) -> np.ndarray:
    times = time.parse(table.sample).times
    return times[times != NO_TIME]


def refuse_time_for_each_tag(table: RawTable, times: list[TimeColumn]) -> None:
    """Raises if the table is made of equal groups of columns, each led by times of its own."""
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
    """Raises if dates repeat beside a column of clocks that was not read, so that rows would land on midnight."""
    times = _sample_times(table, time)
    if (times % DAY).any() or len(np.unique(times)) == len(times):
        return
    for column, name in enumerate(table.names):
        if column in time.columns or not vocabulary.CLOCK.match(plain(name)):
            continue
        if cells := table.cells(column):
            raise PuadError(
                f'{table.name}: "{time.name(table)}" has only dates, '
                f'and "{cells[-1][:30]}" in "{name}" is no time of day that puad knows. '
                f'Write it like 13:05, or give --time "{time.name(table)},{name}" with --time-format.'
            )


def refuse_row_for_each_day(table: RawTable, time: TimeColumn, sensors: list[int]) -> None:
    """Raises if the columns are times of day, by their names, or by their number where they have none."""
    names = [fold(table.names[column]) for column in sensors]
    # This meter format names itself, and its rows' times may be those of their updates.
    is_nem12 = any(row[:2] == ["100", "NEM12"] for row in (table.header, *table.above, table.sample.row(0)))
    clocks = sum(bool(_CLOCK_NAME.fullmatch(name)) for name in names)
    periods = sum(bool(_PERIOD_NAME.fullmatch(name)) for name in names)
    unnamed = [column for column in sensors if table.names[column] == f"column {column + 1}"]
    values = sum(any(map(has_digit, table.cells(column, 3))) for column in unnamed)
    fills_day = any(0 <= values - count <= MOST_OTHER_NUMBERS for count in PERIODS_A_DAY)
    if clocks < FEWEST_CLOCKS and periods < FEWEST_PERIODS and not (fills_day or is_nem12):
        return
    steps = np.diff(np.unique(_sample_times(table, time)))
    if is_nem12 or (steps >= DAY - HOUR).all():
        raise PuadError(
            f"{table.name} has a row for each day and a column for each time of day. puad does not read this layout: "
            'export a row for each reading, or give --columns "*" if they really are sensors that are read daily.'
        )


def refuse_logging_on_change(table: RawTable, time: TimeColumn, is_long: bool, chunks: list[Chunk]) -> None:
    """Raises if `chunks`, the table's sample, show a tag that is logged only when it changes."""
    # Its mean over rows would miss the time that it stood still, so --hold must say how to read it.
    time_says_so = "changed" in time.name(table)
    densest = max(map(len, chunks), default=0)
    for chunk in chunks:
        for sensor, values in zip(chunk.sensors, chunk.values, strict=True):
            filled = np.isfinite(values)
            rows = filled.sum()
            is_suspect = FEWEST_SPARSE_ROWS <= rows < SPARSE_SHARE * densest or (is_long and rows >= FEWEST_TAG_ROWS)
            if time_says_so or (is_suspect and _changes_only(chunk.times[filled], values[filled])):
                raise PuadError(
                    f'{table.name}: "{sensor}" seems to be logged only when it changes. Say how long a value stands, '
                    "as in --hold 1h, or use the rows as they are with --hold 0."
                )


def _changes_only(times: np.ndarray, values: np.ndarray) -> bool:
    """Whether rows are irregular and never repeat a value, with steps so coarse that a sampled tag often would."""
    order = np.argsort(times, kind="stable")
    gaps = np.diff(times[order])
    steps = np.abs(np.diff(values[order]))
    usual_gap, least_step = np.median(gaps), steps.min()
    off_beat = np.abs(gaps - usual_gap) > 0.2 * usual_gap
    single_steps = steps < 1.5 * least_step
    return bool(off_beat.mean() > 0.3 and least_step > 0 and single_steps.mean() > 0.4)


def refuse_second_table(table: RawTable) -> None:
    """Raises if the file holds a table of tags as well as one of values."""
    if table.delimiter == "," and any(_SECOND_TABLE.match(row[0]) for row in [table.header, *table.above] if row):
        raise PuadError(
            f"{table.name} holds a table of tags and a table of values, as FactoryTalk View data logs do. "
            "puad does not read this layout: export rows of time, tag name and value."
        )
