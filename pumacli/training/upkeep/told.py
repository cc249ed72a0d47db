"""What a model tells of a whole bag table."""

from dataclasses import dataclass, replace

import numpy as np

from pumacli.alerts.alerting import Alerting
from pumacli.alerts.conditions import FROZEN, Incident
from pumacli.alerts.events import Alert, Ended
from pumacli.alerts.findings import Origin
from pumacli.core.table import Table
from pumacli.model.model import Model
from pumacli.model.scored import Scored, score_batch
from pumacli.windows.features.feature import Feature, feature_names
from pumacli.windows.features.featuriser import is_running

STANDS = 2**62


@dataclass(frozen=True)
class Told:
    """Of one machine. `rows` are the numbers of its running rows in the table, in time order.

    The `findings` that still stand are among those that ended, and are away until `STANDS`.
    """

    machine: str
    rows: np.ndarray
    scored: Scored
    alerts: list[Alert]
    findings: list[Ended]

    def span(self, alert: Alert) -> slice:
        """An alert's place among the `rows`."""
        return slice(*np.searchsorted(self.scored.table.instants("start"), [alert.start, alert.end]).tolist())


def told_of(model: Model, table: Table) -> list[Told]:
    """A sensor that the table lacks counts as retired."""
    needed = [*model.columns, *(feature_names(model.recipe) if model.recipe else ())]
    lacking = {name: np.full(len(table), np.nan) for name in needed if name not in table}
    retired = {Feature.named(name).sensor for name in model.columns if name in lacking}
    model, table = replace(model, retired=tuple(retired)), table.with_columns(**lacking)
    alerting, running, found = Alerting(model), is_running(table), []
    for machine, rows in table.machines():
        if len(rows := rows[running[rows]]):
            scored, standing = score_batch(model, table.take(rows)), alerting.nothing_standing()
            limits: list[Incident] = []
            followed = alerting.feed_table(machine, standing, scored, limits)
            events = [*followed.events, *alerting.reach(standing, None)]
            alerts = [alert for _, moment, alert in events if moment == "end" and alert.announced]
            alerts += [alert for alert in limits if alert.standing]
            stand = [
                Ended(one.sensor, one.origin, STANDS) for one in standing.condition.findings.values() if one.origin
            ]
            frozen = (one for one in standing.counts.incidents if one.kind == FROZEN)
            stand += [
                Ended(name, Origin(one.start, one.id, one.kind), STANDS) for one in frozen for name in one.standing
            ]
            found.append(Told(machine, rows, scored, alerts, [*followed.ended, *stand]))
    return found
