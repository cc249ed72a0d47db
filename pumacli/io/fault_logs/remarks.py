"""What a fault log says of each fault, in its own words."""

import re

import numpy as np

from pumacli.io import vocabulary
from pumacli.io.fault_logs.event_columns import STILL_OPEN
from pumacli.io.fault_logs.event_rows import is_review_sheet
from pumacli.io.formats.raw_table import RawTable
from pumacli.io.vocabulary import BLANKS, YES_OR_NO, fold, has_digit, plain

LONGEST_REMARK = 120
_REMARK = re.compile(
    r"\b(remark|comment|description|desc|note|message|msg|reason|cause|what|detail|symptom|problem)s?\b"
    r"|text\b|beschreibung|bemerkung|kommentar|ursache|\bgrund\b"
)
_BOOKKEEPING = re.compile(
    r"\b(id|no|nr|num|number|code|by|who|user|operator|technician|author|name|shift|site|location|plc)$"
    r"|status|state|severity|priority|level"
)
_WRITTEN_BY_SCORE = {"sensors", "reason"}
_SAYS_NOTHING = {*STILL_OPEN, *YES_OR_NO, *vocabulary.SWITCH_WORDS}


def read_remarks(table: RawTable, rows: np.ndarray, taken: set[int]) -> np.ndarray:
    """Returns one short line, or "", for each of `rows`, a mask. The columns in `taken` have another role."""
    is_review = is_review_sheet(table)  # only what a person added to it counts
    named, others = [], []
    for column in sorted(set(table.sample.columns) - taken):
        name = plain(table.names[column])
        cells = table.sample.strings(column)[rows].tolist()
        if not _count_letters(cells) or (is_review and name in _WRITTEN_BY_SCORE):
            continue
        if _REMARK.search(name):
            named.append(cells)
        elif not (is_review or _BOOKKEEPING.search(name) or vocabulary.MACHINE.match(name)):
            others.append(cells)
    chosen = max(named or others, key=_count_letters, default=[""] * int(rows.sum()))
    return np.array(list(map(_one_line, chosen)), dtype=object)


def _count_letters(cells: list[str]) -> int:
    """Counts the letters in the cells' words. Codes like P101 are no words."""
    words = (word for cell in cells if fold(cell) not in _SAYS_NOTHING for word in cell.split() if not has_digit(word))
    return sum(map(str.isalpha, "".join(words)))


def _one_line(cell: str) -> str:
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in cell).split())
    if fold(line) in BLANKS:
        return ""
    return line if len(line) <= LONGEST_REMARK else line[: LONGEST_REMARK - 3].rstrip() + "..."
