"""Scores what is new or changed in an asset's history, and commits that with its alerts, notices and report."""

import shlex
from collections import defaultdict
from dataclasses import replace

import msgspec
import numpy as np

from pumacli.alerts.alert import LIMIT, Alert
from pumacli.alerts.described import Describer
from pumacli.alerts.limits import LimitWatch
from pumacli.core.clock.durations import DAY
from pumacli.core.clock.intervals import OPEN_END, Intervals
from pumacli.core.errors import PuadError, counted
from pumacli.core.log import Warnings, log
from pumacli.core.table import Table, concat, texts
from pumacli.core.timeline import NEVER
from pumacli.evaluation.alerts import as_scored
from pumacli.expected.sensors.limits import limits_of, rule_fits
from pumacli.io.formats.writers import table_output
from pumacli.io.options import Logs
from pumacli.ledger.ledger import Ledger
from pumacli.model.model import Model
from pumacli.report.origin import Origin
from pumacli.report.pages import SiteContext, score_report
from pumacli.scoring.announcer import REPORTED, Announcer
from pumacli.scoring.commit.destinations import Destination
from pumacli.scoring.commit.journal import Commit
from pumacli.scoring.dead_feed import DeadFeed, complaints
from pumacli.scoring.feeds.raw import scored_recipe
from pumacli.scoring.feeds.windows import WindowFeed
from pumacli.scoring.final_status import FinalStatus
from pumacli.scoring.notices.outbox import Outbox, alert_notice
from pumacli.scoring.session import Session, with_overrides
from pumacli.scoring.state import State
from pumacli.scoring.state_file import check_adoption, packed
from pumacli.scoring.status.rows import status_rows, worst_first
from pumacli.site.answers import Answers
from pumacli.site.assets import PAGE, Asset
from pumacli.site.exports import ReadExports
from pumacli.site.history import History, is_wanted
from pumacli.site.ledger import AssetLedger, counted_from, with_open_alerts
from pumacli.site.marks import stored_marks, told_alerts
from pumacli.site.weeks import Weeks
from pumacli.windows.bagging.amend import table_context
from pumacli.windows.crossings import Crossings
from pumacli.windows.features.featuriser import Featuriser
from pumacli.windows.marks import Marks
from pumacli.windows.recipe import Recipe

# A report covers whichever is longer: the time since the last monthly update, or enough bags to show what is usual.
REPORTED_TIME, REPORTED_BAGS = 35 * DAY, 100
QUOTES = "quotes.parquet"


class AssetScoring:
    """Moves the `state` on by what was `read` into the `history`. Without `score`, only the limits are watched."""

    def __init__(self, asset: Asset, state: State, history: History, recipe: Recipe, read: ReadExports | None) -> None:
        self.asset, self.state, self.history, self.recipe, self.read = asset, state, history, recipe, read
        self.changed_from = read.intake.changed_from if read else {}
        self.is_fleet, self.marks = bool(recipe.reader.entity), Marks(None, None, None)
        self.announcer, self.describer = Announcer(state), Describer(None, state.zone, state.told_as)
        self.scores, self.bands = Weeks(asset.scores), Weeks(asset.folder / "bands")
        self.reported_from = state.newest - max(REPORTED_TIME, REPORTED_BAGS * recipe.bag)
        self.collected: dict[str, list[Table]] = defaultdict(list)
        self.was_scored = any(machine.scored_until > NEVER for machine in state.machines.values())
        self.session: Session | None = None

    def read_exclusions(self) -> None:
        if (patterns := self.asset.options.logs.exclude) and (latest := self.history.read(self.reported_from)):
            logs = Logs(exclude=self.asset.files("exclude", patterns))
            self.marks = Marks.read(logs, table_context(latest, self.asset.options.reader))

    def watch_limits(self, model: Model | None) -> None:
        """Holds the new windows against the limits of the options, and those of a model made by hand."""
        # A rule waits for its sensors, which may be another logger's.
        sensors, off = self.recipe.sensors, self.asset.options.windowing.off
        rules = [*self.asset.options.training.limit, *(model.training.options.limit if model else ())]
        limits = limits_of([rule for rule in rules if rule_fits(rule, sensors)], sensors)
        recipe = replace(self.recipe, off=off if off and rule_fits(off, sensors, "--off") else None)
        watch = LimitWatch(limits, recipe, model.signs_of_running if model else None)
        crossings = self.read.intake.crossings if self.read else Crossings((), None)
        machines = self.state.reporting
        since = self.changed_from if self.asset.state.exists() else dict.fromkeys(machines, NEVER)
        is_needed = (limits or watch.stops) and since
        windows = self.history.windows(recipe, min(since.values())) if is_needed else {}
        for entity, machine in machines.items():
            own = windows.get(entity)
            pieces = [own.take(own.start >= since.get(entity, OPEN_END))] if own else []
            watch.watch_readings(entity, machine.watched, pieces, self.marks, crossings)

    def score(self, model: Model) -> None:
        recipe = scored_recipe(model) if model.recipe else None
        if not recipe or recipe.grid_text() != self.recipe.grid_text() or bool(recipe.reader.entity) != self.is_fleet:
            raise PuadError(f"{self.asset.model} is for other windows than the history. Remove it, and one is trained.")
        options = self.asset.options.scoring
        left_out = [one for one in model.sensors if not is_wanted(self.asset, one)]
        options = replace(options, state=self.asset.state, without=(*options.without, *left_out))
        check_adoption(self.asset.state, self.state, model, adopt=True)
        session = self.session = Session(with_overrides(model, options), options, [*REPORTED, "alert"], self.state)
        session.announcer, self.describer = self.announcer, session.describer
        self.announcer.absent = self.read.intake.absent if self.read else ()
        featuriser = Featuriser(recipe, self.state.zone, self.is_fleet, (), session.model.retired)
        feed = WindowFeed(session, featuriser, self.marks, repeats_rows=True)
        self._recall_windows(recipe, lookback=feed.history * recipe.window)
        for level, rows in feed.outputs(map):
            self.collected[level].append(rows)
        self._keep_scores()
        session.summary.alerts = len(self.announcer.news)
        if self.changed_from or session.summary.scored:
            session.summary.summarise(self.state)

    def _recall_windows(self, recipe: Recipe, lookback: int) -> None:
        """Gives each machine its unscored and its changed windows from the history, with their past."""
        since, named = {}, {*self.changed_from, *self.asset.options.scoring.forget}
        for entity, machine in self.state.reporting.items():
            first = int(machine.changed.min(initial=machine.scored_until))
            if entity in named or first < recipe.window_grid.start_of(machine.recent.newest):
                since[entity] = first - lookback if first < machine.first_checkpoint else first
        windows = self.history.windows(recipe, min(since.values(), default=self.state.newest))
        for entity in since.keys() & windows.keys():
            machine, own = self.state.machines[entity], windows[entity]
            kept = machine.windows.take(machine.windows.start < since[entity])
            machine.windows = kept.followed_by(own.take(own.start >= since[entity]))

    def _keep_scores(self) -> None:
        """Puts the new scores and bands in the place of those that they make outdated."""
        # A gap has a row too, so the new rows cover all time that was scored again.
        if not any(self.collected["instance"]):
            return
        scores = concat(self.collected["instance"])
        entities = scores.columns.get("entity", texts("", len(scores)))
        machines = np.unique(entities)
        unscored = np.array([self.state.machines[entity].scored_until for entity in machines])
        outdated = Intervals.joined(
            Intervals(scores.instants("start"), scores.instants("end"), entities),
            Intervals(unscored, np.full(len(machines), OPEN_END), machines),
        )
        bands = concat(self.collected["readings"])
        self.scores.put(scores, outdated)
        plotted_from = min(self.reported_from, counted_from(self.state))  # a missed fault has its plot too
        self.bands.put(bands.take(bands.instants("start") >= plotted_from), outdated)
        self.bands.drop_before(plotted_from)

    def _write_report(self, commit: Commit, warnings: Warnings, dead: list[DeadFeed]) -> None:
        """Writes the scorecard and, if there is a model, the report."""
        asset, state, model = self.asset, self.state, self.session.model if self.session else None
        alerts = told_alerts(asset, state.zone, self.collected["ended"] or self.collected["alert"])
        told = with_open_alerts(alerts, state, self.describer, self.is_fleet)
        asset_ledger = AssetLedger.of(asset, state, self.history, self.scores, told)
        with commit.replacements.open(asset.scorecard) as file:
            file.write(msgspec.json.encode(asset_ledger.scorecard(asset.name, model)))
        if model is None:
            return
        if alerts:
            if asset_ledger.scores:
                alerts = as_scored(alerts, asset_ledger.scores).select(*alerts.columns)
            alerts = alerts.take(alerts.instants("end") > self.reported_from)
        kept = {
            "instance": self.scores.read(self.reported_from),
            "readings": self.bands.read(self.reported_from),
            "ended": alerts,
            "quotes": alerts and self._kept_quotes(alerts, commit),
        }
        answered = map(Answers(asset, state.newest).with_answer, status_rows({asset.name: state}, dead))
        complaint = " ".join(complaints(dead, names_assets=False)) or None
        final = FinalStatus(complaint).with_state(worst_first(list(answered)), state, self.describer)
        final.outputs["readings"][:0] = self._bands_of_earlier_faults(asset_ledger.ledger)
        command = shlex.join(["puad", "run", str(asset.site), asset.name])
        origin = Origin(command, ", ".join(asset.options.input), f"{state.data_id} {asset.name}")
        answers = {one.id: one for one in stored_marks(asset) if one.id}
        site = SiteContext(asset.name, f"../{PAGE}", answers, asset_ledger.ledger, asset_ledger.scores)
        collected = {name: [table] for name, table in kept.items() if table}
        with commit.replacements.open(asset.report) as file:
            file.write(score_report(origin, warnings, model, collected, final, site))

    def _kept_quotes(self, alerts: Table, commit: Commit) -> Table | None:
        """Returns the quotes of these ended alerts, and keeps them in a file for the reports to come."""
        path = self.asset.folder / QUOTES
        stored = [self.bands.read_file(path)] if path.exists() else []
        pieces = [*stored, *self.collected["quotes"]]
        if not pieces:
            return None
        quotes = concat(pieces)
        quotes = quotes.take(np.isin(quotes["id"], alerts["id"]))
        if self.collected["quotes"]:
            with table_output(path, opened_by=commit.replacements.open) as writer:
                writer.write(quotes)
        return quotes

    def _bands_of_earlier_faults(self, ledger: Ledger) -> list[Table]:
        """Returns the bands from a day before the first fault, if the report begins later."""
        first = int(ledger.faults.spans.start.min(initial=OPEN_END)) - DAY
        bands = self.bands.read(first) if first < self.reported_from else None
        return [bands] if bands else []

    def _worth_a_notice(self) -> list[Alert]:
        """Returns the new alerts that get a notice.

        Where a whole history is scored, what has ended in it is no news. A limit is, unless that was long ago.
        """
        news, standing = self.announcer.news, self.state.standing_ids
        if not self.was_scored:
            limits_from = self.state.first_newest - self.asset.options.schedule.first_wait
            # With scores but no state, that was removed, and only the latest delivery is new.
            others_from = min(self.changed_from.values(), default=OPEN_END) if self.scores.folder.exists() else OPEN_END
            news = [
                one
                for one in news
                if one.id in standing or one.end > (limits_from if one.kind == LIMIT else others_from)
            ]
        if past := len(self.announcer.news) - len(news):
            log.info(
                f"No notice goes out for its history's {counted(past, 'past alert')}: see {self.asset.alerts.name}."
            )
        return news

    def commit(self, warnings: Warnings, dead: list[DeadFeed]) -> None:
        state, asset = self.state, self.asset
        if self.session is None:
            for entity in state.machines:
                self.announcer.settle(entity, is_scored=False)
            outputs = self.announcer.rows(self.describer, self.is_fleet, self.recipe.window, ["alert"])
            self.collected["alert"] = [rows for _, rows in outputs]
        news = self._worth_a_notice()
        for entity in state.machines.keys() & asset.options.scoring.forget:
            state.retire(entity)
        with Commit(asset.state) as commit:
            with Destination("alert", asset.alerts, append=True).writing(commit) as write:
                for rows in (self.describer.rows([], self.is_fleet), *self.collected["alert"]):
                    write(rows)
            url = asset.report_url if self.session else None
            Outbox.beside(asset.state).add([alert_notice(asset.name, one, self.describer, url) for one in news], commit)
            for weeks in (self.history, self.scores, self.bands):
                weeks.write(commit)
            if self.session or not asset.model.exists():
                self._write_report(commit, warnings, dead)
            commit.finish(packed(state))
