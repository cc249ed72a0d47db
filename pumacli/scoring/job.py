"""The whole of `score`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from itertools import chain

from pumacli.clock.durations import SECOND
from pumacli.errors import NoReadingsError, PuadError, UsageError
from pumacli.io.files.sources import Input, is_path, open_sources
from pumacli.model.model import Model
from pumacli.parallel import Mapper, on_threads
from pumacli.scoring.feeds.follow import follow_chunks
from pumacli.scoring.feeds.raw import RawFeed
from pumacli.scoring.feeds.tables import holds_features, table_excerpts
from pumacli.scoring.health.summary import now_on_clock, staleness
from pumacli.scoring.options import ScoreOptions
from pumacli.scoring.resume.destinations import Destination, take_back
from pumacli.scoring.resume.state import StateFile, locked
from pumacli.scoring.session import Piece, Session
from pumacli.table import Table


@dataclass(frozen=True)
class Outcome:
    """`dead_feed` says why there was nothing to score, or why it is too old."""

    alerts: int
    dead_feed: str | None


class Job:
    """Pieces go to the `destinations` of their level, and those named in `watched` into `collected`."""

    def __init__(
        self,
        model: Model,
        options: ScoreOptions,
        destinations: Sequence[Destination] = (),
        watched: Iterable[str] = (),
        collected: dict[str, list[Table]] | None = None,
    ) -> None:
        if options.continues and model.recipe is None:
            raise PuadError(
                "--state and --follow need raw readings, and this model has no recipe. Train it on `puad bag` output."
            )
        for destination in destinations:
            if destination.append or options.follow:
                destination.check_growable("--append" if destination.append else "--follow")
        self.options, self.destinations, self.watched, self.collected = options, destinations, set(watched), collected
        self.session = Session(model, options, {*watched, *(destination.level for destination in destinations)})
        self.state = StateFile(options.state, model) if options.state else None
        self.empty: str | None = None

    def run(self, inputs: Sequence[Input], mapper: Mapper = on_threads) -> Outcome:
        session, options = self.session, self.options
        with locked(options.state) if options.state else nullcontext():
            if self.state:
                self.state.load(session, options.adopt)
                take_back(self.state.header["undo"])
            if options.follow:
                self._follow(inputs)
            else:
                self._deliver(self._pieces(inputs, mapper))
        dead_feed = self.empty or staleness(session.newest, session.zone, options.duration("max_age"))
        if not self.empty:
            ongoing = sum(episode.announced for episode in session.tracker.open.values())
            session.health.summarise("window" if session.has_times else "row", ongoing)
        return Outcome(session.health.alerts, dead_feed)

    def _pieces(self, inputs: Sequence[Input], mapper: Mapper) -> Iterator[Piece]:
        session, options = self.session, self.options
        feed = RawFeed(session, [], mapper) if session.model.recipe else None
        flush = options.flush or not options.continues
        try:
            with open_sources(inputs) as sources:
                if feed is None or holds_features(session.model, sources, options.reader):
                    if options.continues:
                        raise PuadError(
                            f"{sources[0].name} is a bag table, and --state needs raw readings. Give it those."
                        )
                    yield from session.score_table(table_excerpts(session.model, sources, options), mapper)
                    return
                feed = RawFeed(session, sources, mapper)
                yield from feed.pieces(flush, None if sources else [])
            problem = "the input holds no " + ("new " if options.state else "") + "reading. Check the feed."
        except NoReadingsError as error:
            if feed is None:
                raise
            problem = str(error)
            if options.state and flush:
                yield from feed.pieces(flush, [])
        if not feed.new_rows and not session.health.statuses.total():
            self.empty = f"nothing to score: {problem}"
        yield from feed.headers()

    def _follow(self, inputs: Sequence[Input]) -> None:
        if len(inputs) != 1 or not is_path(inputs[0]):
            raise UsageError("--follow reads one pipe or one growing file.")
        session, max_age = self.session, self.options.duration("max_age")
        feed, began = RawFeed(session, []), now_on_clock("UTC")
        for batch in follow_chunks(str(inputs[0]), feed.readings):
            if batch:
                self._deliver(chain(feed.pieces(False, batch), feed.headers()))
            elif batch is None and max_age is not None and self._has_died(now_on_clock("UTC") - began, max_age):
                break
        self._deliver(chain(feed.pieces(self.options.flush or not self.state, []), feed.headers()))
        if not feed.new_rows and not session.health.statuses.total():
            self.empty = "nothing to score: no new reading came. Check the feed."

    def _has_died(self, waited: int, max_age: int) -> bool:
        """Whether an idle feed is past `--max-age`. It is given a moment to deliver what it had in store."""
        if not self.session.newest:
            return waited > max_age
        return waited > min(max_age, SECOND) and bool(staleness(self.session.newest, self.session.zone, max_age))

    def _deliver(self, pieces: Iterator[Piece]) -> None:
        """The state moves on only once the output is safe and the alerts have been told."""
        session, undo = self.session, [one.undo_entry() for one in self.destinations if one.grows]
        if self.state and undo:
            self.state.note_appends(undo)
        try:
            with ExitStack() as stack:
                writers = [(one, stack.enter_context(one.writer())) for one in self.destinations]
                for level, table in pieces:
                    for destination, writer in writers:
                        if destination.level == level:
                            destination.check_columns(table)
                            writer.write(table)
                    if self.collected is not None and level in self.watched:
                        self.collected.setdefault(level, []).append(table)
        except BaseException:
            take_back(undo)
            raise
        session.health.warn(session.explainer if session.health.announced else None, session.zone)
        for entity, machine in session.machines.items():
            machine.drift.warn(session.model, entity)
        if self.state:
            self.state.save(session)
