"""`puad run --check`: tries a site file without storing anything, and sends a test notice."""

from collections.abc import Sequence

from pumacli.core.clock.zones import show_time
from pumacli.core.errors import PuadError, counted, explained
from pumacli.core.log import log, recorded
from pumacli.scoring.notices.outbox import Notice
from pumacli.scoring.notices.receivers import errors_of, receivers_of
from pumacli.scoring.state import State
from pumacli.site.assets import Asset, Site
from pumacli.site.due import present_exports
from pumacli.site.exports import Exports
from pumacli.site.history import History, training_options, training_table
from pumacli.site.progress import AssetProgress
from pumacli.training.upkeep.retired import check_named_sensors


def check(site: Site, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns a line for each asset and receiver, in two lists: those that are in order, and the others."""
    passed, failed = [], [f"{name}: {site.refused[name]}" for name in names if name in site.refused]
    receivers = receivers_of({name: site.urls[name] for name in names})
    failed += map(str, errors_of(receivers))
    for asset in (site.assets[name] for name in names if name not in site.refused):
        with recorded() as messages:
            try:
                passed.append(f"{asset.name}: {_check_asset(asset)}")
            except (PuadError, OSError) as error:
                failed.append(f"{asset.name}: {explained(error)}")
        for level, message in messages:
            log.log(level, f"{asset.name}: {message}")
    for receiver in dict.fromkeys(one for own in receivers.values() for one in own if not one.error):
        if receiver.send([Notice(site.path.name, "test", "", "a test", "a test. Its alerts will come this way.")]):
            passed.append(f"{receiver.name} took a test notice.")
        else:
            failed.append(f"{receiver.name} did not take a test notice. `apprise -vv -b test URL` says why.")
    return passed, failed


def _check_asset(asset: Asset) -> str:
    """Returns a summary of the asset's exports. Raises if they, its logs or its options are at fault."""
    history, progress = History(asset), AssetProgress.of(asset)
    files = [asset.base / name for name in present_exports(asset, progress)]
    nothing_read = AssetProgress(patterns=progress.patterns, not_sensors=progress.not_sensors)
    Exports(asset, nothing_read, State(), history).take_in()
    windows, recipe = history.read(), history.recipe()
    if not windows or not recipe:
        raise PuadError("its exports hold no readings. Check their time range.")
    table = training_table(asset, windows)  # which reads the logs
    check_named_sensors(training_options(asset, table), list(recipe.sensors))
    last = show_time(windows.instants("end").max(), windows.zone)
    return f"{counted(len(files), 'file')}, {counted(len(recipe.sensors), 'sensor')}, {recipe.grid_text()}, to {last}."
