"""One table's blocks to chunks of readings, by its layout."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from pumacli.core.clock.stamps import NO_TIME, WRAPPING
from pumacli.core.errors import PuadError, counted
from pumacli.core.log import log
from pumacli.io import limits
from pumacli.io.columns.numbers import REJECTED, NumberReader, read_marks, switch_cells
from pumacli.io.formats.raw_table import Block, RawTable, skip_damaged
from pumacli.io.options import ReadOptions
from pumacli.io.readings.chunks import MARK, Chunk, join
from pumacli.io.readings.clock_changes import UtcConverter
from pumacli.io.readings.grouping import NameCodes, ParsedRows, join_small_blocks
from pumacli.io.readings.layout import Layout
from pumacli.io.readings.summary import ReadSummary
from pumacli.io.renames import Renames
from pumacli.io.vocabulary import fold, matches_any

BAD_QUALITY = "bad quality"
_SYSTEM_TAG = re.compile(r"\$.*\$")

# Sentinels: numbers that loggers write in place of a reading.
NINES = [-999999, -99999, -9999.9, -9999, -7999, -6999, -999.9, -999.25, -999, 9999, 99999, 999999]
SENTINELS = np.array([*NINES, -32768, -32767, 32767, 65535])
SENTINEL_RATIO = 4  # times as far from 0 as the sensor's readings have gone on that side
SMALLEST_SENTINEL = np.abs(SENTINELS).min()

MOST_CUT_ROWS = 2  # so few are lines that were cut off, and no change of layout


class RowReader:
    """Turns one table's blocks into chunks, and notes in `summary` what it comes across."""

    def __init__(self, table: RawTable, layout: Layout, options: ReadOptions, summary: ReadSummary) -> None:
        self.table, self.layout, self.options, self.summary = table, layout, options, summary
        self.numbers = NumberReader(table, layout.values, options, summary.conventions)
        self.renames = Renames(options.rename)
        self.sensors = tuple(self._sensor(table.names[column]) for column in layout.values if layout.tag is None)
        if layout.tag is None:
            summary.switches |= {self._sensor(table.names[column]) for column in self.numbers.switches}
        else:
            self.numbers.switches = set(layout.values)  # each tag is judged apart, once the cells are read
        self.is_switch: dict[str, bool] = {}
        zone = layout.zone or options.tz
        self.to_utc = UtcConverter(table.name, zone, options.repeated_hour, summary.read_until) if zone else None
        self.aware = layout.time.has_offsets(table)
        self.entities, self.tags = NameCodes(table, layout.entity, layout.machine), NameCodes(table, layout.tag)
        self.first_timeless = ""  # where the first row without a time is, and what it says
        self.timeless_count = 0

    def _sensor(self, name_in_file: str) -> str:
        return self.summary.spelled(self.renames(name_in_file))

    def chunks(self) -> Iterator[Chunk]:
        time, types = self.layout.time, self.numbers.arrow_types()
        if time.form == "ymd" and len(time.columns) == 1 and self.table.is_text(time.columns[0]):
            types |= _arrow_time_type(self.table, time.columns[0], self.aware)
        yield from self.feed(self.table.blocks(types, self.numbers.mark or "."))
        if self.to_utc:
            yield from self.to_utc.finish()
        self._report()

    def feed(self, blocks: Iterable[Block]) -> Iterator[Chunk]:
        for rows in join_small_blocks(map(self._parse, blocks)):
            for series in rows.by_series():
                for chunk in self._chunks_of(series):
                    if self.to_utc and not series.aware[0]:
                        yield from self.to_utc.feed(chunk, int(series.tag[0]))
                    else:
                        yield chunk
            if len(self.summary.names) > limits.COLUMNS:
                raise PuadError(
                    f"{self.table.name} has over {limits.COLUMNS:,} tags, the limit. Pick some with --columns."
                )

    def sample_chunks(self) -> list[Chunk]:
        """Returns the sample's readings, with times as written, in one chunk for each machine and set of sensors."""
        reader = RowReader(self.table, self.layout, self.options, ReadSummary(self.summary.conventions))
        reader.to_utc = None
        by_series: dict[tuple[str, tuple[str, ...]], list[Chunk]] = {}
        try:
            for chunk in reader.feed([self.table.sample]):
                by_series.setdefault((chunk.entity, chunk.sensors), []).append(chunk)
        except PuadError:
            return []  # the real pass will say what is wrong
        return [join(parts) for parts in by_series.values() if not parts[0].holds_marks]

    def _chunks_of(self, series: ParsedRows) -> Iterator[Chunk]:
        entity, sensors = self.entities[series.entity[0]], self.sensors
        if self.layout.tag is not None:
            tag = self.tags[series.tag[0]]
            if matches_any(self.options.drop, tag) or not matches_any(self.options.columns or ("*",), tag):
                self.summary.dropped.add(tag)
                return
            sensors = (self._sensor(tag),)
            self.summary.note_rejected(sensors[0], "no reading", int(np.isinf(series.values).sum()))
        if sensors:
            chunk = self._merge_renamed(Chunk(entity, sensors, series.times, series.values))
            yield chunk if self.summary.conventions.keeps_stand_ins else _without_sentinels(chunk, self.summary)
        for name, mark in zip(self.layout.marks, series.marks, strict=True):
            yield Chunk(entity, (MARK + name,), series.times, mark[None])

    def _merge_renamed(self, chunk: Chunk) -> Chunk:
        """Returns the chunk with the columns that --rename gives one name merged. Raises if their readings differ."""
        # An export that spans a renaming has a column for each name, and one takes over where the other stops.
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

    def _parse(self, block: Block) -> ParsedRows:
        stamps = self.layout.time.parse(block)
        outside = self.layout.time.outside_years(self.table, block, stamps.times)
        rows = self._data_rows(block, stamps.times) & ~outside
        if block.widths is not None and self.layout.tag is None:
            uncounted = NumberReader(self.table, self.layout.values, self.options, self.summary.conventions)
            rows = _without_cut_rows(self.table, block, rows, self.layout.values, uncounted)
        odd = rows & (stamps.aware != self.aware)
        if odd.any() and not self.to_utc:
            raise PuadError(
                f"{self.table.at(block, int(odd.argmax()))}: some times have an offset and others have none. "
                "Name the zone of those without, with --tz."
            )
        self.summary.rows += int(rows.sum())
        values = self._values(block, rows)
        marks = [read_marks(self.table, block, column, rows) for column in self.layout.marks.values()]
        names = self.entities.encode(block, rows), self.tags.encode(block, rows)
        parsed = ParsedRows(stamps.times, stamps.aware, *names, values, np.reshape(marks, (len(marks), block.rows)))
        return parsed if rows.all() else parsed.take(np.flatnonzero(rows))

    def _values(self, block: Block, rows: np.ndarray) -> np.ndarray:
        """Returns (sensors, rows), or (1, rows) in a long layout. Readings of bad quality are REJECTED."""
        layout = self.layout
        values = np.empty((len(layout.values), block.rows))
        for position, column in enumerate(layout.values):
            values[position] = self.numbers.read(block, column, rows)
        if layout.tag is not None:
            first_filled = np.take_along_axis(values, np.isfinite(values).argmax(axis=0)[None], axis=0)
            is_missing = np.isnan(first_filled) | self._words_among_numbers(block, layout.tag, first_filled[0])
            values = np.where(is_missing, REJECTED, first_filled)
        for column, owner in layout.quality.items():
            if owner is not None and owner not in layout.values:
                continue
            bad = self.summary.quality.bad_rows(self.table, block, column, rows, self.options.good)
            for position in range(len(values)):
                if layout.tag is not None or owner in (None, layout.values[position]):
                    values[position, bad] = REJECTED
                    if layout.tag is None:
                        self.summary.note_rejected(self.sensors[position], BAD_QUALITY, int(bad.sum()))
        return values

    def _words_among_numbers(self, block: Block, tag_column: int, values: np.ndarray) -> np.ndarray:
        """Returns a mask of a long layout's rows that say "Off" or the like for a tag that is no switch."""
        is_word = np.any([switch_cells(block, column) for column in self.layout.values], axis=0)
        if not is_word.any():
            return is_word
        tags, which = block.words(tag_column)
        words = np.bincount(which[is_word], minlength=len(tags))
        numbers = np.bincount(which[np.isfinite(values) & ~is_word], minlength=len(tags))
        settled = self.summary.conventions.switches
        for number in np.flatnonzero(words + numbers):
            tag = tags[number]
            is_switch = words[number] > numbers[number] if settled is None else fold(tag) in map(fold, settled)
            if self.is_switch.setdefault(tag, bool(is_switch)):
                self.summary.switches.add(self.renames(tag))
        return is_word & ~np.array([self.is_switch.get(tag, False) for tag in tags])[which]

    def _data_rows(self, block: Block, times: np.ndarray) -> np.ndarray:
        """Returns a mask of the rows that have a time and no system tag.

        A row without a time is a footer or a gap in the sheet. If its cell resembles a time, it is a damaged line.
        """
        rows, time = times != NO_TIME, self.layout.time
        system = np.zeros(block.rows, dtype=bool)
        if self.layout.tag is not None:
            tags, which = block.words(self.layout.tag)
            system = np.array([bool(_SYSTEM_TAG.fullmatch(tag)) for tag in tags])[which]
        unreadable = 0
        for row in np.flatnonzero(~rows & ~system).tolist():
            if self.table.is_blank_or_header(block, row, key=time.columns[0]):
                continue
            if re.match(r"\d+\W\w+\W+\d|\w+ \d+,? \d|\d{5}", time.text(block, row).strip(WRAPPING)):
                unreadable += 1
                skip_damaged(time.unreadable(self.table, block, row), unreadable, self.table.is_feed)
                continue
            self.timeless_count += 1
            if not self.first_timeless:
                text = next(filter(None, block.row(row)))
                self.first_timeless = f'{self.table.place} {block.first_line + row} ("{text[:30]}")'
        return rows & ~system

    def _report(self) -> None:
        for position, column in enumerate(self.layout.values):
            name = self.sensors[position] if self.layout.tag is None else self.table.names[column]
            for word, count in self.numbers.rejected[column].items():
                self.summary.note_rejected(name, word, count)
            unit = self.numbers.units.get(column)
            if unit and self.summary.units.setdefault(name, unit) != unit:
                raise PuadError(
                    f'{self.table.name} has "{name}" in {unit}, but it was in {self.summary.units[name]} before. '
                    "Export it in one unit."
                )
        if self.timeless_count:
            say = log.warning if self.timeless_count > 8 else log.info
            skipped = counted(self.timeless_count, "row")
            say(f"{self.table.name}: skipped {skipped} without a time, first at {self.first_timeless}.")


def _arrow_time_type(table: RawTable, column: int, aware: bool) -> dict[int, object]:
    kind = pa.timestamp("us", "UTC" if aware else None)
    try:
        table.sample.columns[column][:20].cast(kind)
    except pa.ArrowInvalid:
        return {}
    return {column: kind}


def _without_sentinels(chunk: Chunk, summary: ReadSummary) -> Chunk:
    """Returns the chunk with sentinels REJECTED, where they lie far from all that the sensor has read so far."""
    # A counter may well pass 9999.
    values = chunk.values
    for number in np.flatnonzero((np.abs(values) >= SMALLEST_SENTINEL / SENTINEL_RATIO).any(axis=1)):
        sensor, own = chunk.sensors[number], values[number]
        is_listed = np.isin(own, SENTINELS)
        readings = own[~is_listed & np.isfinite(own)]
        low, high = summary.ranges.get(sensor, (0.0, 0.0))
        low, high = summary.ranges[sensor] = readings.min(initial=low), readings.max(initial=high)
        is_sentinel = is_listed & ((own < SENTINEL_RATIO * low) | (own > SENTINEL_RATIO * high))
        if is_sentinel.any():
            for sentinel, count in Counter(own[is_sentinel]).items():
                summary.note_rejected(sensor, f"{sentinel:g}", count)
            values = values.copy() if values is chunk.values else values
            values[number, is_sentinel] = REJECTED
    return replace(chunk, values=values)


def _finite_values(numbers: NumberReader, block: Block, column: int, rows: np.ndarray) -> np.ndarray:
    values = numbers.read(block, column, rows)[rows]
    return values[np.isfinite(values)]


def _resembles(value: float, others: np.ndarray) -> bool:
    if not len(others):
        return False
    low, high = others.min(), others.max()
    margin = max(high - low, 0.1 * abs(high))
    return bool(low - margin <= value <= high + margin)


def _without_cut_rows(
    table: RawTable, block: Block, rows: np.ndarray, sensors: list[int], numbers: NumberReader
) -> np.ndarray:
    """Returns `rows`, a mask, less those that were cut off. Raises if short rows have cells under the wrong names."""
    # Where a row has fewer cells than the header has names, only its values can show which are missing.
    if block.widths is None or not sensors:
        return rows
    sample = table.sample
    full = np.ones(sample.rows, dtype=bool) if sample.widths is None else sample.widths > sensors[-1]
    ends_among_sensors = rows & (block.widths > sensors[0]) & (block.widths <= sensors[-1])
    for width in np.unique(block.widths[ends_among_sensors]).tolist():
        short, last = rows & (block.widths == width), width - 1
        if last not in sensors:
            continue
        last_cells = _finite_values(numbers, block, last, short)
        if not len(last_cells):
            continue
        later = (column for column in sensors if column >= last)
        alike = [c for c in later if _resembles(np.median(last_cells), _finite_values(numbers, sample, c, full))]
        where, own = table.at(block, int(short.argmax())), table.names[last]
        what = f"{where}: {width} cells under {len(table.names)} names"
        if last not in alike and short.sum() <= MOST_CUT_ROWS and full.any():
            log.warning(f"{what}. The line seems cut off, and was left out.")
            rows = rows & ~short
        elif last not in alike and alike:
            raise PuadError(
                f'{what}, in {counted(int(short.sum()), "short row")}, and what stands under "{own}" looks like '
                f'"{table.names[alike[0]]}". Add the empty cells, or move those rows to a file of their own.'
            )
        elif alike != [last]:
            log.warning(f'{what}. In such short rows, the cells after "{own}" are taken to be the missing ones.')
    return rows
