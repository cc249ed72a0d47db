"""What a model tells of a whole bag table."""

from dataclasses import dataclass, replace

import numpy as np

from pumacli.features.feature import Feature, feature_names
from pumacli.features.featuriser import is_running
from pumacli.model.model import Model
from pumacli.scoring.alerting import Alert, Alerting
from pumacli.scoring.rows import Scored, score_batch
from pumacli.table import Table


@dataclass(frozen=True)
class Told:
    """Of one machine. `rows` are the numbers of its running rows in the table, in time order."""

    machine: str
    rows: np.ndarray
    scored: Scored
    alerts: list[Alert]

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
            events = [*alerting.feed(machine, standing, scored)[0], *alerting.reach(standing, None)]
            alerts = [alert for moment, alert in events if moment == "end" and alert.announced]
            found.append(Told(machine, rows, scored, alerts))
    return found
