"""The role of each column in a table of readings."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

import numpy as np

from pumacli.durations import DAY
from pumacli.errors import PuadError, listing
from pumacli.io import vocabulary
from pumacli.io.numbers import is_number, is_numeric, split_unit
from pumacli.io.options import Habits, ReadOptions
from pumacli.io.quality import find_quality
from pumacli.io.raw_table import RawTable
from pumacli.io.stamps import NO_TIME
from pumacli.io.time_columns import TimeColumn, find_time_columns, named_time_column, settle_form, stated_zone
from pumacli.io.vocabulary import fold, plain

LABEL, TRUTH = "label", "truth"


@dataclass
class Layout:
    """With a `tag` column the table is long, and `values` are the columns that its one value may stand in."""

    time: TimeColumn
    zone: str | None
    entity: int | None = None
    tag: int | None = None
    values: list[int] = field(default_factory=list)
    marks: dict[str, int] = field(default_factory=dict)
    quality: dict[int, int | None] = field(default_factory=dict)
    ignored: dict[int, str] = field(default_factory=dict)


def selects(patterns: tuple[str, ...], name: str) -> bool:
    """Tags hold brackets, so of the shell's wildcards only * and ? count."""
    return any(fnmatchcase(fold(name), fold(pattern).replace("[", "[[]")) for pattern in patterns)


def find_layout(table: RawTable, options: ReadOptions, habits: Habits) -> Layout:
    times = find_time_columns(table)
    time = named_time_column(table, options.time, "--time") if options.time else _choose_time(table, times, options)
    time = settle_form(table, time, options, habits)
    _refuse_unread_clock(table, time)
    zone = stated_zone(table, time)
    # CET may or may not mean that summer time is kept, so there the user's word counts.
    layout = Layout(time, None if options.tz and zone in ("CET", "EET", "WET") else zone)
    layout.entity = table.need(options.entity, "--entity") if options.entity else None
    for mark, name in ((LABEL, options.label_column), (TRUTH, options.truth_column)):
        if name:
            layout.marks[mark] = table.need(name, f"--{mark}-column")
    taken = {*time.columns, layout.entity, *layout.marks.values()}
    other_times = {column for other in times for column in other.columns}

    free = []
    for column, name in enumerate(table.names):
        if column in taken:
            continue
        if selects(options.drop, name):
            layout.ignored[column] = "dropped"
        elif fold(name) not in map(fold, options.columns) and (why := _why_no_sensor(table, column, other_times)):
            layout.ignored[column] = why
        else:
            free.append(column)
    layout.quality = find_quality(table, [c for c in free if fold(table.names[c]) not in map(fold, options.columns)])
    free = [column for column in free if column not in layout.quality]
    numeric = [column for column in free if not table.is_text(column) or is_numeric(table.cells(column, 100))]
    layout.tag, layout.values = _long_columns(table, layout, free, numeric, options) or (None, numeric)
    layout.ignored |= dict.fromkeys(free, "text" if layout.tag is None else "not the value")
    layout.ignored = {c: why for c, why in layout.ignored.items() if c != layout.tag and c not in layout.values}
    if layout.tag is None:
        _refuse_unnamed_machines(table, layout, free)
        numeric = [column for column in numeric if not _is_machine_number(table.names[column])]
        layout.values = [c for c in numeric if not options.columns or selects(options.columns, table.names[c])]
        _refuse_repeated_names(table, layout.values)
    return layout


def _choose_time(table: RawTable, times: list[TimeColumn], options: ReadOptions) -> TimeColumn:
    if not times:
        named = [c for c, name in enumerate(table.names) if vocabulary.TIME.match(plain(name) or "?")]
        if options.time_format:
            return TimeColumn(((named or [0])[0],), "text")
        if named and (cells := table.cells(named[0])):
            raise PuadError(
                f'{table.name}: column "{table.names[named[0]]}" holds "{cells[0][:40]}", '
                "which is no date and time that "
                "puad knows. Give its pattern with --time-format (s for elapsed seconds), "
                "or another column with --time."
            )
        raise PuadError(
            f"{table.name} has no time column among {listing(table.names)}. "
            "Name it with --time, or give --time-format or --delimiter if those are unusual."
        )

    def distinct(time: TimeColumn) -> int:
        return len(time.cells(table.sample).unique())

    moving = [time for time in times if 2 * distinct(time) > max(map(distinct, times))]
    written = [time for time in moving if not time.is_numeric] or moving
    spaced = np.diff([time.columns[0] for time in times if not time.is_numeric])
    if len(spaced) and (spaced > 1).all() and _times_differ_by_tag(table, [t for t in times if not t.is_numeric]):
        raise PuadError(
            f"{table.name} gives each tag a time column of its own, as compressed-data exports do, so a row is not one "
            "instant. puad does not read this layout: export sampled data, or rows of time, tag and value."
        )
    # A time in UTC is never ambiguous, so it is preferred to the local one beside it.
    return max(
        written,
        key=lambda time: (
            stated_zone(table, time) == "UTC",
            not re.search("created|inserted|updated|modified|received", plain(time.name(table))),
            bool(vocabulary.TIME.match(plain(time.name(table)))),
        ),
    )


def _refuse_unread_clock(table: RawTable, time: TimeColumn) -> None:
    """Otherwise a day's rows would all land on its midnight."""
    times = time.parse(table.sample).times
    times = times[times != NO_TIME]
    if (times % DAY).any() or len(np.unique(times)) == len(times):
        return
    for column, name in enumerate(table.names):
        if column not in time.columns and vocabulary.CLOCK.match(plain(name)) and (cells := table.cells(column)):
            raise PuadError(
                f'{table.name}: "{time.name(table)}" has only dates, and "{cells[-1][:30]}" in "{name}" is no time of '
                "day that puad knows. Write it like 13:05, "
                f'or give --time "{time.name(table)},{name}" with --time-format.'
            )


def _times_differ_by_tag(table: RawTable, times: list[TimeColumn]) -> bool:
    steps = np.diff([*(time.columns[0] for time in times), len(table.names)])
    in_pairs = times[0].columns[0] == 0 and len(set(steps[:-1])) == 1 and steps[-1] >= steps[0]
    return in_pairs and not all(time.cells(table.sample).equals(times[0].cells(table.sample)) for time in times)


def _why_no_sensor(table: RawTable, column: int, time_columns: set[int]) -> str | None:
    name = plain(table.names[column])
    if column in time_columns or vocabulary.TIME.match(name if len(name) > 2 else "?"):
        return "another time"
    if name in (LABEL, TRUTH, "ground truth"):
        return f"labels; --{name.split()[-1]}-column reads them"
    if vocabulary.COUNTER.match(name):
        cells = table.sample.text(column).to_pylist()
        steps = np.diff([int(cell) for cell in cells if cell.isascii() and cell.isdigit()])
        # Without a name, only steps of one mark a counter: an energy meter rises too.
        by_one = np.abs(steps) == 1 if name.startswith("column") else steps * np.sign(steps.sum()) > 0
        whole = len(steps) + 1 >= 0.8 * len(cells)
        if whole and (by_one.mean() > 0.9 if len(steps) else not name.startswith("column")):
            return "a row counter"
    return None


def _is_machine_number(name: str) -> bool:
    return bool(vocabulary.MACHINE.match(plain(name)) and vocabulary.MACHINE_NUMBER.search(plain(name)))


def _has_numbers(table: RawTable, column: int) -> bool:
    cells = table.cells(column, 100)
    numbers = (is_number(split_unit(cell)[0]) or cell.casefold() in vocabulary.SWITCH_WORDS for cell in cells)
    return sum(numbers) > len(cells) / 4


def _long_columns(
    table: RawTable, layout: Layout, free: list[int], numeric: list[int], options: ReadOptions
) -> tuple[int, list[int]] | None:
    """The tag column and the value columns, if each row holds one reading of one tag."""
    names = {column: plain(table.names[column]) for column in free}
    tags = [column for pattern in vocabulary.TAGS for column in free if pattern.match(names[column])]
    if not options.tag and set(map(fold, options.columns)) & {fold(table.names[column]) for column in free}:
        return None
    if options.tag:
        tags = [table.need(options.tag, "--tag")]
    values = [column for column in free if vocabulary.VALUE.match(names[column]) and column not in tags[:1]]
    if options.value:
        values = [table.need(options.value, "--value")]
    if len(free) > 12 and not (tags and values):
        measured = numeric
    else:
        measured = [column for column in numeric if _has_numbers(table, column) and column not in tags[:1]]
    # "state" beside other measurements is one more sensor.
    if not options.value and [names[column] for column in values] == ["state"] and set(measured) - set(values):
        values = []
    if not values and len(measured) == 1:
        values = measured
    if not values and len(measured) == 2 and not table.header:
        tags, values = [c for c in measured[:1] if _tells_rows_apart(table, layout, c)], measured[1:]
    if values and not tags and set(measured) <= set(values):
        texts = [column for column in free if column not in measured and column not in values and table.cells(column)]
        tags = [
            column
            for column in texts
            if not table.header
            or _tells_rows_apart(table, layout, column)
            or (vocabulary.VALUE.match(names[values[0]]) and _could_be_tags(table, column))
        ]
    if options.tag and not values:
        raise PuadError(f"{table.name} has several columns that could hold the tags' values. Name one with --value.")
    unread = [c for c in measured if c not in values and any("." in cell or "," in cell for cell in table.cells(c))]
    if tags and values and unread and not options.value:
        raise PuadError(
            f'{table.name} has tags in "{table.names[tags[0]]}", but readings in several columns. Give --value to read '
            f'one of them, --entity "{table.names[tags[0]]}" if those are machines, or --columns for plain sensors.'
        )
    return (tags[0], values) if tags and values else None


def _could_be_tags(table: RawTable, column: int) -> bool:
    """A few names that come again and again."""
    cells = table.sample.text(column).to_pylist()
    return (
        1 < len(set(cells)) <= len(cells) / 3
        and cells.count("") < 3
        and not vocabulary.NO_TAG.search(plain(table.names[column]))
    )


def _tells_rows_apart(table: RawTable, layout: Layout, column: int) -> bool:
    """Whether times repeat in the sample, and this column's few values are what tells those rows apart."""
    times = layout.time.parse(table.sample).times
    words, which = table.sample.words(column)
    machine = table.sample.words(layout.entity)[1] if layout.entity is not None else np.zeros_like(which)
    keys = np.column_stack([times, machine, which])[times != NO_TIME]
    instants = len(np.unique(keys[:, :2], axis=0))
    is_name = all(not is_number(word) or word.isdigit() for word in words)
    return is_name and len(words) <= len(keys) / 2 and 0.95 * len(keys) < len(np.unique(keys, axis=0)) > 1.3 * instants


def _refuse_unnamed_machines(table: RawTable, layout: Layout, free: list[int]) -> None:
    if layout.entity is not None:
        return
    times = layout.time.parse(table.sample).times
    repeats = len(np.unique(times)) < 0.8 * len(times)
    for column in free:
        name = plain(table.names[column])
        is_named = vocabulary.MACHINE.match(name) or any(pattern.match(name) for pattern in vocabulary.TAGS)
        if not is_named and not repeats:
            continue
        words = set(table.cells(column))
        is_text = not _has_numbers(table, column)
        several_names = (
            vocabulary.MACHINE.match(name)
            and name != "unit"
            and (is_text or _is_machine_number(name))
            and len(words) > 1
        )
        if several_names or ((is_named or is_text) and repeats and _tells_rows_apart(table, layout, column)):
            raise PuadError(
                f"{table.name} holds several series, "
                f'told apart by "{table.names[column]}" ({listing(sorted(words), 3)}). '
                f'Give --entity "{table.names[column]}" if they are machines, or --tag and --value if they are sensors.'
            )


def _refuse_repeated_names(table: RawTable, columns: list[int]) -> None:
    for name, times in Counter(fold(table.names[column]) for column in columns).items():
        if times > 1:
            raise PuadError(
                f'{table.name} has {times} columns named "{name}". Rename them, or leave them out with --drop.'
            )


def applicable(options: ReadOptions, table: RawTable) -> ReadOptions:
    """Options stored at training, less those that speak of what this table lacks."""

    def present(name: str | None) -> str | None:
        found = name and (
            table.find(name) is not None or all(table.find(p.strip()) is not None for p in name.split(","))
        )
        return name if found else None

    named = ("time", "tag", "value", "label_column", "truth_column")
    options = replace(options, **{option: present(getattr(options, option)) for option in named})  # type: ignore[arg-type]
    if options.time_format and table.sample.rows:
        times = find_time_columns(table)
        time = named_time_column(table, options.time, "--time") if options.time else next(iter(times), None)
        if time and (settle_form(table, time, options, Habits()).parse(table.sample).times == NO_TIME).all():
            options = replace(options, time_format=None)
    return options
