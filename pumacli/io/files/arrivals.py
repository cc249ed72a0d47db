"""The bytes of a pipe or a growing file, as they arrive."""

import os
import queue
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from pumacli.core.log import log
from pumacli.io.files.sources import PIECE_BYTES, STDIN

POLL_SECONDS = 0.2
REMEMBERED_BYTES = 4096
PIECES_READ_AHEAD = 16
SHARE_ALL = 7  # others may read, write and rename


def arrivals(given: str) -> Iterator[bytes | None]:
    """Yields whatever has arrived, and b"" after each idle moment. A pipe ends when its writer does; a file never.

    None says that the file was replaced, cut short or rewritten, and begins anew.
    """
    if given != STDIN and Path(given).is_file():
        return _from_file(Path(given))
    return _from_pipe(given)


def _from_pipe(given: str) -> Iterator[bytes]:
    """Yields a pipe's bytes until its writer closes it."""
    # A thread does the waiting, since Windows cannot ask a pipe whether it has something to read.
    pieces: queue.Queue[bytes | OSError] = queue.Queue(PIECES_READ_AHEAD)

    def read() -> None:
        try:
            descriptor = sys.stdin.fileno() if given == STDIN else os.open(given, os.O_RDONLY)
            while piece := os.read(descriptor, PIECE_BYTES):
                pieces.put(piece)
            pieces.put(b"")
        except OSError as error:
            pieces.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            piece = pieces.get(timeout=POLL_SECONDS)
        except queue.Empty:
            yield b""
            continue
        if isinstance(piece, OSError):
            raise piece
        if not piece:
            return
        yield piece


def _from_file(path: Path) -> Iterator[bytes | None]:
    files, last = [_open(path)], b""  # held open, since another rotation may rename them before their turn
    try:
        while True:
            files += _successors(path, files[-1])  # asked first, so that the old file's last rows are read after
            # What was read last is read again with what follows: a file that is written anew may well be longer.
            files[0].seek(-len(last), os.SEEK_CUR)
            found = files[0].read(len(last) + PIECE_BYTES)
            if not found.startswith(last):
                files[0].seek(0)
            elif len(files) > 1 and found == last:
                files.pop(0).close()
            else:
                piece, last = found[len(last) :], found[-REMEMBERED_BYTES:]
                yield piece
                if not piece:
                    time.sleep(POLL_SECONDS)
                continue
            last = b""
            yield None
    finally:
        for file in files:
            file.close()


def _open(path: Path) -> IO[bytes]:
    """Opens a file for reading, so that others can still rename it."""
    # On Windows, a file that is open in the usual way cannot be renamed, and so not rotated.
    if sys.platform != "win32":
        return path.open("rb", buffering=0)
    import _winapi
    import msvcrt

    handle = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, SHARE_ALL, 0, _winapi.OPEN_EXISTING, 0, 0)
    return os.fdopen(msvcrt.open_osfhandle(handle, os.O_RDONLY), "rb", buffering=0)


def _successors(path: Path, file: IO[bytes]) -> list[IO[bytes]]:
    """Opens and returns the files that have had the name `path` since `file` had it, oldest first.

    There are none until the newest holds a row, since the writer may still be at the old one.
    """
    old = os.fstat(file.fileno())
    try:
        if os.path.samestat(path.stat(), old):
            return []
        with ExitStack() as opened:
            newest = opened.enter_context(_open(path))
            if len(newest.read(PIECE_BYTES).splitlines()) < 2:
                return []
            newest.seek(0)
            between = [opened.enter_context(_open(one)) for one in _rotated_since(path, old)]
            if not os.path.samestat(path.stat(), os.fstat(newest.fileno())):
                return []
            opened.pop_all()
            return [*between, newest]
    except FileNotFoundError:  # in mid-rotation, which is over by the next look
        return []


def _rotated_since(path: Path, old: os.stat_result) -> list[Path]:
    """Returns the files that were written after the `old` one, and rotated to a name like its own, oldest first."""
    others = {}
    with suppress(PermissionError):
        others = {one: one.stat() for one in path.parent.iterdir() if one != path and one.is_file()}
    renamed = next((one.name for one, stat in others.items() if os.path.samestat(stat, old)), "")
    usual = re.escape(path.name) + r"[.-][\d-]+"
    stem = path.stem if renamed.startswith(path.stem) else ""  # its digits tell pump1 from pump2
    alike = re.escape(stem) + re.sub(r"\d", r"\\d", re.escape(renamed.removeprefix(stem)))
    found = []
    for one, stat in sorted(others.items(), key=lambda item: (item[1].st_mtime_ns, item[1].st_ctime_ns)):
        match = re.fullmatch(rf"(?:{usual}|{alike})(\.(?:gz|bz2|xz|zst))?", one.name)
        if not match or one.name == renamed or stat.st_mtime_ns < old.st_mtime_ns:
            continue
        if not match[1]:
            found.append(one)
        elif stat.st_mtime_ns > old.st_mtime_ns:
            log.warning(f"{one} was rotated and packed before --follow could read it. Score it by itself.")
    return found
