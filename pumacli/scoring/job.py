"""The whole of `score`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from pumacli.core.clock.durations import SECOND
from pumacli.core.clock.zones import now_on_clock
from pumacli.core.errors import NoReadingsError, PuadError, UsageError, closest, explained
from pumacli.core.log import log, must_arrive
from pumacli.core.parallel import Mapper, on_threads
from pumacli.core.table import Table
from pumacli.io.files.atomic import Target, is_stdout
from pumacli.io.files.sources import Input, is_path, open_sources
from pumacli.model.model import Model
from pumacli.scoring.announcer import Announcer, Output
from pumacli.scoring.commit.destinations import Destination
from pumacli.scoring.commit.journal import Commit, after_interruptions
from pumacli.scoring.dead_feed import DeadFeed, complaints, dead_feeds
from pumacli.scoring.feeds.follow import follow_chunks
from pumacli.scoring.feeds.raw import RawFeed
from pumacli.scoring.feeds.tables import holds_features, score_tables
from pumacli.scoring.final_status import FinalStatus
from pumacli.scoring.notices.notifier import Notifier
from pumacli.scoring.notices.outbox import alert_notice, dead_feed_notices, failure_notice
from pumacli.scoring.options import ScoreOptions
from pumacli.scoring.session import Session, with_overrides
from pumacli.scoring.state import State
from pumacli.scoring.state_file import check_adoption, load_state, locked, packed
from pumacli.scoring.status.rows import status_rows


@dataclass(frozen=True)
class ScoreOutcome:
    """`dead_feed` says why there was nothing to score, or why it is too old."""

    alerts: int
    dead_feed: str | None


class Job:
    """One run of `score`. Rows go to the `destinations` of their level, and those of `to_collect` into `collected`.

    `attachments` are further files, each with the function that gives its content once all rows are there.
    A run that finds nothing new for its state leaves them as they are, unless they must say that a feed is dead.
    With `must_finish`, the outcome matters even if nobody reads the rows.
    """

    def __init__(
        self,
        model: Model,
        options: ScoreOptions,
        notifier: Notifier,
        destinations: Sequence[Destination] = (),
        to_collect: Iterable[str] = (),
        collected: dict[str, list[Table]] | None = None,
        attachments: Mapping[Target, Callable[[FinalStatus], bytes]] | None = None,
        must_finish: bool = False,
    ) -> None:
        if options.continues and model.recipe is None:
            raise PuadError(
                "--state and --follow need raw readings, and this model has no recipe. Train it on `puad bag` output."
            )
        for destination in destinations:
            if destination.append or options.follow:
                destination.check_growable("--append" if destination.append else "--follow")
        self.model = with_overrides(model, options)
        self.options = options
        self.destinations = destinations
        self.to_collect = set(to_collect)
        self.collected = collected
        self.attachments = attachments or {}
        self.must_finish = must_finish or bool(self.to_collect or notifier.receivers[notifier.asset])
        self.notifier = notifier
        self.empty: str | None = None

    def run(self, inputs: Sequence[Input], mapper: Mapper = on_threads) -> ScoreOutcome:
        options, path = self.options, self.options.state
        with ExitStack() as stack:
            untold, state = 0, State()
            if path:
                stack.enter_context(locked(path))
                untold = stack.enter_context(after_interruptions(path))
                state = load_state(path, self.model)
                check_adoption(path, state, self.model, options.adopt)
            wanted = {*self.to_collect, *(destination.level for destination in self.destinations)}
            session = Session(self.model, options, wanted, state)
            self.notifier.open()
            try:
                if options.follow:
                    self._follow(session, inputs)
                else:
                    self._commit(session, self._outputs(session, inputs, mapper))
            except OSError as error:
                self.notifier.open()
                self.notifier.send([failure_notice(self.notifier.asset, "files", explained(error))])
                raise
            self.notifier.send(dead_feed_notices(self._dead_feeds(state)))
        self.notifier.check_delivered()
        session.summary.alerts += untold
        if untold:
            self.empty = None
        if options.follow:
            self._warn_at_the_end(session)
        if not self.empty:
            session.summary.summarise(state if path else None)
        return ScoreOutcome(session.summary.alerts, self._complaint(state))

    def _dead_feeds(self, state: State) -> list[DeadFeed]:
        """Returns the dead feeds. A whole file has none, unless --max-age is given."""
        asset, options = self.notifier.asset, self.options
        is_watched = options.continues or options.max_age
        return dead_feeds({asset: state}, {asset: options.duration("max_age")}) if is_watched else []

    def _complaint(self, state: State) -> str | None:
        """Returns why there was nothing to score or why it is too old, or None if all is well."""
        is_watched = self.options.state or self.options.max_age
        lines = complaints(self._dead_feeds(state), names_assets=False) if is_watched else []
        return " ".join(filter(None, [self.empty, *lines])) or None

    def _warn_at_the_end(self, session: Session) -> None:
        machines = session.state.machines
        for entity in set(self.options.forget) - machines.keys():
            log.warning(f'--forget "{entity}" matches no machine.{closest(entity, machines)}')
        if not self.empty and not self.options.continues:
            session.summary.warn_of_doubtful_scores()

    def _outputs(self, session: Session, inputs: Sequence[Input], mapper: Mapper) -> Iterator[Output]:
        options = self.options
        feed = RawFeed(session, [], mapper) if session.model.recipe else None
        flush = options.flush or not options.continues
        try:
            with open_sources(inputs) as sources:
                if feed is None or holds_features(session.model, sources, options.reader):
                    if options.continues:
                        raise PuadError(
                            f"{sources[0].name} is a bag table, and --state needs raw readings. Give it those."
                        )
                    yield from score_tables(session, sources, mapper)
                    return
                if options.keep:
                    raise UsageError(
                        "--keep passes on the columns of a table, but readings become windows. Leave it out."
                    )
                feed = RawFeed(session, sources, mapper)
                yield from feed.outputs(flush, None if sources else [])
            problem = "the input holds no " + ("new " if options.state else "") + "reading. Check the feed."
        except NoReadingsError as error:
            if feed is None:
                raise
            problem = str(error)
            if options.state and (flush or options.forget):
                yield from feed.outputs(flush, [])
        if feed.is_empty:
            self.empty = f"nothing to score: {problem}"
        yield from feed.headers()

    def _follow(self, session: Session, inputs: Sequence[Input]) -> None:
        if len(inputs) != 1 or not is_path(inputs[0]):
            raise UsageError("--follow reads one pipe or one growing file.")
        feed, began, max_age = RawFeed(session, []), now_on_clock("UTC"), self.options.duration("max_age")
        dead: list[DeadFeed] = []
        for batch in follow_chunks(str(inputs[0]), feed.readings):
            if batch:
                self._commit(session, chain(feed.outputs(False, batch), feed.headers()))
                self.notifier.send()
            waited = now_on_clock("UTC") - began
            if batch is None and waited > SECOND:  # the feed may first give what it had in store
                before, dead = dead, self._dead_feeds(session.state)
                if max_age is not None and (dead or (waited > max_age and not session.state.reporting)):
                    break
                if [one.entity for one in dead] != [one.entity for one in before]:
                    self.notifier.send(dead_feed_notices(dead))
            if all(one.is_unread for one in self.destinations) and not self.to_collect:
                break
        self._commit(session, chain(feed.outputs(self.options.flush or not self.options.state, []), feed.headers()))
        if feed.is_empty:
            self.empty = "nothing to score: no new reading came. Check the feed."

    def _commit(self, session: Session, outputs: Iterator[Output]) -> None:
        """Writes the rows and tells the alerts. No file changes, and the state does not move on, unless all is well."""
        state, path = session.state, self.options.state
        with Commit(path) as commit:
            with ExitStack() as stack:
                writers = [(one.level, stack.enter_context(one.writing(commit))) for one in self.destinations]
                prints_alerts = any(one.level == "alert" and is_stdout(one.target) for one in self.destinations)
                for level, table in outputs:
                    if prints_alerts and level == "alert":
                        session.summary.printed.update(table["id"])
                    for own_level, write in writers:
                        if own_level == level:
                            write(table)
                    if self.collected is not None and level in self.to_collect:
                        self.collected.setdefault(level, []).append(table)
                    if self._is_unwanted:
                        break
            self._check_readers()
            announcer, describer = session.announcer, session.describer
            session.summary.alerts += len(announcer.news)
            self.notifier.add((alert_notice(self.notifier.asset, one, describer) for one in announcer.news), commit)
            with must_arrive() if path else nullcontext():
                session.summary.warn_of_alerts(announcer.news, describer)
            for entity in state.machines.keys() & self.options.forget:
                state.retire(entity)
            if not self.options.follow:
                self._warn_at_the_end(session)
            for target, content in self.attachments.items():
                is_up_to_date = path and self.empty and Path(str(target)).is_file()
                if not is_up_to_date or self._dead_feeds(state):
                    with commit.replacements.open(target) as file:
                        file.write(content(self._final_status(session)))
            commit.finish(packed(state) if path else b"", session.summary.alerts)
        session.announcer = Announcer(state, self.options.announce)

    def _final_status(self, session: Session) -> FinalStatus:
        state = session.state
        final = FinalStatus(self._complaint(state), session.marks)
        if not self.options.state:
            return final
        rows = status_rows({self.notifier.asset: state}, self._dead_feeds(state))
        return final.with_state(rows, state, session.describer)

    @property
    def _is_unwanted(self) -> bool:
        return not self.must_finish and all(one.is_unread for one in self.destinations)

    def _check_readers(self) -> None:
        """Raises if a reader has left, and the state must not move on or nobody needs the rest."""
        if self.options.state and any(one.is_unread for one in self.destinations):
            raise PuadError(
                f"the reader of the output left early, so {self.options.state} stays as it was. "
                "The next run writes those rows again."
            )
        if self._is_unwanted:
            raise BrokenPipeError
