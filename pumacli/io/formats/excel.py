"""One sheet of an xlsx workbook, read as the CSV that it would make."""

import warnings
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from itertools import islice
from typing import Any

from pumacli.errors import PuadError, closest, listing
from pumacli.io.files.sources import Source
from pumacli.io.formats.csv import TextTable, csv_blocks
from pumacli.io.formats.raw_table import RawTable
from pumacli.io.options import ReadOptions
from pumacli.io.vocabulary import fold, has_digit

SNIFFED_ROWS = 50
FEWEST_DATA_ROWS = 5  # a sheet with fewer is taken for a cover or notes, unless no sheet has more


def workbook_table(source: Source, options: ReadOptions) -> RawTable:
    from openpyxl import load_workbook
    from openpyxl.styles.numbers import is_datetime

    def text_of(cell: Any) -> object:
        value = cell.value
        whole_day = isinstance(value, datetime) and value.time() == time() and is_datetime(cell.number_format) == "date"
        return value.date().isoformat() if whole_day else _value_text(value)

    def rows() -> Iterator[list[object]]:
        try:
            with source.path.open("rb") as file, warnings.catch_warnings(action="ignore"):
                sheet = _choose_sheet(load_workbook(file, read_only=True, data_only=True), options.sheet, source.name)
                sheet.reset_dimensions()  # some writers state them wrongly
                yield from ([text_of(cell) for cell in row] for row in sheet.iter_rows())
        except (KeyError, ValueError, TypeError, SyntaxError, OSError) as error:
            raise PuadError(f"{source.name} is not a readable workbook ({error}). Save it again as xlsx.") from error

    as_csv = ReadOptions(delimiter=",", header_row=options.header_row)
    table = TextTable(source.name, lambda: csv_blocks(rows()), as_csv)
    table.place = "row"
    return table


def _value_text(value: object) -> object:
    if isinstance(value, float):
        # With an exponent, 4.175 cannot be taken for a thousands group beside cells typed with a decimal comma.
        text = repr(value)
        has_three_decimals = text[-4:-3] == "." and "e" not in text
        return f"{text}e0" if has_three_decimals else text
    if isinstance(value, datetime):
        near_second = value + timedelta(milliseconds=5)  # a serial's last digits are noise
        return (near_second.replace(microsecond=0) if near_second.microsecond < 10_000 else value).isoformat(" ")
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return value.isoformat() if isinstance(value, time) else value


def _choose_sheet(book: Any, wanted: str | None, name: str) -> Any:
    if wanted is not None:
        return _named_sheet(book, wanted, name)
    counts = {sheet: _count_data_rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    enough = min(FEWEST_DATA_ROWS, max(counts.values(), default=0))
    tables = [sheet for sheet, rows in counts.items() if rows and rows >= enough]
    if len(tables) > 1:
        raise PuadError(f"{name} has data on sheets {listing(sheet.title for sheet in tables)}. Pick one with --sheet.")
    return (tables or book.worksheets)[0]


def _named_sheet(book: Any, wanted: str, name: str) -> Any:
    by_number = {str(number): sheet for number, sheet in enumerate(book.worksheets, 1)}
    by_title = {fold(sheet.title): sheet for sheet in book.worksheets}
    if (sheet := (by_number | by_title).get(fold(wanted))) is None:
        titles = [sheet.title for sheet in book.worksheets]
        raise PuadError(f'{name} has no sheet "{wanted}".{closest(wanted, titles)} Name one with --sheet.')
    return sheet


def _count_data_rows(sheet: Any) -> int:
    """Among its first rows, those with several cells and a digit."""
    sheet.reset_dimensions()
    first_rows = islice(sheet.iter_rows(values_only=True), SNIFFED_ROWS)
    rows = ([str(cell) for cell in row if cell is not None] for row in first_rows)
    return sum(len(row) > 1 and any(map(has_digit, row)) for row in rows)
