"""A text file's bytes as blocks of whole UTF-8 lines."""

import re
from collections.abc import Iterable, Iterator

from pumacli.core.errors import PuadError
from pumacli.core.log import log
from pumacli.io import limits
from pumacli.io.files.decoding import HEAD_BYTES, as_utf8

MOST_LINES_IN_A_CELL = 100
MOST_NUL_RUNS = 5
_PADDING = re.compile(rb'(?<=[A-Za-z\x80-\xff])\0+(?=[,;\t|"\r\n])')  # after a text of fixed width


def _shape(line: bytes) -> bytes:
    return re.sub(rb"\d", b"0", line[:10])


def _without_nul_runs(text: bytes, name: str) -> bytes:
    """Returns the text without the runs of NULs that a power cut leaves, or the torn lines at their edges.

    A binary file keeps them, to be refused.
    """
    if b"\0" not in text or b"\0" not in text.rstrip(b"\0"):
        return text
    text = _PADDING.sub(b"", text)
    parts = re.split(rb"\0+", text.rstrip(b"\0"))
    if len(parts) == 1:
        return text
    if len(parts) > MOST_NUL_RUNS + text.count(b"\n") // 100 or re.search(rb"[\1-\10]", text):
        return text
    log.warning(f"{name} holds NUL bytes, as after a power cut. They were skipped, with the lines that they tore.")
    kept: list[bytes] = []
    for number, part in enumerate(parts):
        lines = part.splitlines(keepends=True)
        if number < len(parts) - 1 and lines and not lines[-1].endswith((b"\n", b"\r")):
            lines.pop()
        neighbours = set(map(_shape, kept[-20:] + lines[1:20]))
        begins_torn = kept and lines and _shape(lines[0]) not in neighbours
        kept += lines[1:] if begins_torn else lines
    return b"".join(kept)


def _last_line_end(text: bytes) -> int:
    """Returns where the last whole record ends."""
    # A final CR may be half of a CRLF, and a quoted cell may hold line breaks.
    last = end = text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, len(text) - 1) + 1
    if b'"' not in text:
        return last
    quotes = text.count(b'"', 0, end)
    for _ in range(MOST_LINES_IN_A_CELL):
        if quotes % 2 == 0:
            return end
        earlier = text.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - text.count(b'"', earlier, end), earlier
    return last  # a stray quote, as in 2" pipe


def split_whole_lines(rest: bytes, piece: bytes, name: str) -> tuple[bytes, bytes]:
    """Joins what was left over and the next piece, and returns the whole lines and the new rest."""
    end = piece.rfind(b"\n") + 1
    if end and b'"' not in piece and b'"' not in rest:
        return b"".join([rest, memoryview(piece)[:end]]), piece[end:]  # the usual case, in one copy
    text = rest + piece
    if text.endswith(b"\0" * HEAD_BYTES):  # a hole in the file is no line, however long
        text = text.rstrip(b"\0") + b"\0"
    end = _last_line_end(text)
    if len(text) - end > limits.LINE_BYTES:
        raise PuadError(f"{name} has a line of over {limits.LINE_BYTES >> 20} MB, the limit. Is it really a table?")
    return text[:end], text[end:]


def line_blocks(pieces: Iterable[bytes], encoding: str | None, name: str) -> Iterator[bytes]:
    """Yields a file's `pieces` as UTF-8 blocks that each end a line, except the last if the file does not.

    Without an `encoding`, it is detected.
    """
    block = rest = b""
    for piece in as_utf8(pieces, encoding, name):
        whole, rest = split_whole_lines(rest, piece, name)
        if block and whole:
            yield _without_nul_runs(block, name)
        block = whole or block
    if block or rest:
        yield _without_nul_runs(block, name) + _without_nul_runs(rest, name)
