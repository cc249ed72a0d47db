"""Adds rows to the end of a file that other programs may be adding to as well."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO

from pumacli.io.files.atomic import errors_named_as, sync

LINES_AT_ONCE = 100_000
OWN_HEADERS = (b"entity,", b"bag,", b"start,")


def first_line(path: Path) -> bytes:
    """Returns the file's first line, or nothing if it has no rows: a header left by an empty night binds no run."""
    if not path.exists():
        return b""
    with path.open("rb") as file:
        line = file.readline(2**20)
        return line if file.read(1) or not line.startswith(OWN_HEADERS) else b""


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _missing(rows: Iterable[bytes], file: IO[bytes], since: int | None) -> Iterator[bytes]:
    """Yields what is still to be written for the file to hold `rows`, each on a line of its own.

    With `since`, an earlier attempt may have left some of them after that byte, the last one unfinished.
    """
    size = file.seek(0, 2)
    start = size if since is None else since
    if start > size:  # the file has been rotated
        start = 0
    file.seek(max(start - 1, 0))
    lines = (file.read() if start else b"\n" + file.read()).splitlines(keepends=True)
    unfinished = b"" if lines[-1].endswith((b"\n", b"\r")) else lines[-1]
    present = set(lines[1:])
    rows = (row for row in rows if row not in present)
    if first := next(rows, b""):
        if unfinished in present and first.startswith(unfinished):
            yield first[len(unfinished) :]
        else:
            yield b"\n" + first if unfinished else first
        yield from rows


@contextmanager
def appended(path: Path, staged: Path, has_header: bool, since: int | None = None) -> Iterator[None]:
    """Adds the rows of `staged` to `path`. On a failure they are taken off again, unless others follow them."""
    was_there, has_rows = path.exists(), bool(first_line(path))
    with errors_named_as(path), staged.open("rb") as rows, path.open("a+b", buffering=0) as file:
        header = rows.readline() if has_header else b""
        if not has_rows and size_of(path):
            file.seek(0)
            has_rows = file.read() == header
            if not has_rows:
                file.truncate(0)
        missing = _missing(chain([header], rows) if has_header and not has_rows else rows, file, since)
        start, written = size_of(path), 0
        try:
            # Whole lines in each write, so that another writer's rows can only come between ours.
            while block := b"".join(islice(missing, LINES_AT_ONCE)):
                while block:
                    count = file.write(block)
                    block, written = block[count:], written + count
            sync(file)
            yield
        except BaseException:
            if size_of(path) == start + written:
                file.truncate(start)
            if not was_there and not size_of(path):
                file.close()
                path.unlink()
            raise
