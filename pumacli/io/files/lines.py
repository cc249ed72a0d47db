"""Bytes in any encoding to blocks of whole UTF-8 lines."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

from pumacli.core.errors import PuadError, UsageError
from pumacli.core.log import log
from pumacli.io import limits

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
BYTE_ENCODINGS = ["ascii", "utf_8", "cp1252", "latin_1"]  # Latin-1 has the five bytes that cp1252 leaves undefined
HEAD_BYTES = 512
MOST_LINES_IN_A_CELL = 100
MOST_DEBRIS = 5
_PADDING = re.compile(rb'(?<=[A-Za-z])\0+(?=[,;\t|"\r\n])')  # after a text of fixed width
_UTF8_LETTER = re.compile(rb"[\xc2-\xef][\x80-\xbf]")
_BLANK_HIGH_BYTES = bytes.maketrans(bytes(range(0x80, 0xFE)), b" " * 0x7E)  # FE and FF make up the BOM


def _best_match(block: bytes, encodings: list[str], judged_bytes: int) -> "CharsetMatch | None":
    """Among the encodings in which all of `block` is valid, the one whose first `judged_bytes` read best."""
    from charset_normalizer import from_bytes  # 30 ms, which plain ASCII never pays

    return from_bytes(
        block, cp_isolation=encodings, threshold=1.0, steps=1, chunk_size=judged_bytes, preemptive_behaviour=False
    ).best()


def wide_encoding(head: bytes) -> str | None:
    """The UTF-16 or UTF-32 of a file that begins with `head`, or None if it is in neither."""
    head = re.sub(rb"\0{8,}", b"", head[:HEAD_BYTES].rstrip(b"\0"))  # padding, or debris
    head = head[: len(head) // 4 * 4]
    if head.isascii() and b"\0" not in head:
        return None
    # The detector expects prose. Shown the symbols and accents of a small table, it would rather read them as UTF-16.
    match = _best_match(head.translate(_BLANK_HIGH_BYTES), BYTE_ENCODINGS + WIDE_ENCODINGS, HEAD_BYTES)
    return match.encoding if match and match.encoding in WIDE_ENCODINGS else None


def _transcoded(pieces: Iterable[bytes], encoding: str, name: str) -> Iterator[bytes]:
    try:
        decoder = codecs.getincrementaldecoder(encoding)()
        for piece in pieces:
            yield decoder.decode(piece).encode()
    except LookupError:
        raise UsageError(f'--encoding "{encoding}" is unknown. Try utf-8, utf-16, cp1252 or shift_jis.') from None
    except UnicodeError as error:
        raise PuadError(f"{name} is not valid {encoding} ({error}). Name its encoding with --encoding.") from error


def is_utf8(text: bytes) -> bool:
    return len(text.decode(errors="ignore").encode()) == len(text)


def _shape(line: bytes) -> bytes:
    return re.sub(rb"\d", b"0", line[:10])


def _without_debris(text: bytes, name: str) -> bytes:
    """A power cut leaves a run of NULs, and torn lines at its edges. A binary file keeps them, to be refused."""
    if b"\0" not in text or b"\0" not in text.rstrip(b"\0"):
        return text
    text = _PADDING.sub(b"", text)
    parts = re.split(rb"\0+", text.rstrip(b"\0"))
    if len(parts) == 1:
        return text
    if len(parts) > MOST_DEBRIS + text.count(b"\n") // 100 or re.search(rb"[\1-\10]", text):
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


def _as_utf8(lines: bytes) -> bytes:
    """Lines of UTF-8 or cp1252 as UTF-8, without the BOM, also where `cat` left one in mid-file."""
    if lines.isascii():
        return lines
    if not is_utf8(lines) and _UTF8_LETTER.search(lines) and len(each := lines.splitlines(keepends=True)) > 1:
        return b"".join(map(_as_utf8, each))  # or a line's letters would depend on which lines came with it
    # With nothing to judge by, the first valid encoding wins. By its looks, a UTF-8 "°" can pass for a cp1252 "Â°".
    return str(_best_match(lines.replace(codecs.BOM_UTF8, b""), BYTE_ENCODINGS, judged_bytes=0)).encode()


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
    if text.endswith(b"\0" * HEAD_BYTES):  # a hole in the file is no line, however long
        text = text.rstrip(b"\0") + b"\0"
    end = _last_line_end(text)
    if len(text) - end > limits.LINE_BYTES:
        raise PuadError(f"{name} has a line of over {limits.LINE_BYTES >> 20} MB, the limit. Is it really a table?")
    return text[:end], text[end:]


def line_blocks(pieces: Iterable[bytes], encoding: str | None, name: str) -> Iterator[bytes]:
    """A file's `pieces`, cut anywhere, as UTF-8 blocks that each end a line, except the last if the file does not.

    Without an `encoding`, it is detected.
    """
    pieces = iter(pieces)
    head = b""
    while len(head) < HEAD_BYTES and (piece := next(pieces, b"")):
        head += piece
    pieces = chain([head], pieces)
    if not encoding or re.fullmatch(r"(?i)utf[-_]?16", encoding):  # that name leaves the byte order open
        encoding = wide_encoding(head) or encoding
    if encoding:
        pieces = _transcoded(pieces, encoding, name)
    block = rest = b""
    for piece in pieces:
        whole, rest = split_whole_lines(rest, piece, name)
        if block and whole:
            yield _as_utf8(_without_debris(block, name))
        block = whole or block
    if block or rest:
        # Apart, since a file that is being written may end in mid-character.
        yield b"".join(_as_utf8(_without_debris(part, name)) for part in (block, rest))
