"""Columns that only number or identify the rows, and measure nothing."""

import re

import numpy as np
import pyarrow as pa

from pumacli.core.clock.zones import as_strings
from pumacli.io import vocabulary
from pumacli.io.columns.numbers import is_number, to_number
from pumacli.io.columns.time_columns import form_of
from pumacli.io.formats.raw_table import RawTable
from pumacli.io.vocabulary import plain

FIRST_LOOK_ROWS = 100  # enough to rule out nearly every sensor
FEWEST_STEPS = 20  # where no name suggests a counter
# A sawtooth may be the machine's, unless its name says otherwise, or it falls back where a register overflows.
_RING_NAME = re.compile(
    r"\b(seq|ring|buf|rec|idx|index|slot|packet|frame|msg|message|entry|sample|row|log)|\b(id|nr|no)$"
)
_INDEX_NAME = vocabulary.one_of(r"column 1|unnamed 0|index( level 0)?|(\w+ )?\bid|time( stamp)?|date( time)?|epoch")
_OVERFLOWS = {*(2**bits for bits in range(6, 33)), *(10**digits for digits in range(2, 10))}


def counts_rows(table: RawTable, column: int) -> bool:
    """Whether the column is a row counter: whole numbers that nearly always step by one.

    Under a name like "Record" any step will do, in one direction.
    """
    return _counts_first_rows(table, column, FIRST_LOOK_ROWS) and _counts_first_rows(table, column, table.sample.rows)


def _counts_first_rows(table: RawTable, column: int, rows: int) -> bool:
    name = plain(table.names[column])
    is_unnamed = name.startswith("column ")
    is_named = bool(vocabulary.COUNTER.match(name)) and not is_unnamed
    sample = table.sample.columns[column][:rows]
    if pa.types.is_floating(sample.type) and not is_named:
        return False
    cells = [cell.strip() for cell in as_strings(sample).fill_null("").to_pylist()]
    numbers = [float(cell) for cell in cells if cell.isascii() and cell.isdigit()]
    steps = np.diff(numbers)
    if len(steps) + 1 < 0.8 * len(cells) or (len(steps) < FEWEST_STEPS and not (is_named or is_unnamed)):
        return False
    if not len(steps):
        return is_named
    forward = steps * np.sign(np.median(steps))
    ring = np.ptp(numbers) + 1
    is_full = any(max(numbers) + short in _OVERFLOWS for short in range(3))  # the row with the very top may be lost
    if is_full or _RING_NAME.search(name):
        # From the very top to the very bottom is one more step. A timer falls back from any height.
        forward[(forward < 0) & (forward + ring <= forward.max())] += ring
    if is_named or is_unnamed:
        return bool(np.mean(forward > 0 if is_named else forward == 1) > 0.9)
    return bool(np.mean(forward == 1) > 0.9 and forward.min() > 0)  # a meter rises unevenly, and a sawtooth falls back


def is_index(table: RawTable, column: int) -> bool:
    """Whether a column of a bag table is an index, an id or a time, and so no feature."""
    # Its values decide. A name like "id" or "time" is only a hint: it may be a current, or how long something took.
    name = plain(table.names[column])
    is_named_by_r = column == 0 and table.names[column] == "X"
    if column in table.keys or (is_named_by_r and counts_rows(table, column)):
        return True
    if not _INDEX_NAME.match(name):
        return False
    cells = table.cells(column)
    if not all(map(is_number, cells)) or form_of(table, column):
        return True
    values = np.array([to_number(cell, ".") or to_number(cell, ",") or 0 for cell in cells])
    is_whole = bool((values == np.round(values)).all())
    is_ordered = bool((np.diff(values) >= 0).all() or (np.diff(values) <= 0).all())
    return (
        is_ordered
        or counts_rows(table, column)
        or (is_whole and (name.endswith("id") or len(set(cells)) == len(cells)))
    )
