"""What `run` remembers of an asset, by which it knows what is due. It is saved last, and safe to lose."""

import ctypes
import sys
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from pumacli.alerts.told import ToldAlert
from pumacli.core.errors import PuadError
from pumacli.core.options import as_typed
from pumacli.core.stored import upgrades
from pumacli.core.stored.versions import Format
from pumacli.core.timeline import NEVER
from pumacli.io.files.atomic import open_output
from pumacli.scoring.deliveries import Deliveries
from pumacli.scoring.state import State
from pumacli.site.assets import Asset
from pumacli.training.upkeep.schedule import MIN_HISTORY
from pumacli.windows.recent import RecentReadings

FILE = "progress.json"
PROGRESS = Format("progress", "Remove it, and the exports are read again.", upgrades.PROGRESS_STEPS)
READING, TRAINING, SCORING, UPDATING = "reading", "training", "scoring", "updating"

Stamp = tuple[int, ...]


def stamp_of(path: Path) -> Stamp | None:
    """Returns what changes whenever the file does, or None if there is none."""
    # A copy may keep a file's size and time, but not the time of its last change of status, nor its inode.
    if not path.exists():
        return None
    status = path.stat()
    return status.st_size, status.st_mtime_ns, _status_changed(path), status.st_ino


def _status_changed(path: Path) -> int:
    """Returns when the file's status last changed, in the system's units. Windows' `st_ctime` is its creation."""
    if sys.platform != "win32":
        return path.stat().st_ctime_ns
    import msvcrt

    times = (ctypes.c_int64 * 5)()  # FILE_BASIC_INFO
    with suppress(OSError), path.open("rb") as file:
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
        ctypes.windll.kernel32.GetFileInformationByHandleEx(handle, 0, times, ctypes.sizeof(times))
    return times[3]


class AssetProgress(msgspec.Struct):
    """`files` has the stamp and digest of each export that was read, and `patterns` have matched some.

    `not_sensors` are columns like a row counter, which a short export would not show to be one. `settings` are those
    with which each step last succeeded, and `failures` say why one did not. `own_files` tell that someone has removed
    or changed one. `learned_until` is the start of the last window that a training saw, and `remarks` are its
    warnings. The report says that the `silent` machines are. `open_alerts`, `deliveries` and `first_newest`
    are copies, which outlast a state that is removed.
    """

    format: int = PROGRESS.number
    files: dict[str, tuple[Stamp, str]] = {}
    patterns: list[str] = []
    not_sensors: list[str] = []
    newest: int = NEVER
    zone: str | None = None
    settings: dict[str, list[str]] = {}
    failures: dict[str, str] = {}
    own_files: list[Stamp | None] = []
    learned_until: int = NEVER
    remarks: list[str] = []
    silent: list[str] = []
    open_alerts: dict[str, list[ToldAlert]] = {}
    deliveries: dict[str, Deliveries] = {}
    first_newest: int = NEVER
    for_the_state: dict[str, RecentReadings] = {}  # only from an upgrade

    @classmethod
    def of(cls, asset: Asset) -> "AssetProgress":
        path = asset.folder / FILE
        try:
            content = msgspec.json.decode(path.read_bytes()) if path.exists() else {"format": PROGRESS.number}
            PROGRESS.upgrade(content, PROGRESS.check_number(content.pop("format"), str(path)))
            return msgspec.convert(content, cls, dec_hook=lambda _, values: np.asarray(values))
        except (msgspec.MsgspecError, ValueError, LookupError, TypeError, AttributeError):
            raise PuadError(f"{path} is damaged. {PROGRESS.remedy}") from None

    def copy_from(self, state: State) -> None:
        """Copies what must outlast the state. Call it once that is saved."""
        self.newest, self.first_newest, self.zone, self.for_the_state = state.newest, state.first_newest, state.zone, {}
        self.deliveries = {name: machine.deliveries for name, machine in state.machines.items()}
        self.open_alerts = {name: [one for one in own.told if not one.has_row] for name, own in state.machines.items()}

    def save(self, asset: Asset) -> None:
        with open_output(asset.folder / FILE) as file:
            file.write(msgspec.json.encode(self, enc_hook=lambda value: value.tolist()))

    def has_changed(self, asset: Asset, step: str) -> bool:
        """Returns whether the step has run before, with other settings."""
        return step in self.settings and self.settings[step] != settings_of(asset)[step]


def own_files(asset: Asset) -> list[Stamp | None]:
    """Returns the stamps of the asset's own files, and of its logs, which its report and scorecard count."""
    files = asset.model, asset.state, asset.report, asset.marks, asset.scorecard, *asset.log_files()
    return list(map(stamp_of, files))


def settings_of(asset: Asset) -> dict[str, list[str]]:
    """Returns the options that bear on each step."""
    options = asset.options
    reading = [*as_typed(options.windowing), *as_typed(options.reader)]
    return {
        READING: reading,
        TRAINING: [*reading, *as_typed(options.logs), *as_typed(options.training)],
        SCORING: [*as_typed(options.scoring), options.schedule.min_history or MIN_HISTORY],
    }
