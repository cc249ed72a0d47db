"""Bytes in any encoding to blocks of whole UTF-8 lines."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain

from pumacli.errors import PuadError, UsageError
from pumacli.io import limits

MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
MOST_LINES_IN_A_CELL = 100


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, by its mark or by the zero bytes of its ASCII characters."""
    for mark, encoding in MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[0:400:2], head[1:400:2]
    for zeros, others, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > 0.6 * len(zeros) and others.count(0) < 0.2 * len(others):
            return encoding
    return None


def _transcoded(pieces: Iterable[bytes], encoding: str, name: str) -> Iterator[bytes]:
    try:
        decoder = codecs.getincrementaldecoder(encoding)()
        for piece in pieces:
            yield decoder.decode(piece).encode()
    except LookupError:
        raise UsageError(f'--encoding "{encoding}" is unknown. Try utf-8, utf-16, cp1252 or shift_jis.') from None
    except UnicodeError as error:
        raise PuadError(f"{name} is not valid {encoding} ({error}). Name its encoding with --encoding.") from error


def _line_as_utf8(line: bytes) -> bytes:
    try:
        line.decode()
    except UnicodeDecodeError:
        return line.decode("cp1252", errors="replace").encode()
    return line


def _tidy(block: bytes) -> bytes:
    """Lines that are not UTF-8 are cp1252. Marks go, also those that `cat` leaves in mid-file."""
    if block.isascii():
        return block
    if _line_as_utf8(block) is not block:
        block = b"".join(map(_line_as_utf8, block.splitlines(keepends=True)))
    return block.replace(codecs.BOM_UTF8, b"")


def _last_line_end(text: bytes) -> int:
    """Where the last whole record ends. A final CR may be half of a CRLF, and a quoted cell may hold line breaks."""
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
    """What was left over and the next piece, as whole lines and a new rest."""
    if (end := piece.rfind(b"\n") + 1) and b'"' not in piece and b'"' not in rest:
        return b"".join([rest, memoryview(piece)[:end]]), piece[end:]  # the usual case, in one copy
    text = rest + piece
    end = _last_line_end(text)
    if len(text) - end > limits.LINE_BYTES:
        raise PuadError(f"{name} has a line of over {limits.LINE_BYTES >> 20} MB, the limit. Is it really a table?")
    return text[:end], text[end:]


def line_blocks(pieces: Iterable[bytes], encoding: str | None, name: str) -> Iterator[bytes]:
    """Each block ends a line, except for the file's last when the file does not."""
    pieces = iter(pieces)
    head = next(pieces, b"")
    pieces = chain([head], pieces)
    if encoding := wide_encoding(head) or encoding:
        pieces = _transcoded(pieces, encoding, name)
    block = rest = b""
    for piece in pieces:
        whole, rest = split_whole_lines(rest, piece, name)
        if block and whole:
            yield _tidy(block)
        block = whole or block
    if block or rest:
        yield _tidy(block + rest)
