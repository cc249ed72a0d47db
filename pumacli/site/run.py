"""The whole of `puad run`. Where nothing is due, it loads nothing that training or scoring needs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from pumacli.commands.options import RunCommand
from pumacli.commands.status import stale_among
from pumacli.core.clock.zones import show_time
from pumacli.core.errors import PuadError, explained
from pumacli.core.log import log
from pumacli.core.parallel import workers
from pumacli.io.files.atomic import open_output
from pumacli.report.site_page import site_page
from pumacli.scoring.notices.notifier import dead_feed_notice
from pumacli.scoring.notices.outbox import Notice, Outbox
from pumacli.scoring.notices.receivers import Receiver, deliver, errors_of, receivers_of
from pumacli.scoring.resume.state import locked
from pumacli.scoring.status.entries import FAILED, SILENT, Entry
from pumacli.site.assets import PAGE, TROUBLES, Asset, Site
from pumacli.site.due import has_work, needs_update
from pumacli.site.status import max_ages, site_entries

if TYPE_CHECKING:
    from pumacli.site.tending import Tended

STANDARD_ERROR = "stderr"  # the key of the receiver that every site has


@dataclass
class Outcome:
    """`failures` and `stale` have a line for each asset concerned. `is_idle` says that no feed is known to live."""

    alerts: int = 0
    failures: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)
    is_idle: bool = False


def _watch(debug: bool, asset: Asset) -> "Tended":
    from pumacli.site.tending import Tending

    return Tending(asset, debug).watch()


def _update(debug: bool, asset: Asset) -> "Tended":
    from pumacli.site.tending import Tending

    return Tending(asset, debug).update()


class Run:
    """Of the assets with these `names`."""

    def __init__(self, site: Site, names: Sequence[str], options: RunCommand, debug: bool = False) -> None:
        self.site, self.names, self.options, self.debug = site, names, options, debug
        self.assets = [site.assets[name] for name in names if name not in site.refused]
        self.receivers: Mapping[str, Sequence[Receiver]] = {}
        self.unsaved: dict[str, str] = {}
        self.has_new_readings = False
        self.alerts = 0

    def run(self) -> Outcome:
        """Alerts go out before the updates, which may take long."""
        self.site.folder.mkdir(parents=True, exist_ok=True)
        with locked(self.site.folder / "run"):
            if due := list(filter(has_work, self.assets)):
                self._load_receivers()  # a wrong URL is better told now than with the first alert
                self._tend(_watch, due)
            entries = self._tell()
            if due := [asset for asset in self.assets if needs_update(asset, is_asked=self.options.update)]:
                self._tend(_update, due)
                entries = self._tell()
        own, ages = [entry for entry in entries if entry.asset in self.names], max_ages(self.site)
        failures = [f"{entry.asset}: {entry.symptom}" for entry in own if entry.state == FAILED]
        failures += map(str, errors_of(self.receivers))
        is_idle = not any([self.has_new_readings, self.alerts, self.options.update, *map(ages.get, self.names)])
        return Outcome(self.alerts, failures, stale_among(own, ages), is_idle)

    def _load_receivers(self) -> None:
        """Apprise takes longer to load than a run with nothing to do."""
        self.receivers = self.receivers or receivers_of(self.site.urls)

    def _tend(self, work: Callable[[bool, Asset], "Tended"], assets: Sequence[Asset]) -> None:
        cluster = self.options.cluster
        with workers(cluster.jobs, cluster.scheduler, without=map) if assets[1:] else nullcontext(map) as mapper:
            for asset, tended in zip(assets, mapper(partial(work, self.debug), assets), strict=True):
                for level, message in tended.messages:
                    log.log(level, f"{asset.name}: {message}")
                self.has_new_readings |= tended.has_new_readings
                if tended.failure:
                    self.unsaved[asset.name] = tended.failure

    def _tell(self) -> list[Entry]:
        """On standard error, to the receivers, and on the site's page."""
        outboxes = list(self._outboxes())
        for outbox in outboxes:
            for notice in (one for one in outbox.waiting if STANDARD_ERROR not in one.delivered_to):
                log.warning(str(notice))
                notice.delivered_to.append(STANDARD_ERROR)
                self.alerts += 1
            outbox.save()
        entries = site_entries(self.site, self.unsaved)
        troubles = Outbox(self.site.folder / TROUBLES)
        troubles.track_troubles({name: list(_troubles(name, entries)) for name in self.names})
        if any(outbox.waiting for outbox in (*outboxes, troubles)):
            self._load_receivers()
            deliver([*outboxes, troubles], self.receivers)
        waiting = sum(len(outbox.waiting) for outbox in (*outboxes, troubles))
        reports = {name: asset.report for name, asset in self.site.assets.items() if asset.report.exists()}
        with open_output(self.site.folder / PAGE) as file:
            file.write(site_page(self.site.path, entries, reports, waiting))
        return entries

    def _outboxes(self) -> Iterator[Outbox]:
        for name, asset in self.site.assets.items():
            try:
                outbox = Outbox.beside(asset.state)
            except (PuadError, OSError) as error:
                self.unsaved[name] = explained(error)
                continue
            for notice in outbox.waiting:
                notice.asset = name  # its folder may have been renamed
            yield outbox


def _troubles(asset: str, entries: Sequence[Entry]) -> Iterator[Notice]:
    for entry in (entry for entry in entries if entry.asset == asset):
        if entry.state == FAILED:
            yield Notice(asset, f"failed {entry.kind}", "high", "failed", f"failed: {entry.symptom}")
        elif entry.state == SILENT:
            where, since = f" of {entry.entity}" if entry.entity else "", show_time(entry.last_reading, entry.zone)
            remedy = "name it in forget if it is retired" if entry.entity else "allow for it in max_age"
            complaint = f"dead feed: the newest reading{where} is from {since}. Check it, or {remedy}."
            yield dead_feed_notice(asset, complaint, entry.entity)
