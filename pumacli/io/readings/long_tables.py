"""Whether a table is long, with one reading of one tag in each row, and which columns hold the two."""

import numpy as np

from pumacli.core.clock.stamps import NO_TIME
from pumacli.core.errors import PuadError
from pumacli.io import vocabulary
from pumacli.io.columns.numbers import is_number, is_reading
from pumacli.io.columns.time_columns import TimeColumn
from pumacli.io.formats.raw_table import RawTable
from pumacli.io.options import ReadOptions
from pumacli.io.vocabulary import fold, plain

MANY_COLUMNS = 12  # with more, only the names of a tag and a value make it worth reading each column's cells
UNIQUE_SHARE = 0.95  # leaves room for a few rows that were exported twice
ROWS_PER_INSTANT = 1.3  # with fewer, shared times are taken for accidents


def find_long_columns(
    table: RawTable, time: TimeColumn, entity: int | None, free: list[int], numeric: list[int], options: ReadOptions
) -> tuple[int, list[int]] | None:
    """Returns the tag column and the value columns, if the table is long. `free` columns have no role yet."""
    names_sensors = set(map(fold, options.columns)) & {fold(table.names[column]) for column in free}
    if names_sensors and not options.tag:
        return None
    names = {column: plain(table.names[column]) for column in free}
    tag, values = _by_name(table, names, {*time.columns, entity}, options)
    if len(free) > MANY_COLUMNS and (tag is None or not values):
        measured = numeric
    else:
        measured = [column for column in numeric if column != tag and has_numbers(table, column)]
    if not options.value and [names[column] for column in values] == ["state"] and set(measured) - set(values):
        values = []  # "state" beside other measurements is one more sensor

    if not values and len(measured) == 1:
        values = measured
    elif not values and len(measured) == 2 and not table.header:  # the first may number the tags
        tag = measured[0] if tells_rows_apart(table, time, entity, measured[0]) else None
        values = measured[1:]

    def holds_tags(column: int) -> bool:
        if not table.header or tells_rows_apart(table, time, entity, column):
            return True
        return bool(vocabulary.VALUE.match(plain(table.names[values[0]]))) and _could_be_tags(table, column)

    if tag is None and values and set(measured) <= set(values):
        texts = [column for column in free if column not in values and table.cells(column)]
        tag = min(filter(holds_tags, texts), default=None)

    if options.tag and not values:
        raise PuadError(f"{table.name} has several columns that could hold the tags' values. Name one with --value.")
    if tag is None or not values:
        return None
    if not options.value:
        _refuse_unread_readings(table, tag, [column for column in measured if column not in values])
    return tag, values


def _by_name(
    table: RawTable, names: dict[int, str], taken: set[int | None], options: ReadOptions
) -> tuple[int | None, list[int]]:
    """Returns the tag and value columns that the user names, or else that their own names give away."""
    tags = (column for pattern in vocabulary.TAGS for column, name in names.items() if pattern.match(name))
    tag = table.need(options.tag, "--tag") if options.tag else next(tags, None)
    if options.value:
        value = table.need(options.value, "--value")
        if value == tag or value in taken:
            raise PuadError(f'{table.name}: "{options.value}" already has another role. Give --value another column.')
        return tag, [value]
    return tag, [column for column, name in names.items() if column != tag and vocabulary.VALUE.match(name)]


def _refuse_unread_readings(table: RawTable, tag: int, unread: list[int]) -> None:
    """Raises if an `unread` column holds fractions, which are readings. Whole numbers may be codes or ids."""
    if any("." in cell or "," in cell for column in unread for cell in table.cells(column)):
        name = table.names[tag]
        raise PuadError(
            f'{table.name} has tags in "{name}", but readings in several columns. Give --value to read one of them, '
            f'--entity "{name}" if those are machines, or --columns for plain sensors.'
        )


def _could_be_tags(table: RawTable, column: int) -> bool:
    """Whether the column holds a few names that come again and again."""
    cells = table.sample.text(column).to_pylist()
    names_recur = 1 < len(set(cells)) <= len(cells) / 3
    is_filled = cells.count("") < 3  # but for a blank line or a footer
    return names_recur and is_filled and not vocabulary.NO_TAG.search(plain(table.names[column]))


def has_numbers(table: RawTable, column: int) -> bool:
    """Whether over a quarter of the column's cells are numbers or switch words. Status words may fill the rest."""
    cells = table.cells(column, 100)
    return sum(map(is_reading, cells)) > len(cells) / 4


def tells_rows_apart(table: RawTable, time: TimeColumn, entity: int | None, column: int) -> bool:
    """Whether times repeat in the sample, and this column's few values are what tells those rows apart."""
    times = time.parse(table.sample).times
    words, which = table.sample.words(column)
    machine = np.zeros_like(which) if entity is None else table.sample.words(entity)[1]
    keys = np.column_stack([times, machine, which])[times != NO_TIME]
    are_names = all(word.isdigit() or not is_number(word) for word in words)
    if not are_names or len(words) > len(keys) / 2:
        return False
    instants = len(np.unique(keys[:, :2], axis=0))
    distinct = len(np.unique(keys, axis=0))
    return distinct > UNIQUE_SHARE * len(keys) and distinct > ROWS_PER_INSTANT * instants
