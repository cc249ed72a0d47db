"""What is due for one asset, step by step. A step that fails leaves the others to do what they can."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass

from pumacli.alerts.alert import LIMIT
from pumacli.alerts.told import ToldAlert
from pumacli.core.errors import PuadError, explained
from pumacli.core.log import Message, Warnings, recorded
from pumacli.core.timeline import NEVER
from pumacli.model.file import load_model
from pumacli.scoring.commit.journal import after_interruptions
from pumacli.scoring.dead_feed import DeadFeed, dead_feeds
from pumacli.scoring.state import State
from pumacli.scoring.state_file import load_state, locked
from pumacli.site.assets import Asset
from pumacli.site.exports import Exports
from pumacli.site.history import History
from pumacli.site.learning import take_new_settings, train_first, update_model
from pumacli.site.marks import told_alerts
from pumacli.site.progress import READING, SCORING, TRAINING, UPDATING, AssetProgress, own_files, settings_of
from pumacli.site.scoring import AssetScoring
from pumacli.training.upkeep.coverage import trained_span
from pumacli.windows.recent import RecentReadings
from pumacli.windows.recipe import Recipe

_RULE = re.compile(r"limit (.*) crossed")


def _restored_state(asset: Asset, progress: AssetProgress, history: History) -> State:
    """Returns the asset's state, with what its other files know beyond it. They stand in for a removed state."""
    state = load_state(asset.state)
    table = None if asset.state.exists() else history.read()
    if table and (recipe := history.recipe()):
        state.zone, state.bag, progress.files = table.zone, recipe.bag, {}
        for entity, rows in table.machines():
            machine = state.machine(entity)
            start, end = (int(table.instants(name)[rows[-1]]) for name in ("start", "end"))
            machine.recent, machine.told = RecentReadings(start, since=end), progress.open_alerts.get(entity, [])
            machine.deliveries = progress.deliveries.get(entity, machine.deliveries)
        state.first_newest = progress.first_newest if progress.first_newest > NEVER else state.newest
    for entity, recent in progress.for_the_state.items():
        if state.machine(entity).deliveries.last_at == NEVER:  # or else a killed run has handed them over
            state.machines[entity].recent = recent
    known = {(entity, one.id): one for entity, own in state.machines.items() for one in own.told}
    for entity, listed in _listed_alerts(asset):
        if record := known.get((entity, listed.id)):
            record.has_row = True
        else:
            state.machine(entity).told.append(listed)
    return state


def _listed_alerts(asset: Asset) -> Iterator[tuple[str, ToldAlert]]:
    """Yields each alert in the asset's file, with its machine."""
    # A state forgets those of long ago, but readings may come as late as they like.
    alerts = told_alerts(asset, None)
    if not alerts:
        return
    for entity, rows in alerts.machines():
        columns = (alerts[name][rows] for name in ("id", "kind", "sensors", "reason"))
        spans = (alerts.instants(name)[rows].tolist() for name in ("start", "end"))
        for alert_id, kind, sensors, reason, start, end in zip(*columns, *spans, strict=True):
            named = [one.rsplit(" ", 2)[0] for one in sensors.split("; ") if one]
            yield entity, ToldAlert(alert_id, kind, _RULE.findall(reason) if kind == LIMIT else named, start, end, True)


@dataclass
class AssetOutcome:
    """What came of an asset's work. `failure` is one that could not be saved with its progress."""

    messages: list[Message]
    has_new_readings: bool = False
    failure: str | None = None


def _remove_scratch_files(asset: Asset) -> None:
    """Removes the scratch files of a killed run. Only `puad mark` may be writing here meanwhile."""
    for path in asset.folder.rglob(".*.part"):
        if not path.name.startswith(f".{asset.marks.name}"):
            path.unlink()


class AssetRunner:
    """Does one asset's work. With `debug`, an unexpected error is raised instead of noted."""

    def __init__(self, asset: Asset, debug: bool) -> None:
        self.asset, self.debug = asset, debug
        self.progress = AssetProgress()
        self.warnings = Warnings()

    def watch(self, dead: list[DeadFeed] | None) -> AssetOutcome:
        """Reads, trains if need be, scores and reports. `dead` has its dead feeds, if the site has looked."""
        asset, history = self.asset, History(self.asset)
        with self._with_progress() as outcome, locked(asset.state), after_interruptions(asset.state):
            _remove_scratch_files(asset)
            progress = self.progress
            state = _restored_state(asset, progress, history)
            exports = Exports(asset, progress, state, history)
            with self._step(READING):
                exports.take_in()
            outcome.has_new_readings = bool(exports.read and exports.read.intake.has_news)
            if recipe := history.recipe():
                with self._step(TRAINING):
                    self._train(history, scored_until=progress.newest if progress.newest > NEVER else state.newest)
                with self._step(SCORING):
                    state = self._score(deepcopy(state), exports, recipe, dead)
                if SCORING in progress.failures:
                    state = self._keep_readings(exports, recipe)
            progress.files = exports.files
            progress.copy_from(state)
        return outcome

    def report(self, dead: list[DeadFeed]) -> None:
        """Writes the report from the history as it is. Whatever else is due stays so."""
        asset, history, self.progress = self.asset, History(self.asset), AssetProgress.of(self.asset)
        with recorded(), locked(asset.state), after_interruptions(asset.state):
            state = _restored_state(asset, self.progress, history)
            if recipe := history.recipe():
                self._score(state, Exports(asset, self.progress, state, history), recipe, dead)

    def update(self) -> AssetOutcome:
        with self._with_progress() as outcome, self._step(UPDATING):
            with self._remarks_kept():
                update_model(self.asset)
            if recipe := History(self.asset).recipe():
                self.progress.learned_until = recipe.window_grid.start_of(self.progress.newest)
        return outcome

    def _train(self, history: History, scored_until: int) -> None:
        if not self.asset.model.exists():
            with self._remarks_kept():
                train_first(self.asset, history)
        elif self.progress.has_changed(self.asset, TRAINING):
            with self._remarks_kept():
                take_new_settings(self.asset, history, scored_until)

    def _score(self, state: State, exports: Exports, recipe: Recipe, dead: list[DeadFeed] | None) -> State:
        asset, progress = self.asset, self.progress
        scoring = AssetScoring(asset, state, exports.history, recipe, exports.read)
        model = load_model(asset.model) if asset.model.exists() else None
        scoring.read_exclusions()
        scoring.watch_limits(model)
        if model:
            scoring.score(model)
            if model.training.period:
                last_window = trained_span(model, state.zone)[1] - recipe.window
                progress.learned_until = max(progress.learned_until, last_window)
        if dead is None:
            dead = dead_feeds({asset.name: state}, {asset.name: asset.options.scoring.duration("max_age")})
        failures = [text for step, text in progress.failures.items() if step != SCORING]
        self.warnings.errors = [*failures, *(f"At the last training: {remark}" for remark in progress.remarks)]
        scoring.commit(self.warnings, dead)
        progress.silent = [feed.entity for feed in dead]
        return state

    def _keep_readings(self, exports: Exports, recipe: Recipe) -> State:
        """Commits readings that could not be scored, after holding them against the limits."""
        scoring = AssetScoring(self.asset, exports.state, exports.history, recipe, exports.read)
        scoring.watch_limits(None)
        scoring.commit(self.warnings, [])
        return exports.state

    def _explained(self, error: Exception) -> str:
        if self.debug and not isinstance(error, PuadError | OSError):
            raise error
        return explained(error)

    @contextmanager
    def _with_progress(self) -> Iterator[AssetOutcome]:
        """Loads the progress, and saves it afterwards. Messages and any failure go into the outcome."""
        with recorded() as messages, self.warnings.kept():
            outcome = AssetOutcome(messages)
            try:
                self.asset.folder.mkdir(exist_ok=True)
                self.progress = AssetProgress.of(self.asset)
                yield outcome
                self.progress.own_files = own_files(self.asset)
                self.progress.save(self.asset)
            except Exception as error:
                outcome.failure = self._explained(error)

    @contextmanager
    def _step(self, step: str) -> Iterator[None]:
        """Notes in the progress why the step has failed, or with which settings it has succeeded."""
        try:
            yield
        except Exception as error:
            self.progress.failures[step] = self._explained(error)
        else:
            self.progress.failures.pop(step, None)
            if step != UPDATING:  # which has no settings of its own
                self.progress.settings[step] = settings_of(self.asset)[step]

    @contextmanager
    def _remarks_kept(self) -> Iterator[None]:
        """Moves a training's warnings into the progress, so that reports show them until the next."""
        first = len(self.warnings.records)
        yield
        self.progress.remarks = Warnings(self.warnings.records[first:]).texts(of_alerts=False)
        del self.warnings.records[first:]
