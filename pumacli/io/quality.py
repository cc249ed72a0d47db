"""Quality columns, which say whether the value beside them is a reading."""

import numpy as np

from pumacli.errors import PuadError
from pumacli.io import vocabulary
from pumacli.io.raw_table import Block, RawTable
from pumacli.io.vocabulary import BAD, GOOD, fold, plain

OPC_GOOD = range(192, 220)
MOST_CODES = 12


def find_quality(table: RawTable, candidates: list[int]) -> dict[int, int | None]:
    """Each quality column, with the one column that it speaks for, or None if it speaks for its whole row."""
    by_name = {plain(table.names[column]): column for column in candidates}
    found: dict[int, int | None] = {}
    for column in candidates:
        name = plain(table.names[column])
        stem, _, suffix = name.rpartition(" ")
        owner = by_name.get(stem, by_name.get(f"{stem} value")) if vocabulary.QUALITY_SUFFIX.match(suffix) else None
        named = bool(vocabulary.QUALITY.match(name.rstrip(" 0123456789")))
        if not (named or owner is not None or name in ("status", "flag")):
            continue
        codes = {fold(cell) for cell in table.cells(column)}
        if len(codes) > MOST_CODES or any("." in code and code[-1].isdigit() and code[-2:] != ".0" for code in codes):
            continue  # a measurement, such as a flow Q
        speaks = any(GOOD.match(code) and code != "true" for code in codes) or "192" in codes
        if speaks or named or (owner is not None and suffix != "status"):
            found[column] = owner
    shared = [column for column, owner in found.items() if owner is None]
    if len(shared) > 1:  # value, quality, value, quality
        found |= {column: column - 1 for column in shared if column - 1 in candidates and column - 1 not in found}
    return found


class QualityReader:
    def __init__(self, table: RawTable, column: int, good: tuple[str, ...]) -> None:
        self.table, self.column, self.good = table, column, {fold(code) for code in good}
        self.codes: set[str] = set()
        self.is_validity = "valid" in plain(table.names[column])

    def bad_rows(self, block: Block, rows: np.ndarray) -> np.ndarray:
        """Only `rows`, a mask, hold data."""
        words, which = block.words(self.column)
        codes = [fold(word).removesuffix(".0") for word in words]
        self.codes |= {codes[i] for i in np.unique(which[rows])} - {""}
        return np.array([code in self.codes and not self._is_good(code) for code in codes], dtype=bool)[which]

    def _is_good(self, code: str) -> bool:
        if self.good:
            return code in self.good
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
