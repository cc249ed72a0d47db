"""The alerts that a model raises on a whole bag table."""

from dataclasses import dataclass, replace

import numpy as np

from pumacli.alerts.alert import Alert
from pumacli.alerts.emitter import Emitter
from pumacli.alerts.engine import Engine
from pumacli.alerts.findings import AlertState, Finding
from pumacli.alerts.limits import Watched
from pumacli.core.table import Table
from pumacli.model.model import Model
from pumacli.model.scored import Scored, score_batch
from pumacli.windows.features.feature import Feature, feature_names
from pumacli.windows.features.featuriser import is_running

STILL_AWAY = 2**62


@dataclass(frozen=True)
class TableAlerts:
    """One machine's alerts. `rows` are the numbers of its running rows in the table, in time order.

    The `findings` that still stand are among those that ended, and are away until `STILL_AWAY`.
    """

    machine: str
    rows: np.ndarray
    scored: Scored
    alerts: list[Alert]
    findings: list[Finding]

    def span(self, alert: Alert) -> slice:
        """An alert's place among the `rows`."""
        return slice(*np.searchsorted(self.scored.table.instants("start"), [alert.start, alert.end]).tolist())


def replay_alerts(model: Model, table: Table) -> list[TableAlerts]:
    """Scores the table, and returns each machine's alerts. A sensor that the table lacks counts as retired."""
    needed = [*model.columns, *(feature_names(model.recipe) if model.recipe else ())]
    lacking = {name: np.full(len(table), np.nan) for name in needed if name not in table}
    retired = {Feature.named(name).sensor for name in model.columns if name in lacking}
    model, table = replace(model, retired=tuple(retired)), table.with_columns(**lacking)
    engine, running, found = Engine(model), is_running(table), []
    for machine, rows in table.machines():
        rows = rows[running[rows]]
        if len(rows):
            own = table.take(rows)
            scored, emitter = score_batch(model, own), Emitter(machine, AlertState())
            watched: list[Watched] = []
            engine.limits.watch_table(watched, own)
            engine.follow(emitter, scored, watched)
            events = [*emitter.events, *engine.reach(machine, emitter.state, watched, None)]
            standing = [replace(finding, away_until=STILL_AWAY) for finding in emitter.state.listed]
            alerts = [alert for moment, alert in events if moment == "end"]
            found.append(TableAlerts(machine, rows, scored, alerts, [*emitter.cleared, *standing]))
    return found
