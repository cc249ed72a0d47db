"""Opens a source as a raw table, whatever its format."""

import codecs
from collections.abc import Iterator

from pumacli.io.files.decoding import HEAD_BYTES
from pumacli.io.files.lines import line_blocks
from pumacli.io.files.sources import Source
from pumacli.io.formats.arrow import frame_table
from pumacli.io.formats.csv import LastLine, TextTable
from pumacli.io.formats.excel import workbook_table
from pumacli.io.formats.json_lines import is_json_lines, json_lines_table, read_records
from pumacli.io.formats.parquet import parquet_table
from pumacli.io.formats.raw_table import RawTable
from pumacli.io.options import ReadOptions

BLOCK_BYTES = 2 * 2**20


def open_table(
    source: Source, options: ReadOptions, last_line: LastLine = "judge", is_log: bool = False, is_feed: bool = False
) -> RawTable:
    """Returns the source as a raw table. In a feed, a few damaged lines are skipped and not refused."""
    if source.kind == "frame":
        return frame_table(source)
    if source.kind == "parquet":
        return parquet_table(source)
    if source.kind == "xlsx":
        return workbook_table(source, options, is_log)

    def blocks() -> Iterator[bytes]:
        return line_blocks(source.pieces(BLOCK_BYTES), options.encoding, source.name)

    head = next(source.pieces(HEAD_BYTES), b"")
    if is_json_lines(head.replace(b"\0", b"").lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16)):
        return json_lines_table(source.name, lambda: read_records(source.name, blocks(), is_feed), is_feed)
    if last_line == "wait" and not source.recently_written:
        last_line = "judge"
    return TextTable(source.name, blocks, options, last_line, is_feed)
