"""An asset's state, with what its other files know beyond it. They stand in for a state that was removed."""

import re
from collections.abc import Iterator

from pumacli.alerts.alert import LIMIT
from pumacli.alerts.told import ToldAlert
from pumacli.core.timeline import NEVER
from pumacli.scoring.state import State
from pumacli.scoring.state_file import load_state
from pumacli.site.assets import Asset
from pumacli.site.history import History
from pumacli.site.marks import told_alerts
from pumacli.site.progress import AssetProgress
from pumacli.windows.recent import RecentReadings

_RULE = re.compile(r"limit (.*) crossed")


def state_of(asset: Asset, progress: AssetProgress, history: History) -> State:
    state = load_state(asset.state)
    if not asset.state.exists() and (table := history.read()) and (recipe := history.recipe()):
        state.zone, state.bag, progress.files = table.zone, recipe.bag, {}
        for entity, rows in table.machines():
            machine = state.machine(entity)
            start, end = (int(table.instants(name)[rows[-1]]) for name in ("start", "end"))
            machine.recent, machine.told = RecentReadings(start, since=end), progress.open_alerts.get(entity, [])
            machine.deliveries = progress.deliveries.get(entity, machine.deliveries)
        state.first_newest = progress.first_newest if progress.first_newest > NEVER else state.newest
    for entity, recent in progress.for_the_state.items():
        if state.machine(entity).deliveries.last_at == NEVER:  # or else a killed run has handed them over
            state.machines[entity].recent = recent
    known = {(entity, one.id): one for entity, own in state.machines.items() for one in own.told}
    for entity, listed in _listed_alerts(asset):
        if record := known.get((entity, listed.id)):
            record.has_row = True
        else:
            state.machine(entity).told.append(listed)
    return state


def _listed_alerts(asset: Asset) -> Iterator[tuple[str, ToldAlert]]:
    """A state forgets those of long ago, but readings may come as late as they like."""
    alerts = told_alerts(asset, None)
    for entity, rows in alerts.machines() if alerts else ():
        assert alerts is not None
        columns = (alerts[name][rows] for name in ("id", "kind", "sensors", "reason"))
        spans = (alerts.instants(name)[rows].tolist() for name in ("start", "end"))
        for alert_id, kind, sensors, reason, start, end in zip(*columns, *spans, strict=True):
            named = [one.rsplit(" ", 2)[0] for one in sensors.split("; ") if one]
            yield entity, ToldAlert(alert_id, kind, _RULE.findall(reason) if kind == LIMIT else named, start, end, True)
