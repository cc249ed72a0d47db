"""Sees to it that each alert is told once and has one row, however often its time is scored."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from pumacli.alerts.conditions import LIMIT, Incident
from pumacli.alerts.described import Describer
from pumacli.alerts.episodes import RECOVERED, alert_id
from pumacli.alerts.events import Alert, Event
from pumacli.alerts.together import count_together
from pumacli.alerts.told import ToldAlert, subjects_of
from pumacli.core.table import Table
from pumacli.scoring.state import State

# A level's name with some of its rows. A report also wants the sensors' "readings", the alerts that "ended", whenever
# they are announced, and their "quotes".
Output = tuple[str, Table]
REPORTED = ("instance", "readings", "ended", "quotes")


def _is_news(alert: Alert) -> bool:
    return alert.announced and not (isinstance(alert, Incident) and alert.took_over)


class Announcer:
    """For one delivery, from before it changes the `state`. An alert has its row at the moment `announce`.

    `begun` are the alerts that had not been told before. `absent` are sensors that the delivery had no column for.
    """

    def __init__(self, state: State, announce: str = "end") -> None:
        self.state, self.announce = state, announce
        self.were_open = {entity: machine.open_alerts for entity, machine in state.machines.items()}
        self.unmatched = {entity: list(machine.told) for entity, machine in state.machines.items()}
        earlier = [record for records in self.unmatched.values() for record in records]
        self.earlier_ids = {(record.id, record.kind) for record in earlier}
        self.kinds_of_rows = {record.id: record.kind for record in earlier if record.has_row}
        self.records: dict[Alert, ToldAlert] = {}
        self.absent: Collection[str] = ()
        self.begun: list[Alert] = []
        self.due: list[Alert] = []
        self.ended: list[Alert] = []

    @property
    def news(self) -> list[Alert]:
        return list(filter(_is_news, self.begun))

    def recognise(self, entity: str, alerts: Iterable[Alert], slack: int = 0) -> None:
        """Matches alerts with the records of earlier deliveries, one to one, and first those with the same id."""
        unmatched, told_as = self.unmatched.get(entity, []), self.state.told_as
        pairs = [
            (told_as.get(alert.id, alert.id) != record.id, abs(alert.start - record.start), alert, record)
            for alert in dict.fromkeys(alerts)
            for record in unmatched
            if record.covers(alert, slack)
        ]
        for *_, alert, record in sorted(pairs, key=lambda pair: pair[:2]):
            if alert not in self.records and record in unmatched:
                unmatched.remove(record)
                self.records[alert], record.id = record, record.id or alert.id
                if record.id != told_as.get(alert.id, alert.id) and alert not in self.were_open.get(entity, ()):
                    told_as[alert.id] = record.id

    def take(self, entity: str, events: list[Event], slack: int = 0) -> None:
        """With `slack`, an alert goes on from one that was told if it lies so near to it."""
        self.recognise(entity, (event.alert for event in events), slack)
        for _, moment, alert in events:
            if not alert.announced:
                if moment == "start":
                    self.begun.append(alert)
            elif alert in self.records or not self._awaits_its_file(alert):
                record = self.records.get(alert) or self._tell(alert)
                record.extend(alert)
                if moment == "end" and not record.has_row:
                    record.has_row = True
                    # A freeze takes over the id of a fault, and either may have had that id's row.
                    if self.kinds_of_rows.get(record.id, record.kind) == record.kind:
                        self.ended.append(alert)

    def _tell(self, alert: Alert) -> ToldAlert:
        told = self.state.machine(alert.entity).told
        if (self.state.told_as.get(alert.id, alert.id), alert.kind) in self.earlier_ids:
            # Before its readings changed, another alert was told for the same window.
            self.state.told_as[alert.id] = alert_id(alert.entity, alert.start, f"again {len(told)}")
        own_id = self.state.told_as.get(alert.id, alert.id)
        told.append(record := ToldAlert(own_id, alert.kind, subjects_of(alert), alert.start, alert.end))
        self.records[alert] = record
        self.begun.append(alert)
        if _is_news(alert):
            self.due.append(alert)
        return record

    def _awaits_its_file(self, alert: Alert) -> bool:
        """Sensors may come in a file of their own. So an alert on absent ones waits for the next delivery."""
        is_of_absent = (subjects := subjects_of(alert)) and all(sensor in self.absent for sensor in subjects)
        was_open = any(alert.cause == earlier.cause for earlier in self.were_open.get(alert.entity, ()))
        return bool(is_of_absent) and not was_open and alert in self.state.machine(alert.entity).open_alerts

    def settle(self, entity: str, is_last: bool = False, is_scored: bool = True) -> None:
        """Once the machine is scored, or cannot be. If this `is_last`, limits that stand get their rows too."""
        machine = self.state.machines[entity]
        self.recognise(entity, machine.open_alerts)
        events = [Event(0, "start", alert) for alert in machine.open_alerts if is_scored or alert.kind == LIMIT]
        for limit in (one for one in machine.limits if one.is_open and (is_last or not one.standing)):
            limit.is_open = False
            events.append(Event(0, "end", limit))
        self.take(entity, events)
        # What was open, and is no longer found in corrected readings, has ended.
        gone = [alert for alert in self.were_open.get(entity, ()) if alert not in self.records]
        self.recognise(entity, gone)
        for alert in (one for one in gone if one in self.records):
            alert.ended = RECOVERED
            self.take(entity, [Event(0, "end", alert)])
        machine.forget_past_alerts()

    def rows(self, describer: Describer, fleet: bool, window: int, wanted: Collection[str]) -> Iterator[Output]:
        """Those that are due. A fleet's should wait until all machines are scored, to say which began together."""
        if fleet:
            count_together(self.records, window)
        ended = self.ended
        due = self.due if self.announce == "start" else ended
        self.due, self.ended = [], []
        if ended and "ended" in wanted:
            yield "ended", self._described(ended, describer, fleet)
            yield "quotes", describer.quotes(ended)
        if due and "alert" in wanted:
            yield "alert", self._described(due, describer, fleet)

    def _described(self, alerts: list[Alert], describer: Describer, fleet: bool) -> Table:
        ids = np.array([self.records[alert].id for alert in alerts], dtype=object)
        return describer.rows(alerts, fleet).with_columns(id=ids)
