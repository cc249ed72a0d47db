"""Sends notices through Apprise. A receiver's URL holds secrets, so nothing here shows or stores it."""

import copy
import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from pumacli.core.errors import PuadError, UsageError, counted, listing, printable
from pumacli.core.log import log
from pumacli.scoring.notices.outbox import Notice, Outbox

_WHOLE_VARIABLE, _VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}"), re.compile(r"\$\{(\w+)\}")
_BETWEEN_URLS = re.compile(r"[\s,]+(?=\w+://)")
_RANKS = {"high": 0, "medium": 1}
OLDEST_APPRISE = 1, 12  # earlier ones do not verify a mail server's certificate
TARGET_LISTS = ("targets", "topics", "channels")  # what Apprise's services call their addresses
TITLE_ROOM = 120  # some services put the title into the body


def _value_of(name: str) -> str:
    if not os.environ.get(name, "").strip():
        raise UsageError(f"--notify needs the variable {name}, which is not set. For cron, set it in the crontab.")
    return os.environ[name]


def _filled_in(variable: re.Match[str]) -> str:
    """Returns a variable's value, quoted in a name, a password or a parameter, so that it cannot end that part."""
    before, after = variable.string[: variable.start()].partition("://")[2], variable.string[variable.end() :]
    if "?" in before or "@" in after.partition("/")[0].partition("?")[0]:
        return quote(_value_of(variable[1]), safe="" if before else ":")
    return _value_of(variable[1])


def _urls_in(written: str) -> list[str]:
    if variable := _WHOLE_VARIABLE.fullmatch(written.strip()):
        return _BETWEEN_URLS.split(_value_of(variable[1] or variable[2]).strip())
    return [_VARIABLE.sub(_filled_in, url) for url in _BETWEEN_URLS.split(written.strip())]


def _service(url: str, name: str) -> Any:
    remedy = "Install puad with its extra: pip install '.[notify]'."
    try:
        import apprise
    except ImportError:
        raise PuadError(f"--notify needs Apprise. {remedy}") from None
    if tuple(map(int, apprise.__version__.split(".")[:2])) < OLDEST_APPRISE:
        raise PuadError(f"Apprise {apprise.__version__} does not verify mail servers' certificates. {remedy}")
    if (service := apprise.Apprise.instantiate(url)) is None:
        raise UsageError(
            f"{name} is none that Apprise knows. Write it like mailtos://user:password@host or ntfys://topic; "
            "`apprise --details` lists all kinds."
        )
    return service


class Receiver:
    """One address or topic. `name` is for people. One with an `error` takes nothing, so its notices wait.

    The outbox knows it by the first of its `keys`. The second is that of outboxes of format 3.
    """

    def __init__(
        self, name: str, service: Any = None, keys: Sequence[str] = (), error: PuadError | None = None
    ) -> None:
        self.name, self.service, self.keys, self.error = name, service, keys, error

    def has(self, notice: Notice) -> bool:
        return any(key in notice.delivered_to for key in self.keys)

    def digests(self, notices: Sequence[Notice]) -> Iterator[list[Notice]]:
        """Yields the notices worst first, in lists of as many as the service takes in one message."""
        room = 0 if self.service.body_max_line_count else self.service.body_maxlen - TITLE_ROOM
        digest: list[Notice] = []
        for notice in sorted(notices, key=lambda notice: _RANKS.get(notice.severity, len(_RANKS))):
            if digest and len(_body([*digest, notice])) > room:
                yield digest
                digest = []
            digest.append(notice)
        yield digest

    def send(self, digest: Sequence[Notice]) -> bool:
        """Sends the notices as one message, and returns whether it was taken."""
        from apprise import Apprise, NotifyFormat, NotifyType

        first, assets = digest[0], listing(dict.fromkeys(notice.asset for notice in digest), 3)
        title = f"{len(digest):,} notices of {assets}" if digest[1:] else f"{first.asset}: {first.headline}"
        kind = NotifyType.WARNING if first.severity else NotifyType.INFO
        return bool(Apprise(self.service).notify(_body(digest), printable(f"puad: {title}"), kind, NotifyFormat.TEXT))


def _body(digest: Sequence[Notice]) -> str:
    return "\n\n".join(printable(str(notice)) for notice in digest)


def _receivers_at(url: str, name: str) -> Iterator[Receiver]:
    """Yields a receiver for each of a URL's addresses, since Apprise says only whether all took a message."""
    service = _service(url, name)
    masked = service.url(privacy=True).replace("overflow=upstream", "overflow=truncate")
    old_key = hashlib.sha256(masked.encode()).hexdigest()[:12]
    service.overflow_mode = type(service.overflow_mode)("split")  # for a single notice that is too long
    # Slow to work out, so that the password in a URL cannot be guessed from its key.
    key = hashlib.pbkdf2_hmac("sha256", url.encode(errors="replace"), b"puad", 50_000).hex()[:12]
    attribute = next((one for one in TARGET_LISTS if isinstance(vars(service).get(one), list)), "")
    targets = vars(service).get(attribute, [])
    if len(targets) < 2:
        yield Receiver(f"{name} ({service.service_name})", service, [key, old_key])
        return
    for number, target in enumerate(targets, 1):
        own = copy.copy(service)
        setattr(own, attribute, [target])
        yield Receiver(f"address {number} of {name} ({service.service_name})", own, [f"{key}.{number}", old_key])


def receivers_of(written: Mapping[str, Sequence[str]]) -> dict[str, list[Receiver]]:
    """Returns each asset's receivers. Assets with the same URL share them."""
    by_url: dict[str, list[Receiver]] = {}

    def receivers_in(text: str) -> list[Receiver]:
        try:
            urls = _urls_in(text)
        except PuadError as error:
            return [Receiver("--notify", error=error)]
        for url in (one for one in urls if one not in by_url):
            name = f"URL {len(by_url) + 1} of --notify"
            try:
                by_url[url] = list(_receivers_at(url, name))
            except PuadError as error:
                by_url[url] = [Receiver(name, error=error)]
        return [receiver for url in urls for receiver in by_url[url]]

    by_asset = {}
    for asset, texts in written.items():
        by_asset[asset] = list(dict.fromkeys(receiver for text in texts for receiver in receivers_in(text)))
    return by_asset


def errors_of(receivers: Mapping[str, Sequence[Receiver]]) -> list[PuadError]:
    """Returns the receivers' errors, each once."""
    return list({str(one.error): one.error for own in receivers.values() for one in own if one.error}.values())


def deliver(outboxes: Sequence[Outbox], receivers: Mapping[str, Sequence[Receiver]]) -> None:
    """Sends each receiver all that it lacks. A notice waits until its asset has receivers, and all have taken it."""
    due: dict[Receiver, list[Notice]] = {}
    for outbox in outboxes:
        for notice in outbox.waiting:
            for receiver in receivers.get(notice.asset, ()):
                if not receiver.error and not receiver.has(notice):
                    due.setdefault(receiver, []).append(notice)
    for receiver, notices in due.items():
        for digest in receiver.digests(notices):
            if not receiver.send(digest):
                untaken = counted(sum(not receiver.has(notice) for notice in notices), "notice")
                log.warning(f"{receiver.name} did not take {untaken}. `apprise -vv -b test URL` says why.")
                break
            log.info(f"Sent {counted(len(digest), 'notice')} to {receiver.name}.")
            for notice in digest:
                notice.delivered_to.append(receiver.keys[0])
            for outbox in outboxes:
                outbox.save()

    def has_arrived(notice: Notice) -> bool:
        own = receivers.get(notice.asset, ())
        return bool(own) and all(receiver.has(notice) for receiver in own)

    for outbox in outboxes:
        outbox.waiting = [notice for notice in outbox.waiting if not has_arrived(notice)]
        outbox.save()
