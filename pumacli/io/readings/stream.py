"""Any number of sources as one stream of readings."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Final

from pumacli.core.errors import NoReadingsError, listing
from pumacli.core.log import log, said_once
from pumacli.io.columns.time_columns import FORM_NAMES
from pumacli.io.columns.time_formats import UnsettledOrderError
from pumacli.io.files.sources import FRAME_NAME, STDIN_NAME, Source
from pumacli.io.formats.csv import LastLine
from pumacli.io.formats.raw_table import RawTable
from pumacli.io.formats.tables import open_table
from pumacli.io.options import Conventions, ReadOptions
from pumacli.io.readings.bad_timestamps import BadTimestampFilter
from pumacli.io.readings.chunks import Chunk
from pumacli.io.readings.layout import Layout, applicable_options, find_layout
from pumacli.io.readings.ordering import OutOfOrderError, Repeats, assume_sorted, merge_sorted
from pumacli.io.readings.quality import QualityCodes
from pumacli.io.readings.rows import RowReader
from pumacli.io.readings.summary import FileSummary, ReadSummary, report_repeats
from pumacli.io.readings.unsupported import refuse_logging_on_change, refuse_second_table
from pumacli.io.renames import Renames
from pumacli.io.vocabulary import fold

_ENDS_IN_UTC = re.compile(r"(?i)(z|utc|gmt|[+-]00(:?00)?)$")


class Readings:
    """The stream of chunks from `sources`. What it comes across is kept in `summary`.

    `conventions` settle what a file leaves open, until a file shows otherwise.
    `expected` are a model's sensors, with their units: only they are read, and `options` are that model's.
    In a feed, a few damaged lines are skipped and not refused.
    """

    def __init__(
        self,
        sources: list[Source],
        options: ReadOptions,
        conventions: Conventions | None = None,
        expected: dict[str, str] | None = None,
        last_line: LastLine = "judge",
        is_feed: bool = False,
    ) -> None:
        self.sources: Final = sources
        self.options: Final = options
        self.expected: Final = expected
        self.last_line: Final = last_line
        self.is_feed: Final = is_feed
        self.renames: Final = Renames(options.rename)
        conventions = replace(conventions or Conventions())
        if conventions.switches:
            conventions.switches = tuple({*conventions.switches, *self.renames.names_in_file(conventions.switches)})
        for name, words in (conventions.switch_words or {}).items():
            in_file = dict.fromkeys(map(fold, self.renames.names_in_file([name])), words)
            conventions.switch_words = in_file | (conventions.switch_words or {})
        self.summary: Final = ReadSummary(conventions, quality=QualityCodes(conventions.quality_codes or {}))

    def with_sources(self, sources: list[Source]) -> "Readings":
        """Returns a stream of other sources, read in the same way, with summary of its own."""
        return Readings(sources, self.options, self.summary.conventions, self.expected, self.last_line, self.is_feed)

    @property
    def zone(self) -> str | None:
        """The zone of the times that come out, or None if they stand as written."""
        return self.options.tz or ("UTC" if True in self.summary.knows_zone else None)

    def consume(
        self,
        use: Callable[[Iterable[Chunk]], None],
        time_filter: BadTimestampFilter,
        chunks: Callable[[], Iterable[Chunk]] | None = None,
        sort: bool = False,
    ) -> None:
        """Hands `use` the sources' chunks, or the given ones, in time order for each sensor.

        One pass does for most exports. `use` starts again if they prove to be out of order, to hold bad timestamps, or
        to have quality codes that were misjudged at first.
        """
        with said_once():
            while True:
                self.summary.repeats = Repeats()
                in_file_order = chunks() if chunks else self.chunks()
                put_in_order = merge_sorted if sort else assume_sorted
                ordered = put_in_order(in_file_order, self.summary.repeats)
                try:
                    use(time_filter.screened(ordered, lambda: self.zone))
                except OutOfOrderError:
                    sort = True
                    continue
                if not time_filter.found_more() and (chunks or not self.summary.quality.misjudged):
                    break
        time_filter.warn(self.zone)

    def chunks(self) -> Iterator[Chunk]:
        """Yields one pass over the sources, in the order of their rows."""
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
        table = open_table(source, self.options, self.last_line, is_feed=self.is_feed)
        for chunk in self.reader(table).chunks():
            self.summary.note_span(source.name, chunk)
            yield chunk if source.name in (STDIN_NAME, FRAME_NAME) else replace(chunk, file=source.name)

    def restart(self) -> None:
        """Begins a new pass."""
        self.summary.start_pass(self.expected or {})

    def adopt(self, found: ReadSummary) -> None:
        """Takes what workers found in the sources, in place of a pass here."""
        self.restart()
        self.summary.merge(found)

    def reader(self, table: RawTable) -> RowReader:
        """Works out the table's layout, notes it in `summary`, and returns the reader of its rows."""
        if not table.sample.rows:
            raise NoReadingsError(f"{table.name} has a header but no rows. Check the export's time range.")
        refuse_second_table(table)
        table.takes_time_format = True
        options, summary = self.options, self.summary
        if self.expected is not None:
            options = replace(applicable_options(options, table), columns=self.renames.names_in_file(self.expected))
        layout = find_layout(table, options, summary.conventions)
        reader = RowReader(table, layout, options, summary)
        summary.note_zone(table.name, is_known=bool(reader.aware or reader.to_utc))
        summary.has_local_times |= _is_local(table, layout, reader.aware)
        if options.hold is None and self.expected is None:
            refuse_logging_on_change(table, layout.time, layout.tag is not None, reader.sample_chunks())
        if layout.tag is not None:
            value = table.names[layout.values[0]] if len(layout.values) == 1 else None
            summary.long_columns = {"tag": table.names[layout.tag], "value": value}
        summary.seen_columns |= set(table.names if layout.tag is None else table.sample.words(layout.tag)[0])
        if layout.zone and options.tz not in (None, layout.zone):
            log.info(f"{table.name} says that its times are in {layout.zone}, so --tz only sets the grid.")
        summary.marks |= set(layout.marks)
        summary.files.append(_file_summary(table, layout))
        return reader

    def report_repeats(self, overlap_is_usual: bool = False) -> None:
        """Tells the user of the repeated rows that the last `consume` met."""
        report_repeats(self.summary, self.zone, overlap_is_usual)


def _is_local(table: RawTable, layout: Layout, has_offsets: bool) -> bool:
    """Whether the table's times are known to be on some clock other than UTC."""
    if not has_offsets or layout.time.is_numeric:
        return layout.zone not in (None, "UTC")
    return any(cell[0].isdigit() and not _ENDS_IN_UTC.search(cell) for cell in table.cells(layout.time.columns[-1], 5))


def _file_summary(table: RawTable, layout: Layout) -> FileSummary:
    shape = "a column for each sensor"
    if layout.tag is not None:
        shape = f'long: tags in "{table.names[layout.tag]}", values in {listing(table.names[c] for c in layout.values)}'
    ignored = {table.names[column]: why for column, why in layout.ignored.items() if table.cells(column, 1)}
    ignored |= {table.names[column]: "quality codes" for column in layout.quality}
    form = FORM_NAMES.get(layout.time.form, layout.time.form) + (f", in {layout.zone}" if layout.zone else "")
    return FileSummary(table.name, table.describe(), shape, layout.time.name(table), form, ignored)
