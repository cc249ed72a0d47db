"""From the first lines of a text table: its delimiter, its header and where its data begins."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, zip_longest
from typing import Any

from pumacli.core.clock.stamps import is_clock, match_stamp
from pumacli.core.errors import NoReadingsError, PuadError, UsageError
from pumacli.io import limits, vocabulary
from pumacli.io.options import ReadOptions
from pumacli.io.vocabulary import fold, plain

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|"}
SNIFFED_ROWS, SNIFFED_COLUMNS = 400, 60
EMPTY, WORD, NUMBER, TIME = "empty", "word", "number", "time"
_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,'\u2019\xa0\u202f ]*|[.,]\d+)([eE][-+]?\d+)?")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\n|\r)|[^\r\n]+")
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;]*[\r\n]', re.IGNORECASE)
_MARKUP_OR_JSON = re.compile(r'\s*(<[?!a-zA-Z]|\[?\s*\{\s*")')
_TABLE_WORDS = {"label", "bag", "start", "end", "time", "timestamp"}

ROWS_FOR_DELIMITER = 20  # enough to show which delimiter gives clean cells
ROWS_FOR_WIDTH = 5
HEADER_REACH = 11  # how far below a dated line of the preamble the header may stand
# A comment is the header only if it plainly names the time column, as NumPy's "# time,a,b" does.
COMMENT_HEADER_MERIT = 4.2
ABOVE_BLANK_PENALTY = 0.75  # a blank line tends to end the preamble

Row = list[str]
csv.field_size_limit(limits.LINE_BYTES)


@dataclass(frozen=True)
class Dialect:
    """The layout of a text table.

    `header` is the header's cells, or empty without one. `above` has the other lines before the data.
    """

    delimiter: str
    names: list[str]
    header: Row
    above: list[Row]
    lines_before_data: int


@lru_cache(maxsize=8192)
def kind_of(cell: str) -> str:
    if not cell:
        return EMPTY
    if match_stamp(cell) or is_clock(cell):
        return TIME
    return NUMBER if _NUMBER.fullmatch(cell) else WORD


def unguard(cell: str) -> str:
    """Takes off the apostrophe that keeps a spreadsheet from running the cell as a formula."""
    return cell[1:] if re.match(r"'+[=+\-@]", cell) else cell


def is_comment(row: Row) -> bool:
    """Whether the row is a comment line. Cells like #, #N/A and #2 make none."""
    return bool(row) and row[0].startswith(("#", "//", "```")) and not re.fullmatch(r"#(N.*|[\w-]*\d)?", row[0])


def split_rows(text: str, delimiter: str) -> Any:
    """Returns a CSV reader that splits the text lazily, since most callers want only its first rows."""
    return csv.reader((line[0] for line in _LINE.finditer(text)), delimiter=delimiter, skipinitialspace=True)


def _first_rows(text: str, delimiter: str, most: int) -> tuple[list[Row], list[int]]:
    """Returns rows of stripped cells, and how many lines come before each."""
    reader = split_rows(text, delimiter)
    rows, starts = [], [0]
    for row in islice(reader, most):
        rows.append([cell.strip() for cell in row])
        starts.append(reader.line_num)
    return rows, starts


def _delimiter_merit(text: str, delimiter: str) -> float:
    """Rates a delimiter. The right one gives rows of one width, whose cells are numbers and times."""
    rows, _ = _first_rows(text, delimiter, SNIFFED_ROWS // 2)
    rows = [row for row in rows if any(row) and not is_comment(row)]
    if len(rows) > ROWS_FOR_DELIMITER:
        rows = rows[len(rows) // 2 :]  # past any preamble
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0.0
    width, agreeing = widths.most_common(1)[0]
    regular = [row for row in rows if len(row) == width][-ROWS_FOR_DELIMITER:]
    cells = [cell for row in regular for cell in row[:SNIFFED_COLUMNS] if cell]
    clean = sum(kind_of(cell) != WORD for cell in cells) / len(cells)
    torn = sum(any(other in cell for other in ";\t|") for cell in cells) / len(cells)
    return max(agreeing / len(rows) + clean - torn, 1e-3)  # still better than one that splits nothing


def _find_delimiter(text: str, given: str | None) -> str:
    if given:
        delimiter = {**DELIMITERS, "\\t": "\t", "space": " "}.get(given, given)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
            raise UsageError(f'--delimiter "{given}" is not one character, nor one of {", ".join(DELIMITERS)}.')
        return delimiter
    if stated := _SEP_LINE.match(text):
        return stated[1]
    return max(DELIMITERS.values(), key=lambda delimiter: _delimiter_merit(text, delimiter))


def _kinds_of_possible_data(rows: list[Row]) -> dict[int, list[str]]:
    """Returns, by row number, the kinds of the first cells and the last, for rows that hold a number or a time."""
    found = {}
    for number, row in enumerate(rows):
        kinds = [kind_of(cell) for cell in row[:SNIFFED_COLUMNS] + row[SNIFFED_COLUMNS:][-1:]]
        if (NUMBER in kinds or TIME in kinds) and not is_comment(row):
            found[number] = kinds
    return found


def _usual_kinds(rows: list[list[str]]) -> list[str]:
    """Returns each column's commonest kind in the later half of the rows, which is past any preamble."""
    columns = zip_longest(*rows[len(rows) // 2 :], fillvalue=EMPTY)
    return [Counter(column).most_common(1)[0][0] for column in columns]


def _is_dated_preamble(kinds: list[str], usual: list[str], anchor: int) -> bool:
    """Whether a row is like "Exported,<date>": short and without values."""
    # A first row of readings may well be blank too, but is not short.

    def has_values(row: list[str]) -> bool:
        return NUMBER in row[:anchor] + row[anchor + 1 :]

    return len(kinds) < len(usual) and has_values(usual) and not has_values(kinds)


def _first_data_row(rows: list[Row]) -> tuple[int, int]:
    """Returns the first data row's number, and the anchor: the column whose times, or else numbers, mark data."""
    candidates = _kinds_of_possible_data(rows)
    if not candidates:
        return len(rows), 0
    usual = _usual_kinds(list(candidates.values()))
    anchor = next((usual.index(kind) for kind in (TIME, NUMBER) if kind in usual), 0)
    for number, kinds in candidates.items():
        if anchor >= len(kinds) or kinds[anchor] != usual[anchor]:
            continue
        names_columns = TIME not in kinds and any(fold(cell) in _TABLE_WORDS for cell in rows[number])
        if not (names_columns or _is_dated_preamble(kinds, usual, anchor) or _header_follows(rows, number, anchor)):
            return number, anchor
    first = min(candidates) if len(candidates) > 1 else len(rows)
    return first, anchor


def _header_follows(rows: list[Row], number: int, anchor: int) -> bool:
    """Whether a row that names the time column comes soon, with none like it above."""

    def names_time(row: Row) -> bool:
        is_named = anchor < len(row) and bool(vocabulary.TIME.match(plain(row[anchor])))
        return is_named and all(kind_of(cell) != TIME for cell in row) and not is_comment(row)

    above, below = rows[:number], rows[number + 1 : number + 1 + HEADER_REACH]
    return any(map(names_time, below)) and not any(map(names_time, above))


def _header_merit(row: Row, filled: list[int], width: int, anchor: int) -> float:
    """Rates a row as the header, which has a distinct name over each `filled` column and calls the anchor a time."""
    cells = [row[i] for i in filled if i < len(row) and row[i]]
    is_title = len(row) == 1 and len(filled) > 1
    if not cells or len(cells) < len(filled) / 2 or is_title:
        return 0.0
    units = sum(bool(vocabulary.UNIT.fullmatch(cell.lower())) for cell in cells)
    no_names = sum(kind_of(cell) != WORD or cell.endswith(":") for cell in cells)

    # The head start keeps a poor header, such as a row of units, better than none.
    merit = 3 + (len(cells) + len(set(cells))) / len(filled)
    at_anchor = plain(row[anchor]) if anchor < len(row) else ""
    if vocabulary.TIME.match(at_anchor):
        merit += 1
    elif vocabulary.TIME_HINT.search(at_anchor):
        merit += 0.5
    merit -= 2 * units / len(cells)
    merit -= no_names / len(cells)
    if any(row[width:]):  # wider than the data
        merit -= 1.5
    if is_comment(row):
        merit -= 1
    return merit


def _count_filled(row: Row) -> int:
    return sum(map(bool, row))


def _find_header(rows: list[Row], data: int, anchor: int) -> int | None:
    """Returns the number of the best header before `data`, or of the fullest row if there is no data."""
    body = [row for row in rows[data:] if any(row)]
    if not body:
        return max(range(len(rows)), key=lambda number: _count_filled(rows[number]))
    width = Counter(map(len, body)).most_common(1)[0][0]
    filled = [i for i in range(width) if any(i < len(row) and row[i] for row in body)]
    merits = {}
    for number, row in enumerate(rows[:data]):
        merit = _header_merit(row, filled, width, anchor)
        if merit > (COMMENT_HEADER_MERIT if is_comment(row) else 0):
            merits[number] = merit
    if not merits:
        return None
    last_blank = max((number for number in range(max(merits)) if not any(rows[number])), default=-1)
    for number in merits:
        if number < last_blank:
            merits[number] -= ABOVE_BLANK_PENALTY
    return max(merits, key=lambda number: merits[number])


def _header_and_data(rows: list[Row], header_row: int | None, name: str) -> tuple[int | None, int]:
    """Returns the numbers of the header, if any, and of the first row of data. `header_row` counts from 1."""
    if header_row is None:
        data, anchor = _first_data_row(rows)
        header = _find_header(rows, data, anchor)
        if header is not None and data == len(rows):
            data = header + 1  # nothing looks like data, so let whatever follows be judged as such
        return header, data
    if header_row > len(rows):
        raise PuadError(f"{name} has only {len(rows)} rows, so --header-row {header_row} names none.")
    if header_row == 0:
        return None, 0
    return header_row - 1, header_row


def holds_data(row: Row) -> bool:
    kinds = [kind_of(cell) for cell in row]
    return not is_comment(row) and (TIME in kinds or kinds.count(NUMBER) > len(kinds) / 3)


def _aligned_header(header: Row, body: list[Row], name: str) -> Row:
    """Returns the header, with an empty name in front if it lacks the first. Raises if it lacks any other."""
    # R, and pandas on request, leave the first column out of the header. Any other shortfall would shift the names.
    lengths = (max(i + 1 for i, cell in enumerate(row) if cell) for row in body)
    filled = min(lengths, default=0)
    if filled <= len(header):
        return header
    first_is_named = kind_of(body[0][0]) == TIME and vocabulary.TIME_HINT.search(plain(header[0]))
    if filled > len(header) + 1 or first_is_named:
        raise PuadError(
            f"{name} has {len(header)} names in its header, but {filled} cells in its rows. Name every column; "
            "if commas both separate cells and mark decimals, export it with semicolons."
        )
    return ["", *header]


def _group_row(rows: list[Row], header: int, data: int) -> Row:
    """Returns the row just above the header, or else one between it and the data, that has several cells."""
    neighbours = rows[max(header - 1, 0) : header] + rows[header + 1 : data]
    return next((row for row in neighbours if _count_filled(row) > 1), [])


def _names(header: Row, groups: Row, width: int) -> list[str]:
    """Returns the columns' names. Repeated ones get a prefix from `groups`, whose cells reach to the right."""
    names = [unguard(" ".join(cell.split())) for cell in header] + [""] * (width - len(header))
    if is_comment(names):
        names[0] = names[0].lstrip("#/ ")
    repeated = {name for name, count in Counter(filter(None, names)).items() if count > 1}
    group = ""
    for i, name in enumerate(names):
        if i < len(groups) and groups[i]:
            group = groups[i]
        if groups and name in repeated:
            names[i] = f"{group} {name}".strip()
    return [name or f"column {i + 1}" for i, name in enumerate(names)]


def sniff(text: str, name: str, options: ReadOptions) -> Dialect:
    """Returns the dialect that the start of a file shows. Raises if it is empty, or no table."""
    if not text.strip():
        raise NoReadingsError(f"{name} is empty. Check the export or the command that wrote it.")
    if "\0" in text.rstrip("\0") or _MARKUP_OR_JSON.match(text):
        raise PuadError(
            f"{name} is not a table. Export it as CSV, Parquet or xlsx, or if it is text, give its --encoding."
        )
    delimiter = _find_delimiter(text, options.delimiter)
    rows, starts = _first_rows(text, delimiter, SNIFFED_ROWS + (options.header_row or 0))
    if max(map(len, rows)) > limits.COLUMNS:
        raise PuadError(f"{name} has over {limits.COLUMNS:,} columns, which is the limit. Export fewer tags to a file.")
    if _SEP_LINE.match(text):
        rows[0] = []

    header, data = _header_and_data(rows, options.header_row, name)
    above = [row for number, row in enumerate(rows[:data]) if number != header]
    if header is None:
        width = max((len(row) for row in rows[data:] if row and not is_comment(row)), default=1)
        return Dialect(delimiter, _names([], [], width), [], above, starts[data])

    # Rows under the header that hold a number are data with a fault, which the reader must see and report.
    data = next((number for number in range(header + 1, data) if holds_data(rows[number])), data)
    body = [row for row in rows[data : data + ROWS_FOR_WIDTH] if any(row)]
    cells = _aligned_header(rows[header], body, name)
    width = max(len(cells), min(map(len, body), default=0))
    names = _names(cells, _group_row(rows, header, data), width)
    return Dialect(delimiter, names, cells, above, starts[data])
