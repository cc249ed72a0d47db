"""Quality columns, which say whether the value beside them is a reading."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from pumacli.core.errors import PuadError
from pumacli.io import vocabulary
from pumacli.io.formats.raw_table import Block, RawTable
from pumacli.io.options import ReadOptions
from pumacli.io.vocabulary import BAD, GOOD, fold, plain

# OPC DA: two bits of the low byte give the quality, four the cause, and two a limit. The high byte is the vendor's.
DA_QUALITY_BITS = 0xC0
DA_FAILURES = {*range(4, 33, 4), 64, 68, *range(80, 89, 4)}  # bad or uncertain, with a cause; a bare 0 has none
# OPC UA: the top two of 32 bits give the severity, and both are 0 in a good code.
UA_UNCERTAIN = 0x4000_0000
UA_NAME = "status code"
MOST_CODES = 12
# A status may be the machine's, and Q a flow. Deleting the rows that say ALARM would delete the faults.
LOOSE_NAMES = ("status", "flag", "q", UA_NAME)
_FAMILY = re.compile(r"good|gut\b|bad|uncertain|schlecht")
_FAILED_POINT = re.compile(r"\{.*\b(fault|down|stale|disabled|null)\b.*\}")  # as building controllers write it


def _code(cell: str) -> str:
    return fold(cell).removesuffix(".0")


def _number(code: str) -> int | None:
    """Returns a numeric code as an unsigned number, and None for any other."""
    # Databases without unsigned types store OPC UA's bad codes as negative numbers.
    if not re.fullmatch(r"\d+|-\d{9,10}|0x[0-9a-f]+", code, re.ASCII):
        return None
    return int(code, 16 if "x" in code else 10) % 2**32


def _numbers(codes: Collection[str]) -> list[int]:
    return [number for number in map(_number, codes) if number is not None]


def _is_good_in_da(number: int) -> bool:
    return number < 2**16 and number & DA_QUALITY_BITS == DA_QUALITY_BITS


def _is_ua(name: str, codes: Collection[str]) -> bool:
    numbers = _numbers(codes)
    return max(numbers, default=0) >= UA_UNCERTAIN or (plain(name).endswith(UA_NAME) and numbers == [0])


def _is_measurement(codes: set[str]) -> bool:
    has_many = len(codes) > MOST_CODES and not _are_quality_codes("", codes)
    return has_many or any(re.search(r"[.,]\d", code) for code in codes)


def _are_quality_codes(name: str, codes: set[str]) -> bool:
    numbers = _numbers(codes)
    # Codes of OPC DA go in steps of four, unless a reading is at a limit.
    is_da = 192 in numbers and all(number % 4 == 0 or _is_good_in_da(number) for number in numbers)
    is_opc = len(numbers) == len(codes) and (is_da or _is_ua(name, codes))
    return is_opc or any(_FAMILY.match(code) or code == "{ok}" or _FAILED_POINT.fullmatch(code) for code in codes)


def _split_name(name: str) -> tuple[str, str]:
    """Splits a column's name into the sensor that it may speak for, and its last word."""
    name = plain(name).rstrip(" 0123456789")
    word = UA_NAME if name.endswith(UA_NAME) else name.rpartition(" ")[2]
    return name.removesuffix(word).strip(), word


def find_quality(
    table: RawTable, candidates: list[int], options: ReadOptions, settled: Collection[str]
) -> dict[int, int | None]:
    """Returns each quality column, with the one column that it speaks for, or None if that is its whole row.

    `settled` names the columns that were quality columns in training.
    """
    by_name = {plain(table.names[column]): column for column in candidates}
    sensors = set(map(fold, options.columns))
    found: dict[int, int | None] = {}
    for column in candidates:
        name = table.names[column]
        stem, word = _split_name(name)
        owner = by_name.get(stem, by_name.get(f"{stem} value")) if vocabulary.QUALITY_SUFFIX.match(word) else None
        word = f"{stem} {word}".strip() if owner is None else word
        if fold(name) in sensors or not (vocabulary.QUALITY.match(word) or word in LOOSE_NAMES):
            continue
        codes = set(map(_code, table.cells(column)))
        is_quality = _are_quality_codes(name, codes) if word in LOOSE_NAMES else not _is_measurement(codes)
        if is_quality or fold(name) in settled or codes & set(map(_code, options.good)):
            found[column] = owner
    shared = [column for column, owner in found.items() if owner is None]
    if len(shared) > 1:  # value, quality, value, quality
        found |= {column: column - 1 for column in shared if column - 1 in candidates and column - 1 not in found}
    return found


def is_good(name: str, code: str, known: Collection[str]) -> bool | None:
    """Whether a code marks a good reading, in the column `name` that holds the `known` codes. None if it is unclear."""
    number, numbers = _number(code), _numbers(known)
    if family := _FAMILY.match(code):
        return family[0] in ("good", "gut")
    if number is None and _split_name(name)[1] in LOOSE_NAMES:
        return not _FAILED_POINT.fullmatch(code)
    if GOOD.match(plain(code)) or BAD.search(code) or any(GOOD.match(plain(other)) for other in known):
        return bool(GOOD.match(plain(code)))
    if number is not None:
        if number >= UA_UNCERTAIN or _is_ua(name, known):
            return number < UA_UNCERTAIN
        if any(map(_is_good_in_da, numbers)) or ({*numbers} <= {0, *DA_FAILURES} and any(numbers)):
            return _is_good_in_da(number)
        if "valid" in plain(name):
            return number == 1
    return code in known if len(known) == 1 else None


@dataclass
class QualityCodes:
    """The codes met in each quality column, over all files, and how they were judged.

    `settled` has those met in training, by which alone a model's input is judged.
    """

    settled: dict[str, tuple[str, ...]] = field(default_factory=dict)
    met: dict[str, set[str]] = field(default_factory=dict)
    judged: set[tuple[str, str, bool | None]] = field(default_factory=set)

    def _known(self, name: str) -> Collection[str]:
        return self.settled.get(fold(name)) or self.met[fold(name)]

    @property
    def misjudged(self) -> bool:
        """Whether codes that came later change the meaning of an earlier one, as 192 does that of 0."""
        return any(is_good(name, code, self._known(name)) != verdict for name, code, verdict in self.judged)

    def merge(self, other: "QualityCodes") -> None:
        self.met = {name: self.met.get(name, set()) | other.met.get(name, set()) for name in self.met | other.met}
        self.judged |= other.judged

    def bad_rows(
        self, table: RawTable, block: Block, column: int, rows: np.ndarray, good: Collection[str]
    ) -> np.ndarray:
        """Returns a mask of the rows with a bad code. Only `rows` hold data. With `good`, all other codes are bad."""
        words, which = block.words(column)
        codes = [_code(word) for word in words]
        present = {codes[i] for i in np.unique(which[rows])} - {""}
        self.met.setdefault(fold(table.names[column]), set()).update(present)
        good = set(map(_code, good)) or {code for code in present if self._is_good(table, column, code)}
        return np.array([code in present and code not in good for code in codes], dtype=bool)[which]

    def _is_good(self, table: RawTable, column: int, code: str) -> bool:
        name = table.names[column]
        verdict = is_good(name, code, self._known(name))
        if verdict is None and not self.settled.get(fold(name)):
            shown = ", ".join(sorted(self._known(name))[:8])
            raise PuadError(
                f'{table.name}: the quality column "{name}" holds the codes {shown}. '
                f'Say which mark a good reading with --good CODE, or ignore the column with --drop "{name}".'
            )
        self.judged.add((name, code, verdict))
        return bool(verdict)
