"""The whole of `puad run`. Where nothing is due, it loads nothing that training or scoring needs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from pumacli.commands.options import RunCommand
from pumacli.core.errors import PuadError, explained
from pumacli.core.log import log
from pumacli.core.parallel import workers
from pumacli.io.files.atomic import open_output
from pumacli.report.site_page import site_page
from pumacli.scoring.dead_feed import DeadFeed, complaints
from pumacli.scoring.notices.outbox import Outbox, dead_feed_notices, failure_notice
from pumacli.scoring.notices.receivers import Receiver, deliver, errors_of, receivers_of
from pumacli.scoring.state_file import locked
from pumacli.scoring.status.entries import FAILED, StatusRow
from pumacli.site.answers import Answers
from pumacli.site.assets import PAGE, TROUBLES, Asset, Site
from pumacli.site.due import has_work, needs_update, reports_other_silence
from pumacli.site.progress import AssetProgress
from pumacli.site.scorecards import scorecards, stored_scorecard
from pumacli.site.status import site_status

if TYPE_CHECKING:
    from pumacli.site.runner import AssetOutcome

STANDARD_ERROR = "stderr"  # the key of the receiver that every site has


@dataclass
class RunOutcome:
    """`failures` and `stale` have a line for each asset concerned. `is_idle` says that no feed is known to live."""

    alerts: int = 0
    failures: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)
    is_idle: bool = False


def _watch(dead: list[DeadFeed] | None, debug: bool, asset: Asset) -> "AssetOutcome":
    from pumacli.site.runner import AssetRunner

    return AssetRunner(asset, debug).watch(dead and [feed for feed in dead if feed.asset == asset.name])


def _update(debug: bool, asset: Asset) -> "AssetOutcome":
    from pumacli.site.runner import AssetRunner

    return AssetRunner(asset, debug).update()


class SiteRun:
    """Of the assets with these `names`."""

    def __init__(self, site: Site, names: Sequence[str], options: RunCommand, debug: bool = False) -> None:
        self.site, self.names, self.options, self.debug = site, names, options, debug
        self.assets = [site.assets[name] for name in names if name not in site.refused]
        self.receivers: Mapping[str, Sequence[Receiver]] = {}
        self.unsaved: dict[str, str] = {}
        self.has_new_readings = False
        self.alerts = 0

    def run(self) -> RunOutcome:
        """Alerts go out before the updates, which may take long."""
        with ExitStack() as stack:
            try:
                self.site.folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(locked(self.site.folder / "run"))
            except OSError as error:
                self.unsaved, self.assets = dict.fromkeys(self.names, explained(error)), []
            if due := list(filter(has_work, self.assets)):
                self._load_receivers()  # a wrong URL is better told now than with the first alert
                self._tend(partial(_watch, None), due)
            entries, dead = self._tell()
            working = [asset for asset in self.assets if asset.name not in self.unsaved]
            silent = [asset for asset in working if reports_other_silence(asset, dead)]
            self._tend(partial(_watch, dead), silent)
            self._tend(_update, old := [one for one in working if needs_update(one, is_asked=self.options.update)])
            self._tend(partial(_watch, dead), old)  # for the report and the scorecard to speak of the new model
            if silent or old:
                entries, dead = self._tell()
        failures = [f"{one.asset}: {one.symptom}" for one in entries if one.state == FAILED and one.asset in self.names]
        failures += map(str, errors_of(self.receivers))
        has_max_age = any(asset.options.scoring.max_age for asset in self.assets)
        is_idle = not (self.has_new_readings or self.alerts or self.options.update or has_max_age)
        stale = complaints([feed for feed in dead if feed.asset in self.names], names_assets=True)
        return RunOutcome(self.alerts, failures, stale, is_idle)

    def show_answers(self) -> None:
        """Writes the pages anew, and reads and sends nothing."""
        from pumacli.site.runner import AssetRunner

        try:
            with locked(self.site.folder / "run"):
                entries, dead = site_status(self.site)
                for asset in (one for one in self.assets if one.state.exists()):
                    AssetRunner(asset, self.debug).report([feed for feed in dead if feed.asset == asset.name])
                self._write_page(entries, [*self._outboxes(sends=False), Outbox(self.site.folder / TROUBLES)])
        except (PuadError, OSError) as error:
            log.info(f"The pages show the answer after the next run: {explained(error)}")

    def _load_receivers(self) -> None:
        """Apprise takes longer to load than a run with nothing to do."""
        self.receivers = self.receivers or receivers_of(self.site.urls)

    def _tend(self, work: Callable[[bool, Asset], "AssetOutcome"], assets: Sequence[Asset]) -> None:
        cluster = self.options.cluster
        with workers(cluster.jobs, cluster.scheduler, without=map) if assets[1:] else nullcontext(map) as mapper:
            for asset, tended in zip(assets, mapper(partial(work, self.debug), assets), strict=True):
                for level, message in tended.messages:
                    log.log(level, f"{asset.name}: {message}")
                self.has_new_readings |= tended.has_new_readings
                if tended.failure:
                    self.unsaved[asset.name] = tended.failure

    def _tell(self) -> tuple[list[StatusRow], list[DeadFeed]]:
        """On standard error, to the receivers, and on the site's page.

        Notices wait for an asset that has ever had receivers, since cron may give those that a run by hand lacks.
        """
        outboxes, troubles = list(self._outboxes()), Outbox(self.site.folder / TROUBLES)
        troubles.notified = sorted({*troubles.notified, *(name for name, urls in self.site.urls.items() if urls)})
        for outbox in outboxes:
            for notice in [one for one in outbox.waiting if STANDARD_ERROR not in one.delivered_to]:
                log.warning(str(notice))
                notice.delivered_to.append(STANDARD_ERROR)
                self.alerts += 1
                if notice.asset not in troubles.notified:
                    outbox.waiting.remove(notice)
            outbox.save()
        entries, dead = site_status(self.site, self.unsaved)
        failed = (failure_notice(one.asset, one.kind, one.symptom) for one in entries if one.state == FAILED)
        lasting, names = [*failed, *dead_feed_notices(dead)], set(self.names) & set(troubles.notified)
        troubles.track_troubles({name: [one for one in lasting if one.asset == name] for name in sorted(names)})
        troubles.save()
        outboxes.append(troubles)
        if any(outbox.waiting for outbox in outboxes):
            self._load_receivers()
            deliver(outboxes, self.receivers)
        self._write_page(entries, outboxes)
        return entries, dead

    def _write_page(self, entries: list[StatusRow], outboxes: list[Outbox]) -> None:
        reports = {name: asset.report for name, asset in self.site.assets.items() if asset.report.exists()}
        cards, waiting = scorecards(self.site, stored_scorecard), sum(len(outbox.waiting) for outbox in outboxes)
        with open_output(self.site.folder / PAGE) as file:
            file.write(site_page(self.site.path, entries, cards, reports, waiting))

    def _outboxes(self, sends: bool = True) -> Iterator[Outbox]:
        for name, asset in self.site.assets.items():
            try:
                outbox = Outbox.beside(asset.state)
            except (PuadError, OSError) as error:
                self.unsaved[name] = explained(error)
                continue
            if sends:
                with suppress(PuadError):  # damaged progress is told as a failure, and must hold back no notice
                    outbox.shelve(Answers(asset, AssetProgress.of(asset).newest).is_snoozed)
            for notice in outbox.waiting:
                notice.asset = name  # its folder may have been renamed
            yield outbox
