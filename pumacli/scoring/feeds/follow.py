"""Readings from a pipe or a growing file, in batches as they arrive."""

import os
import select
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from pumacli.errors import NoReadingsError, PuadError
from pumacli.io.files.lines import line_blocks, split_whole_lines, wide_encoding
from pumacli.io.files.sources import CODECS, STDIN, STDIN_NAME
from pumacli.io.formats.csv import TextTable
from pumacli.io.readings.chunks import Chunk
from pumacli.io.readings.rows import RowReader
from pumacli.io.readings.stream import Readings

POLL_SECONDS = 0.2
BATCH_BYTES, REMEMBERED_BYTES = 2**20, 4096
MOST_HEAD_LINES = 200


class _RotatedError(Exception):
    """The file was replaced, cut short or rewritten, so it begins anew."""


def _arrivals(given: str) -> Iterator[bytes]:
    """Whatever has arrived, and b"" after each idle moment. A pipe ends when its writer does; a file never."""
    with ExitStack() as stack:
        descriptor = (sys.stdin if given == STDIN else stack.enter_context(Path(given).open("rb"))).fileno()
        grows = given != STDIN and stat.S_ISREG(os.fstat(descriptor).st_mode)
        last = b""
        while True:
            if not grows and not select.select([descriptor], [], [], POLL_SECONDS)[0]:
                yield b""
            elif grows and not _still_ends_with(descriptor, last):
                raise _RotatedError
            elif piece := os.read(descriptor, BATCH_BYTES):
                last = (last + piece)[-REMEMBERED_BYTES:]
                yield piece
            elif not grows:
                return
            elif _was_replaced(Path(given), descriptor):
                raise _RotatedError
            else:
                yield b""
                time.sleep(POLL_SECONDS)


def _still_ends_with(descriptor: int, last: bytes) -> bool:
    """Whether what was read last is still there. A file that is written anew in place may well be longer."""
    return os.pread(descriptor, len(last), os.lseek(descriptor, 0, os.SEEK_CUR) - len(last)) == last


def _was_replaced(path: Path, descriptor: int) -> bool:
    try:
        return path.stat().st_ino != os.fstat(descriptor).st_ino
    except FileNotFoundError:
        return False


class _Follower:
    def __init__(self, name: str, readings: Readings) -> None:
        self.name, self.readings = name, readings
        self.head, self.lines = b"", 0
        self.opened: tuple[TextTable, RowReader] | None = None

    def feed(self, text: bytes, last: bool = False) -> list[Chunk]:
        """The layout is worked out once, as soon as the first lines allow it."""
        first_line, self.lines = self.lines + 1, self.lines + len(text.splitlines())
        if self.opened:
            table, reader = self.opened
            blocks = table.more(text, first_line) if text else iter(())
        else:
            self.head += text
            try:
                table = TextTable(self.name, lambda: iter([self.head]), self.readings.options, "keep")
                if table.sample.rows < 3 and not last:
                    return []
                reader = self.readings.reader(table)
            except PuadError:
                if last or self.lines > MOST_HEAD_LINES:
                    raise
                return []
            self.opened, blocks = (table, reader), table.blocks()
        chunks = list(reader.feed(blocks))
        return chunks + list(reader.localiser.finish() if last and reader.localiser else ())


def follow_chunks(given: str, readings: Readings) -> Iterator[list[Chunk] | None]:
    """A batch of chunks whenever whole lines have come, and None after each idle moment."""
    name = STDIN_NAME if given == STDIN else given
    if given != STDIN and not Path(given).exists():
        raise PuadError(f"{given} does not exist. Check the path.")
    while True:
        follower, rest = _Follower(name, readings), b""
        readings.restart()
        try:
            for piece in _arrivals(given):
                if not follower.lines and (
                    wide_encoding(rest + piece) or (rest + piece).startswith((b"PAR1", b"PK\3\4", *CODECS))
                ):
                    raise PuadError(
                        f"--follow reads plain lines of text, and {name} is packed or UTF-16. Convert it first."
                    )
                whole, rest = split_whole_lines(rest, piece, name)
                text = b"".join(line_blocks([whole], readings.options.encoding, name))
                yield follower.feed(text) if text else None
        except _RotatedError:
            continue
        if not follower.lines and not rest:
            raise NoReadingsError(f"{name} is empty. Check the command that feeds it.")
        yield follower.feed(b"".join(line_blocks([rest], readings.options.encoding, name)), last=True)
        return
