"""Raw readings as the input of `score`, led into a session."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from functools import partial

import numpy as np

from pumacli.core.clock.intervals import OPEN_END, overlaps
from pumacli.core.clock.zones import zone_name
from pumacli.core.errors import PuadError, closest, listing
from pumacli.core.log import log, only_new_warnings
from pumacli.core.parallel import Mapper, on_threads
from pumacli.core.timeline import NEVER
from pumacli.io.columns.numbers import GIVEN_MARKS
from pumacli.io.files.sources import Source
from pumacli.io.formats.csv import LastLine
from pumacli.io.options import ReadOptions
from pumacli.io.readings.chunks import MARK, Chunk
from pumacli.io.readings.stream import Readings
from pumacli.io.readings.unmatched import warn_of_unmatched
from pumacli.io.vocabulary import fold
from pumacli.model.model import Model
from pumacli.scoring.announcer import Output
from pumacli.scoring.feeds.windows import WindowFeed
from pumacli.scoring.intake import Intake
from pumacli.scoring.session import Session
from pumacli.scoring.state import Machine
from pumacli.scoring.step import Step
from pumacli.windows.bagging.job import report_cells
from pumacli.windows.crossings import Crossings
from pumacli.windows.features.feature import Feature
from pumacli.windows.features.featuriser import Featuriser
from pumacli.windows.gather import gather
from pumacli.windows.marks import Marks, log_context
from pumacli.windows.recent import RecentReadings
from pumacli.windows.recipe import Recipe
from pumacli.windows.tally import WINDOW_STATISTICS, Tally, Windows


def lacking_columns(name: str, missing: list[str], present: Iterable[str]) -> PuadError:
    more = f" (and {len(missing) - 1} more)" if missing[1:] else ""
    return PuadError(
        f'{name} lacks column "{missing[0]}"{more}, which the model needs.{closest(missing[0], present)} '
        "Give --rename if it has a new name, or --without if it is retired."
    )


def reader_options(model: Model, given: ReadOptions, continues: bool = False) -> ReadOptions:
    """Returns the reading options of training, with the user's on top.

    An ambiguous hour is skipped, unless a feed `continues` through it.
    """
    stored = model.recipe.reader if model.recipe else ReadOptions()
    stored = replace(
        stored, dayfirst=None, decimal=None, repeated_hour=stored.repeated_hour or (None if continues else "skip")
    )
    changes = {name: value for name, value in asdict(given).items() if value not in (None, ())}
    changes |= {"drop": stored.drop + given.drop, "rename": stored.rename + given.rename}
    return replace(replace(stored, **changes), tz=zone_name(given.tz) if given.tz else stored.tz)


def scored_recipe(model: Model) -> Recipe:
    """Returns the model's recipe without the relative features that it does not read. One with views reads none."""
    assert model.recipe is not None
    read = {Feature.named(name).statistic for name in model.columns}
    kept = tuple(name for name in model.recipe.statistics if name in read or name in WINDOW_STATISTICS)
    return replace(model.recipe, statistics=kept)


def _remembered(machine: Machine, windows: Windows) -> Windows:
    """Returns the windows without those that came out so long ago that no change in them can be told."""
    is_forgotten = windows.start < machine.windows.start.min(initial=machine.scored_until)
    was_written = overlaps(machine.written[0], machine.written[1], windows.start, windows.start + 1)
    return windows.take(~(is_forgotten & was_written))


def _fill_in_new_sensors(machine: Machine, made: Windows) -> None:
    """Copies the past of the sensors that came with the model into the machine's windows."""
    # It must not count as a change of the windows that were scored without them.
    known = machine.windows
    if (is_past := known.start < machine.first_checkpoint).any():
        sensors = np.flatnonzero(np.isnan(known["mean"][:, is_past]).all(axis=1))[:, None]
        _, old, new = np.intersect1d(known.start[is_past], made.start, assume_unique=True, return_indices=True)
        known.stats[:, sensors, old] = made.stats[:, sensors, new]


class RawFeed:
    """Raw readings, all at once or a batch at a time."""

    def __init__(self, session: Session, sources: list[Source], mapper: Mapper = on_threads) -> None:
        model, options = session.model, session.options
        assert model.recipe is not None
        self.session, self.mapper = session, mapper
        self.recipe = replace(model.recipe, reader=reader_options(model, options.reader, options.continues))
        self.scored_recipe = replace(scored_recipe(model), reader=self.recipe.reader)
        stored, habits = model.recipe.reader, model.recipe.habits
        habits = replace(
            habits,
            dayfirst=habits.dayfirst if stored.dayfirst is None else stored.dayfirst,
            decimal=GIVEN_MARKS.get(stored.decimal or "", habits.decimal),
        )
        self.sensors = [sensor for sensor in self.recipe.sensors if sensor not in model.retired]
        expected = {sensor: self.recipe.units.get(sensor, "") for sensor in self.sensors}
        last_line: LastLine = "wait" if options.state and not options.flush else "judge"
        self.readings = Readings(sources, self.recipe.reader, habits, expected, last_line, is_feed=options.continues)
        self.readings.summary.read_until = {} if options.follow else None
        logs = {"label": options.logs.events, "truth": options.logs.truth}
        self.marked = {name for name, given in logs.items() if len(given)}
        self.has_news = self.checked = False
        session.state.zone = session.state.zone or self.recipe.reader.tz

    def outputs(self, flush: bool, batch: list[Chunk] | None = None) -> Iterator[Output]:
        session, state = self.session, self.session.state
        crossings = Crossings(session.model.training.options.limit, self.recipe.off)
        intake = Intake(state, self.recipe, crossings)
        with Tally(self.recipe) as tally:
            if session.options.continues:
                # A growing file brings its damaged and stray rows to every run, and once is enough to hear of them.
                with only_new_warnings(state.said) as said:
                    chunks = self.readings.chunks if batch is None else lambda: batch
                    intake.read(self.readings, chunks, tally, self._trained_from, is_last=flush)
                state.said = sorted(said)
            else:
                gather(self.readings, tally, self.mapper, crossings.noting if crossings.watched else None)
                self.readings.report_repeats()
            if self.readings.summary.files and not self.checked:
                self._check(tally, whole=batch is None)
            self.marked |= {name for name in ("label", "truth") if MARK + name in tally.live}
            self.marked |= self.readings.summary.marks
            if not session.marks:
                session.marks = Marks.read(session.options.logs, replace(log_context(self.readings), zone=state.zone))
            marks = session.marks
            following = self._take_in(intake, tally, marks)
            session.announcer.absent = intake.absent if batch is None and not flush else ()
            yield from WindowFeed(session, self.featuriser, marks, flush, following=following).outputs(self.mapper)

    def _take_in(self, intake: Intake, tally: Tally, marks: Marks) -> Mapping[str, Callable[[], Iterator[Windows]]]:
        """Moves each machine on. Returns the windows of those new to the state lazily: they may be too many to hold."""
        state, following = self.session.state, {}
        for entity in sorted({*intake.merges, *tally.machines}):
            machine = state.machine(entity)
            made = partial(tally.windows, entity, self.recipe.sensors, self.recipe.angles)
            pieces: Iterable[Windows] = ()
            if machine.recent.newest == NEVER and entity in tally.newest:
                following[entity], pieces = made, made()
                intake.kept.setdefault(entity, RecentReadings(tally.newest[entity]))
                intake.take(entity, tally.starts(entity), tally.starts(entity))
            elif entity in intake.merges:
                pieces = (_remembered(machine, one) for one in (made() if entity in tally.newest else ()))
                windows = machine.windows.take(slice(0)).followed_by(*pieces)
                _fill_in_new_sensors(machine, windows)
                machine.windows = intake.revise(entity, machine.windows, windows)
                pieces = [machine.windows.take(machine.windows.start >= intake.changed_from.get(entity, OPEN_END))]
            self.session.engine.limits.watch_readings(entity, machine.watched, pieces, marks, intake.crossings)
        intake.finish()
        self.has_news |= intake.has_news
        return following

    @property
    def is_empty(self) -> bool:
        """Whether it has brought no new reading, and nothing has been scored."""
        return not self.has_news and not self.session.summary.statuses.total()

    @property
    def featuriser(self) -> Featuriser:
        is_fleet, marks = bool(self.recipe.reader.entity), tuple(sorted(self.marked))
        return Featuriser(self.scored_recipe, self.session.state.zone, is_fleet, marks, self.session.model.retired)

    def headers(self) -> Iterator[Output]:
        like = self.featuriser.table("", Windows.blank(len(self.recipe.sensors), windows=1))
        return Step(self.session, self.featuriser.fleet).headers(like)

    @property
    def _trained_from(self) -> int | None:
        period = self.session.model.training.period
        return int(np.datetime64(period[:10], "us").astype(np.int64)) if period else None

    def _check(self, tally: Tally, whole: bool) -> None:
        """Raises if the readings lack a sensor that the model needs, and warns of other doubts about them."""
        self.checked = True
        readings, session = self.readings, self.session
        name = readings.summary.files[0].file
        seen = {fold(readings.renames(column)) for column in readings.summary.seen_columns}
        missing = [sensor for sensor in self.sensors if fold(sensor) not in seen and sensor not in tally.live]
        unused = readings.summary.seen_columns - set(self.recipe.sensors)
        # In a long layout a tag that sent nothing has no rows, which is for the status to say.
        if missing and (not readings.summary.long_columns or (whole and len(missing) == len(self.sensors))):
            raise lacking_columns(name, missing, unused)
        if missing and whole and not session.options.continues:
            log.warning(f"{name} has no rows of {listing(missing)}.{closest(missing[0], unused)}")
        session.state.zone = readings.zone
        if whole and not session.options.continues:
            warn_of_unmatched(session.options.reader, readings.summary)
        report_cells(readings, tally)
