"""Sends notices through Apprise. A receiver's URL holds secrets, so nothing here shows or stores it."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pumacli.core.errors import PuadError, UsageError, counted, listing, printable
from pumacli.core.log import log
from pumacli.scoring.notices.outbox import Notice, Outbox

_VARIABLE = re.compile(r"\$\{(\w+)\}|^\$(\w+)$")  # a password may hold a bare $
_RANKS = {"high": 0, "medium": 1}


def _value_of(variable: re.Match[str]) -> str:
    name = variable[1] or variable[2]
    if not os.environ.get(name):
        raise UsageError(f"--notify needs the variable {name}, which is not set. For cron, set it in the crontab.")
    return os.environ[name]


def _service(url: str, name: str) -> Any:
    try:
        from apprise import Apprise, OverflowMode
    except ImportError:
        raise PuadError("--notify needs Apprise. Install puad with its extra: pip install '.[notify]'.") from None
    if (service := Apprise.instantiate(_VARIABLE.sub(_value_of, url).strip())) is None:
        raise UsageError(
            f"{name} is none that Apprise knows. Write it like mailtos://user:password@host or ntfys://topic; "
            "`apprise --details` lists all kinds."
        )
    if service.overflow_mode == OverflowMode.UPSTREAM:  # a service may refuse a long digest, and would for good
        service.overflow_mode = OverflowMode.TRUNCATE
    return service


class Receiver:
    """`name` is for people, and `key` for the outbox. One with an `error` takes nothing, so its notices wait."""

    def __init__(self, url: str, number: int) -> None:
        self.name, self.key = f"URL {number} of --notify", ""
        self.error: PuadError | None = None
        try:
            self._service = _service(url, self.name)
        except PuadError as error:
            self.error = error
        else:
            self.name += f" ({self._service.service_name})"
            self.key = hashlib.sha256(self._service.url(privacy=True).encode()).hexdigest()[:12]

    def send(self, notices: Sequence[Notice]) -> bool:
        """As one message, worst first. Says whether it was taken."""
        from apprise import Apprise, NotifyFormat, NotifyType

        first, *more = notices = sorted(notices, key=lambda notice: _RANKS.get(notice.severity, len(_RANKS)))
        assets = listing(dict.fromkeys(notice.asset for notice in notices), 3)
        title = f"{len(notices):,} notices of {assets}" if more else f"{first.asset}: {first.headline}"
        body = "\n\n".join(printable(str(notice)) for notice in notices)
        kind = NotifyType.WARNING if first.severity else NotifyType.INFO
        return bool(Apprise(self._service).notify(body, printable(f"puad: {title}"), kind, NotifyFormat.TEXT))


def receivers_of(urls: Mapping[str, Sequence[str]]) -> dict[str, list[Receiver]]:
    """By asset. Assets with the same URL share its receiver."""
    numbers = {url: number for own in urls.values() for number, url in enumerate(own, 1)}
    receivers = {url: Receiver(url, number) for url, number in numbers.items()}
    return {asset: [receivers[url] for url in dict.fromkeys(own)] for asset, own in urls.items()}


def errors_of(receivers: Mapping[str, Sequence[Receiver]]) -> list[PuadError]:
    """Each once."""
    return list({str(one.error): one.error for own in receivers.values() for one in own if one.error}.values())


def deliver(outboxes: Sequence[Outbox], receivers: Mapping[str, Sequence[Receiver]]) -> None:
    """Sends each receiver one message with all that it lacks."""
    due: dict[Receiver, list[Notice]] = {}
    for notice in (notice for outbox in outboxes for notice in outbox.waiting):
        for receiver in receivers.get(notice.asset, ()):
            if not receiver.error and receiver.key not in notice.delivered_to:
                due.setdefault(receiver, []).append(notice)
    for receiver, notices in due.items():
        if not receiver.send(notices):
            log.warning(
                f"{receiver.name} did not take {counted(len(notices), 'notice')}. `apprise -vv -b test URL` says why."
            )
            continue
        log.info(f"Sent {counted(len(notices), 'notice')} to {receiver.name}.")
        for notice in notices:
            notice.delivered_to.append(receiver.key)
        for outbox in outboxes:
            outbox.save()
    keys = {asset: [receiver.key for receiver in own] for asset, own in receivers.items()}
    for outbox in outboxes:
        outbox.drop_delivered(keys)
