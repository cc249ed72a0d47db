"""One sheet of an xlsx workbook, read as the CSV that it would make."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from pumacli.core.errors import PuadError, closest, listing
from pumacli.io.files.sources import Source
from pumacli.io.formats.csv import TextTable, csv_blocks
from pumacli.io.formats.raw_table import RawTable
from pumacli.io.options import ReadOptions
from pumacli.io.vocabulary import fold, has_digit

SNIFFED_ROWS = 50
FEWEST_DATA_ROWS = 5  # a sheet with fewer is taken for a cover or notes, unless no sheet has more
ERROR_TYPE, TEXT_TYPE = b' t="e"', b' t="str"'  # as a cell states them in a sheet's XML


class NoSuchSheetError(PuadError):
    """The sheet that was named is not in this workbook."""


def workbook_table(source: Source, options: ReadOptions, is_log: bool) -> RawTable:
    """Returns the sheet that `options` name, or else the one with data. Rows keep the numbers that Excel shows."""
    try:
        with CalamineWorkbook.from_filelike(_with_errors_as_text(source.path)) as book:
            sheet = _choose_sheet(book, options.sheet, source.name, "--event-sheet" if is_log else "--sheet")
    except (CalamineError, zipfile.BadZipFile, zlib.error, OSError) as error:
        raise PuadError(f"{source.name} is not a readable workbook ({error}). Save it again as xlsx.") from error

    as_csv = ReadOptions(delimiter=",", header_row=options.header_row)
    if is_log:
        cells = _cells_shown_with_times(source.path, sheet.name)
        rows = _text_rows(sheet, lambda row, column: (row, column) in cells)
    else:
        top = TextTable(source.name, lambda: csv_blocks(_text_rows(sheet, lambda row, column: False)), as_csv)
        columns = _columns_with_times(sheet, top.dialect.lines_before_data)
        rows = _text_rows(sheet, lambda row, column: column in columns)
    blocks = list(csv_blocks(rows))
    table = TextTable(source.name, lambda: iter(blocks), as_csv)
    table.kind, table.place = f'xlsx, sheet "{sheet.name}"', "row"
    table.counts_from_1904 = _counts_from_1904(source.path)
    return table


def _counts_from_1904(path: Path) -> bool:
    """Whether the workbook's serial dates count from 1904."""
    # calamine allows for it in cells that are formatted as dates, but does not tell, for those that are not.
    with zipfile.ZipFile(path) as archive:
        parts = [archive.read(part) for part in archive.namelist() if part.endswith("workbook.xml")]
    return any(re.search(rb"date1904=.(1|true)", part) for part in parts)


def _with_errors_as_text(path: Path) -> io.BytesIO:
    """Returns the workbook with cells like #N/A typed as text."""
    # calamine gives them as empty, which means something else.
    with zipfile.ZipFile(path) as archive:
        parts = archive.namelist()
        with_errors = {part for part in parts if "worksheets/" in part and ERROR_TYPE in archive.read(part)}
        if not with_errors:
            return io.BytesIO(path.read_bytes())
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
            for part in parts:
                content = archive.read(part)
                copy.writestr(part, content.replace(ERROR_TYPE, TEXT_TYPE) if part in with_errors else content)
    packed.seek(0)
    return packed


def _cells_shown_with_times(path: Path, title: str) -> set[tuple[int, int]]:
    """Returns the row and column, from 0, of each date cell whose format shows a time of day."""
    # In a log, a date is a whole day and a midnight an instant. Only the format tells, and calamine reads none.
    from openpyxl import load_workbook
    from openpyxl.styles.numbers import is_datetime

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        sheet = load_workbook(file, read_only=True, data_only=True)[title]
        sheet.reset_dimensions()  # some writers state them wrongly
        dates = (cell for row in sheet.iter_rows() for cell in row if cell.is_date)
        return {(cell.row - 1, cell.column - 1) for cell in dates if is_datetime(cell.number_format) != "date"}


def _columns_with_times(sheet: CalamineSheet, lines_before_data: int) -> set[int]:
    """Returns the columns that have a date with a time of day among their data."""
    # calamine gives a midnight as a date, so the column must tell.
    margin = sheet.start[1] if sheet.start else 0
    timed = set()
    for row in sheet.iter_rows():
        if lines_before_data > 0:
            lines_before_data -= 1 + sum(str(cell).count("\n") for cell in row)
        else:
            timed |= {column for column, cell in enumerate(row, margin) if isinstance(cell, datetime)}
    return timed


def _text_rows(sheet: CalamineSheet, is_timed: Callable[[int, int], bool]) -> Iterator[list[object]]:
    """Yields the rows from cell A1 on. `is_timed` says, by row and column from 0, whether a date is a midnight."""
    margin = [""] * (sheet.start[1] if sheet.start else 0)  # calamine gives leading empty rows, but not columns
    for number, row in enumerate(sheet.iter_rows()):
        yield [_cell_text(cell, is_timed(number, column)) for column, cell in enumerate([*margin, *row])]


def _cell_text(value: object, is_timed: bool) -> object:
    """Returns what the CSV holds for a cell. calamine gives every number as a float."""
    if isinstance(value, float):
        if value.is_integer() and abs(value) < 2**63:
            return int(value)
        # With an exponent, 4.175 cannot be taken for a thousands group beside cells typed with a decimal comma.
        text = repr(value)
        has_three_decimals = text[-4:-3] == "." and "e" not in text
        return f"{text}e0" if has_three_decimals else text
    if isinstance(value, datetime):
        near_second = value + timedelta(milliseconds=5)  # a serial's last digits are noise
        return (near_second.replace(microsecond=0) if near_second.microsecond < 10_000 else value).isoformat(" ")
    if isinstance(value, date):
        return f"{value} 00:00:00" if is_timed else value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
        return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return value.isoformat() if isinstance(value, time) else value


def _choose_sheet(book: CalamineWorkbook, wanted: str | None, name: str, flag: str) -> CalamineSheet:
    worksheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in worksheets]
    if not titles:
        raise CalamineError("it has no worksheet")
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    if wanted is not None:
        return load(_named_title(titles, wanted, name))
    visible = [load(sheet.name) for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible]
    counts = {sheet: _count_data_rows(sheet) for sheet in visible}
    enough = min(FEWEST_DATA_ROWS, max(counts.values(), default=0))
    tables = [sheet for sheet, rows in counts.items() if rows and rows >= enough]
    if len(tables) > 1:
        raise PuadError(f"{name} has data on sheets {listing(sheet.name for sheet in tables)}. Pick one with {flag}.")
    return tables[0] if tables else load(titles[0])


def _named_title(titles: list[str], wanted: str, name: str) -> str:
    by_number = {str(number): title for number, title in enumerate(titles, 1)}
    by_title = {fold(title): title for title in titles}
    title = (by_number | by_title).get(fold(wanted))
    if title is None:
        raise NoSuchSheetError(f'{name} has no sheet "{wanted}".{closest(wanted, titles)} Name one with --sheet.')
    return title


def _count_data_rows(sheet: CalamineSheet) -> int:
    """Counts the rows with several cells and a digit, among the sheet's first."""
    rows = ([str(cell) for cell in row if cell != ""] for row in islice(sheet.iter_rows(), SNIFFED_ROWS))
    return sum(len(row) > 1 and any(map(has_digit, row)) for row in rows)
