"""Inputs as things that can be read more than once: files, folders, archives, pipes and DataFrames."""

import glob
import os
import sys
import tempfile
import time
import zipfile
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from pumacli.core.errors import NoReadingsError, PuadError, in_scratch_space
from pumacli.io import limits

Input = Any  # a path, "-" or a DataFrame
STDIN = "-"
STDIN_NAME, FRAME_NAME = "standard input", "the DataFrame"
CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
CODECS |= {b"BZh%d1AY" % level: "bz2" for level in range(1, 10)}
CODECS |= {bytes([first]) + b"\x2a\x4d\x18": "zstd" for first in range(0x50, 0x60)}  # a skippable frame
DATA_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".log", ".parquet", ".pq", ".xlsx", ".jsonl", ".ndjson"}
DATA_SUFFIXES |= {".gz", ".zst", ".bz2", ".zip"}
UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"%PDF": "a PDF",
    b"\xfd7zXZ": "an xz archive",
    b"7z\xbc\xaf": "a 7-Zip archive",
}
BUSY_SECONDS = 60
PIECE_BYTES = 2**20


@dataclass(frozen=True)
class Source:
    """An input that can be read more than once.

    `kind` is text, parquet, xlsx or frame. `size` is fixed when it is opened, so every pass sees the same bytes.
    """

    name: str
    kind: str
    path: Path = Path()
    size: int = 0
    codec: str | None = None
    recently_written: bool = False
    frame: Any = None

    def pieces(self, length: int) -> Iterator[bytes]:
        """Yields the content, unpacked, in pieces of up to `length` bytes."""
        with self.path.open("rb") as file:
            if self.codec:
                yield from _unpacked(pa.CompressedInputStream(file, self.codec), length, self.size, self.name)
            else:
                for start in range(0, self.size, length):
                    yield file.read(min(length, self.size - start))


def check_unpacked_size(unpacked: int, packed: int, name: str) -> None:
    if unpacked > max(limits.UNPACKED_FREELY, packed * limits.UNPACKED_RATIO):
        raise PuadError(
            f"{name} unpacks to over {limits.UNPACKED_RATIO} times its size, which is the limit. "
            "If it really holds readings, unpack it first."
        )


def _unpacked(stream: IO[bytes], length: int, packed: int, name: str) -> Iterator[bytes]:
    total = 0
    try:
        while piece := stream.read(length):
            total += len(piece)
            check_unpacked_size(total, packed, name)
            yield piece
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise PuadError(f"{name} is cut short or damaged ({error}). Copy or export it again.") from error


def _pipe_pieces(pipe: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: pipe.read(PIECE_BYTES), b"")


def is_path(given: Input) -> bool:
    return isinstance(given, str | os.PathLike)


def is_data_file(path: Path) -> bool:
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)
    return path.suffix.lower() in DATA_SUFFIXES and not hidden and path.stem.lower() != "readme"


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and is_data_file(path.relative_to(folder)))


def matching(path: Path) -> list[Path]:
    """Returns the path itself, or those that its wildcards match. A shell on Windows leaves that to the program."""
    if path.exists():
        return [path]
    pattern = str(path).replace("[", "[[]")  # which is no wildcard there
    return [Path(name) for name in sorted(glob.glob(pattern)) if not Path(name).name.startswith("~$")]  # noqa: PTH207


@contextmanager
def open_sources(inputs: Sequence[Input]) -> Iterator[list[Source]]:
    with ExitStack() as stack:
        opener = _Opener(stack)
        yield [source for given in inputs for source in opener.open(given)]


class _Opener:
    """Turns inputs into sources. Whatever cannot be read twice where it is gets copied to a scratch folder."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.scratch: str | None = None

    def open(self, given: Input) -> Iterator[Source]:
        if isinstance(given, Source):
            yield given
        elif not is_path(given):
            yield Source(FRAME_NAME, "frame", frame=given)
        elif str(given) == STDIN:
            yield from self._identify(STDIN_NAME, self._spool(_pipe_pieces(sys.stdin.buffer)))
        elif (path := Path(given)).is_dir():
            files = files_in(path)
            if not files:
                raise NoReadingsError(f"{path} holds no CSV, Parquet or xlsx file. Name the files themselves.")
            for file in files:
                yield from self.open(file)
        elif not path.exists():
            paths = matching(path)
            if not paths:
                raise PuadError(f"{path} does not exist. Check the path.")
            for match in paths:
                yield from self.open(match)
        elif path.is_file():
            recently_written = abs(time.time() - path.stat().st_mtime) < BUSY_SECONDS
            yield from self._identify(str(path), path, recently_written)
        else:
            with path.open("rb") as pipe:
                yield from self._identify(str(path), self._spool(_pipe_pieces(pipe)))

    def _spool(self, pieces: Iterable[bytes]) -> Path:
        self.scratch = self.scratch or self.stack.enter_context(tempfile.TemporaryDirectory(prefix="puad-"))
        with in_scratch_space(), tempfile.NamedTemporaryFile(dir=self.scratch, delete=False) as file:
            file.writelines(pieces)
        return Path(file.name)

    def _identify(self, name: str, path: Path, recently_written: bool = False, depth: int = 0) -> Iterator[Source]:
        size = path.stat().st_size
        head = next(Source(name, "text", path, size).pieces(8), b"")
        codec = next((codec for magic, codec in CODECS.items() if head.startswith(magic)), None)
        source = Source(name, "text", path, size, codec, recently_written and not codec)
        if depth > 2:
            raise PuadError(f"{name} is an archive within archives. Unpack it first.")
        if codec and size <= limits.MEASURED_FIRST:  # or it would be refused only after minutes of parsing
            deque(source.pieces(PIECE_BYTES), maxlen=0)
        if codec and next(source.pieces(8), b"").startswith((b"PAR1", b"PK\x03\x04", *CODECS)):
            yield from self._identify(name, self._spool(source.pieces(PIECE_BYTES)), depth=depth + 1)
        elif head.startswith(b"PAR1"):
            yield Source(name, "parquet", path, size)
        elif head.startswith(b"PK\x03\x04"):
            yield from self._unzip(name, path, size, depth)
        elif what := next((what for magic, what in UNREADABLE.items() if head.startswith(magic)), None):
            raise PuadError(f"{name} is {what}, which puad cannot read. Save it as CSV, xlsx or Parquet.")
        else:
            yield source

    def _unzip(self, name: str, path: Path, size: int, depth: int) -> Iterator[Source]:
        try:
            with zipfile.ZipFile(path) as archive:
                check_unpacked_size(sum(member.file_size for member in archive.infolist()), size, name)
                members = sorted(member for member in archive.namelist() if not member.endswith("/"))
                if "[Content_Types].xml" in members:
                    yield Source(name, "xlsx", path, size)
                    return
                wanted = [member for member in members if is_data_file(Path(member)) or len(members) == 1]
                if not wanted:
                    raise PuadError(f"{name} holds no CSV, Parquet or xlsx file. Unpack it and name the files.")
                for member in wanted:
                    with archive.open(member) as stream:
                        copy = self._spool(_unpacked(stream, PIECE_BYTES, size, name))
                    yield from self._identify(f"{name}:{member}" if len(wanted) > 1 else name, copy, depth=depth + 1)
        except (zipfile.BadZipFile, NotImplementedError, RuntimeError) as error:
            raise PuadError(f"{name} is a zip file that cannot be unpacked ({error}). Copy it again.") from error
