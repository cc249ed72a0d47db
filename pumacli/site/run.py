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
from pumacli.scoring.status.rows import FAILED, StatusRow
from pumacli.site.answers import Answers
from pumacli.site.assets import PAGE, TROUBLES, Asset, Site
from pumacli.site.due import has_work, needs_update, own_feeds, reports_other_silence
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

    return AssetRunner(asset, debug).watch(None if dead is None else own_feeds(asset, dead))


def _update(debug: bool, asset: Asset) -> "AssetOutcome":
    from pumacli.site.runner import AssetRunner

    return AssetRunner(asset, debug).update()


class SiteRun:
    """One run of a site's assets with these `names`."""

    def __init__(self, site: Site, names: Sequence[str], options: RunCommand, debug: bool = False) -> None:
        self.site, self.names, self.options, self.debug = site, names, options, debug
        self.assets = [site.assets[name] for name in names if name not in site.refused]
        self.receivers: Mapping[str, Sequence[Receiver]] = {}
        self.unsaved: dict[str, str] = {}
        self.has_new_readings = False
        self.alerts = 0

    def run(self) -> RunOutcome:
        """Does what is due for each asset. Alerts go out before the updates, which may take long."""
        with ExitStack() as stack:
            try:
                self.site.folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(locked(self.site.folder / "run"))
            except OSError as error:
                self.unsaved, self.assets = dict.fromkeys(self.names, explained(error)), []
            if due := list(filter(has_work, self.assets)):
                self._load_receivers()  # a wrong URL is better told now than with the first alert
                self._run_each(partial(_watch, None), due)
            rows, dead = self._publish()
            working = [asset for asset in self.assets if asset.name not in self.unsaved]
            silent = [asset for asset in working if reports_other_silence(asset, dead)]
            self._run_each(partial(_watch, dead), silent)
            old = [asset for asset in working if needs_update(asset, is_asked=self.options.update)]
            self._run_each(_update, old)
            self._run_each(partial(_watch, dead), old)  # for the report and the scorecard to speak of the new model
            if silent or old:
                rows, dead = self._publish()
        failures = [f"{one.asset}: {one.symptom}" for one in rows if one.state == FAILED and one.asset in self.names]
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
                rows, dead = site_status(self.site)
                for asset in (one for one in self.assets if one.state.exists()):
                    AssetRunner(asset, self.debug).report(own_feeds(asset, dead))
                self._write_page(rows, [*self._outboxes(sends=False), Outbox(self.site.folder / TROUBLES)])
        except (PuadError, OSError) as error:
            log.info(f"The pages show the answer after the next run: {explained(error)}")

    def _load_receivers(self) -> None:
        """Loads the receivers once. It is put off, since Apprise takes longer to load than an idle run."""
        self.receivers = self.receivers or receivers_of(self.site.urls)

    def _run_each(self, work: Callable[[bool, Asset], "AssetOutcome"], assets: Sequence[Asset]) -> None:
        """Does the `work` for each of the assets, on workers if there are several, and logs its messages."""
        cluster = self.options.cluster
        with workers(cluster.jobs, cluster.scheduler, without=map) if assets[1:] else nullcontext(map) as mapper:
            for asset, outcome in zip(assets, mapper(partial(work, self.debug), assets), strict=True):
                for level, message in outcome.messages:
                    log.log(level, f"{asset.name}: {message}")
                self.has_new_readings |= outcome.has_new_readings
                if outcome.failure:
                    self.unsaved[asset.name] = outcome.failure

    def _publish(self) -> tuple[list[StatusRow], list[DeadFeed]]:
        """Tells the notices on standard error and to the receivers, writes the site's page, and returns the status.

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
        rows, dead = site_status(self.site, self.unsaved)
        failed = (failure_notice(one.asset, one.kind, one.symptom) for one in rows if one.state == FAILED)
        lasting = [*failed, *dead_feed_notices(dead)]
        names = set(self.names) & set(troubles.notified)
        troubles.track_troubles({name: [one for one in lasting if one.asset == name] for name in sorted(names)})
        troubles.save()
        outboxes.append(troubles)
        if any(outbox.waiting for outbox in outboxes):
            self._load_receivers()
            deliver(outboxes, self.receivers)
        self._write_page(rows, outboxes)
        return rows, dead

    def _write_page(self, rows: list[StatusRow], outboxes: list[Outbox]) -> None:
        reports = {name: asset.report for name, asset in self.site.assets.items() if asset.report.exists()}
        cards, waiting = scorecards(self.site, stored_scorecard), sum(len(outbox.waiting) for outbox in outboxes)
        with open_output(self.site.folder / PAGE) as file:
            file.write(site_page(self.site.path, rows, cards, reports, waiting))

    def _outboxes(self, sends: bool = True) -> Iterator[Outbox]:
        """Yields each asset's outbox. If it `sends`, the snoozed notices are shelved first."""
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
