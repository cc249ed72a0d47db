"""What is due for one asset, step by step. A step that fails leaves the others to do what they can."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass

from pumacli.core.errors import PuadError, explained
from pumacli.core.log import Message, Warnings, recorded
from pumacli.core.timeline import NEVER
from pumacli.model.file import load_model
from pumacli.scoring.commit.journal import after_interruptions
from pumacli.scoring.dead_feed import DeadFeed, dead_feeds
from pumacli.scoring.state import State
from pumacli.scoring.state_file import locked
from pumacli.site.assets import Asset
from pumacli.site.exports import Exports
from pumacli.site.history import History
from pumacli.site.learning import take_new_settings, train_first, update_model
from pumacli.site.progress import READING, SCORING, TRAINING, UPDATING, AssetProgress, own_files, settings_of
from pumacli.site.recall import state_of
from pumacli.site.scoring import AssetScoring
from pumacli.training.upkeep.forgotten import trained_span
from pumacli.windows.recipe import Recipe


@dataclass
class AssetOutcome:
    """`failure` is one that could not be saved with the asset's progress."""

    messages: list[Message]
    has_new_readings: bool = False
    failure: str | None = None


def _remove_scratch_files(asset: Asset) -> None:
    """Those of a killed run. Only `puad mark` may be writing here meanwhile."""
    for path in asset.folder.rglob(".*.part"):
        if not path.name.startswith(f".{asset.marks.name}"):
            path.unlink()


class AssetRunner:
    """With `debug`, an unexpected error is raised instead of noted."""

    def __init__(self, asset: Asset, debug: bool) -> None:
        self.asset, self.debug = asset, debug
        self.progress = AssetProgress()
        self.warnings = Warnings()

    def watch(self, dead: list[DeadFeed] | None) -> AssetOutcome:
        """Reads, trains if need be, scores and reports. `dead` are its feeds that are, if the site has found any."""
        asset, history = self.asset, History(self.asset)
        with self._tended() as tended, locked(asset.state), after_interruptions(asset.state):
            _remove_scratch_files(asset)
            state = state_of(asset, progress := self.progress, history)
            exports = Exports(asset, progress, state, history)
            with self._step(READING):
                exports.take_in()
            tended.has_new_readings = bool(exports.read and exports.read.intake.has_news)
            if recipe := history.recipe():
                with self._step(TRAINING):
                    self._train(history, scored_until=progress.newest if progress.newest > NEVER else state.newest)
                with self._step(SCORING):
                    state = self._score(deepcopy(state), exports, recipe, dead)
                if SCORING in progress.failures:
                    state = self._keep_readings(exports, recipe)
            progress.files = exports.files
            progress.copy_from(state)
        return tended

    def report(self, dead: list[DeadFeed]) -> None:
        """From the history as it is. Whatever else is due stays so."""
        asset, history, self.progress = self.asset, History(self.asset), AssetProgress.of(self.asset)
        with recorded(), locked(asset.state), after_interruptions(asset.state):
            state = state_of(asset, self.progress, history)
            if recipe := history.recipe():
                self._score(state, Exports(asset, self.progress, state, history), recipe, dead)

    def update(self) -> AssetOutcome:
        with self._tended() as tended, self._step(UPDATING):
            with self._remarks_kept():
                update_model(self.asset)
            if recipe := History(self.asset).recipe():
                self.progress.learned_until = recipe.window_grid.start_of(self.progress.newest)
        return tended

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
        """Where they cannot be scored, they are still held against the limits."""
        scoring = AssetScoring(self.asset, exports.state, exports.history, recipe, exports.read)
        scoring.watch_limits(None)
        scoring.commit(self.warnings, [])
        return exports.state

    def _explained(self, error: Exception) -> str:
        if self.debug and not isinstance(error, PuadError | OSError):
            raise error
        return explained(error)

    @contextmanager
    def _tended(self) -> Iterator[AssetOutcome]:
        with recorded() as messages, self.warnings.kept():
            tended = AssetOutcome(messages)
            try:
                self.asset.folder.mkdir(exist_ok=True)
                self.progress = AssetProgress.of(self.asset)
                yield tended
                self.progress.own_files = own_files(self.asset)
                self.progress.save(self.asset)
            except Exception as error:
                tended.failure = self._explained(error)

    @contextmanager
    def _step(self, step: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.progress.failures[step] = self._explained(error)
        else:
            self.progress.failures.pop(step, None)
            self.progress.settings |= {name: own for name, own in settings_of(self.asset).items() if name == step}

    @contextmanager
    def _remarks_kept(self) -> Iterator[None]:
        """The warnings of a training stay in the reports until the next."""
        first = len(self.warnings.records)
        yield
        self.progress.remarks = Warnings(self.warnings.records[first:]).texts(of_alerts=False)
        del self.warnings.records[first:]
