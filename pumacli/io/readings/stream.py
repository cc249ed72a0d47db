"""Any number of sources as one stream of readings, with an account of how they were understood."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from pumacli.clock.zones import show_time
from pumacli.errors import NoReadingsError, PuadError, counted, listing
from pumacli.io import vocabulary
from pumacli.io.columns.time_columns import FORM_NAMES
from pumacli.io.columns.time_formats import UnsettledOrderError
from pumacli.io.files.sources import Source
from pumacli.io.formats.csv import LastLine
from pumacli.io.formats.raw_table import RawTable
from pumacli.io.formats.tables import open_table
from pumacli.io.options import Habits, ReadOptions
from pumacli.io.readings.chunks import Chunk, join
from pumacli.io.readings.layout import Layout, applicable, find_layout
from pumacli.io.readings.ordering import OutOfOrderError, Repeats, sorting, trusting_order
from pumacli.io.readings.rows import MARK, Findings, RowReader
from pumacli.io.vocabulary import fold, plain
from pumacli.log import log, said_once

_SECOND_TABLE = re.compile(r";\w")
_ENDS_IN_UTC = re.compile(r"(?i)(z|utc|gmt|[+-]00(:?00)?)$")

# What marks a sensor as logged only when it changes.
FEWEST_SPARSE_ROWS = 8
SPARSE_SHARE = 0.7  # of the rows of the densest series
FEWEST_TAG_ROWS = 30  # in a long table every tag may be sparse, so there is nothing to compare with


@dataclass(frozen=True)
class Understood:
    file: str
    format: str
    layout: str
    time_column: str
    time_format: str
    ignored: dict[str, str]


@dataclass
class Readings:
    """`expected` are a model's sensors, with their units: only they are read, and `options` are that model's."""

    sources: list[Source]
    options: ReadOptions
    habits: Habits = field(default_factory=Habits)
    expected: dict[str, str] | None = None
    last_line: LastLine = "judge"
    findings: Findings = field(default_factory=Findings)
    repeats: Repeats = field(default_factory=Repeats)
    understood: list[Understood] = field(default_factory=list)
    knows_zone: dict[bool, str] = field(default_factory=dict)
    seen_columns: set[str] = field(default_factory=set)
    marks: set[str] = field(default_factory=set)
    spans: dict[tuple[str, str], dict[str, tuple[int, int]]] = field(default_factory=dict)
    long_columns: dict[str, str | None] = field(default_factory=dict)
    has_local_times: bool = False

    @property
    def zone(self) -> str | None:
        return self.options.tz or ("UTC" if True in self.knows_zone else None)

    def consume(
        self,
        use: Callable[[Iterable[Chunk]], None],
        chunks: Callable[[], Iterable[Chunk]] | None = None,
        sort: bool = False,
    ) -> None:
        """Hands `use` the sources' chunks, or the given ones, in time order for each sensor.

        Most exports are in order already. When one proves not to be, `use` starts again on the sorted readings.
        """
        attempts = [sorting] if sort else [trusting_order, sorting]
        with said_once():
            for in_order in attempts:
                self.repeats = Repeats()
                with suppress(OutOfOrderError):
                    return use(in_order((chunks or self.chunks)(), self.repeats))
        return None

    def chunks(self) -> Iterator[Chunk]:
        self.restart()
        empty, unsettled = [], []
        for source in self.sources:
            try:
                yield from self._read(source)
            except NoReadingsError as error:
                empty.append(error)
            except UnsettledOrderError:
                unsettled.append(source)  # a later file may tell day from month
        for source in unsettled:
            yield from self._read(source)
        if len(empty) == len(self.sources):
            raise empty[0]
        for problem in empty:
            log.warning(str(problem))

    def _read(self, source: Source) -> Iterator[Chunk]:
        for chunk in self.reader(open_table(source, self.options, self.last_line)).chunks():
            spans = self.spans.setdefault((chunk.entity, chunk.sensors[0]), {})
            ends = (*spans.get(source.name, ()), int(chunk.times.min()), int(chunk.times.max()))
            spans[source.name] = min(ends), max(ends)
            yield chunk

    def restart(self) -> None:
        self.understood, self.spans = [], {}
        expected = self.expected or {}
        names = {fold(name): name for name in expected}
        units = {name: unit for name, unit in expected.items() if unit}
        self.findings = Findings(names=names, units=units)

    def absorb(self, other: "Readings") -> None:
        """Adds the account of sources that were read elsewhere."""
        mine, theirs = self.findings, other.findings
        mine.rows += theirs.rows
        mine.names |= theirs.names
        mine.units |= theirs.units
        mine.dropped |= theirs.dropped
        for sensor, words in theirs.rejected.items():
            mine.rejected[sensor] = mine.rejected.get(sensor, Counter()) + words
        learnt = {name: habit for name, habit in vars(other.habits).items() if habit is not None}
        self.habits = replace(self.habits, **learnt)
        self.repeats.rows += other.repeats.rows
        self.repeats.merged += other.repeats.merged
        self.understood += other.understood
        self.knows_zone |= other.knows_zone
        self.seen_columns |= other.seen_columns
        self.marks |= other.marks
        self.has_local_times |= other.has_local_times
        self.long_columns = other.long_columns or self.long_columns

    def reader(self, table: RawTable) -> RowReader:
        if not table.sample.rows:
            raise NoReadingsError(f"{table.name} has a header but no rows. Check the export's time range.")
        _refuse_second_table(table)
        table.takes_time_format = True
        options = self.options
        if self.expected is not None:
            options = replace(applicable(options, table), columns=tuple(self.expected))
        layout = find_layout(table, options, self.habits)
        reader = RowReader(table, layout, options, self.habits, self.findings)
        self._note_zone(table, is_known=bool(reader.aware or reader.localiser))
        self.has_local_times |= _is_local(table, layout, reader.aware)
        if options.hold is None and self.expected is None:
            _refuse_logging_on_change(table, layout, RowReader(table, layout, options, self.habits, Findings()))
        if layout.tag is not None:
            value = table.names[layout.values[0]] if len(layout.values) == 1 else None
            self.long_columns = {"tag": table.names[layout.tag], "value": value}
        self.seen_columns |= set(table.names if layout.tag is None else table.sample.words(layout.tag)[0])
        if layout.zone and options.tz not in (None, layout.zone):
            log.info(f"{table.name} says that its times are in {layout.zone}, so --tz only sets the grid.")
        self.marks |= set(layout.marks)
        self.understood.append(_understood(table, layout))
        return reader

    def _note_zone(self, table: RawTable, is_known: bool) -> None:
        self.knows_zone.setdefault(is_known, table.name)
        if len(self.knows_zone) > 1:
            raise PuadError(
                f"{self.knows_zone[True]} gives its times a zone, but {self.knows_zone[False]} does not. "
                "Name the zone of the latter with --tz."
            )

    def report_repeats(self, overlap_is_usual: bool = False) -> None:
        repeats = self.repeats
        if repeats.merged and not overlap_is_usual:
            log.info(f"Took {counted(repeats.merged, 'repeated row')} once.")
        if not repeats.merged and not repeats.conflicts:
            self._warn_of_interleaved_files()
        if repeats.first_conflict is None:
            return
        what = (
            f"{counted(repeats.conflicts, 'row')} repeat a time with other values, "
            f"first at {show_time(repeats.first_conflict, self.zone)}"
        )
        names = self._possible_series_names()
        if names and repeats.conflicts > repeats.rows / 4:
            raise PuadError(
                f"{self.understood[0].file}: {what}. If {listing(sorted(names), 2)} tells machines or sensors "
                "apart, give it as --entity or --tag; if not, --drop it."
            )
        hint = "" if self.zone else " If the clocks went back then, the hour is ambiguous: give --tz."
        log.warning(f"{what}; all were kept.{hint} If they are several machines', give --entity COLUMN or :file.")

    def _possible_series_names(self) -> set[str]:
        """The columns that might tell apart rows which share a time."""
        ignored = [item for file in self.understood for item in file.ignored.items()]
        names = {name for name, _ in ignored} | set(self.findings.names.values())
        machines = {name for name in names if vocabulary.MACHINE.match(plain(name))}
        return machines | {name for name, why in ignored if why in ("text", "not the value")}

    def _warn_of_interleaved_files(self) -> None:
        for spans in self.spans.values():
            by_start = sorted(spans.items(), key=lambda item: item[1])
            for (one, (_, end)), (other, (start, _)) in pairwise(by_start):
                if start < end:
                    log.warning(
                        f"{one} and {other} cover the same time with different rows, and were merged. "
                        "If they are two machines', give --entity a column with their names, or :file."
                    )
                    return


def _is_local(table: RawTable, layout: Layout, has_offsets: bool) -> bool:
    """Whether its times are known to be on some clock other than UTC."""
    if not has_offsets or layout.time.is_numeric:
        return layout.zone not in (None, "UTC")
    return any(cell[0].isdigit() and not _ENDS_IN_UTC.search(cell) for cell in table.cells(layout.time.columns[-1], 5))


def _understood(table: RawTable, layout: Layout) -> Understood:
    shape = "a column for each sensor"
    if layout.tag is not None:
        shape = f'long: tags in "{table.names[layout.tag]}", values in {listing(table.names[c] for c in layout.values)}'
    ignored = {table.names[column]: why for column, why in layout.ignored.items() if table.cells(column, 1)}
    ignored |= {table.names[column]: "quality codes" for column in layout.quality}
    form = FORM_NAMES.get(layout.time.form, layout.time.form) + (f", in {layout.zone}" if layout.zone else "")
    return Understood(table.name, table.describe(), shape, layout.time.name(table), form, ignored)


def _refuse_second_table(table: RawTable) -> None:
    if table.delimiter == "," and any(_SECOND_TABLE.match(row[0]) for row in [table.header, *table.above] if row):
        raise PuadError(
            f"{table.name} holds a table of tags and a table of values, as FactoryTalk View data logs do. "
            "puad does not read this layout: export rows of time, tag name and value."
        )


def _sampled_series(table: RawTable, reader: RowReader) -> list[Chunk]:
    """The sample's readings, on the clock as written, with one chunk for each machine and set of sensors."""
    reader.localiser = None
    by_series: dict[tuple[str, tuple[str, ...]], list[Chunk]] = {}
    try:
        for chunk in reader.feed([table.sample]):
            by_series.setdefault((chunk.entity, chunk.sensors), []).append(chunk)
    except PuadError:
        return []  # the real pass will say what is wrong
    return [join(parts) for parts in by_series.values() if not parts[0].sensors[0].startswith(MARK)]


def _refuse_logging_on_change(table: RawTable, layout: Layout, reader: RowReader) -> None:
    """Averaging such a tag over its rows alone would miss the long stretches in which it stood still."""
    time_says_so = "changed" in layout.time.name(table)
    is_long = layout.tag is not None
    chunks = _sampled_series(table, reader)
    densest = max(map(len, chunks), default=0)
    for chunk in chunks:
        for sensor, values in zip(chunk.sensors, chunk.values, strict=True):
            filled = np.isfinite(values)
            rows = filled.sum()
            is_suspect = FEWEST_SPARSE_ROWS <= rows < SPARSE_SHARE * densest or (is_long and rows >= FEWEST_TAG_ROWS)
            if time_says_so or (is_suspect and _changes_only(chunk.times[filled], values[filled])):
                raise PuadError(
                    f'{table.name}: "{sensor}" seems to be logged only when it changes. Say how long a value stands, '
                    "as in --hold 1h, or use the rows as they are with --hold 0."
                )


def _changes_only(times: np.ndarray, values: np.ndarray) -> bool:
    """Irregular rows that never repeat a value, although its steps are so coarse that a sampled tag often would."""
    order = np.argsort(times, kind="stable")
    gaps = np.diff(times[order])
    steps = np.abs(np.diff(values[order]))
    usual_gap, least_step = np.median(gaps), steps.min()
    off_beat = np.abs(gaps - usual_gap) > 0.2 * usual_gap
    single_steps = steps < 1.5 * least_step
    return bool(off_beat.mean() > 0.3 and least_step > 0 and single_steps.mean() > 0.4)
