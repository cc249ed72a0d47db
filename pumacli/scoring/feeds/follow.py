"""Readings from a pipe or a growing file, in batches as they arrive."""

from collections.abc import Iterator
from pathlib import Path

from pumacli.core.errors import NoReadingsError, PuadError
from pumacli.io.files.arrivals import arrivals
from pumacli.io.files.decoding import is_wide
from pumacli.io.files.lines import line_blocks, split_whole_lines
from pumacli.io.files.sources import CODECS, STDIN, STDIN_NAME
from pumacli.io.formats.csv import TextTable, csv_blocks
from pumacli.io.formats.json_lines import as_rows, is_json_lines, json_lines_table, read_records
from pumacli.io.formats.raw_table import Block
from pumacli.io.formats.sniff import holds_data, split_rows
from pumacli.io.readings.chunks import Chunk
from pumacli.io.readings.rows import RowReader
from pumacli.io.readings.stream import Readings

ROWS_FOR_LAYOUT = 3
MOST_HEAD_LINES = 200


class _Follower:
    """Turns lines into chunks. The layout is worked out as soon as the first lines allow, and outlasts a rotation."""

    def __init__(self, name: str, readings: Readings) -> None:
        self.name = name
        self.readings = readings
        self.table: TextTable | None = None
        self.reader: RowReader | None = None
        self.head: bytes | None = b""  # the lines of a new file, while its layout is open
        self.lines = 0

    def feed(self, text: bytes, is_last: bool = False) -> list[Chunk]:
        first_line = self.lines + 1
        self.lines += len(text.splitlines())
        if self.head == b"" and self._goes_on_without_header(text):
            self.head = None
        if self.head is not None:
            self.head += text
            blocks = self._open(self.head, is_last)
        elif self.table and self.table.kind:
            blocks = self._more_records(self.table, text, first_line)
        else:
            assert self.table is not None
            blocks = self.table.more(text, first_line)
        return list(self.reader.feed(blocks)) if self.reader else []

    def rotate(self) -> list[Chunk]:
        """Begins a new file, and gives what the old one still held."""
        try:
            chunks = self.feed(b"", is_last=True) if self.head else []
        except NoReadingsError:
            chunks = []
        self.head, self.lines = b"", 0
        return chunks

    def finish(self) -> list[Chunk]:
        """Gives the rows that waited to learn which side of a clock change they are on."""
        return list(self.reader.to_utc.finish()) if self.reader and self.reader.to_utc else []

    def _goes_on_without_header(self, text: bytes) -> bool:
        """Returns whether a new file begins with data, as after logrotate's copytruncate."""
        # The writer never hears of that, and so writes no header.
        if self.table is None or self.table.kind or not text.strip():
            return False
        first: list[str] = next(split_rows(text.lstrip(b"\0\r\n").decode(errors="replace"), self.table.delimiter), [])
        preamble = {row[0] for row in (*self.table.above, self.table.header) if row}
        return holds_data([cell.strip() for cell in first]) and first[0].strip() not in preamble

    def _open(self, head: bytes, is_last: bool) -> Iterator[Block]:
        """Works out the layout from `head`, and returns its blocks; or none while it shows too little."""
        try:
            if is_json_lines(head):
                records = list(read_records(self.name, [head], is_feed=True))
                table = json_lines_table(self.name, lambda: records, is_feed=True)
            else:
                table = TextTable(self.name, lambda: iter([head]), self.readings.options, is_feed=True)
            is_known = self.table is not None and table.header == self.table.header != []
            if table.sample.rows < ROWS_FOR_LAYOUT and not (is_last or is_known):
                return iter(())
            self.readings.restart()
            self.reader = self.readings.reader(table)
        except PuadError:
            if is_last or self.lines > MOST_HEAD_LINES:
                raise
            return iter(())
        self.table, self.head = table, None
        return table.blocks()

    def _more_records(self, table: TextTable, text: bytes, first_line: int) -> Iterator[Block]:
        """Returns the blocks of further JSON lines. A record may bring a name that none before it had."""
        records = list(read_records(self.name, [text], is_feed=True, first_line=first_line))
        if not all(record.keys() <= set(table.header) for record in records):
            blank = dict.fromkeys(table.header)
            self.table = json_lines_table(self.name, lambda: [blank | record for record in records], is_feed=True)
            self.reader = self.readings.reader(self.table)
            return self.table.blocks()
        return table.more(b"".join(csv_blocks(as_rows(records, table.header))), first_line)


def follow_chunks(given: str, readings: Readings) -> Iterator[list[Chunk] | None]:
    """Yields a batch of chunks whenever whole lines have come, and None after each idle moment."""
    name = STDIN_NAME if given == STDIN else given
    if given != STDIN and not Path(given).exists():
        raise PuadError(f"{given} does not exist. Check the path.")
    follower = _Follower(name, readings)

    def decoded(text: bytes) -> bytes:
        return b"".join(line_blocks([text], readings.options.encoding, name))

    rest = b""
    for piece in arrivals(given):
        if piece is None:
            rest = b""
            yield follower.rotate()
            continue
        if not follower.lines and (is_wide(rest + piece) or (rest + piece).startswith((b"PAR1", b"PK\3\4", *CODECS))):
            raise PuadError(f"--follow reads plain lines of text, and {name} is packed or UTF-16. Convert it first.")
        whole, rest = split_whole_lines(rest, piece, name)
        yield follower.feed(decoded(whole)) if whole else None
    if not follower.lines and not rest:
        raise NoReadingsError(f"{name} is empty. Check the command that feeds it.")
    yield follower.feed(decoded(rest), is_last=True) + follower.finish()
