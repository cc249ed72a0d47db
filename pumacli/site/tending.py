"""What is due for one asset, step by step. A step that fails leaves the others to do what they can."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pumacli.core.errors import PuadError, explained
from pumacli.core.log import Message, Warnings, captured
from pumacli.model.file import load_model
from pumacli.site.assets import Asset
from pumacli.site.exports import take_in_exports
from pumacli.site.learning import take_new_settings, train_first, update_model
from pumacli.site.progress import READING, SCORING, TRAINING, UPDATING, Progress, own_files, settings_of
from pumacli.site.scoring import Scoring
from pumacli.training.upkeep.forgotten import trained_span


@dataclass
class Tended:
    """`failure` is one that could not be saved with the asset's progress."""

    messages: list[Message]
    has_new_readings: bool = False
    failure: str | None = None


def _remove_scratch_files(asset: Asset) -> None:
    """Those of a killed run. Only `puad mark` may be writing here meanwhile."""
    for path in asset.folder.rglob(".*.part"):
        if not path.name.startswith(f".{asset.marks.name}"):
            path.unlink()


class Tending:
    """With `debug`, an unexpected error is raised instead of noted."""

    def __init__(self, asset: Asset, debug: bool) -> None:
        self.asset, self.debug = asset, debug
        self.progress = Progress()
        self.warnings = Warnings()

    def watch(self) -> Tended:
        """Reads, trains if need be, scores and reports."""
        with self._tended() as tended:
            before = self.progress.intake.newest
            with self._step(READING):
                take_in_exports(self.asset, self.progress)
            tended.has_new_readings = self.progress.intake.newest != before
            if self.progress.intake.newest:
                with self._step(TRAINING):
                    self._train(scored_until=max((before or self.progress.intake.newest).values()))
                with self._step(SCORING):
                    self._score()
        return tended

    def update(self) -> Tended:
        with self._tended() as tended, self._step(UPDATING):
            with self._remarks_kept():
                update_model(self.asset)
            self.progress.learned_until = max(self.progress.intake.newest.values())
        return tended

    def _train(self, scored_until: int) -> None:
        if not self.asset.model.exists():
            with self._remarks_kept():
                train_first(self.asset)
        elif self.progress.has_changed(self.asset, TRAINING):
            with self._remarks_kept():
                take_new_settings(self.asset, scored_until)

    def _score(self) -> None:
        if not self.asset.model.exists():
            return
        model, progress = load_model(self.asset.model), self.progress
        if model.training.period:
            progress.learned_until = max(progress.learned_until, trained_span(model, progress.intake.zone)[1])
        failures = [text for step, text in progress.failures.items() if step != SCORING]
        self.warnings.errors = [*failures, *(f"At the last training: {remark}" for remark in progress.remarks)]
        Scoring(self.asset, model, progress.intake, self.warnings).run()

    @contextmanager
    def _tended(self) -> Iterator[Tended]:
        """The progress is saved last, so after a kill all is done again."""
        with captured() as messages, self.warnings.kept():
            tended = Tended(messages)
            try:
                self.asset.folder.mkdir(exist_ok=True)
                _remove_scratch_files(self.asset)
                self.progress = Progress.of(self.asset)
                yield tended
                self.progress.own_files = own_files(self.asset)
                self.progress.save(self.asset)
            except (PuadError, OSError) as error:
                tended.failure = explained(error)

    @contextmanager
    def _step(self, step: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self.debug and not isinstance(error, PuadError | OSError):
                raise
            self.progress.failures[step] = explained(error)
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
