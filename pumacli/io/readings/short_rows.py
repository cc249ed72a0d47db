"""Rows with fewer cells than the header has names. Only their values can show which cells are missing."""

import numpy as np

from pumacli.core.errors import PuadError, counted
from pumacli.core.log import log
from pumacli.io.columns.numbers import NumberReader
from pumacli.io.formats.raw_table import Block, RawTable

MOST_CUT_ROWS = 2  # so few are lines that were cut off, and no change of layout


def _typical(numbers: NumberReader, block: Block, column: int, rows: np.ndarray) -> np.ndarray:
    values = numbers.read(block, column, rows)[rows]
    return values[np.isfinite(values)]


def _resembles(value: float, others: np.ndarray) -> bool:
    if not len(others):
        return False
    low, high = others.min(), others.max()
    return bool(low - (margin := max(high - low, 0.1 * abs(high))) <= value <= high + margin)


def whole_rows(
    table: RawTable, block: Block, rows: np.ndarray, sensors: list[int], numbers: NumberReader
) -> np.ndarray:
    """`rows`, a mask, less those that were cut off. Raises if short rows have their cells under the wrong names."""
    if block.widths is None or not sensors:
        return rows
    sample = table.sample
    full = np.ones(sample.rows, dtype=bool) if sample.widths is None else sample.widths > sensors[-1]
    for width in np.unique(block.widths[rows & (block.widths > sensors[0]) & (block.widths <= sensors[-1])]).tolist():
        short = rows & (block.widths == width)
        if width - 1 not in sensors or not len(last_cells := _typical(numbers, block, width - 1, short)):
            continue
        later = (column for column in sensors if column >= width - 1)
        alike = [c for c in later if _resembles(np.median(last_cells), _typical(numbers, sample, c, full))]
        where, own = table.at(block, int(short.argmax())), table.names[width - 1]
        what = f"{where}: {width} cells under {len(table.names)} names"
        if width - 1 not in alike and short.sum() <= MOST_CUT_ROWS and full.any():
            log.warning(f"{what}. The line seems cut off, and was left out.")
            rows = rows & ~short
        elif width - 1 not in alike and alike:
            raise PuadError(
                f'{what}, in {counted(int(short.sum()), "short row")}, and what stands under "{own}" looks like '
                f'"{table.names[alike[0]]}". Add the empty cells, or move those rows to a file of their own.'
            )
        elif alike != [width - 1]:
            log.warning(f'{what}. In such short rows, the cells after "{own}" are taken to be the missing ones.')
    return rows
