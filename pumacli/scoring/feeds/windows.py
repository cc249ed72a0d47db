"""Scores the windows of raw readings, a batch at a time, going on from what each machine remembers."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from pumacli.core.parallel import Mapper
from pumacli.core.timeline import NEVER
from pumacli.model.model import Model
from pumacli.model.scored import Scored, score_batch
from pumacli.scoring.feeds.fleet import Peers, complete_until
from pumacli.scoring.feeds.source import WindowSource
from pumacli.scoring.outputs import Output, Outputs
from pumacli.scoring.rows import batch_length
from pumacli.scoring.session import Session
from pumacli.windows.features.featuriser import Featuriser
from pumacli.windows.features.history import carry, history_needed
from pumacli.windows.marks import Marks
from pumacli.windows.recipe import Recipe
from pumacli.windows.tally import Windows


@dataclass(frozen=True)
class WindowBatch:
    """One machine's windows. Those from `new` on are to come out, and those from `first` on share their bags.

    Bags that start from `bags_from` until `bags_until` are finished, and have not come out before.
    """

    entity: str
    windows: Windows
    first: int
    new: int
    bags_from: int
    bags_until: int
    peers: dict[str, np.ndarray] = field(default_factory=dict)


def _score(model: Model, featuriser: Featuriser, batch: WindowBatch) -> tuple[WindowBatch, Scored]:
    table = featuriser.table(batch.entity, batch.windows, batch.first).with_columns(**batch.peers)
    return batch, score_batch(model, table, batch.first)


def score_windows(
    session: Session, tally: WindowSource, featuriser: Featuriser, marks: Marks, flush: bool, mapper: Mapper
) -> Iterator[Output]:
    """Without `flush`, each machine's last window, bag and episode stay open for later readings."""
    outputs, recipe = Outputs(session, featuriser.zone, featuriser.fleet), featuriser.recipe
    outputs.warn_of_unseen_machines(tally.machines)

    def is_over(entity: str) -> bool:
        return flush or entity in session.options.forget

    peers = Peers(session, tally, recipe, marks) if session.model.peers and tally.machines else None
    due_until = complete_until(session, tally, recipe) if peers and not flush else -NEVER
    batches = (
        replace(batch, peers=peers.columns(entity, batch.windows.start)) if peers else batch
        for entity in tally.machines
        for batch in _batches(session, tally, recipe, entity, marks, is_over(entity), due_until)
    )
    for batch, scored in session.batch_mapper(mapper)(partial(_score, session.model, featuriser), batches):
        new = scored.take(slice(batch.new - batch.first, None))
        previous_end = recipe.window_grid.end(batch.windows.start[: batch.new][-1:])
        alerts, alert_ids = outputs.alerts(batch.entity, new)
        yield from outputs.instances_and_gaps(new, alert_ids, int(previous_end[0]) if len(previous_end) else None)
        yield from alerts
        is_last = is_over(batch.entity) and batch.windows.start[-1] == tally.starts(batch.entity)[-1]
        yield from outputs.ended_alerts(batch.entity, None if is_last else int(new.table.instants("end")[-1]))
        bags = scored.table.instants("bag")
        yield from outputs.bags(scored.table.take((bags >= batch.bags_from) & (bags < batch.bags_until)))
        yield from outputs.sensors(new)
        del scored, new  # or they stay in memory while the next batch is scored
    for entity, machine in session.memory.machines.items():
        yield from outputs.ended_alerts(entity, None if is_over(entity) else machine.scored_until)
    yield from outputs.due_alerts()


def _joined(pieces: Iterator[Windows], fewest: int) -> Iterator[Windows]:
    for windows in pieces:
        while len(windows) < fewest and (more := next(pieces, None)):
            windows = windows.followed_by(more)
        yield windows


def _batches(
    session: Session, tally: WindowSource, recipe: Recipe, entity: str, marks: Marks, flush: bool, due_until: int
) -> Iterator[WindowBatch]:
    """Without `flush`, the windows from `due_until` on stay open too."""
    machine = session.memory.machine(entity)
    open_window = tally.open_window(entity) if flush else np.minimum(tally.open_window(entity), due_until)
    open_bag = recipe.bag_grid.floor(open_window)
    until = int((recipe.window_grid.end(open_window) if flush else open_window)[0])
    bags_until = int((recipe.bag_grid.end(open_bag) if flush else open_bag)[0])
    needed = history_needed(recipe, session.model.history)
    for windows in _joined(tally.windows(entity, recipe.sensors, recipe.angles), batch_length(session.model, needed)):
        windows = windows.take((windows.start >= machine.scored_until) & (windows.start < until))
        if not len(windows):
            continue
        new = len(machine.tail)
        joined, machine.tail = carry(machine.tail, marks.on(windows, entity, recipe), needed)
        bags = recipe.bag_grid.floor(joined.start)
        joined = replace(joined, label=np.isin(bags, bags[joined.label]))
        first = int(np.searchsorted(bags, bags[new]))
        yield WindowBatch(entity, joined, first, new, bags_from=machine.bags_until, bags_until=bags_until)
    machine.scored_until = max(machine.scored_until, until)
    machine.bags_until = max(machine.bags_until, bags_until)
    machine.newest = max(machine.newest, tally.newest[entity])
