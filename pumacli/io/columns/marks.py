"""Columns of 0 and 1, such as labels."""

import re

import numpy as np

from pumacli.core.errors import PuadError
from pumacli.io.formats.raw_table import Block, RawTable
from pumacli.io.vocabulary import BLANKS, YES_OR_NO


def read_marks(table: RawTable, block: Block, column: int, rows: np.ndarray | None = None) -> np.ndarray:
    """A 0/1 column, as 1, 0, or NaN where it is empty. Only `rows`, a mask, are judged."""
    words, which = block.words(column)
    values = np.full(len(words), np.nan)
    for number in np.unique(which if rows is None else which[rows]):
        word = re.sub(r"[.,]0+(e[+-]?0+)?$", "", words[number].casefold())
        if word not in BLANKS and word not in YES_OR_NO:
            where = table.at(block, int(np.argmax(which == number)), column)
            raise PuadError(
                f'{where}: "{words[number][:40]}" is neither 0 nor 1. Write 1 for a fault, and 0 otherwise.'
            )
        values[number] = YES_OR_NO.get(word, np.nan)
    return values[which]
