"""Sees to it that each alert is told once and has one row, however often its time is scored."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from pumacli.alerts.alert import RECOVERED, RULES, Alert, Event, alert_id
from pumacli.alerts.described import Describer
from pumacli.alerts.limits import look_ahead
from pumacli.alerts.together import count_together
from pumacli.alerts.told import ToldAlert
from pumacli.core.table import Table
from pumacli.scoring.state import State

# A level's name with some of its rows. A report also wants the sensors' "readings", the alerts that "ended", whenever
# they are announced, and their "quotes".
Output = tuple[str, Table]
REPORTED = ("instance", "readings", "ended", "quotes")


class Announcer:
    """Tells the alerts of one delivery. Make it before that changes the `state`.

    An alert has its row at the moment `announce`. `news` are the alerts that had not been told before, or that a grave
    finding has joined since. `absent` are sensors that the delivery had no column for.
    """

    def __init__(self, state: State, announce: str = "end") -> None:
        self.state, self.announce = state, announce
        self.were_open = {entity: machine.present.open_alerts for entity, machine in state.machines.items()}
        self.unmatched = {entity: list(machine.told) for entity, machine in state.machines.items()}
        self.earlier_ids = {record.id for records in self.unmatched.values() for record in records}
        self.records: dict[str, ToldAlert] = {}  # by the alerts' own ids
        self.seen: dict[str, Alert] = {}
        self.absent: Collection[str] = ()
        self.news: list[Alert] = []
        self.due: list[Alert] = []
        self.ended: list[Alert] = []

    def recognise(self, entity: str, alerts: Iterable[Alert], slack: int = 0) -> None:
        """Matches alerts with the records of earlier deliveries, one to one, and first those with the same id."""
        unmatched, pairs = self.unmatched.get(entity, []), []
        for alert in dict.fromkeys(alerts):
            told_id, findings = self.state.told_id(alert.id), self.state.machine(entity).alerts.findings
            stood_until = max([alert.end, *(one.away_until for one in findings if one.alerts[-1:] == [alert.id])])
            for record in unmatched:
                if record.covers(alert, told_id, stood_until, slack):
                    pairs.append((told_id != record.id, abs(alert.start - record.start), alert, record))
        for has_other_id, _, alert, record in sorted(pairs, key=lambda pair: pair[:2]):
            if alert.id not in self.records and record in unmatched:
                unmatched.remove(record)
                self.records[alert.id] = record
                if has_other_id:
                    self.state.told_as[alert.id] = record.id

    def take(self, entity: str, events: list[Event], slack: int = 0) -> None:
        """Records a machine's events. With `slack`, an alert goes on from a told one that lies so near to it."""
        self.recognise(entity, (event.alert for event in events), slack)
        for moment, alert in events:
            if alert.id in self.records or not self._awaits_its_file(alert):
                record = self.records.get(alert.id) or self._tell(alert)
                self.seen[alert.id] = alert
                if record.lacks_a_finding_of(alert) and alert not in self.news:
                    self.news.append(alert)
                record.extend(alert)
                if moment == "end" and not record.has_row:
                    record.has_row = True
                    self.ended.append(alert)

    def _tell(self, alert: Alert) -> ToldAlert:
        """Records an alert that has not been told, under an id that no earlier one has."""
        told = self.state.machine(alert.entity).told
        if self.state.told_id(alert.id) in self.earlier_ids:
            # Before its readings changed, another alert was told for the same window.
            self.state.told_as[alert.id] = alert_id(alert.entity, alert.start, f"again {len(told)}")
        record = ToldAlert(self.state.told_id(alert.id), alert.kind, alert.ranked, alert.start, alert.end)
        told.append(record)
        self.records[alert.id] = record
        self.news.append(alert)
        self.due.append(alert)
        return record

    def _awaits_its_file(self, alert: Alert) -> bool:
        """Returns whether a new alert is only on absent sensors, and so waits for the next delivery."""
        # Sensors may come in a file of their own.
        is_of_absent = alert.subjects and all(sensor in self.absent for sensor in alert.subjects)
        was_open = any(alert.id == earlier.id for earlier in self.were_open.get(alert.entity, ()))
        return bool(is_of_absent) and not was_open and alert in self.state.machine(alert.entity).alerts.alerts

    def settle(self, entity: str, is_scored: bool = True) -> None:
        """Ends a machine's delivery, once it is scored or cannot be, and follows its limits into the windows left."""
        machine = self.state.machines[entity]
        self.take(entity, [Event("start", alert) for alert in machine.alerts.open_alerts if is_scored])
        machine.ahead = None
        if machine.watched or any(one.kind in RULES for one in machine.alerts.findings):
            machine.ahead, events = look_ahead(entity, machine.before_changes(), machine.watched, machine.recent.newest)
            self.take(entity, events)
        self.recognise(entity, machine.present.open_alerts)
        # What was open, and is no longer found in corrected readings, has ended.
        found = {*self.records, *(alert.id for alert in machine.present.open_alerts)}
        gone = [alert for alert in self.were_open.get(entity, ()) if alert.id not in found]
        self.recognise(entity, gone)
        for alert in (one for one in gone if one.id in self.records):
            alert.ended = RECOVERED
            self.take(entity, [Event("end", alert)])
        machine.forget_past_alerts()

    def rows(self, describer: Describer, fleet: bool, window: int, wanted: Collection[str]) -> Iterator[Output]:
        """Yields the rows of the alerts that are due."""
        # A fleet's should wait until all machines are scored, to say which began together.
        if fleet:
            count_together(self.seen.values(), window)
        ended = self.ended
        due = self.due if self.announce == "start" else ended
        self.due, self.ended = [], []
        if ended and "ended" in wanted:
            yield "ended", self._described(ended, describer, fleet)
            yield "quotes", describer.quotes(ended)
        if due and "alert" in wanted:
            yield "alert", self._described(due, describer, fleet)

    def _described(self, alerts: list[Alert], describer: Describer, fleet: bool) -> Table:
        ids = np.array([self.records[alert.id].id for alert in alerts], dtype=object)
        return describer.rows(alerts, fleet).with_columns(id=ids)
