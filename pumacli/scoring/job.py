"""The whole of `score`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from pumacli.alerts.alerting import Alerting
from pumacli.core.clock.durations import SECOND
from pumacli.core.clock.zones import now_on_clock
from pumacli.core.errors import NoReadingsError, PuadError, UsageError, closest
from pumacli.core.log import log, must_arrive
from pumacli.core.parallel import Mapper, on_threads
from pumacli.core.table import Table
from pumacli.io.files.atomic import Target, is_stdout
from pumacli.io.files.sources import Input, is_path, open_sources
from pumacli.model.model import Model
from pumacli.scoring.ending import Ending
from pumacli.scoring.feeds.follow import follow_chunks
from pumacli.scoring.feeds.raw import RawFeed
from pumacli.scoring.feeds.tables import holds_features, score_tables
from pumacli.scoring.health import Health
from pumacli.scoring.notices.notifier import Notifier
from pumacli.scoring.options import ScoreOptions
from pumacli.scoring.outputs import Output
from pumacli.scoring.resume.delivery import Delivery, Interrupted
from pumacli.scoring.resume.destinations import Destination
from pumacli.scoring.resume.memory import Memory
from pumacli.scoring.resume.state import StateFile, locked
from pumacli.scoring.session import Session, check_retired, with_overrides
from pumacli.scoring.staleness import staleness
from pumacli.scoring.status.entries import entries_of

# Stands in for files, where the windows are already made.
Feed = Callable[[Session], Iterator[Output]]


@dataclass(frozen=True)
class Outcome:
    """`dead_feed` says why there was nothing to score, or why it is too old."""

    alerts: int
    dead_feed: str | None


def _has_died(memory: Memory, waited: int, max_age: int | None) -> bool:
    """Whether an idle feed is past `--max-age`. It is given a moment to deliver what it had in store."""
    if max_age is None:
        return False
    if not memory.newest:
        return waited > max_age
    return waited > min(max_age, SECOND) and bool(staleness(memory.newest, memory.zone, max_age))


class Job:
    """Rows go to the `destinations` of their level, and those named in `to_collect` into `collected`.

    `attachments` are further files, each with the function that gives its content once all rows are there.
    A run that finds nothing new for its state leaves them as they are.
    With `must_finish`, the outcome matters even if nobody reads the rows.
    """

    def __init__(
        self,
        model: Model,
        options: ScoreOptions,
        destinations: Sequence[Destination] = (),
        to_collect: Iterable[str] = (),
        collected: dict[str, list[Table]] | None = None,
        attachments: Mapping[Target, Callable[[Ending], bytes]] | None = None,
        must_finish: bool = False,
        notifier: Notifier | None = None,
    ) -> None:
        if options.continues and model.recipe is None:
            raise PuadError(
                "--state and --follow need raw readings, and this model has no recipe. Train it on `puad bag` output."
            )
        for destination in destinations:
            if destination.append or options.follow:
                destination.check_growable("--append" if destination.append else "--follow")
        self.model = with_overrides(model, options)
        check_retired(self.model, options.without)
        self.options = options
        self.destinations = destinations
        self.to_collect = set(to_collect)
        self.collected = collected
        self.attachments = attachments or {}
        self.must_finish = must_finish or bool(self.to_collect or notifier)
        self.notifier = notifier
        self.alerting = Alerting(self.model)
        self.state = StateFile(options.state, self.alerting) if options.state else None
        self.empty: str | None = None

    def run(self, inputs: Sequence[Input] | Feed, mapper: Mapper = on_threads) -> Outcome:
        options = self.options
        with locked(options.state) if options.state else nullcontext():
            interrupted = Interrupted(options.state) if options.state else None
            if interrupted:
                interrupted.finish()
            memory = self.state.load(options.adopt) if self.state else Memory(self.alerting)
            wanted = {*self.to_collect, *(destination.level for destination in self.destinations)}
            session = Session(self.model, options, wanted, memory, Health(self.model))
            session.health.alerts = interrupted.alerts if interrupted else 0
            if callable(inputs):
                self._deliver(session, inputs(session))
            elif options.follow:
                self._follow(session, inputs)
            else:
                self._deliver(session, self._outputs(session, inputs, mapper))
            if interrupted:
                interrupted.clear()
                self.empty = None if interrupted.alerts else self.empty
            if self.notifier:
                self.notifier.finish(staleness(memory.newest, memory.zone, options.duration("max_age")))
        if options.follow:
            self._warn_at_the_end(session)
        if not self.empty:
            session.health.summarise(*((len(memory.open_alerts), memory.standing_findings) if self.state else ()))
        return Outcome(session.health.alerts, self._dead_feed(memory))

    def _dead_feed(self, memory: Memory) -> str | None:
        return self.empty or staleness(memory.newest, memory.zone, self.options.duration("max_age"))

    def _warn_at_the_end(self, session: Session) -> None:
        machines = session.memory.machines
        for entity in set(self.options.forget) - machines.keys():
            log.warning(f'--forget "{entity}" matches no machine.{closest(entity, machines)}')
        if not self.empty and not self.options.continues:
            session.health.warn_of_doubtful_scores()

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
                feed = RawFeed(session, sources, mapper)
                yield from feed.outputs(flush, None if sources else [])
            problem = "the input holds no " + ("new " if options.state else "") + "reading. Check the feed."
        except NoReadingsError as error:
            if feed is None:
                raise
            problem = str(error)
            if options.state and (flush or options.forget):
                yield from feed.outputs(flush, [])
        if not feed.new_rows and not session.health.statuses.total():
            self.empty = f"nothing to score: {problem}"
        yield from feed.headers()

    def _follow(self, session: Session, inputs: Sequence[Input]) -> None:
        if len(inputs) != 1 or not is_path(inputs[0]):
            raise UsageError("--follow reads one pipe or one growing file.")
        max_age = self.options.duration("max_age")
        feed, began = RawFeed(session, []), now_on_clock("UTC")
        for batch in follow_chunks(str(inputs[0]), feed.readings):
            if batch:
                self._deliver(session, chain(feed.outputs(False, batch), feed.headers()))
            elif batch is None and _has_died(session.memory, now_on_clock("UTC") - began, max_age):
                break
            if all(one.is_unread for one in self.destinations) and not self.to_collect:
                break
        self._deliver(session, chain(feed.outputs(self.options.flush or not self.state, []), feed.headers()))
        if not feed.new_rows and not session.health.statuses.total():
            self.empty = "nothing to score: no new reading came. Check the feed."

    def _deliver(self, session: Session, outputs: Iterator[Output]) -> None:
        """Writes the rows and tells the alerts. No file changes, and the state does not move on, unless all is well."""
        with Delivery(self.options.state) as delivery:
            with ExitStack() as stack:
                writers = [(one.level, stack.enter_context(one.writing(delivery))) for one in self.destinations]
                prints_alerts = any(one.level == "alert" and is_stdout(one.target) for one in self.destinations)
                for level, table in outputs:
                    if prints_alerts and level == "alert":
                        session.health.printed.update(table["id"])
                    for write in (write for own_level, write in writers if own_level == level):
                        write(table)
                    if self.collected is not None and level in self.to_collect:
                        self.collected.setdefault(level, []).append(table)
                    if self._is_pointless:
                        break
            self._check_readers()
            if self.notifier:
                self.notifier.add(session.health.news, session.memory)
            with must_arrive() if self.state else nullcontext():
                session.health.warn(session.memory)
            for entity in session.memory.machines.keys() & self.options.forget:
                session.memory.forget(entity)
            if not self.options.follow:
                self._warn_at_the_end(session)
            state = self.state.packed(session.memory) if self.state else b""
            for target, content in self.attachments.items():
                if not (self.state and self.empty and Path(str(target)).is_file()):
                    with delivery.replacements.open(target) as file:
                        file.write(content(self._ending(session)))
            delivery.commit(state, session.health.alerts)
        if self.notifier and self.options.follow:
            self.notifier.send()

    def _ending(self, session: Session) -> Ending:
        """Once the state is packed."""
        ending = Ending(self._dead_feed(session.memory), session.marks)
        if self.state is None:
            return ending
        asset = self.state.path.stem
        entries = entries_of({asset: self.state.stored}, {asset: self.options.duration("max_age")})
        return ending.with_state(entries, session.memory)

    @property
    def _is_pointless(self) -> bool:
        return not self.must_finish and all(one.is_unread for one in self.destinations)

    def _check_readers(self) -> None:
        if self.state and any(one.is_unread for one in self.destinations):
            raise PuadError(
                f"the reader of the output left early, so {self.state.path} stays as it was. "
                "The next run writes those rows again."
            )
        if self._is_pointless:
            raise BrokenPipeError
