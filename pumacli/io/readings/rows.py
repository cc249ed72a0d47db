"""One table's blocks to chunks of readings, by its layout."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from pumacli.core.clock.stamps import NO_TIME, WRAPPING
from pumacli.core.errors import PuadError, counted
from pumacli.core.log import log
from pumacli.io import limits
from pumacli.io.columns.marks import read_marks
from pumacli.io.columns.numbers import REJECTED, NumberReader, switch_cells
from pumacli.io.formats.raw_table import Block, RawTable, skip_damaged
from pumacli.io.options import ReadOptions
from pumacli.io.readings.chunks import MARK, Chunk
from pumacli.io.readings.clock_changes import Localiser
from pumacli.io.readings.grouping import Names, ParsedRows, join_small_blocks
from pumacli.io.readings.layout import Layout, selects
from pumacli.io.readings.short_rows import whole_rows
from pumacli.io.readings.stand_ins import without_stand_ins
from pumacli.io.readings.summary import ReadSummary
from pumacli.io.renames import Renames
from pumacli.io.vocabulary import fold

BAD_QUALITY = "bad quality"
_SYSTEM_TAG = re.compile(r"\$.*\$")


class RowReader:
    """Turns one table's blocks into chunks, and notes in `findings` what it comes across."""

    def __init__(self, table: RawTable, layout: Layout, options: ReadOptions, findings: ReadSummary) -> None:
        self.table, self.layout, self.options, self.findings = table, layout, options, findings
        self.numbers = NumberReader(table, layout.values, options, findings.conventions)
        self.renames = Renames(options.rename)
        self.sensors = tuple(self._sensor(table.names[column]) for column in layout.values if layout.tag is None)
        if layout.tag is None:
            findings.switches |= {self._sensor(table.names[column]) for column in self.numbers.switches}
        else:
            self.numbers.switches = set(layout.values)  # each tag is judged apart, once the cells are read
        self.is_switch: dict[str, bool] = {}
        zone = layout.zone or options.tz
        self.localiser = Localiser(table.name, zone, options.repeated_hour, findings.read_until) if zone else None
        self.aware = bool(layout.time.parse(table.sample).aware.any())
        self.entities, self.tags = Names(table, layout.entity, layout.machine), Names(table, layout.tag)
        self.timeless: list[str] = []
        self.timeless_count = 0

    def _sensor(self, name_in_file: str) -> str:
        return self.findings.spelled(self.renames(name_in_file))

    def chunks(self) -> Iterator[Chunk]:
        time, types = self.layout.time, self.numbers.arrow_types()
        if time.form == "ymd" and len(time.columns) == 1 and self.table.is_text(time.columns[0]):
            types |= _arrow_time_type(self.table, time.columns[0], self.aware)
        yield from self.feed(self.table.blocks(types, self.numbers.mark or "."))
        if self.localiser:
            yield from self.localiser.finish()
        self._report()

    def feed(self, blocks: Iterable[Block]) -> Iterator[Chunk]:
        for rows in join_small_blocks(map(self._rows, blocks)):
            for series in rows.by_series():
                for chunk in self._chunks_of(series):
                    if self.localiser and not series.aware[0]:
                        yield from self.localiser.feed(chunk, int(series.tag[0]))
                    else:
                        yield chunk
            if len(self.findings.names) > limits.COLUMNS:
                raise PuadError(
                    f"{self.table.name} has over {limits.COLUMNS:,} tags, the limit. Pick some with --columns."
                )

    def _chunks_of(self, series: ParsedRows) -> Iterator[Chunk]:
        entity, sensors = self.entities[series.entity[0]], self.sensors
        if self.layout.tag is not None:
            tag = self.tags[series.tag[0]]
            if selects(self.options.drop, tag) or not selects(self.options.columns or ("*",), tag):
                self.findings.dropped.add(tag)
                return
            sensors = (self._sensor(tag),)
            self._count(sensors[0], "no reading", int(np.isinf(series.values).sum()))
        if sensors:
            chunk = self._each_sensor_once(Chunk(entity, sensors, series.times, series.values))
            yield chunk if self.findings.conventions.keeps_stand_ins else without_stand_ins(chunk, self.findings)
        for name, mark in zip(self.layout.marks, series.marks, strict=True):
            yield Chunk(entity, (MARK + name,), series.times, mark[None])

    def _each_sensor_once(self, chunk: Chunk) -> Chunk:
        """An export that spans a renaming has a column for each name, and one takes over where the other stops."""
        if not self.options.rename or len(set(chunk.sensors)) == len(chunk.sensors):
            return chunk
        merged: dict[str, np.ndarray] = {}
        for sensor, values in zip(chunk.sensors, chunk.values, strict=True):
            other = merged.get(sensor, values)
            if (np.isfinite(other) & np.isfinite(values) & (other != values)).any():
                raise PuadError(
                    f'{self.table.name}: --rename makes "{sensor}" of two columns, whose readings differ. '
                    "Leave one out with --drop."
                )
            merged[sensor] = np.where(np.isfinite(values) | np.isnan(other), values, other)
        return Chunk(chunk.entity, tuple(merged), chunk.times, np.array(list(merged.values())))

    def _rows(self, block: Block) -> ParsedRows:
        stamps = self.layout.time.parse(block)
        outside = self.layout.time.outside_years(self.table, block, stamps.times)
        rows = self._data_rows(block, stamps.times) & ~outside
        if block.widths is not None and self.layout.tag is None:
            uncounted = NumberReader(self.table, self.layout.values, self.options, self.findings.conventions)
            rows = whole_rows(self.table, block, rows, self.layout.values, uncounted)
        if not self.localiser and (odd := rows & (stamps.aware != self.aware)).any():
            raise PuadError(
                f"{self.table.at(block, int(odd.argmax()))}: some times have an offset and others have none. "
                "Name the zone of those without, with --tz."
            )
        self.findings.rows += int(rows.sum())
        values = self._values(block, rows)
        marks = [read_marks(self.table, block, column, rows) for column in self.layout.marks.values()]
        names = self.entities.of(block, rows), self.tags.of(block, rows)
        parsed = ParsedRows(stamps.times, stamps.aware, *names, values, np.reshape(marks, (len(marks), block.rows)))
        return parsed if rows.all() else parsed.take(np.flatnonzero(rows))

    def _values(self, block: Block, rows: np.ndarray) -> np.ndarray:
        layout = self.layout
        values = np.empty((len(layout.values), block.rows))
        for position, column in enumerate(layout.values):
            values[position] = self.numbers.read(block, column, None if rows.all() else rows)
        if layout.tag is not None:
            first_filled = np.take_along_axis(values, np.isfinite(values).argmax(axis=0)[None], axis=0)
            is_missing = np.isnan(first_filled) | self._words_among_numbers(block, layout.tag, first_filled[0])
            values = np.where(is_missing, REJECTED, first_filled)
        for column, owner in layout.quality.items():
            if owner is not None and owner not in layout.values:
                continue
            bad = self.findings.quality.bad_rows(self.table, block, column, rows, self.options.good)
            for position in range(len(values)):
                if layout.tag is not None or owner in (None, layout.values[position]):
                    values[position, bad] = REJECTED
                    if layout.tag is None:
                        self._count(self.sensors[position], BAD_QUALITY, int(bad.sum()))
        return values

    def _words_among_numbers(self, block: Block, tag_column: int, values: np.ndarray) -> np.ndarray:
        """In a long layout, a mask of the rows that say "Off" or the like for a tag that is no switch."""
        is_word = np.any([switch_cells(block, column) for column in self.layout.values], axis=0)
        if not is_word.any():
            return is_word
        tags, which = block.words(tag_column)
        words, numbers = (
            np.bincount(which[rows], minlength=len(tags)) for rows in (is_word, np.isfinite(values) & ~is_word)
        )
        settled = self.findings.conventions.switches
        for number in np.flatnonzero(words + numbers):
            tag = tags[number]
            is_switch = words[number] > numbers[number] if settled is None else fold(tag) in map(fold, settled)
            if self.is_switch.setdefault(tag, bool(is_switch)):
                self.findings.switches.add(self.renames(tag))
        return is_word & ~np.array([self.is_switch.get(tag, False) for tag in tags])[which]

    def _count(self, sensor: str, word: str, times: int) -> None:
        if times:
            self.findings.rejected.setdefault(sensor, Counter())[word] += times

    def _data_rows(self, block: Block, times: np.ndarray) -> np.ndarray:
        """A row without a time is a footer or a gap in the sheet, unless its cell tries to be a time."""
        rows, time = times != NO_TIME, self.layout.time
        system = np.zeros(block.rows, dtype=bool)
        if self.layout.tag is not None:
            tags, which = block.words(self.layout.tag)
            system = np.array([bool(_SYSTEM_TAG.fullmatch(tag)) for tag in tags])[which]
        header = [fold(name) for name in self.table.header if name]
        unreadable = 0
        for row in np.flatnonzero(~rows & ~system).tolist():
            cells = block.row(row)
            if [fold(cell) for cell in cells if cell] in ([], header):
                continue
            if self.table.header and fold(self.table.names[time.columns[0]]) in map(fold, cells):
                raise PuadError(
                    f"{self.table.at(block, row)}: a second header, unlike the first. "
                    "Give the exports as separate files, so that each is read by its own header."
                )
            if re.match(r"\d+\W\w+\W+\d|\w+ \d+,? \d|\d{5}", time.text(block, row).strip(WRAPPING)):
                unreadable += 1
                skip_damaged(time.unreadable(self.table, block, row), unreadable, self.table.is_feed)
                continue
            self.timeless_count += 1
            self.timeless = self.timeless or [f"{self.table.place} {block.first_line + row}", next(filter(None, cells))]
        return rows & ~system

    def _report(self) -> None:
        for position, column in enumerate(self.layout.values):
            name = self.sensors[position] if self.layout.tag is None else self.table.names[column]
            for word, times in self.numbers.rejected[column].items():
                self._count(name, word, times)
            unit = self.numbers.units.get(column)
            if unit and self.findings.units.setdefault(name, unit) != unit:
                raise PuadError(
                    f'{self.table.name} has "{name}" in {unit}, but it was in {self.findings.units[name]} before. '
                    "Export it in one unit."
                )
        if self.timeless:
            (log.warning if self.timeless_count > 8 else log.info)(
                f"{self.table.name}: skipped {counted(self.timeless_count, 'row')} without a time, "
                f'first at {self.timeless[0]} ("{self.timeless[1][:30]}").'
            )


def _arrow_time_type(table: RawTable, column: int, aware: bool) -> dict[int, object]:
    kind = pa.timestamp("us", "UTC" if aware else None)
    try:
        table.sample.columns[column][:20].cast(kind)
    except pa.ArrowInvalid:
        return {}
    return {column: kind}
