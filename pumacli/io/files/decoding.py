"""A text file's bytes as UTF-8."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from pumacli.core.errors import PuadError, UsageError

WIDE_ENCODINGS = ["utf_16_le", "utf_16", "utf_32"]  # as Windows writes it, unless a byte order mark says otherwise
BYTE_ENCODINGS = ["utf_8", "cp1252", "latin_1"]  # Latin-1 has the five bytes that cp1252 leaves undefined
HEAD_BYTES = 512
HIGH_BYTES = bytes(range(0x80, 0x100))


def is_wide(text: bytes) -> bool:
    """Whether it begins as UTF-16 or UTF-32 does."""
    has_mark = text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    return has_mark or re.match(rb"([^\0]\0){2}", text) is not None


def encoding_of(text: bytes) -> str:
    """Returns the encoding of a file that begins with this, which may end in mid-character."""
    from charset_normalizer import from_bytes  # 30 ms, which plain ASCII never pays

    text, among = (text[:HEAD_BYTES], WIDE_ENCODINGS) if is_wide(text) else (text.rstrip(HIGH_BYTES), BYTE_ENCODINGS)
    # With no chunk to judge, the first that fits is taken. By its looks, a UTF-8 "°" can pass for a cp1252 "Â°".
    best = from_bytes(text, steps=1, chunk_size=0, threshold=1, cp_isolation=among, preemptive_behaviour=False).best()
    return best.encoding if best else among[0]


def as_utf8(pieces: Iterable[bytes], encoding: str | None, name: str) -> Iterator[bytes]:
    """Yields the pieces without byte order marks. With no `encoding`, the first that is not ASCII shows the file's."""
    pieces = iter(pieces)
    for piece in pieces:
        if encoding or not piece.isascii() or is_wide(piece):
            piece += next(pieces, b"")
            yield from _transcoded(chain([piece], pieces), _settled(encoding, piece, name), name)
        else:
            yield piece


def _settled(given: str | None, text: bytes, name: str) -> str:
    """Returns the encoding to read by. Raises if letters in UTF-8 would be garbled by it."""
    is_order_open = is_wide(text) and re.fullmatch(r"(?i)utf[-_]?16", given or "")
    if given and not is_order_open:
        return given
    encoding = encoding_of(text)
    if not encoding.startswith("utf") and re.search(rb"[\xc2\xc3][\x80-\xbf]", text):
        raise PuadError(f"{name} mixes UTF-8 with another encoding. Give its parts as separate files, or --encoding.")
    return encoding


def _transcoded(pieces: Iterable[bytes], encoding: str, name: str) -> Iterator[bytes]:
    try:
        decoder = codecs.getincrementaldecoder(encoding)()
        for piece in pieces:
            yield decoder.decode(piece).replace("\ufeff", "").encode()
    except LookupError:
        raise UsageError(f'--encoding "{encoding}" is unknown. Try utf-8, utf-16, cp1252 or shift_jis.') from None
    except UnicodeError as error:
        raise PuadError(f"{name} is not valid {encoding} ({error}). Name its encoding with --encoding.") from error
