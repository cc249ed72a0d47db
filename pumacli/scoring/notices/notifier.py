"""The notices of `score --notify`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pumacli.core.errors import PuadError
from pumacli.scoring.commit.journal import Commit
from pumacli.scoring.notices.outbox import Notice, Outbox
from pumacli.scoring.notices.receivers import deliver, errors_of, receivers_of


class Notifier:
    """Sends one asset's notices. What is not delivered waits beside the `state`.

    Once there have been receivers, it does so without `urls` too.
    """

    def __init__(self, asset: str, urls: Sequence[str], state: Path | None) -> None:
        self.asset, self.state, self.outbox = asset, state, Outbox(None)
        self.receivers = receivers_of({asset: urls})
        for error in errors_of(self.receivers):
            raise error

    def open(self) -> None:
        """Reads the outbox. Call it once the state is locked, and again if its commit has failed."""
        self.outbox = Outbox.beside(self.state)
        if self.receivers[self.asset] or self.outbox.waiting:
            self.outbox.notified = [self.asset]

    def add(self, notices: Iterable[Notice], commit: Commit) -> None:
        if self.outbox.notified:
            self.outbox.add(list(notices), commit)

    def send(self, troubles: Sequence[Notice] | None = None) -> None:
        """Sends the notices that wait. `troubles` are all that last now, if that is known."""
        if self.outbox.notified and troubles is not None:
            self.outbox.track_troubles({self.asset: troubles})
        for notice in self.outbox.waiting:
            notice.asset = self.asset  # the state may have been renamed
        deliver([self.outbox], self.receivers)

    def check_delivered(self) -> None:
        if self.outbox.waiting and not self.state:
            raise PuadError("some notices were not delivered. With --state they would wait for the next run.")
