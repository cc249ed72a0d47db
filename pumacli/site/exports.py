"""Which of an asset's exports are new, and their way into its history."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pumacli.core.clock.zones import show_time
from pumacli.core.errors import PuadError, counted, explained
from pumacli.core.log import log, muted, only_new_warnings, said_once
from pumacli.core.table import Table
from pumacli.core.timeline import NEVER
from pumacli.site.assets import Asset
from pumacli.site.due import present_exports
from pumacli.site.history import History
from pumacli.site.intake import Read, asked_recipe, read_exports
from pumacli.site.progress import READING, Intake, Progress, settings_of
from pumacli.windows.recipe import Recipe


def take_in_exports(asset: Asset, progress: Progress) -> None:
    """Files that cannot be read keep no others out. They are named in an error, and tried again by the next run."""
    history, before, reads_again = History(asset), progress.intake, progress.has_changed(asset, READING)
    present, known = present_exports(asset, before), history.recipe()
    if known is None:
        before = Intake()
    else:
        asked_recipe(asset, known)  # which refuses another grid, also where no file is new
    if known and before.newest and (ends := history.ends_before(known, max(before.newest.values()))):
        before, progress.learned_until = Intake(newest=ends, zone=before.zone), NEVER
    if reads_again:
        before = Intake(newest=before.newest, zone=before.zone)
    changed = {name: asset.base / name for name, stamp in present.items() if before.files.get(name) != stamp}
    with only_new_warnings(before.said) as said, said_once():
        read, errors = _read_what_can_be(asset, list(changed.values()), known, before)
        if read.windows:
            _store(history, read.windows, known, before, reads_again, is_scored=asset.state.exists())
    unread = {*errors, *read.unended}
    progress.intake = read.intake
    progress.intake.files = {name: stamp for name, stamp in present.items() if changed.get(name) not in unread}
    progress.intake.patterns = list(asset.options.input)
    progress.intake.said = sorted(said) if changed else before.said
    progress.settings[READING] = settings_of(asset)[READING]
    if errors:
        first, *more = errors.values()
        raise PuadError(first + (f" {counted(len(more), 'more file')} cannot be read." if more else ""))


def _read_what_can_be(
    asset: Asset, files: Sequence[Path], known: Recipe | None, intake: Intake
) -> tuple[Read, dict[Path, str]]:
    """Also gives the error of each file that was left out."""
    errors: dict[Path, str] = {}
    try:
        return read_exports(asset, files, known, intake) if files else Read(None, intake, []), errors
    except (PuadError, OSError):
        for file in files:
            try:
                with muted():
                    read_exports(asset, [file], known, intake)
            except (PuadError, OSError) as error:
                errors[file] = explained(error)
    good = [file for file in files if file not in errors]
    return read_exports(asset, good, known, intake) if good else Read(None, intake, []), errors


def _store(
    history: History, windows: Table, known: Recipe | None, before: Intake, overwrites: bool, is_scored: bool
) -> None:
    is_past = np.zeros(len(windows), dtype=bool)
    for machine, rows in windows.machines():
        is_past[rows] = windows.instants("end")[rows] <= before.newest.get(machine, NEVER)
    if known and known.hold and not overwrites:  # those lack the values that were held into them
        windows, is_past = windows.take(~is_past), is_past[~is_past]
    is_late = history.take_in(windows, overwrites) & is_past
    if is_late.any() and is_scored and not overwrites:
        first = show_time(windows.instants("start")[is_late].min(), windows.zone)
        newest = show_time(max(before.newest.values()), windows.zone)
        clocks = "" if windows.zone else " If the clocks went back, begin anew with --tz."
        log.warning(
            f"new readings came for {counted(int(is_late.sum()), 'past window')}, the first at {first}. "
            f"They are kept for training, but not scored, since it had read up to {newest}.{clocks} If that date is "
            f"wrong, mend the export, and remove score.state and the weeks from then on in {history.folder}."
        )
