"""What must be remembered of each machine so that scoring can go on where it stopped."""

from dataclasses import dataclass, field, replace

import numpy as np

from pumacli.alerts.alerting import Alerting, Standing
from pumacli.alerts.events import Alert
from pumacli.core.timeline import NEVER
from pumacli.io.readings.chunks import Chunk
from pumacli.windows.tally import Windows


@dataclass
class Machine:
    """Windows before `scored_until`, and bags before `bags_until`, have come out.

    `tail` is the history that features need, `pending` the readings of the unfinished window, and `times` those of the
    latest readings, by which a late row is told from one that was merely sent again.
    """

    tail: Windows
    alerts: Standing
    scored_until: int = NEVER
    bags_until: int = NEVER
    newest: int = NEVER
    pending: list[Chunk] = field(default_factory=list)
    times: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.int64))


@dataclass
class Memory:
    """All that a state file stores: the zone of the times, the latest warnings about the input, and each machine."""

    alerting: Alerting
    zone: str | None = None
    said: set[str] = field(default_factory=set)
    machines: dict[str, Machine] = field(default_factory=dict)

    def machine(self, entity: str) -> Machine:
        if entity not in self.machines:
            recipe = self.alerting.model.recipe
            self.machines[entity] = Machine(
                Windows.blank(len(recipe.sensors) if recipe else 0), self.alerting.nothing_standing()
            )
        return self.machines[entity]

    def forget(self, entity: str) -> None:
        """Keeps only how far the machine was scored, since a growing file goes on holding its old rows."""
        known = self.machines.pop(entity)
        self.machines[entity] = replace(
            self.machine(entity), scored_until=known.scored_until, bags_until=known.bags_until, times=known.times
        )

    @property
    def newest(self) -> dict[str, int]:
        return {entity: machine.newest for entity, machine in self.machines.items() if machine.newest > NEVER}

    @property
    def open_alerts(self) -> list[Alert]:
        return [alert for machine in self.machines.values() for alert in machine.alerts.open_alerts]

    @property
    def standing_ids(self) -> set[str]:
        """Of the alerts that go on, or whose findings or sick sensors do."""
        ids = {alert.id for alert in self.open_alerts}
        for standing in (machine.alerts for machine in self.machines.values()):
            ids |= {finding.origin.id for finding in standing.condition.findings.values() if finding.origin}
            ids |= {incident.id for incident in standing.counts.incidents if incident.standing}
        return ids

    @property
    def standing_findings(self) -> int:
        """Those whose alerts have ended."""
        conditions = (machine.alerts.condition for machine in self.machines.values())
        return sum(bool(one.origin and not one.episode) for own in conditions for one in own.findings.values())
