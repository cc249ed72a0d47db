"""Whether anything is due for an asset, told without opening its exports or its model."""

import os

from pumacli.core.errors import PuadError
from pumacli.site.assets import Asset
from pumacli.site.progress import UPDATING, Intake, Progress, Stamp, own_files, settings_of, stamp_of


def present_exports(asset: Asset, intake: Intake) -> dict[str, Stamp]:
    """By their paths from the site's file. A pattern that has matched before may be between two exports."""
    patterns = asset.options.input
    files = asset.files("input", [one for one in patterns if one not in intake.patterns])
    files += [file for one in patterns if one in intake.patterns for file in asset.matches(one)]
    logs = {file for pattern in asset.options.logs.inputs for file in asset.matches(pattern)}  # they may share a folder
    return {os.path.relpath(one, asset.base): stamp for one in files if one not in logs and (stamp := stamp_of(one))}


def has_work(asset: Asset) -> bool:
    """Apart from an update. What has failed is tried again."""
    try:
        progress = Progress.of(asset)
        has_exports = not present_exports(asset, progress.intake).items() <= progress.intake.files.items()
    except (PuadError, OSError):
        return True  # the work will meet the error too, and tell it
    has_changed = progress.settings != settings_of(asset) or progress.own_files != own_files(asset)
    return has_exports or has_changed or bool(progress.failures.keys() - {UPDATING})


def needs_update(asset: Asset, is_asked: bool) -> bool:
    """By the readings' clock, so a dead feed is not learned again and again."""
    try:
        progress = Progress.of(asset)
    except (PuadError, OSError):
        return False
    if not (asset.model.exists() and asset.state.exists() and progress.intake.newest):
        return False
    unlearned = max(progress.intake.newest.values()) - progress.learned_until
    return is_asked or UPDATING in progress.failures or unlearned >= asset.options.duration("retrain")
