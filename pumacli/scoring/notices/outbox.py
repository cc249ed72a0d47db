"""The file in which notices wait."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import msgspec

from pumacli.core.errors import PuadError
from pumacli.io.files.atomic import open_output

SUFFIX = ".notices"


class Notice(msgspec.Struct):
    """`headline` is for a subject line, and `text` says the rest. `delivered_to` has the keys of receivers."""

    asset: str
    id: str
    severity: str
    headline: str
    text: str
    delivered_to: list[str] = []

    def __str__(self) -> str:
        return f"{self.asset}: {self.text}"


class _Stored(msgspec.Struct, omit_defaults=True):
    """`uncommitted` has the alerts of a run whose state has yet to move on, and `troubles` those told that last."""

    waiting: list[Notice] = []
    uncommitted: list[str] = []
    troubles: dict[str, list[str]] = {}


class Outbox:
    """Each change is saved at once, and the file is there only while it holds something. None keeps it in memory."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._saved = path.read_bytes() if path and path.exists() else b"{}"
        try:
            self._stored = msgspec.json.decode(self._saved, type=_Stored)
        except (msgspec.DecodeError, UnicodeError):
            raise PuadError(f"{path} is damaged. Read the notices that it still holds, and remove it.") from None

    @classmethod
    def beside(cls, state: Path | None) -> "Outbox":
        return cls(state and state.with_name(state.name + SUFFIX))

    @property
    def waiting(self) -> list[Notice]:
        return self._stored.waiting

    def add_alerts(self, notices: Sequence[Notice]) -> None:
        """Before the state moves on, so that none is lost. If it then stays, the next run brings them again."""
        news = [notice for notice in notices if notice.id not in self._stored.uncommitted]
        self._stored.waiting += news
        self._stored.uncommitted += [notice.id for notice in news]
        self.save()

    def commit(self) -> None:
        """Once the state has moved on."""
        self._stored.uncommitted = []
        self.save()

    def track_troubles(self, troubles: Mapping[str, Sequence[Notice]]) -> None:
        """Takes all that last now, by asset. Each is told once, and again only after it has been away."""
        for asset, notices in troubles.items():
            told = self._stored.troubles.pop(asset, [])
            self._stored.waiting += [notice for notice in notices if notice.id not in told]
            if notices:
                self._stored.troubles[asset] = [notice.id for notice in notices]
        self.save()

    def drop_delivered(self, receivers: Mapping[str, Collection[str]]) -> None:
        """Forgets the notices that have reached all of their asset's `receivers`."""
        self._stored.waiting = [
            one for one in self.waiting if not set(receivers.get(one.asset, ())).issubset(one.delivered_to)
        ]
        self.save()

    def save(self) -> None:
        content = msgspec.json.encode(self._stored)
        if self.path is None or content == self._saved:
            return
        if content == b"{}":
            self.path.unlink(missing_ok=True)
        else:
            with open_output(self.path) as file:
                file.write(content)
        self._saved = content
