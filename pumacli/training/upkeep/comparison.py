"""Whether a new model would have served an operator worse than the old one."""

from dataclasses import dataclass

import numpy as np

from pumacli.alerts.described import alert_spans
from pumacli.core.errors import counted
from pumacli.core.table import HEALTHY, Table, bag_codes
from pumacli.core.timeline import Timeline
from pumacli.ledger.ledger import Ledger
from pumacli.ledger.spans import joined
from pumacli.training.upkeep.replay import TableAlerts

# What each costs, in alerts on time that is marked healthy.
MISSED_FAULT, UNANSWERED_ALERT, BAG_IN_NEEDLESS_ALERT = 4.0, 0.5, 0.125
LEAST_MARGIN = 2.0


@dataclass(frozen=True)
class AlertMetrics:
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

    def shortcoming(self, other: "AlertMetrics") -> str | None:
        """Says how this model is worse, or None. No quiet makes up for a missed fault, but some alerts are luck."""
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


def alert_metrics(table: Table, replays: list[TableAlerts], since: int) -> AlertMetrics:
    """Returns how the replayed alerts did on the table's running rows, from the instant `since` on."""
    running = np.concatenate([one.rows for one in replays])
    tested = running[table.instants("start")[running] >= since]
    rows = table.select("entity", "bag", "start", "end", "label", HEALTHY).take(tested)
    if not len(rows):
        return AlertMetrics(0, 0, 0, 0, 0)
    alerts = [alert for one in replays for alert in one.alerts if alert.end > since]
    is_healthy = rows.marked(HEALTHY)
    faulty = Timeline.of(rows).stretches(rows.marked("label") & ~is_healthy)
    ledger = Ledger.of_rows(rows, alert_spans(alerts, fleet="entity" in table), marked=faulty)
    answers = ledger.answers(yes=joined([]), healthy=ledger.scored.take(is_healthy))
    bags_a_row = (bag_codes(table).max() + 1) / len(table)
    needless_bags = float((ledger.in_alert & ~ledger.in_fault).sum() * bags_a_row)
    return AlertMetrics(len(ledger.faults), ledger.matches.caught, answers.dismissed, answers.unanswered, needless_bags)
