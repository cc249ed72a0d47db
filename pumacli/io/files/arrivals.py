"""The bytes of a pipe or a growing file, as they arrive."""

import os
import queue
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from pumacli.io.files.sources import STDIN

POLL_SECONDS = 0.2
PIECE_BYTES, REMEMBERED_BYTES = 2**20, 4096
PIECES_READ_AHEAD = 16


class RotatedError(Exception):
    """The file was replaced, cut short or rewritten, so it begins anew."""


def arrivals(given: str) -> Iterator[bytes]:
    """Whatever has arrived, and b"" after each idle moment. A pipe ends when its writer does; a file never."""
    if given != STDIN and Path(given).is_file():
        return _from_file(Path(given))
    return _from_pipe(given)


def _from_pipe(given: str) -> Iterator[bytes]:
    """A thread does the waiting, since Windows cannot ask a pipe whether it has something to read."""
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


def _from_file(path: Path) -> Iterator[bytes]:
    with path.open("rb", buffering=0) as file:
        last = b""
        while True:
            has_successor = _has_successor(path, file)  # asked first, so that the old file's last rows are read after
            # What was read last is read again with what follows: a file that is written anew may well be longer.
            file.seek(-len(last), os.SEEK_CUR)
            found = file.read(len(last) + PIECE_BYTES)
            if not found.startswith(last):
                raise RotatedError
            piece, last = found[len(last) :], found[-REMEMBERED_BYTES:]
            if has_successor and not piece:
                raise RotatedError
            yield piece
            if not piece:
                time.sleep(POLL_SECONDS)


def _has_successor(path: Path, file: IO[bytes]) -> bool:
    """Whether another file has taken the name and holds a row. Until then, the writer may still be at the old one."""
    try:
        if os.path.samestat(path.stat(), os.fstat(file.fileno())):
            return False
        with path.open("rb") as successor:
            return len(successor.read(PIECE_BYTES).splitlines()) > 1
    except FileNotFoundError:
        return False
