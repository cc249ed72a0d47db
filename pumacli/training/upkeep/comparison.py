"""Whether a new model would have served an operator worse than the old one."""

from dataclasses import dataclass

import numpy as np

from pumacli.core.errors import counted
from pumacli.core.table import HEALTHY, Table, bag_codes
from pumacli.core.timeline import Timeline
from pumacli.training.upkeep.told import Told

# What each costs, in alerts on time that is marked healthy.
MISSED_FAULT, UNANSWERED_ALERT, BAG_IN_NEEDLESS_ALERT = 4.0, 0.5, 0.125
LEAST_MARGIN = 2.0


@dataclass(frozen=True)
class Service:
    """How one model did. `needless_bags` is the unflagged time that it spent in alert."""

    faults: int
    caught: int
    dismissed: int
    unanswered: int
    needless_bags: float

    @property
    def cost(self) -> float:
        alerts = self.dismissed + UNANSWERED_ALERT * self.unanswered + BAG_IN_NEEDLESS_ALERT * self.needless_bags
        return MISSED_FAULT * (self.faults - self.caught) + alerts

    def shortcoming(self, other: "Service") -> str | None:
        """How it is worse, if it is. No quiet makes up for a missed fault, but some needless alerts are luck."""
        if self.caught < other.caught:
            return "caught fewer faults"
        if self.cost - other.cost > max(LEAST_MARGIN, np.sqrt(self.cost + other.cost)):
            return "was needlessly in alert far more"
        return None

    def __str__(self) -> str:
        caught = f"caught {self.caught} of {counted(self.faults, 'logged fault')}, and " if self.faults else ""
        return (
            f"{caught}raised {counted(self.dismissed, 'alert')} on healthy time and {self.unanswered} on unlabeled time"
        )


def service(table: Table, told: list[Told], since: int) -> Service:
    flagged, healthy = table.marked("label") & ~table.marked(HEALTHY), table.marked(HEALTHY)
    is_recent = table.instants("start") >= since
    in_alert = np.zeros(len(table), dtype=bool)
    faults = caught = dismissed = unanswered = 0
    for one in told:
        for alert in one.alerts:
            rows = one.rows[one.span(alert)]
            in_alert[rows] = True
            if alert.start >= since and not flagged[rows].any():
                dismissed += healthy[rows].any()
                unanswered += not healthy[rows].any()
        is_fault = (table.marked("label") & is_recent)[one.rows]
        for episode in Timeline.of(one.scored.table).stretches(is_fault):
            faults += 1
            caught += (in_alert & flagged)[one.rows[episode]].any()
    bags_a_row = (bag_codes(table).max() + 1) / len(table)
    needless_bags = float((in_alert & is_recent & ~flagged).sum() * bags_a_row)
    return Service(faults, int(caught), int(dismissed), unanswered, needless_bags)
