"""From the first lines of a text table: its delimiter, its header and where its data begins."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from pumacli.errors import NoReadingsError, PuadError, UsageError
from pumacli.io import limits, vocabulary
from pumacli.io.options import ReadOptions
from pumacli.io.stamps import is_clock, match_stamp
from pumacli.io.vocabulary import fold, plain

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|"}
SNIFFED_ROWS, SNIFFED_COLUMNS = 400, 60
EMPTY, TEXT, NUMBER, TIME = "empty", "text", "number", "time"
_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,'\u2019\xa0\u202f ]*|[.,]\d+)([eE][-+]?\d+)?")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\n|\r)|[^\r\n]+")
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;]*[\r\n]', re.IGNORECASE)
_TABLE_WORDS = {"label", "bag", "start", "end", "time", "timestamp"}

Row = list[str]
csv.field_size_limit(limits.LINE_BYTES)


@dataclass(frozen=True)
class Dialect:
    """`header` is the header's cells, or empty without one. `above` has the other lines before the data."""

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
    return NUMBER if _NUMBER.fullmatch(cell) else TEXT


def unguard(cell: str) -> str:
    """Takes off the apostrophe that keeps a spreadsheet from running the cell as a formula."""
    return cell[1:] if re.match(r"'+[=+\-@]", cell) else cell


def is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith(("#", "//", "```")) and not re.fullmatch(r"#(N.*|[\w-]*\d)?", row[0])


def split_rows(text: str, delimiter: str) -> Any:
    """Lazily, since most callers want only the first rows of a long text."""
    return csv.reader((line[0] for line in _LINE.finditer(text)), delimiter=delimiter, skipinitialspace=True)


def _first_rows(text: str, delimiter: str, most: int) -> tuple[list[Row], list[int]]:
    """Rows of stripped cells, and how many lines come before each."""
    reader, rows, starts = split_rows(text, delimiter), [], [0]
    for row in islice(reader, most):
        rows.append([cell.strip() for cell in row])
        starts.append(reader.line_num)
    return rows, starts


def _delimiter_merit(text: str, delimiter: str) -> float:
    """The right delimiter gives rows of one width, whose cells are numbers and times."""
    rows = [row for row in _first_rows(text, delimiter, SNIFFED_ROWS // 2)[0] if any(row) and not is_comment(row)]
    rows = rows[len(rows) // 2 :] if len(rows) > 20 else rows
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0.0
    width, agreeing = widths.most_common(1)[0]
    cells = [cell for row in [row for row in rows if len(row) == width][-20:] for cell in row[:SNIFFED_COLUMNS] if cell]
    clean = sum(kind_of(cell) != TEXT for cell in cells) / len(cells)
    torn = sum(any(other in cell for other in ";\t|") for cell in cells) / len(cells)
    return max(agreeing / len(rows) + clean - torn, 1e-3)


def _find_delimiter(text: str, given: str | None) -> str:
    if given:
        delimiter = {**DELIMITERS, "\\t": "\t", "space": " "}.get(given, given)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
            raise UsageError(f'--delimiter "{given}" is not one character, nor one of {", ".join(DELIMITERS)}.')
        return delimiter
    if stated := _SEP_LINE.match(text):
        return stated[1]
    return max(DELIMITERS.values(), key=lambda delimiter: _delimiter_merit(text, delimiter))


def _first_data_row(rows: list[Row]) -> tuple[int, int]:
    """Its number, and the anchor: the column whose times, or else numbers, mark a row as data."""
    kinds = {
        n: [kind_of(cell) for cell in row[:SNIFFED_COLUMNS] + row[SNIFFED_COLUMNS:][-1:]] for n, row in enumerate(rows)
    }
    kinds = {n: row for n, row in kinds.items() if not is_comment(rows[n]) and {NUMBER, TIME} & set(row)}
    if not kinds:
        return len(rows), 0
    body = list(kinds.values())[len(kinds) // 2 :]
    usual = [
        Counter(row[i] if i < len(row) else EMPTY for row in body).most_common(1)[0][0]
        for i in range(max(map(len, body)))
    ]
    anchor = next((usual.index(kind) for kind in (TIME, NUMBER) if kind in usual), 0)
    has_values = usual.count(NUMBER) > (usual[anchor] == NUMBER)
    for number, row in kinds.items():
        is_anchored = row[anchor : anchor + 1] == [usual[anchor]]
        names_columns = TIME not in row and any(fold(cell) in _TABLE_WORDS for cell in rows[number])
        # "Exported,<date>" is no data, though a first row of readings may well be blank.
        is_bare = has_values and len(row) < len(usual) and NUMBER not in row[:anchor] + row[anchor + 1 :]
        if is_anchored and not (names_columns or is_bare or _header_follows(rows, number, anchor)):
            return number, anchor
    return min(kinds) if len(kinds) > 1 else len(rows), anchor


def _header_follows(rows: list[Row], number: int, anchor: int) -> bool:
    """Whether a row that names the time column comes soon, with none like it above."""

    def names_time(row: Row) -> bool:
        named = len(row) > anchor and vocabulary.TIME.match(plain(row[anchor]) or "?")
        return bool(named) and all(kind_of(cell) != TIME for cell in row) and not is_comment(row)

    return any(map(names_time, rows[number + 1 : number + 12])) and not any(map(names_time, rows[:number]))


def _header_merit(row: Row, filled: list[int], width: int, anchor: int) -> float:
    cells = [row[i] for i in filled if i < len(row) and row[i]]
    if not cells or (2 * len(cells) < len(filled)) or (len(row) == 1 < len(filled)):
        return 0.0
    at_anchor = plain(row[anchor]) if anchor < len(row) else ""
    merit = 3 + (len(cells) + len(set(cells))) / len(filled)
    merit += 1.0 if vocabulary.TIME.match(at_anchor or "?") else 0.5 if vocabulary.TIME_HINT.search(at_anchor) else 0.0
    merit -= 2 * sum(bool(vocabulary.UNIT.fullmatch(cell.lower())) for cell in cells) / len(cells)
    merit -= sum(kind_of(cell) != TEXT or cell.endswith(":") for cell in cells) / len(cells)
    return merit - 1.5 * any(row[width:]) - is_comment(row)


def _find_header(rows: list[Row], data: int, anchor: int) -> int | None:
    body = [row for row in rows[data:] if any(row)]
    if not body:
        return max(range(len(rows)), key=lambda number: sum(map(bool, rows[number])))
    width = Counter(map(len, body)).most_common(1)[0][0]
    filled = [i for i in range(width) if any(i < len(row) and row[i] for row in body)]
    merits = {n: _header_merit(rows[n], filled, width, anchor) for n in range(data)}
    # A comment is the header only if it plainly names the time column, as NumPy's "# time,a,b" does.
    merits = {n: merit for n, merit in merits.items() if merit > (4.2 if is_comment(rows[n]) else 0)}
    blank = max((n for n in range(max(merits, default=0)) if not any(rows[n])), default=-1)
    return max(merits, key=lambda number: merits[number] - 0.75 * (number < blank), default=None)


def _names(header: Row, neighbours: list[Row], width: int) -> list[str]:
    """Names that repeat are told apart by the header's other row."""
    names = [unguard(" ".join(cell.split())) for cell in header] + [""] * (width - len(header))
    if is_comment(names):
        names[0] = names[0].lstrip("#/ ")
    repeated = {name for name, times in Counter(filter(None, names)).items() if times > 1}
    for groups in neighbours if repeated else []:
        group = ""
        for i, name in enumerate(names):
            group = groups[i] if i < len(groups) and groups[i] else group
            names[i] = f"{group} {name}".strip() if name in repeated else name
    return [name or f"column {i + 1}" for i, name in enumerate(names)]


def sniff(text: str, name: str, options: ReadOptions) -> Dialect:
    if not text.strip():
        raise NoReadingsError(f"{name} is empty. Check the export or the command that wrote it.")
    if "\0" in text.rstrip("\0") or re.match(r'\s*(<[?!a-zA-Z]|\[?\s*\{\s*")', text):
        raise PuadError(f"{name} is not a table. puad reads CSV, Parquet and xlsx; export it as one of those.")
    delimiter = _find_delimiter(text, options.delimiter)
    rows, starts = _first_rows(text, delimiter, SNIFFED_ROWS + (options.header_row or 0))
    if max(map(len, rows)) > limits.COLUMNS:
        raise PuadError(f"{name} has over {limits.COLUMNS:,} columns, which is the limit. Export fewer tags to a file.")
    if _SEP_LINE.match(text):
        rows[0] = []

    if options.header_row is None:
        data, anchor = _first_data_row(rows)
        header = _find_header(rows, data, anchor)
        if header is not None and data == len(rows):
            data = header + 1  # nothing looks like data, so let whatever follows be judged as such
    elif options.header_row > len(rows):
        raise PuadError(f"{name} has only {len(rows)} rows, so --header-row {options.header_row} names none.")
    else:
        header = options.header_row - 1 if options.header_row else None
        data = options.header_row
    above = [row for number, row in enumerate(rows[:data]) if number != header]
    if header is None:
        width = max(len(row) for row in rows[data:] if not is_comment(row)) if any(rows[data:]) else 1
        return Dialect(delimiter, _names([], [], width), [], above, starts[data])

    # Rows under the header that hold a number are data with a fault, which the reader must see and report.
    data = next((n for n in range(header + 1, data) if _holds_data(rows[n])), data)
    cells = _over_its_columns(rows[header], [row for row in rows[data : data + 5] if any(row)], name)
    width = max(len(cells), min((len(row) for row in rows[data : data + 5] if any(row)), default=0))
    neighbours = [
        row for row in (*rows[max(header - 1, 0) : header], *rows[header + 1 : data]) if sum(map(bool, row)) > 1
    ]
    return Dialect(delimiter, _names(cells, neighbours[:1], width), cells, above, starts[data])


def _over_its_columns(header: Row, body: list[Row], name: str) -> Row:
    """R, and pandas on request, leave the first column out of the header. Any other shortfall would shift the names."""
    filled = min((max(i + 1 for i, cell in enumerate(row) if cell) for row in body), default=0)
    if filled <= len(header):
        return header
    first_is_named = kind_of(body[0][0]) == TIME and vocabulary.TIME_HINT.search(plain(header[0]))
    if filled > len(header) + 1 or first_is_named:
        raise PuadError(
            f"{name} has {len(header)} names in its header, but {filled} cells in its rows. Name every column; "
            "if commas both separate cells and mark decimals, export it with semicolons."
        )
    return ["", *header]


def _holds_data(row: Row) -> bool:
    kinds = [kind_of(cell) for cell in row]
    return not is_comment(row) and (TIME in kinds or kinds.count(NUMBER) > len(kinds) / 3)
