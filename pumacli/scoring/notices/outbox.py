"""Notices, and the file in which they wait."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import msgspec

from pumacli.alerts.alert import LIMIT, RULES, Alert
from pumacli.alerts.described import Describer
from pumacli.core.clock.zones import show_time
from pumacli.core.errors import PuadError, explained
from pumacli.core.log import log
from pumacli.io.files.atomic import open_output
from pumacli.scoring.commit.journal import Commit
from pumacli.scoring.dead_feed import DeadFeed

SUFFIX = ".notices"


class Notice(msgspec.Struct):
    """`headline` is for a subject line, and `text` says the rest. `delivered_to` has the keys of receivers.

    For each finding that it tells of, `findings` has the earlier ids, by which that may be snoozed.
    """

    asset: str
    id: str
    severity: str
    headline: str
    text: str
    delivered_to: list[str] = []
    findings: list[list[str]] = []

    def __str__(self) -> str:
        return f"{self.asset}: {self.text}"


def alert_notice(asset: str, alert: Alert, describer: Describer, report_url: str | None = None) -> Notice:
    row, where = describer(alert), f" on {alert.entity}" if alert.entity else ""
    why = row.reason or row.sensors or f"probability {row.peak_prob:.3f}"
    text = f"alert{where} since {show_time(alert.start, describer.zone)}, severity {row.severity}, id {row.id}: {why}"
    if alert.kind not in RULES and describer.model and describer.model.training.verdict.is_at_chance:
        text = f"{text.removesuffix('.')}. Its model was no better than chance on the logged faults."
    text += f" {report_url}#{row.id}" if report_url else ""
    first_sensor = row.sensors.partition("; ")[0].rpartition(" ")[0]  # without its share
    findings = []
    if alert.kind != LIMIT:
        for subject in alert.subjects:
            findings.append([describer.told_as.get(one, one) for one in alert.follows.get(subject, ())])
    return Notice(asset, row.id, row.severity, f"{first_sensor or 'alert'}{where}", text, findings=findings)


def dead_feed_notices(dead: Iterable[DeadFeed]) -> list[Notice]:
    news = (feed for feed in dead if not feed.had_left)
    return [Notice(one.asset, f"dead feed {one.entity}".strip(), "medium", "dead feed", one.complaint) for one in news]


def failure_notice(asset: str, step: str, complaint: str) -> Notice:
    return Notice(asset, f"failed {step}", "high", "failed", f"failed: {complaint}")


class _Stored(msgspec.Struct, omit_defaults=True):
    """`troubles` has those that were told and last, by asset. The `notified` assets have had receivers."""

    waiting: list[Notice] = []
    troubles: dict[str, list[str]] = {}
    notified: list[str] = []
    shelved: list[Notice] = []


class Outbox:
    """The notices that have not arrived yet. Without a `path` they are kept in memory."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._saved = path.read_bytes() if path and path.exists() else b"{}"
        try:
            stored = msgspec.json.decode(self._saved, type=_Stored)
        except (msgspec.DecodeError, UnicodeError):
            raise PuadError(f"{path} is damaged. Read the notices that it still holds, and remove it.") from None
        self.waiting, self.troubles, self.notified = stored.waiting, stored.troubles, stored.notified
        self.shelved = stored.shelved

    @classmethod
    def beside(cls, state: Path | None) -> "Outbox":
        return cls(state and state.with_name(state.name + SUFFIX))

    def _content(self) -> bytes:
        return msgspec.json.encode(_Stored(self.waiting, self.troubles, self.notified, self.shelved))

    def add(self, notices: Sequence[Notice], commit: Commit) -> None:
        self.waiting += notices
        if self.path and notices:
            content = self._content()
            with commit.replacements.open(self.path) as file:
                file.write(content)
            self._saved = content

    def shelve(self, is_snoozed: Callable[[list[str]], bool]) -> None:
        """Holds back each notice whose findings are all snoozed, and releases the others."""
        notices = [*self.shelved, *self.waiting]
        self.shelved = [one for one in notices if one.findings and all(map(is_snoozed, one.findings))]
        self.waiting = [one for one in notices if one not in self.shelved]

    def track_troubles(self, troubles: Mapping[str, Sequence[Notice]]) -> None:
        """Takes all that last now, by asset. Each is told once, and again only after it has been away."""
        for asset, notices in troubles.items():
            told = self.troubles.pop(asset, [])
            self.waiting += [notice for notice in notices if notice.id not in told]
            if notices:
                self.troubles[asset] = [notice.id for notice in notices]

    def save(self) -> None:
        """Writes the file if it has changed. A failure is only a warning: the news of a full disk must go out."""
        content = self._content()
        if self.path is None or content == self._saved:
            return
        try:
            with open_output(self.path) as file:
                file.write(content)
            self._saved = content
        except OSError as error:
            log.warning(f"{explained(error)} Until then, notices may be repeated.")
