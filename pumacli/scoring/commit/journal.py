"""Moves a run's outputs, its notices and its state on together, or not at all.

Everything is first written aside. A run with a state then leaves a plan in a folder beside that state. If it is
killed, the next run finishes the plan, so no run ever has to cut a file that it finds.
"""

import glob
import hashlib
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Self

import msgspec

from pumacli.core.log import log
from pumacli.io.files.atomic import Replacements, errors_named_as, keep_permissions, open_output, sync, sync_folder
from pumacli.scoring.commit.appends import appended, size_of

PLAN, NEXT_STATE = "plan.json", "state"
PENDING_FOLDER = ".{}.{}.pending"  # with the state's name and a token


class Append(msgspec.Struct):
    """`rows` names a file beside the plan. None of them stands in `path` before the byte `since`."""

    path: str
    rows: str
    has_header: bool
    since: int


class CommitPlan(msgspec.Struct):
    """`follows` is the digest of the state that the run began with, and `alerts` the number that it raised.

    `renames` has, for each file that is replaced, the one that was written aside.
    """

    follows: str
    appends: list[Append]
    alerts: int
    renames: dict[str, str] = {}


def _digest(state: Path) -> str:
    return hashlib.sha256(state.read_bytes() if state.exists() else b"").hexdigest()


def _put_in_place(folder: Path, state: Path) -> None:
    (folder / NEXT_STATE).replace(state)
    sync_folder(state.parent)


@contextmanager
def after_interruptions(state: Path) -> Iterator[int]:
    """Finishes what killed runs left beside a state. Gives the number of their alerts, for the exit status."""
    state = state.resolve()
    folders = list(state.parent.glob(PENDING_FOLDER.format(glob.escape(state.name), "[0-9a-f]" * 8)))
    yield sum(_finish(folder, state) for folder in folders)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def _finish(folder: Path, state: Path) -> int:
    """Carries out the plan in this folder, if it still applies, and returns the number of its alerts."""
    try:
        plan = msgspec.json.decode((folder / PLAN).read_bytes(), type=CommitPlan)
    except FileNotFoundError:
        return 0
    except (msgspec.DecodeError, UnicodeError):
        log.warning(
            f"{folder / PLAN}, left by an interrupted run, is damaged. This run goes on without it, "
            "so check the files that it appends to for repeated rows."
        )
        return 0
    if (folder / NEXT_STATE).exists():
        if plan.follows != _digest(state):  # someone has removed or restored the state since
            return 0
        for one in plan.appends:
            with appended(Path(one.path), folder / one.rows, one.has_header, one.since):
                log.info(f"{one.path}: finished what an interrupted run had begun to add.")
        for target, scratch in plan.renames.items():
            with suppress(FileNotFoundError):  # it is in place already
                Path(scratch).replace(target)
        _put_in_place(folder, state)
    return plan.alerts


class Commit:
    """Takes a run's files as they are written. None of them shows before `finish`, apart from streams."""

    def __init__(self, state: Path | None) -> None:
        self.state = state and state.resolve()
        self.appends: list[Append] = []
        self.replacements = Replacements()
        self.is_decided = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        has_begun = self.is_decided or any(size_of(Path(one.path)) != one.since for one in self.appends)
        if failure and has_begun and (self._folder / PLAN).exists():  # the next run must finish it
            return
        self.replacements.close()
        if self.appends or self.state:
            shutil.rmtree(self._folder)

    @cached_property
    def _folder(self) -> Path:
        if not self.state:
            return Path(tempfile.mkdtemp(prefix="puad-"))
        folder = self.state.with_name(PENDING_FOLDER.format(self.state.name, secrets.token_hex(4)))
        with errors_named_as(self.state):
            folder.mkdir()  # on Windows, a file would keep the rights of a private folder when it leaves it
        return folder

    @contextmanager
    def appending(self, path: Path, has_header: bool) -> Iterator[IO[bytes]]:
        """Opens a file for rows to add to `path`. Write any header too: `path` gets it only if it needs one."""
        rows = self._folder / f"rows.{len(self.appends)}"
        self.appends.append(Append(str(path.resolve()), rows.name, has_header, since=size_of(path)))
        with errors_named_as(path), rows.open("wb") as file:
            keep_permissions(path, rows)
            yield file
            sync(file)

    def finish(self, next_state: bytes, alerts: int = 0) -> None:
        """Puts the appended rows, the replaced files and the next state in place."""
        # Whatever needs room on the disk comes first, so that a failure leaves every file as it was.
        if self.state:
            self._write_plan(self.state, next_state, alerts)
        with ExitStack() as added:
            for one in self.appends:
                added.enter_context(appended(Path(one.path), self._folder / one.rows, one.has_header))
            self.is_decided = bool(self.state)
            self.replacements.put_in_place()
        if self.state:
            _put_in_place(self._folder, self.state)

    def _write_plan(self, state: Path, next_state: bytes, alerts: int) -> None:
        with errors_named_as(state), (self._folder / NEXT_STATE).open("wb") as file:
            keep_permissions(state, self._folder / NEXT_STATE)
            file.write(next_state)
            sync(file)
        renames = {str(target): str(scratch) for target, scratch in self.replacements.scratches.items()}
        if self.appends or renames:
            with errors_named_as(state), open_output(self._folder / PLAN) as file:
                file.write(msgspec.json.encode(CommitPlan(_digest(state), self.appends, alerts, renames)))
            sync_folder(state.parent)
