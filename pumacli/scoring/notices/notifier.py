"""A run's alerts as notices, and the sending of `score --notify`."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from pumacli.alerts.described import Describer
from pumacli.alerts.events import Alert
from pumacli.core.clock.zones import show_time
from pumacli.core.errors import PuadError
from pumacli.scoring.notices.outbox import Notice, Outbox
from pumacli.scoring.notices.receivers import deliver, errors_of, receivers_of
from pumacli.scoring.resume.memory import Memory


def notices_of(asset: str, alerts: Sequence[Alert], memory: Memory) -> list[Notice]:
    describe = Describer(memory.alerting, memory.zone)

    def notice(alert: Alert) -> Notice:
        row, where = describe(alert), f" on {alert.entity}" if alert.entity else ""
        why = row.reason or row.sensors or f"probability {row.peak_prob:.3f}"
        text = f"alert{where} since {show_time(alert.start, memory.zone)}, severity {row.severity}, id {row.id}: {why}"
        first_sensor = row.sensors.partition("; ")[0].rpartition(" ")[0]  # without its share
        return Notice(asset, row.id, row.severity, f"{first_sensor or 'alert'}{where}", text)

    return list(map(notice, alerts))


def dead_feed_notice(asset: str, complaint: str, machine: str = "") -> Notice:
    return Notice(asset, f"dead feed {machine}".strip(), "medium", "dead feed", complaint)


class Notifier:
    """What is not delivered waits beside the `state`. Use it only while that is locked."""

    def __init__(self, asset: str, urls: Sequence[str], state: Path | None) -> None:
        self.asset, self.state = asset, state
        self.receivers = receivers_of({asset: urls})
        for error in errors_of(self.receivers):
            raise error

    @cached_property
    def outbox(self) -> Outbox:
        return Outbox.beside(self.state)

    def add(self, alerts: Sequence[Alert], memory: Memory) -> None:
        self.outbox.add_alerts(notices_of(self.asset, alerts, memory))

    def send(self) -> None:
        self.outbox.commit()
        for notice in self.outbox.waiting:
            notice.asset = self.asset  # the state may have been renamed
        deliver([self.outbox], self.receivers)

    def finish(self, stale: str | None) -> None:
        self.outbox.track_troubles({self.asset: [dead_feed_notice(self.asset, stale)] if stale else []})
        self.send()
        if self.outbox.waiting and not self.state:
            raise PuadError("some notices were not delivered. With --state they would wait for the next run.")
