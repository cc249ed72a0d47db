"""Scores what is new in an asset's history, and writes its alerts, notices and report."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pumacli.core.clock.durations import DAY
from pumacli.core.errors import PuadError, counted
from pumacli.core.log import Warnings, log
from pumacli.core.table import Table, concat
from pumacli.core.timeline import NEVER
from pumacli.io.options import Logs
from pumacli.model.model import Model
from pumacli.report.origin import Origin
from pumacli.report.pages import score_report
from pumacli.scoring.ending import Ending
from pumacli.scoring.feeds.raw import scored_recipe
from pumacli.scoring.feeds.windows import score_windows
from pumacli.scoring.job import Job
from pumacli.scoring.notices.notifier import notices_of
from pumacli.scoring.notices.outbox import Outbox
from pumacli.scoring.outputs import REPORTED, Output, Outputs
from pumacli.scoring.resume.destinations import Destination
from pumacli.scoring.session import Session
from pumacli.site.assets import Asset
from pumacli.site.history import History, is_wanted
from pumacli.site.marks import stored_marks, told_alerts
from pumacli.site.progress import Intake
from pumacli.site.weeks import Weeks
from pumacli.windows.bagging.amend import TableWindows, table_context
from pumacli.windows.features.featuriser import Featuriser
from pumacli.windows.marks import Marks
from pumacli.windows.recipe_format import recipe_of

# A report covers whichever is longer: the time since the last monthly update, or enough bags to show what is usual.
REPORTED_TIME, REPORTED_BAGS = 35 * DAY, 100


class Scoring:
    """`score --state --adopt --report`, with the history as its input. `warnings` go into the report."""

    def __init__(self, asset: Asset, model: Model, intake: Intake, warnings: Warnings) -> None:
        if model.recipe is None:
            raise PuadError(f"{asset.model} has no recipe, so it scores no readings. Remove it, and one is trained.")
        self.asset, self.intake, self.warnings = asset, intake, warnings
        self.outbox = Outbox.beside(asset.state)
        self.scores, self.bands = Weeks(asset.folder / "scores"), Weeks(asset.folder / "bands")
        self.reported_from = max(intake.newest.values()) - max(REPORTED_TIME, REPORTED_BAGS * model.recipe.bag)
        self.collected: dict[str, list[Table]] = {}
        options, left_out = asset.options.scoring, [one for one in model.sensors if not is_wanted(asset, one)]
        logs = Logs(exclude=asset.files("exclude", asset.options.logs.exclude))
        options = replace(options, state=asset.state, adopt=True, logs=logs, without=(*options.without, *left_out))
        alerts = Destination("alert", asset.alerts, append=True)
        self.job = Job(model, options, [alerts], REPORTED, self.collected, {asset.report: self._report})

    def run(self) -> None:
        self.job.run(self._outputs)
        self.outbox.commit()

    def _outputs(self, session: Session) -> Iterator[Output]:
        """What is kept beside the state is written before that moves on, and bears being written again."""
        if is_first := not session.memory.machines:
            for weeks in (self.scores, self.bands):
                weeks.drop_from(max(self.intake.newest.values()))
        session.memory.zone = self.intake.zone
        yield from self._new_rows(session)
        for weeks, name, since in ((self.scores, "instance", NEVER), (self.bands, "readings", self.reported_from)):
            if pieces := self.collected.get(name):
                weeks.add((rows := concat(pieces)).take(rows.instants("start") >= since))
        self.bands.drop_before(self.reported_from)
        news = session.health.news
        if is_first:
            news = [alert for alert in news if alert.id in session.memory.standing_ids]
            if past := session.health.alerts - len(news):
                log.info(f"No notice goes out for its history's {counted(past, 'past alert')}: see its report.")
        self.outbox.add_alerts(notices_of(self.asset.name, news, session.memory))
        session.health.begun = []  # they are told from the outbox, where a kill cannot lose them

    def _new_rows(self, session: Session) -> Iterator[Output]:
        recipe, newest = scored_recipe(session.model), self.intake.newest
        featuriser = Featuriser(recipe, self.intake.zone, bool(recipe.reader.entity), (), session.model.retired)
        yield Outputs(session, featuriser.zone, featuriser.fleet).no_alerts()  # for the header
        machines = session.memory.machines
        scored = {one: machines[one].scored_until if one in machines else NEVER for one in newest}
        opened = {one: int(recipe.window_grid.floor(np.array([time]))[0]) for one, time in newest.items()}
        behind = [scored[one] for one in newest if scored[one] < opened[one] or one in session.options.forget]
        if (table := History(self.asset).read(min([*behind, max(opened.values())]))) is None:
            return
        stored = recipe_of(table)
        assert stored is not None
        if stored.grid_text() != recipe.grid_text() or ("entity" in table) != featuriser.fleet:
            raise PuadError(f"{self.asset.model} is for other windows than the history. Remove it, and one is trained.")
        marks = Marks.read(session.options.logs, table_context(table, self.asset.options.reader))
        yield from score_windows(session, TableWindows(table, stored, newest), featuriser, marks, False, map)

    def _report(self, ending: Ending) -> bytes:
        alerts = told_alerts(self.asset, self.intake.zone, self.collected.get("ended", []))
        kept = {
            "instance": self.scores.read(self.reported_from),
            "readings": self.bands.read(self.reported_from),
            "ended": alerts and alerts.take(alerts.instants("end") > self.reported_from),
        }
        collected = self.collected | {name: [table] if table else [] for name, table in kept.items()}
        marks = {one.id: one.in_words for one in stored_marks(self.asset)}
        command = shlex.join(["puad", "run", str(self.asset.site), self.asset.name])
        origin = Origin.at(self.asset.state, command, ", ".join(self.asset.options.input))
        return score_report(origin, self.warnings, self.job.model, collected, ending, self.asset.name, marks)
