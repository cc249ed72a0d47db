"""Cells to numbers: decimal marks, thousands groups, units, switches, status words and 0/1 labels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pumacli.core.errors import PuadError, UsageError
from pumacli.io.formats.raw_table import Block, RawTable
from pumacli.io.options import Conventions, ReadOptions
from pumacli.io.vocabulary import BLANKS, GOOD, NO_READING, SWITCH_LETTERS, SWITCH_WORDS, YES_OR_NO, fold

# An empty cell is NaN. A cell that says "no reading" is REJECTED, which also ends a held value.
REJECTED = np.inf
LARGEST = 1e30  # beyond this a value is some system's mark for an overflow
MOST_WORDS = 20
MOST_STATUS_WORDS = 5
GIVEN_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_SPACES = "'\u2019\xa0\u202f\u2009 "
_GROUPED = {".": f",{_SPACES}", ",": f".{_SPACES}"}
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_UNIT = re.compile(r"([-+]?\d[\d.,]*(?: \d{3}[\d.,]*)*) ?([^\d\s.,:+\-/()\[\]][^\s]{0,11})")
PATTERNS = {
    mark: rf"^[-+]?((\d+|[1-9]\d{{0,2}}([{groups}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    for mark, groups in _GROUPED.items()
}
_MATCHERS = {mark: re.compile(pattern, re.ASCII) for mark, pattern in PATTERNS.items()}


def split_unit(cell: str) -> tuple[str, str]:
    """Returns a cell's number and its unit, as texts. Any other cell comes back whole, with an empty unit."""
    cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").strip()
    cell = re.sub(r"^\((\d[\d.,]*)\)$|^(\d[\d.,]*)-$", r"-\1\2", cell)  # as accountants and SAP write negatives
    match = None if is_number(cell) else _WITH_UNIT.fullmatch(cell)
    return (match[1], match[2]) if match else (cell, "")


def is_number(cell: str) -> bool:
    return any(matcher.match(cell) for matcher in _MATCHERS.values())


def is_reading(cell: str) -> bool:
    """Whether the cell holds a number, with or without a unit, or a switch word like "Off"."""
    return is_number(split_unit(cell)[0]) or cell.casefold() in SWITCH_WORDS


def to_number(cell: str, mark: str) -> float | None:
    """Returns the cell's number, or None if it is not one with this decimal mark."""
    if not _MATCHERS[mark].match(cell):
        return None
    return float(re.sub(f"[{_GROUPED[mark]}]", "", cell).replace(",", "."))


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Returns the decimal marks that the cells show: those without which some cell cannot be read."""
    distinct = set(cells)
    point, comma = (set(filter(_MATCHERS[mark].match, distinct)) for mark in ".,")
    return {mark for mark, only in ((".", point - comma), (",", comma - point)) if only}


def is_numeric(cells: list[str]) -> bool:
    """Whether a sample could be a sensor's. A few status words may fill it all, but free text may not."""
    words = [cell for cell in cells if not is_number(split_unit(cell)[0])]
    return len(words) <= len(cells) / 2 or len(set(words)) <= MOST_STATUS_WORDS


def _switch_words(cells: set[str], rows: int) -> tuple[str, ...]:
    """Returns the one or two words of a column without numbers, that for 0 first, if it may be a switch of its own."""
    words = cells - BLANKS
    if len(words) == 1 and "none" in cells and words.isdisjoint(SWITCH_WORDS):
        return "none", *words
    if letters := next((pair for pair in SWITCH_LETTERS if words and words <= set(pair)), ()):
        return letters
    is_dead_sensor = any(map(NO_READING.search, words)) and not any(map(GOOD.match, words))
    if len(words) > 2 or rows <= 2 or words <= SWITCH_WORDS.keys() or is_dead_sensor:  # any two rows have two words
        return ()
    return tuple(sorted(words, key=lambda word: (SWITCH_WORDS.get(word, 0.5), word)))


class NumberReader:
    """Reads the numeric columns of one table, and counts the words that it finds among them."""

    def __init__(self, table: RawTable, columns: list[int], options: ReadOptions, conventions: Conventions) -> None:
        self.table, self.conventions = table, conventions
        if options.decimal not in (None, *GIVEN_MARKS):
            raise UsageError(f'--decimal "{options.decimal}" is neither point nor comma.')
        self.mark = GIVEN_MARKS[options.decimal] if options.decimal else None
        self.na_words = {word.strip().casefold() for word in options.na}
        na_numbers = (to_number(word.replace(",", "."), ".") for word in options.na)
        self.na_numbers = [number for number in na_numbers if number is not None]
        self.rejected: dict[int, Counter[str]] = {column: Counter() for column in columns}
        self.units: dict[int, str] = {}
        self.switches: set[int] = set()
        self.own_words: dict[int, dict[str, float]] = {}  # of switches whose words no vocabulary has
        self.column_marks: dict[int, str] = {}  # decimal marks, where the columns differ in them
        self.bare: dict[int, str] = {}  # columns of bare numbers, and the decimal marks that they allow
        samples = {column: self._inspect_sample(column) for column in columns if table.is_text(column)}
        if not self.mark:
            self._settle_mark(samples)
        if conventions.switches is not None:
            settled = set(map(fold, conventions.switches))
            self.switches = {column for column in columns if fold(table.names[column]) in settled}

    def _inspect_sample(self, column: int) -> list[str]:
        """Notes the column's unit or switch words, and returns its sample without the unit."""
        text = self.table.sample.text(column)
        if pc.all(pc.match_substring_regex(text, r"^(-?\d+(\.\d+)?([eE][-+]?\d+)?)?$")).as_py():
            self.bare[column] = "." if pc.any(pc.match_substring(text, ".")).as_py() else ".,"
            return pc.unique(text.filter(pc.not_equal(text, "")))[:200].to_pylist()
        cells = self.table.cells(column)
        parts = [split_unit(cell) for cell in cells]
        numbers = [(number, unit) for number, unit in parts if is_number(number)]
        units = Counter(unit for _, unit in numbers)
        unit, count = units.most_common(1)[0] if units else ("", 0)
        if unit:
            self.units[column] = unit
        if words := self._own_switch_words(column, has_numbers=bool(numbers)):
            self.own_words[column] = {word: float(position) for position, word in enumerate(words)}
        elif sum(cell.casefold() in SWITCH_WORDS for cell in cells) > len(numbers):
            self.switches.add(column)
        elif count == len(cells) and not unit and all(re.fullmatch(r"-?\d+(,\d+)?", cell) for cell in cells):
            self.bare[column] = ","
        return [number for number, _ in numbers]

    def _own_switch_words(self, column: int, has_numbers: bool) -> tuple[str, ...]:
        """Returns the column's words for 0 and 1, if it is a switch whose words no vocabulary has.

        The conventions keep them, and also a single word, whose partner may come in a later file. Once training has
        settled the switches, no other column becomes one.
        """
        conventions, name = self.conventions, fold(self.table.names[column])
        known = conventions.switch_words or {}
        if len(known.get(name, ())) == 2:
            return known[name]
        if has_numbers or (conventions.switches is not None and name not in known):
            return ()
        words = {word.casefold() for word in self.table.sample.words(column)[0]} - self.na_words
        if not (pair := _switch_words(words.union(known.get(name, ())), self.table.sample.rows)):
            return ()
        conventions.switch_words = known | {name: pair}
        return pair if len(pair) == 2 else ()

    def _settle_mark(self, samples: dict[int, list[str]]) -> None:
        """Sets the decimal mark from each column's sampled cells. Raises if they leave it ambiguous."""
        evidence = {column: decimal_marks(cells) for column, cells in samples.items()}
        votes = Counter(mark for marks in evidence.values() for mark in marks)
        ambiguous = {one: list(filter(_AMBIGUOUS.fullmatch, samples[one])) for one in samples if not evidence[one]}
        ambiguous = {column: cells for column, cells in ambiguous.items() if cells}
        if len(votes) == 1:
            self.mark = self.conventions.decimal = next(iter(votes))
        elif votes:
            # Columns that were pasted together: each keeps its own mark, and one that shows none cannot borrow it.
            self.mark = votes.most_common(1)[0][0]
            self.column_marks = {column: next(iter(marks)) for column, marks in evidence.items() if len(marks) == 1}
            if ambiguous:
                column, cells = next(iter(ambiguous.items()))
                raise self._ambiguity_error(column, cells[0])
        elif ambiguous:
            self.mark = self.conventions.decimal or self._likeliest_mark(ambiguous, samples)
        elif self.table.delimiter == ",":
            self.mark = "."

    def _likeliest_mark(self, ambiguous: dict[int, list[str]], samples: dict[int, list[str]]) -> str:
        """Returns the usual mark for the delimiter, where every cell reads both ways, like 4,175.

        Raises if the cells hold the other mark, or if theirs may be a thousands group.
        """
        usual = "," if self.table.delimiter == ";" else "."
        may_group = self.table.delimiter not in (",", None)
        for column, cells in ambiguous.items():
            has_other_mark = any(usual not in cell for cell in cells)
            mixed_with_whole = len(cells) < len(samples[column])
            if has_other_mark or (may_group and mixed_with_whole):
                raise self._ambiguity_error(column, cells[0])
        return usual

    def _ambiguity_error(self, column: int, cell: str) -> PuadError:
        return PuadError(
            f'{self.table.name}, column "{self.table.names[column]}": "{cell}" may hold a decimal mark or a thousands '
            "group. Say which mark the file uses, with --decimal point or --decimal comma."
        )

    def arrow_types(self) -> dict[int, object]:
        """Returns the type of each column that Arrow can most likely parse by itself, with `self.mark`."""
        if not self.mark or self.column_marks:
            return {}
        return {column: pa.float64() for column, marks in self.bare.items() if self.mark in marks}

    def read(self, block: Block, column: int, rows: np.ndarray) -> np.ndarray:
        """Returns the column's numbers. Of text, only `rows`, a mask, are read; the others are NaN."""
        cells = block.columns[column]
        if pa.types.is_string(cells.type):
            values = self._from_text(block, column, rows)
        else:
            cells = cells if pa.types.is_float64(cells.type) else cells.cast(pa.float64(), safe=False)
            values = cells.to_numpy(zero_copy_only=False)
            if (too_large := np.abs(values) > LARGEST).any():
                self.rejected[column]["overflow"] += int(too_large.sum())
                values = np.where(too_large, REJECTED, values)
        return np.where(np.isin(values, self.na_numbers), REJECTED, values) if self.na_numbers else values

    def _from_text(self, block: Block, column: int, rows: np.ndarray) -> np.ndarray:
        text = block.text(column) if rows.all() else pc.if_else(pa.array(rows), block.text(column), "")
        if not self.mark and pc.any(pc.match_substring_regex(text, r"\d[.,]\d")).as_py():
            self._settle_mark({column: [split_unit(cell)[0] for cell in pc.unique(text).to_pylist()]})
        mark = self.column_marks.get(column) or self.mark or "."
        regular = pc.match_substring_regex(text, PATTERNS[mark])
        digits = pc.replace_substring_regex(pc.if_else(regular, text, None), f"[{_GROUPED[mark]}]", "")
        values = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False).copy()
        values[np.abs(values) > LARGEST] = REJECTED

        # The other cells go through Python, each distinct text once.
        others = np.flatnonzero(np.isnan(values))
        coded = pc.dictionary_encode(text.take(others))
        which = np.asarray(coded.indices)
        _, first, counts = np.unique(which, return_index=True, return_counts=True)
        numbers = [
            self._read_cell(cell, column, mark, int(count), partial(self.table.at, block, row, column))
            for cell, row, count in zip(coded.dictionary.to_pylist(), others[first], counts, strict=True)
        ]
        values[others] = np.array(numbers, dtype=float)[which]
        return values

    def _read_cell(self, cell: str, column: int, mark: str, count: int, where: Callable[[], str]) -> float:
        """Returns the value of a cell that is no plain number. Raises if it has another unit or decimal mark."""
        word = cell.casefold()
        if word in self.na_words:
            return REJECTED
        if word in self.own_words.get(column, ()):
            return self.own_words[column][word]
        if word in BLANKS:
            return np.nan
        if column in self.switches and word in SWITCH_WORDS:
            return SWITCH_WORDS[word]
        digits, unit = split_unit(cell)
        expected = self.units.get(column, "")
        number = to_number(digits, mark)
        if number is not None and unit in ("", expected):
            return number
        if is_number(digits) and unit not in ("", expected) and expected:
            raise PuadError(
                f'{where()}: "{cell}" is not in {expected}, like the rest of the column. '
                "Export plain numbers in one unit."
            )
        if is_number(digits) and not unit:
            raise PuadError(
                f'{where()}: "{cell}" is not a number with the decimal mark "{mark}". Mend the cell, give --decimal, '
                f'or make it missing with --na "{cell}".'
            )
        words = self.rejected[column]
        shown = cell[:40]
        has_room = shown in words or len(words) < MOST_WORDS
        words[shown if has_room else "other words"] += count
        return REJECTED


def switch_cells(block: Block, column: int) -> np.ndarray:
    """Returns a mask of the cells that hold a word like "Off"."""
    if not pa.types.is_string(block.columns[column].type):
        return np.zeros(block.rows, dtype=bool)
    return np.asarray(pc.is_in(pc.utf8_lower(block.text(column)), pa.array(list(SWITCH_WORDS))))


def read_marks(table: RawTable, block: Block, column: int, rows: np.ndarray) -> np.ndarray:
    """Returns a 0/1 column as 1, 0, or NaN where it is empty. Only `rows`, a mask, are checked."""
    words, which = block.words(column)
    values = np.full(len(words), np.nan)
    for number in np.unique(which[rows]):
        word = re.sub(r"[.,]0+(e[+-]?0+)?$", "", words[number].casefold())
        if word not in BLANKS and word not in YES_OR_NO:
            where = table.at(block, int(np.argmax(which == number)), column)
            raise PuadError(
                f'{where}: "{words[number][:40]}" is neither 0 nor 1. Write 1 for a fault, and 0 otherwise.'
            )
        values[number] = YES_OR_NO.get(word, np.nan)
    return values[which]
