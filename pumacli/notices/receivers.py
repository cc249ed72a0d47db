"""Sends notices through Apprise. A receiver's URL holds secrets, so nothing here shows or stores it."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from importlib.util import find_spec

from pumacli.errors import PuadError, UsageError, counted, listing, printable
from pumacli.log import log
from pumacli.notices.outbox import Notice, Outbox

_VARIABLE = re.compile(r"\$\{(\w+)\}|^\$(\w+)$")  # a password may hold a bare $
_RANKS = {"high": 0, "medium": 1}


def expanded(urls: Sequence[str]) -> list[str]:
    """With the values of their environment variables. It is quick, as it leaves Apprise unloaded."""

    def value_of(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if not os.environ.get(name):
            raise UsageError(
                f"--notify names the variable {name}, which is not set. Under cron, set it in the crontab."
            )
        return os.environ[name]

    if urls and find_spec("apprise") is None:
        raise PuadError("--notify needs Apprise. Install puad with its extra: pip install '.[notify]'.")
    return [_VARIABLE.sub(value_of, url).strip() for url in urls]


class Receiver:
    """`name` is for people, and `key` for the outbox. `number` counts the URLs as they were given."""

    def __init__(self, url: str, number: int) -> None:
        from apprise import Apprise, OverflowMode

        service = Apprise.instantiate(url)
        if service is None:
            raise UsageError(
                f"URL {number} of --notify is none that Apprise knows. Write it like mailtos://user:password@host "
                "or ntfys://topic; `apprise --details` lists all kinds."
            )
        if service.overflow_mode == OverflowMode.UPSTREAM:  # a service may refuse a long digest, and would for good
            service.overflow_mode = OverflowMode.TRUNCATE
        self._apprise = Apprise(service)
        self.name = f"URL {number} of --notify ({service.service_name})"
        self.key = hashlib.sha256(service.url(privacy=True).encode()).hexdigest()[:12]

    def send(self, notices: Sequence[Notice]) -> bool:
        """As one message, worst first. Says whether it was taken."""
        from apprise import NotifyFormat, NotifyType

        first, *more = notices = sorted(notices, key=lambda notice: _RANKS.get(notice.severity, len(_RANKS)))
        assets = listing(dict.fromkeys(notice.asset for notice in notices), 3)
        title = f"{len(notices):,} notices of {assets}" if more else f"{first.asset}: {first.headline}"
        body = "\n\n".join(printable(str(notice)) for notice in notices)
        kind = NotifyType.WARNING if first.severity else NotifyType.INFO
        return bool(self._apprise.notify(body, printable(f"puad: {title}"), kind, NotifyFormat.TEXT))


def receivers_of(urls: Mapping[str, Sequence[str]]) -> dict[str, list[Receiver]]:
    """By asset, from their `expanded` URLs. Assets with the same URL share its receiver."""
    numbers = {url: number for own in urls.values() for number, url in enumerate(own, 1)}
    receivers = {url: Receiver(url, number) for url, number in numbers.items()}
    return {asset: [receivers[url] for url in dict.fromkeys(own)] for asset, own in urls.items()}


def deliver(outboxes: Sequence[Outbox], receivers: Mapping[str, Sequence[Receiver]]) -> bool:
    """Sends each receiver one message with all that it lacks. Says whether nothing is left waiting."""
    due: dict[Receiver, list[Notice]] = {}
    for notice in (notice for outbox in outboxes for notice in outbox.waiting):
        for receiver in receivers.get(notice.asset, ()):
            if receiver.key not in notice.delivered_to:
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
    return not any(outbox.waiting for outbox in outboxes)
