"""Quality columns, which say whether the value beside them is a reading."""

import re

import numpy as np

from pumacli.errors import PuadError
from pumacli.io import vocabulary
from pumacli.io.formats.raw_table import Block, RawTable
from pumacli.io.vocabulary import BAD, GOOD, fold, plain

OPC_GOOD = range(192, 220)
MOST_CODES = 12
# A status may be the machine's, and Q a flow. Deleting the rows that say ALARM would delete the faults.
LOOSE_NAMES = ("status", "flag", "q")


def _code(cell: str) -> str:
    return fold(cell).removesuffix(".0")


def _is_measurement(codes: set[str]) -> bool:
    return len(codes) > MOST_CODES or any(re.search(r"[.,]\d", code) for code in codes)


def _speaks_of_quality(codes: set[str]) -> bool:
    # OPC's codes go in steps of four, and the good ones come last.
    is_opc = "192" in codes and all(code.isdigit() and int(code) in range(0, OPC_GOOD.stop, 4) for code in codes)
    return is_opc or any(re.match(r"(good|gut|bad|uncertain)\b", code) for code in codes)


def find_quality(table: RawTable, candidates: list[int]) -> dict[int, int | None]:
    """Each quality column, with the one column that it speaks for, or None if it speaks for its whole row."""
    by_name = {plain(table.names[column]): column for column in candidates}
    found: dict[int, int | None] = {}
    for column in candidates:
        name = plain(table.names[column])
        stem, _, suffix = name.rpartition(" ")
        owner = by_name.get(stem, by_name.get(f"{stem} value")) if vocabulary.QUALITY_SUFFIX.match(suffix) else None
        word = name.rstrip(" 0123456789") if owner is None else suffix
        if not (vocabulary.QUALITY.match(word) or word in LOOSE_NAMES):
            continue
        codes = set(map(_code, table.cells(column)))
        is_quality = _speaks_of_quality(codes) if word in LOOSE_NAMES else not _is_measurement(codes)
        if is_quality:
            found[column] = owner
    shared = [column for column, owner in found.items() if owner is None]
    if len(shared) > 1:  # value, quality, value, quality
        found |= {column: column - 1 for column in shared if column - 1 in candidates and column - 1 not in found}
    return found


class QualityReader:
    def __init__(self, table: RawTable, column: int, good: tuple[str, ...]) -> None:
        self.table, self.column = table, column
        self.good = {fold(code) for code in good}
        self.codes: set[str] = set()
        self.is_loose = plain(table.names[column]).rpartition(" ")[2] in LOOSE_NAMES
        self.is_validity = "valid" in plain(table.names[column])

    def bad_rows(self, block: Block, rows: np.ndarray) -> np.ndarray:
        """Only `rows`, a mask, hold data."""
        words, which = block.words(self.column)
        codes = [_code(word) for word in words]
        self.codes |= {codes[i] for i in np.unique(which[rows])} - {""}
        return np.array([code in self.codes and not self._is_good(code) for code in codes], dtype=bool)[which]

    def _is_good(self, code: str) -> bool:
        if self.good:
            return code in self.good
        if self.is_loose and not code.isdigit():
            return not re.match(r"bad|uncertain|schlecht", code)
        if GOOD.match(code) or BAD.search(code) or any(map(GOOD.match, self.codes)):
            return bool(GOOD.match(code))
        if code.isdigit() and "192" in self.codes:
            return int(code) in OPC_GOOD
        if code.isdigit() and self.is_validity:
            return code == "1"
        if len(self.codes) == 1:
            return True
        name = self.table.names[self.column]
        raise PuadError(
            f'{self.table.name}: the quality column "{name}" holds the codes {", ".join(sorted(self.codes)[:8])}. '
            f'Say which mark a good reading with --good CODE, or ignore the column with --drop "{name}".'
        )
