"""What `run` remembers of an asset, by which it knows what is due."""

from pathlib import Path

import msgspec

from pumacli.core.errors import PuadError
from pumacli.core.options import as_typed
from pumacli.core.timeline import NEVER
from pumacli.io.files.atomic import open_output
from pumacli.site.assets import Asset

FILE = "progress.json"
READING, TRAINING, SCORING, UPDATING = "reading", "training", "scoring", "updating"

Stamp = tuple[int, int]  # a file's size and the time of its last change


def stamp_of(path: Path) -> Stamp | None:
    if not path.exists():
        return None
    return (status := path.stat()).st_size, status.st_mtime_ns


class Unfinished(msgspec.Struct):
    """A `Chunk` of the readings that the next export may add to, with its arrays as bytes."""

    entity: str
    sensors: tuple[str, ...]
    times: bytes
    values: bytes


class Intake(msgspec.Struct):
    """`files` have been read, and `patterns` have matched some. `newest` has each machine's last reading.

    `not_sensors` are columns like a row counter, which a short export would not show to be one.
    `said` has the last warnings about the input.
    """

    files: dict[str, Stamp] = {}
    patterns: list[str] = []
    newest: dict[str, int] = {}
    zone: str | None = None
    unfinished: list[Unfinished] = []
    not_sensors: list[str] = []
    said: list[str] = []


class Progress(msgspec.Struct):
    """`settings` are those with which each step last succeeded, and `failures` say why one did not.

    `own_files` tell that someone has removed or changed one. `learned_until` is the end of the readings that the last
    training or update saw, and `remarks` are its warnings.
    """

    format: int = 3
    intake: Intake = msgspec.field(default_factory=Intake)
    settings: dict[str, list[str]] = {}
    failures: dict[str, str] = {}
    own_files: list[Stamp | None] = []
    learned_until: int = NEVER
    remarks: list[str] = []

    @classmethod
    def of(cls, asset: Asset) -> "Progress":
        path = asset.folder / FILE
        try:
            progress = msgspec.json.decode(path.read_bytes(), type=cls) if path.exists() else cls()
        except (msgspec.DecodeError, UnicodeError):
            raise PuadError(f"{path} is damaged. Remove it, and the exports are read again.") from None
        if progress.format > cls().format:
            raise PuadError(f"{path} comes from a newer puad. Upgrade to read it.")
        return progress

    def save(self, asset: Asset) -> None:
        with open_output(asset.folder / FILE) as file:
            file.write(msgspec.json.encode(self))

    def has_changed(self, asset: Asset, step: str) -> bool:
        """Whether the step has run before, with other settings."""
        return step in self.settings and self.settings[step] != settings_of(asset)[step]


def own_files(asset: Asset) -> list[Stamp | None]:
    return list(map(stamp_of, (asset.model, asset.state, asset.report, asset.marks)))


def settings_of(asset: Asset) -> dict[str, list[str]]:
    """The options that bear on each step."""
    options = asset.options
    reading = [*as_typed(options.cutting), *as_typed(options.reader)]
    return {
        READING: reading,
        TRAINING: [*reading, *as_typed(options.logs), *as_typed(options.training)],
        SCORING: [*as_typed(options.scoring), options.min_history],
    }
