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
    """By their paths from the site's file. A pattern that has matched before may be between two exports."""
    patterns = asset.options.input
    files = asset.files("input", [one for one in patterns if one not in progress.patterns])
    files += [file for one in patterns if one in progress.patterns for file in asset.matches(one)]
    logs = {file for pattern in asset.options.logs.inputs for file in asset.matches(pattern)}  # they may share a folder
    return {_name_of(one, asset.base): stamp for one in files if one not in logs and (stamp := stamp_of(one))}


def _name_of(export: Path, base: Path) -> str:
    """No relative path leads to another drive or share."""
    return os.path.relpath(export, base) if export.drive.lower() == base.drive.lower() else str(export)


def has_work(asset: Asset) -> bool:
    """Apart from an update. What has failed is tried again."""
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
    """By the readings' clock, so a dead feed is not learned again and again."""
    try:
        progress = AssetProgress.of(asset)
    except (PuadError, OSError):
        return False
    if not (asset.model.exists() and asset.state.exists() and progress.newest > NEVER):
        return False
    unlearned = progress.newest - progress.learned_until
    return is_asked or UPDATING in progress.failures or unlearned >= asset.options.schedule.period


def reports_other_silence(asset: Asset, dead: Sequence[DeadFeed]) -> bool:
    """Whether its report names other machines as silent than those of the site's `dead` feeds."""
    silent = [feed.entity for feed in dead if feed.asset == asset.name]
    return (
        asset.report.exists()
        and SCORING not in (progress := AssetProgress.of(asset)).failures
        and progress.silent != silent
    )
