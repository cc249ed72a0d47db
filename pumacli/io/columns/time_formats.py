"""The format of a time column: as the user gives it, or by what its dates show of the order of day and month."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pumacli.core.clock import stamps
from pumacli.core.clock.stamps import match_stamp
from pumacli.core.clock.zones import as_strings
from pumacli.core.errors import PuadError, UsageError
from pumacli.core.log import log
from pumacli.io.columns.time_columns import TEXT, TYPED, TimeColumn
from pumacli.io.formats.raw_table import Block, RawTable
from pumacli.io.options import Conventions, ReadOptions

NAMED_FORMATS = {"iso": "ymd"} | {
    form: form for form in (*stamps.SERIAL_DAYS, "compact", *stamps.EPOCH_UNITS, *stamps.TEXT_ORDERS)
}
SAMPLED_CELLS = 2000
COMPARED_DATES = 200


class UnsettledOrderError(PuadError):
    """No date in the column tells day from month."""


def settle_form(table: RawTable, time: TimeColumn, options: ReadOptions, conventions: Conventions) -> TimeColumn:
    """Returns `time` with its format settled. Raises if the order of day, month and year is ambiguous."""
    time = replace(time, zone=options.tz)
    if options.time_format and time.form != TYPED:
        time = replace(time, form=_given_form(options.time_format))
    if time.form == "excel" and table.counts_from_1904:
        return replace(time, form="excel1904")
    if time.form != TEXT:
        return time
    sample = as_strings(time.cells(table.sample)).drop_null()[:SAMPLED_CELLS]
    cells = [cell.strip() for cell in sample.to_pylist()]
    first = next(filter(None, map(match_stamp, cells)), None)
    if first is None:
        return replace(time, form="ymd")
    if form := _evident_form(first):
        return replace(time, form=form)
    if len(first["c"]) < 4 and options.dayfirst is None:
        _refuse_short_year_first(table, time, cells, first)
    dayfirst = _settle_dayfirst(table, time, first, options, conventions)
    return replace(time, form="dmy" if dayfirst else "mdy")


def _given_form(time_format: str) -> str:
    if "%" not in time_format and time_format.lower() not in NAMED_FORMATS:
        raise UsageError(
            f'--time-format "{time_format}" is unknown. Give a pattern like "%d.%m.%Y %H:%M", '
            f"or one of {', '.join(NAMED_FORMATS)}."
        )
    if re.search("%[dj]", time_format) and not re.search("%[YyG]", time_format):
        log.warning(
            f'--time-format "{time_format}" has no year, so the readings are dated 1900, where they meet no fault log '
            "and fall on other weekdays. Export the year too."
        )
    return NAMED_FORMATS.get(time_format.lower(), time_format)


def _evident_form(date: re.Match[str]) -> str | None:
    """Returns the form that one date shows by its shape alone, or None."""
    # Its parts are "a", "b" and "c", with "mark" between them.
    if "mark" not in date.groupdict():
        return "compact"
    if not date["a"].isdigit():
        return "mdy"
    if len(date["a"]) == 4:
        return "ymd"
    if not date["b"].isdigit():
        return "dmy"
    return None


def _refuse_short_year_first(table: RawTable, time: TimeColumn, cells: list[str], first: re.Match[str]) -> None:
    """Raises if a two-digit year may come first: 25-03-18 may be in 2025 or in 2018."""
    spread = cells[:: len(cells) // COMPARED_DATES + 1]
    dates = [date for date in map(match_stamp, spread) if date]
    only_last_part_moves = len({date["a"] for date in dates}) == 1 and len({date["c"] for date in dates}) > 1
    if only_last_part_moves or first["mark"] == "-":
        raise PuadError(
            f'{table.name}, column "{time.name(table)}": "{first.string}" does not show which part is the year. '
            "Give --time-format ymd, dmy or mdy."
        )


def _settle_dayfirst(
    table: RawTable, time: TimeColumn, first: re.Match[str], options: ReadOptions, conventions: Conventions
) -> bool:
    """Whether the day comes first: by the options, the file's dates or earlier files, in that order.

    Failing those, dotted dates are taken day first. That guess is not kept for later files.
    """
    dayfirst = options.dayfirst
    if dayfirst is None:
        dayfirst = _dayfirst_by_evidence(time, [table.sample])
    if dayfirst is None:
        dayfirst = _dayfirst_by_evidence(time, table.blocks())
    if dayfirst is not None:
        conventions.dayfirst = dayfirst
    if conventions.dayfirst is not None:
        return conventions.dayfirst
    if first["mark"] != ".":
        raise UnsettledOrderError(
            f'{table.name}, column "{time.name(table)}": no date tells day from month ("{first.string}"). '
            "Say which comes first, with --dayfirst or --monthfirst."
        )
    log.info(f'{table.name}: read "{first.string}" day first, as dotted dates are; --monthfirst says otherwise.')
    return True


def _dayfirst_by_evidence(time: TimeColumn, blocks: Iterable[Block]) -> bool | None:
    """Whether the day comes first, by the first date with a part above 12. None if there is no such date."""
    for block in blocks:
        parts = stamps.stamp_parts(time.cells(block))
        a, b = (stamps.part_values(parts, part, stamps.small_number) for part in "ab")
        decisive = np.flatnonzero((a > 12) != (b > 12))
        if len(decisive):
            return bool(a[decisive[0]] > 12)
    return None
