"""Files that appear whole or not at all."""

import errno
import glob
import os
import secrets
import shutil
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO

from pumacli.core.errors import PuadError
from pumacli.io.files.sources import STDIN, Input, files_in, is_path, matching

Target = str | os.PathLike[str] | None
STDOUT_NAME = "standard output"
ABANDONED_SECONDS = 7 * 86_400


def is_stdout(target: Target) -> bool:
    return target is None or str(target) in (STDIN, "/dev/stdout", "/dev/fd/1")


def is_stream(target: Target) -> bool:
    """Whether the target is standard output, a named pipe or a device, which are written in place."""
    if target is None or is_stdout(target):
        return True
    path = Path(target)
    return path.exists() and not path.is_file()


def check_targets(targets: Iterable[Target], inputs: Iterable[Input]) -> None:
    """Raises if a target cannot be written, or would overwrite an input or another target."""
    names = [given for given in inputs if is_path(given)]
    reads_stdin = STDIN in map(str, names)
    paths = [path for name in names if str(name) != STDIN for path in matching(Path(name))]
    input_files: list[Path] = []
    for path in paths:
        input_files += files_in(path) if path.is_dir() else [path]
    written: list[Path] = []
    for path in (Path(target) for target in targets if target is not None and not is_stdout(target)):
        if path.is_dir():
            raise PuadError(f"{path} is a folder. Name a file to write.")
        if is_stream(path):
            continue
        if not path.resolve().parent.is_dir():
            raise PuadError(f"{path} cannot be written: its folder does not exist. Create it first.")
        if path.resolve() in written:
            raise PuadError(f"{path} is named for two outputs. Give each its own file.")
        if path.exists() and (any(map(path.samefile, input_files)) or (reads_stdin and _is_stdin(path))):
            raise PuadError(f"{path} is also an input, and would be overwritten. Choose another name.")
        written.append(path.resolve())


def _is_stdin(path: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    except (OSError, ValueError):
        return False


def sync(file: IO[bytes]) -> None:
    file.flush()
    with suppress(ValueError):  # a stream in memory has no descriptor
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network file systems cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _scratch_name(path: Path, token: str) -> str:
    return f".{path.name[:200]}.{token}.part"


@cache  # listing the folder once is enough, although --follow writes its state after every batch
def _remove_abandoned(path: Path) -> None:
    """Removes old scratch files of `path`, which runs that were killed left behind."""
    pattern = _scratch_name(Path(glob.escape(path.name)), "[0-9a-f]" * 8)
    with suppress(OSError):
        for scratch in path.parent.glob(pattern):
            if time.time() - scratch.stat().st_mtime > ABANDONED_SECONDS:
                scratch.unlink()


@contextmanager
def errors_named_as(target: Target) -> Iterator[None]:
    """Makes an OSError on a scratch file, or on an open one, name the `target` that the user knows."""
    try:
        yield
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL and target == STDOUT_NAME:
            raise BrokenPipeError from error  # as Windows tells of a pipe whose reader has left
        if error.filename is None or Path(error.filename).name.endswith((".part", ".pending")):
            error.filename = str(target)
        raise


def keep_permissions(old: Path, new: Path) -> None:
    """Gives `new` the mode, group and owner of `old`, as far as it can."""
    # Only root can keep the owner, and some file systems know none of this.
    with suppress(OSError):
        shutil.copymode(old, new)
        if hasattr(os, "chown"):
            os.chown(new, old.stat().st_uid if os.geteuid() == 0 else -1, old.stat().st_gid)


class Replacements:
    """Files that are written beside their targets, and renamed over them once all are on the disk."""

    def __init__(self) -> None:
        self.scratches: dict[Path, Path] = {}

    @contextmanager
    def open(self, target: Target, permissions_of: Path | None = None) -> Iterator[IO[bytes]]:
        if target is None or is_stdout(target):
            with errors_named_as(STDOUT_NAME):
                yield sys.stdout.buffer
                sync(sys.stdout.buffer)
        elif is_stream(target):
            with errors_named_as(target), Path(target).open("wb") as stream:
                yield stream
        else:
            path = Path(target).resolve()
            scratch = self.scratches[path] = path.with_name(_scratch_name(path, secrets.token_hex(4)))
            with errors_named_as(target), scratch.open("xb") as file:
                keep_permissions(permissions_of or path, scratch)
                yield file
                sync(file)

    def put_in_place(self) -> None:
        for path, scratch in self.scratches.items():
            with errors_named_as(path):
                scratch.replace(path)
            sync_folder(path.parent)
            _remove_abandoned(path)

    def close(self) -> None:
        for scratch in self.scratches.values():
            scratch.unlink(missing_ok=True)


@contextmanager
def open_output(target: Target) -> Iterator[IO[bytes]]:
    """Opens one file for writing, which appears whole or not at all."""
    with closing(Replacements()) as replacements:
        with replacements.open(target) as file:
            yield file
        replacements.put_in_place()
