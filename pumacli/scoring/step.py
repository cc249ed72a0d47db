"""The scoring step: batches of windows to their scores, their alerts, and the rows of each level."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise, starmap

import numpy as np

from pumacli.alerts.emitter import Emitter
from pumacli.alerts.reasons import explained
from pumacli.core.bags import run_offsets
from pumacli.core.clock.intervals import overlaps
from pumacli.core.errors import listing
from pumacli.core.log import log
from pumacli.core.parallel import Mapper, on_threads
from pumacli.core.table import Table, as_slice, texts
from pumacli.core.timeline import NEVER
from pumacli.model.model import Model
from pumacli.model.scored import Scored, score_batch
from pumacli.scoring.announcer import Output
from pumacli.scoring.rows import bag_rows, is_wide, sensor_rows, with_gaps
from pumacli.scoring.session import Session
from pumacli.scoring.state import Machine
from pumacli.windows.features.featuriser import NO_DATA


@dataclass(frozen=True)
class Batch:
    """`table` makes whole bags of a bag table. Its first `history` rows are only their past.

    The rest is for one machine's windows. The next `shared` rows have been scored before, and the last of all those
    ends at `previous_end`. Only the `bags` named come out, and no window of the `written` stretches.
    """

    table: Callable[[], Table]
    history: int = 0
    shared: int = 0
    previous_end: int | None = None
    bags: np.ndarray | None = None
    written: np.ndarray | None = None

    def unwritten(self, rows: Table) -> np.ndarray | slice:
        """Returns which of the rows have not come out before."""
        if self.written is None:
            return slice(None)
        start, end = rows.instants("start"), rows.instants("end")
        is_past_gap = (rows["status"] == NO_DATA) & (end <= self.written.max(initial=NEVER))
        return as_slice(np.flatnonzero(~overlaps(self.written[0], self.written[1], start, end) & ~is_past_gap))


def _score(model: Model, batch: Batch) -> tuple[Batch, Scored]:
    return batch, score_batch(model, batch.table(), batch.history)


class Step:
    """Scores batches, going on from what the `machines` remember; by default those of the session's state.

    `fleet` says whether rows name their machine, and `shows_gaps` whether they come machine by machine in time order.
    Each machine keeps a checkpoint for every `checkpoint_interval`, if there is one.
    """

    def __init__(
        self,
        session: Session,
        fleet: bool,
        shows_gaps: bool = True,
        machines: dict[str, Machine] | None = None,
        checkpoint_interval: int = 0,
    ) -> None:
        self.session, self.fleet, self.shows_gaps = session, fleet, shows_gaps
        self.machines = machines or session.state.machines
        self.checkpoint_interval = checkpoint_interval
        # Other machines than the state's begin with nothing standing, and may raise an alert that has just been told.
        self.slack = session.state.bag if machines else 0
        self.last_ends: dict[str, int] = {}
        self.entity: str | None = None
        self.rows_given = 0

    def run(self, batches: Iterable[Batch], until: Callable[[str], int | None], mapper: Mapper) -> Iterator[Output]:
        """Yields the batches' rows. `until` gives the time before which a machine has no more windows, or None for
        never.
        """
        model, self.until = self.session.model, until
        scores = (map if is_wide(model) and mapper is on_threads else mapper)(partial(_score, model), batches)
        # A loop's variable would keep one batch's inputs in memory while the next is scored.
        yield from chain.from_iterable(starmap(self._outputs, scores))
        for entity in self.machines:
            self._finish(entity)
        yield from self._alert_rows()

    def _outputs(self, batch: Batch, scored: Scored) -> Iterator[Output]:
        wanted, new = self.session.wanted, scored.take(slice(batch.shared, None))
        ids = texts("", len(new.table))
        for entity, numbers in new.table.machines():
            rows = as_slice(numbers)
            own = new.take(rows)
            ids[rows] = self._follow(entity, own)
            new.expected[rows] = own.expected
            if self.shows_gaps:
                yield from self._with_gaps(entity, own, ids[rows], batch)
        if "instance" in wanted and not self.shows_gaps:
            yield "instance", self._instance_rows(new, ids)
        if not self.fleet:
            yield from self._alert_rows()
        if "bag" in wanted:
            is_due = slice(None) if batch.bags is None else np.isin(scored.table.instants("bag"), batch.bags)
            yield "bag", bag_rows(scored.table.take(is_due))
        if "sensor" in wanted:
            yield "sensor", self._sensor_rows(new.take(batch.unwritten(new.table)))
        if "readings" in wanted:
            yield "readings", new.readings(self.session.model.judged)

    def _follow(self, entity: str, scored: Scored) -> np.ndarray:
        """Follows a machine's alerts through its rows, each once and in time order, and returns their `alert_id`."""
        session, table, interval = self.session, scored.table, self.checkpoint_interval
        if self.entity is not None and self.entity != entity:
            self._finish(self.entity)
        machine, self.entity = self.machines[entity], entity
        session.summary.count(scored)
        ids, emitter = texts("", len(table)), Emitter(entity, machine.alerts)
        if "start" not in table:  # each row then alerts by itself
            return ids
        edges = run_offsets(table.instants("start") // interval) if interval else [0, len(table)]
        for first, last in pairwise(edges):
            if interval:
                machine.keep_checkpoint(interval)
            ids[first:last] = session.engine.follow(emitter, scored.take(slice(first, last)), machine.watched)
            machine.scored_until = int(table.instants("end")[last - 1])
        session.announcer.take(entity, emitter.events, self.slack)
        if session.state.told_as:
            ids[:] = [";".join(map(session.state.told_id, cell.split(";"))) for cell in ids]
        return ids

    def _finish(self, entity: str) -> None:
        machine, until = self.machines[entity], self.until(entity)
        events = self.session.engine.reach(entity, machine.alerts, machine.watched, until)
        self.session.announcer.take(entity, events, self.slack)
        if machine is self.session.state.machines[entity]:
            self.session.announcer.settle(entity)

    def _alert_rows(self) -> Iterator[Output]:
        session = self.session
        return session.announcer.rows(session.describer, self.fleet, session.model.policy.window, session.wanted)

    def _with_gaps(self, entity: str, scored: Scored, ids: np.ndarray, batch: Batch) -> Iterator[Output]:
        recipe, is_wanted = self.session.model.recipe, "instance" in self.session.wanted
        assert recipe is not None
        previous_end = self.last_ends.get(entity, batch.previous_end)
        self.last_ends[entity] = int(scored.table.instants("end")[-1])
        rows = self._instance_rows(scored, ids) if is_wanted else scored.table
        table = with_gaps(rows, previous_end, recipe.bag_grid)
        self.session.summary.statuses[NO_DATA] += len(table) - len(scored.table)
        if is_wanted:
            yield "instance", table.take(batch.unwritten(table))

    def _instance_rows(self, scored: Scored, alert_ids: np.ndarray) -> Table:
        table = scored.table
        if self.session.options.explain:
            table = table.with_columns(**explained(self.session.engine.blame, scored))
        return table.with_columns(alert_id=alert_ids) if "start" in table else table

    def _sensor_rows(self, scored: Scored) -> Table:
        rows = sensor_rows(self.session.model, scored)
        if "start" not in rows:  # such a table comes in its own order, and its rows are known by their numbers
            numbers = np.repeat(self.rows_given + 1 + np.arange(len(scored.table)), len(self.session.model.judged))
            rows = Table({"row": numbers.astype(np.float64)} | rows.columns)
        self.rows_given += len(scored.table)
        return rows

    def headers(self, like: Table) -> Iterator[Output]:
        """Yields each level's columns with no rows, for a run that has none to give."""
        scored = score_batch(self.session.model, like, history=len(like))
        yield "instance", self._instance_rows(scored, texts("", 0))
        yield "bag", bag_rows(scored.table)
        yield "sensor", sensor_rows(self.session.model, scored)
        yield "alert", self.session.describer.rows([], self.fleet)


def warn_of_unseen_machines(model: Model, entities: Iterable[str]) -> None:
    unseen = [name for name in entities if name not in model.machines] if model.machines else []
    if unseen:
        log.warning(
            f"{listing(unseen)} not seen in training: judged by the fleet and its own recent past until you retrain."
        )
