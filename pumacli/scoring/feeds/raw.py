"""Raw readings as the input of `score`, led into a session."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace

import numpy as np

from pumacli.core.clock.durations import HOUR
from pumacli.core.clock.zones import show_time, zone_name
from pumacli.core.errors import PuadError, closest, counted, listing
from pumacli.core.log import log, only_new_warnings
from pumacli.core.parallel import Mapper, on_threads
from pumacli.core.timeline import NEVER
from pumacli.io.columns.numbers import GIVEN_MARKS
from pumacli.io.files.sources import Source
from pumacli.io.formats.csv import LastLine
from pumacli.io.options import ReadOptions
from pumacli.io.readings.chunks import MARK, Chunk
from pumacli.io.readings.strays import Strays
from pumacli.io.readings.stream import Readings
from pumacli.io.readings.unmatched import warn_of_unmatched
from pumacli.io.vocabulary import fold
from pumacli.model.model import Model
from pumacli.scoring.feeds.fleet import longest_wait
from pumacli.scoring.feeds.windows import score_windows
from pumacli.scoring.outputs import Output, Outputs
from pumacli.scoring.resume.new_readings import NewReadings
from pumacli.scoring.session import Session
from pumacli.windows.bagging.job import report_cells
from pumacli.windows.features.feature import Feature
from pumacli.windows.features.featuriser import Featuriser
from pumacli.windows.gather import gather
from pumacli.windows.marks import Marks, log_context
from pumacli.windows.recipe import Recipe
from pumacli.windows.tally import WINDOW_STATISTICS, Tally, Windows


def lacking_columns(name: str, missing: list[str], present: Iterable[str]) -> PuadError:
    more = f" (and {len(missing) - 1} more)" if missing[1:] else ""
    return PuadError(
        f'{name} lacks column "{missing[0]}"{more}, which the model needs.{closest(missing[0], present)} '
        "Give --rename if it has a new name, or --without if it is retired."
    )


def reader_options(model: Model, given: ReadOptions) -> ReadOptions:
    """Those of training, with the user's on top. Nobody is there to settle a repeated hour, so it is skipped."""
    stored = model.recipe.reader if model.recipe else ReadOptions()
    stored = replace(stored, dayfirst=None, decimal=None, repeated_hour=stored.repeated_hour or "skip")
    changes = {name: value for name, value in asdict(given).items() if value not in (None, ())}
    changes |= {"drop": stored.drop + given.drop, "rename": stored.rename + given.rename}
    return replace(replace(stored, **changes), tz=zone_name(given.tz) if given.tz else stored.tz)


def scored_recipe(model: Model) -> Recipe:
    """Without the relative features that the model does not read, as that of a wide plant does not."""
    assert model.recipe is not None
    read = {Feature.named(name).statistic for name in model.columns}
    kept = tuple(name for name in model.recipe.statistics if name in read or name in WINDOW_STATISTICS)
    return replace(model.recipe, statistics=kept)


class RawFeed:
    """Raw readings, all at once or a batch at a time."""

    def __init__(self, session: Session, sources: list[Source], mapper: Mapper = on_threads) -> None:
        model, options = session.model, session.options
        assert model.recipe is not None
        self.session, self.mapper = session, mapper
        self.recipe = replace(model.recipe, reader=reader_options(model, options.reader))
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
        self.marked = {
            name for name, given in (("label", options.logs.events), ("truth", options.logs.truth)) if len(given)
        }
        self.new_rows = 0
        self.checked = False
        session.memory.zone = session.memory.zone or self.recipe.reader.tz

    def outputs(self, flush: bool, batch: list[Chunk] | None = None) -> Iterator[Output]:
        session, arrivals = self.session, NewReadings(self.session.memory.machines, self.recipe)
        with Tally(self.recipe) as tally:
            if session.options.continues:
                # A growing file brings its damaged and stray rows to every run, and once is enough to hear of them.
                with only_new_warnings(session.memory.said) as said:
                    self._take_in(tally, arrivals, self.readings.chunks if batch is None else lambda: batch)
                session.memory.said = said
            else:
                gather(self.readings, tally, self.mapper)
                self.new_rows = len(tally.machines)
            self.readings.report_repeats(overlap_is_usual=session.options.continues)
            if self.readings.findings.understood and not self.checked:
                self._check(tally, whole=batch is None)
            self.marked |= {name for name in ("label", "truth") if MARK + name in tally.live}
            self.marked |= self.readings.findings.marks
            session.marks = session.marks or Marks.read(
                session.options.logs, replace(log_context(self.readings), zone=session.memory.zone)
            )
            yield from score_windows(session, tally, self.featuriser, session.marks, flush, self.mapper)
        arrivals.remember(bool(self.recipe.hold))

    @property
    def featuriser(self) -> Featuriser:
        is_fleet, marks = bool(self.recipe.reader.entity), tuple(sorted(self.marked))
        return Featuriser(self.scored_recipe, self.session.memory.zone, is_fleet, marks, self.session.model.retired)

    def headers(self) -> Iterator[Output]:
        featuriser = self.featuriser
        like = featuriser.table("", Windows.blank(len(self.recipe.sensors), windows=1))
        return Outputs(self.session, featuriser.zone, featuriser.fleet).headers(like)

    def _take_in(self, tally: Tally, arrivals: NewReadings, chunks: Callable[[], Iterable[Chunk]]) -> None:
        memory = self.session.memory
        strays = Strays(2 * self.recipe.window, memory.newest, max(memory.newest.values(), default=self._trained_from))
        wait = longest_wait(self.recipe) if self.session.model.peers else 0
        self.readings.consume(
            lambda ordered: tally.fill(arrivals.keeping_unfinished(ordered, tally, wait)),
            strays,
            lambda: arrivals.unscored(chunks()),
            sort=any(machine.pending for machine in memory.machines.values()),
        )
        arrivals.note_strays(strays, tally)
        self.new_rows += arrivals.new
        if arrivals.late:
            log.warning(
                f"{counted(arrivals.late, 'late row')} came after their window had been scored, and were left out; "
                f"the earliest is from {show_time(arrivals.earliest_late, memory.zone)}."
            )
        if arrivals.latest_changed > NEVER and memory.zone is None:
            hour = show_time(arrivals.latest_changed // HOUR * HOUR, None)
            warning = (
                f"rows of the hour from {hour} came again with other values after they had been scored, "
                "and were left out. If the clocks went back then, train with --tz."
            )
            if arrivals.late:  # told above, and in the next run they will look like rows that came again
                memory.said.add(warning)
            log.warning(warning)
        if arrivals.forgotten:
            log.info(
                f"Skipped {counted(arrivals.forgotten, 'row')} from long before the windows that were scored last."
            )

    @property
    def _trained_from(self) -> int | None:
        period = self.session.model.training.period
        return int(np.datetime64(period[:10], "us").astype(np.int64)) if period else None

    def _check(self, tally: Tally, whole: bool) -> None:
        self.checked = True
        readings, session = self.readings, self.session
        name = readings.findings.understood[0].file
        seen = {fold(readings.renames(column)) for column in readings.findings.seen_columns}
        missing = [sensor for sensor in self.sensors if fold(sensor) not in seen and sensor not in tally.live]
        unused = readings.findings.seen_columns - set(self.recipe.sensors)
        # In a long layout a tag that sent nothing has no rows, which is for the status to say.
        if missing and (not readings.findings.long_columns or (whole and len(missing) == len(self.sensors))):
            raise lacking_columns(name, missing, unused)
        if session.memory.newest and (readings.zone is None) != (session.memory.zone is None):
            raise PuadError(
                f"{name} and the readings before it differ in having a time zone. Give --tz, or start a new state."
            )
        if missing and whole and not session.options.continues:
            log.warning(f"{name} has no rows of {listing(missing)}.{closest(missing[0], unused)}")
        session.memory.zone = readings.zone
        if whole and not session.options.continues:
            warn_of_unmatched(session.options.reader, readings.findings)
        report_cells(readings, tally)
