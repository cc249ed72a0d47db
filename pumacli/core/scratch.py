"""Arrays too large to hold. They lie in scratch files, and only what was read since `release_pages` takes memory."""

import ctypes
import math
import mmap
import sys
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, TypeVar
from weakref import WeakSet

import numpy as np

from pumacli.core.errors import in_scratch_space

T = TypeVar("T")

IN_MEMORY_BYTES = 2**28
_ZEROS_AT_ONCE = 2**20
_mapped: WeakSet[mmap.mmap] = WeakSet()


def _map(file: IO[bytes]) -> mmap.mmap:
    """Maps the file into memory. It goes once the last array on it does."""
    file.flush()
    pages = mmap.mmap(file.fileno(), 0)
    _mapped.add(pages)
    return pages


def release_pages() -> None:
    """Frees the memory of all mapped arrays. None changes: its cells come back from the file when next read."""
    if _mapped and hasattr(mmap, "MADV_DONTNEED"):
        for pages in list(_mapped):
            pages.madvise(mmap.MADV_DONTNEED)


def trim() -> None:
    """Hands freed memory back to the system. glibc would keep a table's small pieces, in which no large array fits."""
    if _mapped and sys.platform == "linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        malloc_trim(0)


def in_turn(items: Iterable[T]) -> Iterator[T]:
    """Yields the items, with a `release_pages` after each. It is for a loop of which each round reads another part."""
    for item in items:
        yield item
        release_pages()


def empty(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    if (size := math.prod(shape) * np.dtype(dtype).itemsize) <= IN_MEMORY_BYTES:
        return np.empty(shape, dtype)
    with in_scratch_space(), tempfile.TemporaryFile(prefix="puad-") as file:
        # Written out, so that a full disk is an error here, and not a crash at some later store.
        file.writelines(bytes(min(_ZEROS_AT_ONCE, size - done)) for done in range(0, size, _ZEROS_AT_ONCE))
        return np.ndarray(shape, dtype, _map(file))


def kept(columns: Iterable[tuple[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Collects the columns as `dict` would, but in a scratch file if they grow too large. Text stays in memory."""
    held: dict[str, np.ndarray] = {}
    columns, size = in_turn(columns), 0
    for name, column in columns:
        held[name] = column
        size += 0 if column.dtype.hasobject else column.nbytes
        if size > IN_MEMORY_BYTES:
            break
    else:
        return held
    places = {}
    with in_scratch_space(), tempfile.TemporaryFile(prefix="puad-") as file:
        for name, column in chain(list(held.items()), columns):
            held[name] = column if column.dtype.hasobject else column[:0].copy()
            if not column.dtype.hasobject:
                places[name] = column.shape, file.tell()
                file.write(column.tobytes())
        pages = _map(file)
    return held | {name: np.ndarray(shape, held[name].dtype, pages, offset) for name, (shape, offset) in places.items()}
