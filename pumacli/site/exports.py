"""Which of an asset's exports are new, and their way into its history."""

import hashlib
import time
from pathlib import Path

from pumacli.core.errors import PuadError, counted, explained
from pumacli.core.log import muted, only_new_warnings, said_once
from pumacli.io.files.sources import BUSY_SECONDS
from pumacli.scoring.state import State
from pumacli.site.assets import Asset
from pumacli.site.due import present_exports
from pumacli.site.history import History
from pumacli.site.progress import READING, AssetProgress, Stamp, settings_of
from pumacli.site.reading import ReadExports, asked_recipe, read_exports
from pumacli.windows.recipe import Recipe
from pumacli.windows.tally import Windows


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _is_being_written(path: Path) -> bool:
    """Whether it may be in the middle of a line."""
    with path.open("rb") as file:
        file.seek(max((status := path.stat()).st_size - 2, 0))  # which holds the line's end in UTF-16 too
        return abs(time.time() - status.st_mtime) < BUSY_SECONDS and b"\n" not in file.read(2)


class Exports:
    """Once they are taken in, `read` is what they held, and `files` are those that need not be read again."""

    def __init__(self, asset: Asset, progress: AssetProgress, state: State, history: History) -> None:
        self.asset, self.progress, self.state, self.history = asset, progress, state, history
        self.files: dict[str, tuple[Stamp, str]] = progress.files
        self.read: ReadExports | None = None
        self.errors: dict[str, str] = {}

    def take_in(self) -> None:
        """Files that cannot be read keep no others out. They are named in an error, and tried again by the next run."""
        asset, progress, known = self.asset, self.progress, self.history.recipe()
        if known:
            asked_recipe(asset, known)  # which refuses another grid, also where no file is new
        reads_again = progress.has_changed(asset, READING)
        present, changed = self._compare(progress.files if known and not reads_again else {})
        with only_new_warnings(self.state.said) as said, said_once():
            self.read = self._read_what_can_be(changed, known)
        if self.read:
            self._store(self.read, overwrites=reads_again)
        self.state.said = sorted(said) if changed else self.state.said
        self.files = {name: file for name, file in present.items() if name not in self.errors}
        progress.patterns, progress.settings[READING] = list(asset.options.input), settings_of(asset)[READING]
        if self.errors:
            first, *more = self.errors.values()
            raise PuadError(first + (f" {counted(len(more), 'more file')} cannot be read." if more else ""))

    def _compare(self, before: dict[str, tuple[Stamp, str]]) -> tuple[dict[str, tuple[Stamp, str]], list[str]]:
        """The files that are whole, and those with new content. The last written comes last, so its values count."""
        whole, changed = {}, []
        for name, stamp in sorted(present_exports(self.asset, self.progress).items(), key=lambda file: file[1][1]):
            path, (old_stamp, old_digest) = self.asset.base / name, before.get(name, ((), ""))
            try:
                digest = old_digest if stamp == old_stamp else _digest(path)
                changed += [name] * (digest != old_digest)
                if digest == old_digest or not _is_being_written(path):
                    whole[name] = stamp, digest
            except OSError as error:
                self.errors[name] = explained(error)
        return whole, changed

    def _read(self, names: list[str], known: Recipe | None) -> ReadExports | None:
        files = [self.asset.base / name for name in names if name not in self.errors]
        return read_exports(self.asset, files, known, self.state, self.progress.not_sensors) if files else None

    def _read_what_can_be(self, names: list[str], known: Recipe | None) -> ReadExports | None:
        try:
            return self._read(names, known)
        except (PuadError, OSError):
            for name in names:
                try:
                    with muted():
                        self._read([name], known)
                except (PuadError, OSError) as error:
                    self.errors[name] = explained(error)
        return self._read(names, known)

    def _store(self, read: ReadExports, overwrites: bool) -> None:
        intake, blank = read.intake, Windows.blank(len(read.recipe.sensors))
        since = min((read.recipe.window_grid.start_of(merge.first) for merge in intake.merges.values()), default=0)
        known = self.history.windows(read.recipe, since)
        windows = {
            entity: intake.revise(entity, known.get(entity, blank), read.windows.get(entity, blank), overwrites)
            for entity in intake.merges
        }
        self.history.take_in(windows, intake.changed_from, read.recipe, read.zone)
        intake.finish()
        self.state.zone, self.progress.not_sensors = read.zone, read.not_sensors
