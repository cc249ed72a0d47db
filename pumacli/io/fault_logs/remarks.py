"""What a fault log says of each fault, in its own words."""

import re

import numpy as np

from pumacli.io import vocabulary
from pumacli.io.fault_logs.event_columns import STILL_OPEN
from pumacli.io.fault_logs.event_rows import is_our_sheet
from pumacli.io.formats.raw_table import Block, RawTable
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


def read_remarks(table: RawTable, block: Block, rows: np.ndarray, taken: set[int]) -> np.ndarray:
    """For each of `rows`, a mask: one short line, or "". The columns in `taken` have another role."""
    is_review = is_our_sheet(table)  # only what a person added to it counts
    named, others = [], []
    for column in sorted(set(block.columns) - taken):
        name = plain(table.names[column])
        words, which = block.words(column)
        cells = [words[number] for number in which[rows]]
        if not _wordiness(cells) or (is_review and name in _WRITTEN_BY_SCORE):
            continue
        if _REMARK.search(name):
            named.append(cells)
        elif not (is_review or _BOOKKEEPING.search(name) or vocabulary.MACHINE.match(name)):
            others.append(cells)
    chosen = max(named or others, key=_wordiness, default=[""] * int(rows.sum()))
    return np.array(list(map(_one_line, chosen)), dtype=object)


def _wordiness(cells: list[str]) -> int:
    """The letters in its words. Codes like P101 are no words."""
    words = (word for cell in cells if fold(cell) not in _SAYS_NOTHING for word in cell.split() if not has_digit(word))
    return sum(map(str.isalpha, "".join(words)))


def _one_line(cell: str) -> str:
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in cell).split())
    if fold(line) in BLANKS:
        return ""
    return line if len(line) <= LONGEST_REMARK else line[: LONGEST_REMARK - 3].rstrip() + "..."
