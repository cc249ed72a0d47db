"""Scored windows to the rows of each level, with what they add to the run's alerts and health."""

from collections.abc import Iterable, Iterator

import numpy as np

from pumacli.alerts.conditions import Incident
from pumacli.alerts.described import Describer
from pumacli.alerts.events import Alert, Event
from pumacli.alerts.reasons import Reason
from pumacli.alerts.together import count_together
from pumacli.core.errors import listing
from pumacli.core.log import log
from pumacli.core.table import Table, texts
from pumacli.model.scored import Scored, score_batch
from pumacli.scoring.rows import bag_rows, sensor_rows, with_gaps
from pumacli.scoring.session import Session
from pumacli.windows.features.featuriser import NO_DATA

# A level's name with some of its rows. A report also wants the sensors' "readings", the alerts that "ended", whenever
# they are announced, and their "quotes".
Output = tuple[str, Table]
REPORTED = ("instance", "readings", "ended", "quotes")


class Outputs:
    """`zone` is that of the times, and `fleet` says whether rows name their machine."""

    def __init__(self, session: Session, zone: str | None, fleet: bool) -> None:
        self.session = session
        self.zone = zone
        self.fleet = fleet
        self.alerting = session.memory.alerting
        self.describer = Describer(self.alerting, zone)
        self.rows_given = 0
        self.seen: list[Alert] = []
        self.due: list[Alert] = []
        self.ended: list[Alert] = []

    def warn_of_unseen_machines(self, entities: Iterable[str]) -> None:
        known, met = self.session.model.scaling.machines, self.session.memory.machines
        if known and (unseen := [name for name in entities if name not in known and name not in met]):
            log.warning(
                f"{listing(unseen)} not seen in training: "
                "judged by the fleet and its own recent past until you retrain."
            )

    def instances(self, scored: Scored, alert_ids: np.ndarray) -> Iterator[Output]:
        if "instance" in self.session.wanted:
            yield "instance", self._instance_rows(scored, alert_ids)

    def instances_and_gaps(self, scored: Scored, alert_ids: np.ndarray, previous_end: int | None) -> Iterator[Output]:
        """For one machine's windows in time order. `previous_end` is that of the window before them."""
        recipe, is_wanted = self.session.model.recipe, "instance" in self.session.wanted
        assert recipe is not None
        table = with_gaps(
            self._instance_rows(scored, alert_ids) if is_wanted else scored.table, previous_end, recipe.bag_grid
        )
        self.session.health.statuses[NO_DATA] += len(table) - len(scored.table)
        if is_wanted:
            yield "instance", table

    def bags(self, scores: Table) -> Iterator[Output]:
        if "bag" in self.session.wanted:
            yield "bag", bag_rows(scores)

    def sensors(self, scored: Scored) -> Iterator[Output]:
        model = self.session.model
        if "sensor" in self.session.wanted:
            rows = sensor_rows(model, scored)
            if "start" not in rows:  # such a table comes in its own order, and its rows are known by their numbers
                numbers = np.repeat(self.rows_given + 1 + np.arange(len(scored.table)), len(model.judged))
                rows = Table({"row": numbers.astype(np.float64)} | rows.columns)
            self.rows_given += len(scored.table)
            yield "sensor", rows
        if "readings" in self.session.wanted:
            yield "readings", scored.readings(model.judged)

    def alerts(self, entity: str, scored: Scored) -> tuple[list[Output], np.ndarray]:
        """Takes each of a machine's windows once, in time order. Gives any alerts, and each window's `alert_id`."""
        model, health, table = self.session.model, self.session.health, scored.table
        health.see(scored)
        if "start" not in table:  # without times there are no episodes, and each row alerts by itself
            health.alerts += int(np.count_nonzero(table[model.detector.alert_column] > 0))
        followed = self.alerting.feed(entity, self.session.memory.machine(entity).alerts, scored)
        return list(self._told(followed.events)), followed.ids

    def ended_alerts(self, entity: str, time: int | None) -> Iterator[Output]:
        """Once every window of the machine before `time` is scored. None says that no more will come."""
        if machine := self.session.memory.machines.get(entity):
            yield from self._told(self.alerting.reach(machine.alerts, time))

    def no_alerts(self) -> Output:
        return "alert", self.describer.rows([], self.fleet)

    def headers(self, like: Table) -> Iterator[Output]:
        """Each level's columns, with no rows, for a run that has none to give."""
        scored = score_batch(self.session.model, like, history=len(like))
        yield "instance", self._instance_rows(scored, texts("", 0))
        yield "bag", bag_rows(scored.table)
        yield "sensor", sensor_rows(self.session.model, scored)
        yield self.no_alerts()

    def _instance_rows(self, scored: Scored, alert_ids: np.ndarray) -> Table:
        table = self._explained(scored)
        return table.with_columns(alert_id=alert_ids) if "start" in table else table

    def _explained(self, scored: Scored) -> Table:
        if not self.session.options.explain:
            return scored.table
        table, explainer = scored.table, self.alerting.rules.explainer
        if explainer is None:
            return table.with_columns(**{name: texts("", len(table)) for name in Reason._fields})
        return table.with_columns(**explainer.columns(scored.x, table, np.flatnonzero(table["alert"] > 0)))

    def _told(self, events: Iterable[Event]) -> Iterator[Output]:
        for _, moment, alert in events:
            if moment == "start":
                self.session.health.see_start(alert)
            if alert.announced and self.fleet:
                self.seen.append(alert)
            is_repeat = moment == "start" and isinstance(alert, Incident) and alert.took_over
            if moment == self.session.options.announce and alert.announced and not is_repeat:
                self.due.append(alert)
            if moment == "end" and alert.announced:
                self.ended.append(alert)
        if not self.fleet:
            yield from self.due_alerts()

    def due_alerts(self) -> Iterator[Output]:
        """A fleet's wait until all machines are scored, to say which began together."""
        if self.fleet:
            count_together([*self.seen, *self.session.memory.open_alerts], self.session.model.policy.window)
        due, ended, self.due, self.ended, self.seen = self.due, self.ended, [], [], []
        if ended and "ended" in self.session.wanted:
            yield "ended", self.describer.rows(ended, self.fleet)
            yield "quotes", self.describer.quotes(ended)
        if due and "alert" in self.session.wanted:
            yield "alert", self.describer.rows(due, self.fleet)
