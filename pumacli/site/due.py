"""Whether anything is due for an asset, told without opening its exports or its model."""

import os
from collections.abc import Sequence
from pathlib import Path

from pumacli.core.errors import PuadError
from pumacli.core.timeline import NEVER
from pumacli.scoring.commit.destinations import waiting_file
from pumacli.scoring.dead_feed import DeadFeed
from pumacli.site.assets import Asset
from pumacli.site.progress import SCORING, UPDATING, AssetProgress, Stamp, own_files, settings_of, stamp_of


def present_exports(asset: Asset, progress: AssetProgress) -> dict[str, Stamp]:
    """Returns the stamp of each export, by its path from the site's file."""
    # A pattern that has matched before may be between two exports, and need not match now.
    patterns = asset.options.input
    files = asset.files("input", [one for one in patterns if one not in progress.patterns])
    files += [file for one in patterns if one in progress.patterns for file in asset.matches(one)]
    logs = set(asset.log_files())  # they may share a folder with the exports
    stamps = {_name_of(file, asset.base): stamp_of(file) for file in files if file not in logs}
    return {name: stamp for name, stamp in stamps.items() if stamp}


def _name_of(export: Path, base: Path) -> str:
    """Returns the path from `base`, or the whole path if the export is on another drive or share."""
    return os.path.relpath(export, base) if export.drive.lower() == base.drive.lower() else str(export)


def has_work(asset: Asset) -> bool:
    """Returns whether anything but an update is due. A step that has failed is due again."""
    try:
        progress = AssetProgress.of(asset)
        read = {name: stamp for name, (stamp, _) in progress.files.items()}
        has_exports = not present_exports(asset, progress).items() <= read.items()
    except (PuadError, OSError):
        return True  # the work will meet the error too, and tell it
    has_changed = progress.settings != settings_of(asset) or progress.own_files != own_files(asset)
    has_changed |= waiting_file(asset.alerts).exists()
    return has_exports or has_changed or bool(progress.failures.keys() - {UPDATING})


def needs_update(asset: Asset, is_asked: bool) -> bool:
    """Returns whether an update is due. Time goes by the readings, so a dead feed is not learned again and again."""
    try:
        progress = AssetProgress.of(asset)
    except (PuadError, OSError):
        return False
    if not (asset.model.exists() and asset.state.exists() and progress.newest > NEVER):
        return False
    unlearned = progress.newest - progress.learned_until
    return is_asked or UPDATING in progress.failures or unlearned >= asset.options.schedule.period


def own_feeds(asset: Asset, dead: Sequence[DeadFeed]) -> list[DeadFeed]:
    """Returns the asset's share of a site's `dead` feeds."""
    return [feed for feed in dead if feed.asset == asset.name]


def reports_other_silence(asset: Asset, dead: Sequence[DeadFeed]) -> bool:
    """Returns whether its report names other machines as silent than those of the site's `dead` feeds."""
    if not asset.report.exists():
        return False
    progress = AssetProgress.of(asset)
    return SCORING not in progress.failures and progress.silent != [feed.entity for feed in own_feeds(asset, dead)]
