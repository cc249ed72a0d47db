"""What a workbook's cells and sheets are read as."""

import zipfile
from datetime import date, datetime, time, timedelta

import numpy as np
import pytest
from openpyxl import Workbook
from support import GRID, bagged, puad, pump_readings, refusal, write

from pumacli.io.files.sources import open_sources
from pumacli.io.formats.tables import open_table
from pumacli.io.options import ReadOptions


def workbook(hidden=(), **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save("book.xlsx")
    return "book.xlsx"


def readings(values, start=datetime(2025, 3, 18, 11, 30)):
    return [["time", "flow"], *([start + timedelta(minutes=i), value] for i, value in enumerate(values))]


def flagged_hours(log):
    """Counted from the midnight that begins 18 March."""
    hourly = write("hourly.csv", pump_readings(96, step="1h"))
    table = bagged(hourly, "--events", workbook(Log=log), grid=("--window", "1h", "--bag", "1h"))
    return list(np.flatnonzero(table["label"]))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (101, "101"),
        (1742297400123456, "1742297400123456"),
        (4.25, "4.25"),
        (True, "True"),
        ("#N/A", "#N/A"),
        ("#DIV/0!", "#DIV/0!"),
        (time(0), "00:00:00"),
        (timedelta(hours=30, seconds=5), "30:00:05"),
        (date(2025, 3, 18), "2025-03-18"),
        (datetime(2025, 3, 18, 23, 59, 59, 999000), "2025-03-19 00:00:00"),
    ],
)
def test_cell_as_text(value, text):
    with open_sources([workbook(Data=readings([value] * 3))]) as [source]:
        assert open_table(source, ReadOptions()).cells(1) == [text] * 3


def test_error_cells_are_counted_and_end_a_hold():
    book = workbook(Data=readings([1, "#N/A", None, None, 3, 3]))
    run = puad("bag", book, *GRID, "--hold", "1h")
    assert '"#N/A" 1' in run.err
    assert run.frame["flow__mean"][0] == 2


def test_readings_run_through_midnight():
    table = bagged(workbook(Data=readings(range(10), start=datetime(2025, 3, 18, 23, 55))))
    assert list(table["start"]) == ["2025-03-18T23:55:00", "2025-03-19T00:00:00"]
    assert list(table["flow__mean"]) == [2, 7]


@pytest.mark.parametrize("title", [[], [["Fault log,\nplant 2"], [None, datetime(2025, 4, 1, 9, 30)], []]])
def test_dates_in_a_log_are_whole_days(title):
    log = [*title, ["start", "end"], [date(2025, 3, 19), date(2025, 3, 19)]]
    assert flagged_hours(log) == list(range(24, 48))


def test_midnight_among_times_is_an_instant():
    log = [["time", "what"], [datetime(2025, 3, 18, 5), "leak"], [datetime(2025, 3, 19), "leak"]]
    assert flagged_hours(log) == [5, 24]


@pytest.mark.parametrize("margin", [[], [None, None]])
@pytest.mark.parametrize("day", ["2025-03-19", date(2025, 3, 19)])
def test_a_day_among_times_is_a_whole_day(day, margin):
    log = [["time", "what"], [datetime(2025, 3, 18, 5), "leak"], [day, "leak"], [datetime(2025, 3, 21), "leak"]]
    assert flagged_hours([*[[]] * len(margin), *(margin + row for row in log)]) == [5, *range(24, 48), 72]


def test_a_log_of_midnights_holds_instants():
    assert flagged_hours([["time", "what"], [datetime(2025, 3, 19), "leak"]]) == [24]


def test_empty_rows_and_columns_keep_their_numbers():
    rows = [[], [], *([None, None, *row] for row in readings(range(9)))]
    with open_sources([workbook(Data=rows)]) as [source]:
        assert open_table(source, ReadOptions()).names[2:] == ["time", "flow"]
    rows[7][2] = "2025-02-30 00:00"
    assert 'row 8, column "time"' in refusal("bag", workbook(Data=rows), *GRID)


def test_two_sheets_of_data_need_a_choice():
    book = workbook(A=readings(range(10)), B=readings(range(20)))
    assert "--sheet" in refusal("bag", book, *GRID)
    assert bagged(book, "--sheet", "b")["readings"].sum() == 20
    assert 'no sheet "C"' in refusal("bag", book, *GRID, "--sheet", "C")


def test_hidden_sheet_is_read_only_on_request():
    book = workbook(hidden=["Old"], Old=readings(range(10)), Empty=[], New=readings(range(20)))
    assert bagged(book)["readings"].sum() == 20
    assert bagged(book, "--sheet", "1")["readings"].sum() == 10
    assert "is empty" in refusal("bag", book, *GRID, "--sheet", "Empty")


def test_other_office_file_is_refused():
    with zipfile.ZipFile("letter.docx", "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
    assert "not a readable workbook" in refusal("bag", "letter.docx", *GRID)


def test_sheet_too_large_to_hold_is_refused():
    book = Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "stray"
    book.save("book.xlsx")
    assert "Cell limit exceeded" in refusal("bag", "book.xlsx", *GRID)
