"""Each machine's windows as the batches of the scoring step: those that are new, and those that have changed."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

import numpy as np

from pumacli.alerts.findings import AlertState
from pumacli.core.clock.durations import in_words
from pumacli.core.clock.intervals import OPEN_END, Intervals, overlaps
from pumacli.core.errors import listing
from pumacli.core.parallel import Mapper
from pumacli.core.table import Table, texts
from pumacli.core.timeline import NEVER
from pumacli.model.model import Model
from pumacli.scoring.announcer import Output
from pumacli.scoring.rows import batch_length
from pumacli.scoring.session import Session
from pumacli.scoring.state import CHECKPOINTS, Machine
from pumacli.scoring.step import Batch, Step, warn_of_unseen_machines
from pumacli.windows.features.featuriser import Featuriser, is_off
from pumacli.windows.features.history import carry, history_needed
from pumacli.windows.features.peers import median_of_others, peers_column
from pumacli.windows.marks import Marks
from pumacli.windows.recipe import Recipe
from pumacli.windows.tally import Windows

FEWEST_BAGS_BETWEEN_CHECKPOINTS = 3
MOST_WRITTEN_STRETCHES = 1000
FEWEST_WAITED_WINDOWS = 2


def _longest_wait(recipe: Recipe) -> int:
    """Returns how far a machine may be behind the foremost, and be waited for. All alerts are held up that long."""
    return max(recipe.bag // recipe.window // 4, FEWEST_WAITED_WINDOWS) * recipe.window


def _complete_until(session: Session, recipe: Recipe) -> int:
    """Returns the start of the first window for which a machine that is waited for may still send readings."""
    machines = {name: one for name, one in session.state.reporting.items() if name not in session.options.forget}
    reached = {name: recipe.window_grid.start_of(machine.recent.newest) for name, machine in machines.items()}
    if not reached:
        return -NEVER
    foremost, wait = max(reached.values()), _longest_wait(recipe)
    if late := [one for one, start in reached.items() if start < foremost - wait]:
        session.summary.note(
            f"{listing(late)} over {in_words(wait)} behind the fleet, and not waited for: "
            "the others are judged against the peers that remain. Give --forget for a machine that is retired."
        )
    reached = {one: start for one, start in reached.items() if one not in late}
    # In a feed that is in time order, one window behind is only a matter of whose row comes first.
    if awaited := [one for one, start in reached.items() if start < foremost - recipe.window]:
        session.summary.note(
            f"Waiting for {listing(awaited)}, up to {in_words(wait)} behind the fleet: "
            "the others' latest windows are scored when their peers' have come."
        )
    return min(reached.values())


class Peers:
    """What each machine's peers read, in every window that is remembered or new. A late machine finds them too."""

    def __init__(self, model: Model, recipe: Recipe, pieces: Iterable[tuple[str, Windows]]) -> None:
        """The `pieces` come machine by machine, in time order."""
        self.names = list(map(peers_column, model.peers))
        numbers = list(map(recipe.sensors.index, model.peers))
        entities, starts, levels = [], [], []
        for entity, windows in pieces:
            entities.append(entity)
            starts.append(windows.start)
            levels.append(np.where(is_off(windows, recipe), np.nan, windows["mean"][numbers]))
        self.start, self.medians = np.concatenate(starts), np.hstack(levels)
        for row in self.medians:
            row[:] = median_of_others(self.start, row)
        self.rows: dict[str, slice] = {}
        last = 0
        for entity, own in zip(entities, starts, strict=True):
            first = self.rows[entity].start if entity in self.rows else last
            last += len(own)
            self.rows[entity] = slice(first, last)

    def columns(self, entity: str, start: np.ndarray) -> dict[str, np.ndarray]:
        """Returns the peers' medians for the windows of one machine with these starts."""
        rows = self.rows[entity]
        return dict(zip(self.names, self.medians[:, rows][:, np.searchsorted(self.start[rows], start)], strict=True))


def _table(featuriser: Featuriser, entity: str, windows: Windows, past: int, peers: dict[str, np.ndarray]) -> Table:
    return featuriser.table(entity, windows, past).with_columns(**peers)


def _with_stretches(written: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Returns the `written` stretches with these added. Beyond a number of them, all that is older counts too."""
    start, end = np.append(written[0], start), np.append(written[1], end)
    written = np.array(Intervals(start, end, texts("", len(start))).merged(""))
    if written.shape[1] > MOST_WRITTEN_STRETCHES:
        written = written[:, -MOST_WRITTEN_STRETCHES:]
        written[0, 0] = NEVER
    return written


@dataclass
class WindowFeed:
    """The windows that the state's machines hold, and those `following` them that are too many to hold at once.

    Without `flush`, each machine's last window, bag and alert stay open for later readings. With `repeats_rows`,
    a window that is scored again comes out again.
    """

    session: Session
    featuriser: Featuriser
    marks: Marks
    flush: bool = False
    repeats_rows: bool = False
    following: Mapping[str, Callable[[], Iterator[Windows]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.recipe = recipe = self.featuriser.recipe
        self.peers: Peers | None = None
        self.history = history_needed(recipe, self.session.model.history)
        # The checkpoints reach back about as far as a score does.
        bags = max(self.history * recipe.window // recipe.bag // (CHECKPOINTS - 1), FEWEST_BAGS_BETWEEN_CHECKPOINTS)
        self.checkpoint_interval = bags * recipe.bag if self.session.options.continues else 0
        self.most_windows = self.history + CHECKPOINTS * self.checkpoint_interval // recipe.window

    def outputs(self, mapper: Mapper) -> Iterator[Output]:
        session, machines = self.session, dict(sorted(self.session.state.reporting.items()))
        warn_of_unseen_machines(session.model, (name for name, one in machines.items() if one.scored_until == NEVER))
        if self.recipe.hold:
            for machine in machines.values():
                is_lacking = machine.deliveries.lacks_a_file(machine.windows, self.recipe.bag)
                machine.windows = machine.windows.take(~is_lacking)
        if session.model.peers and machines:
            self.peers = Peers(session.model, self.recipe, self._all_windows(machines))
        over = {name for name in session.state.machines if self.flush or name in session.options.forget}
        until = self._finished_until(machines, over)

        for entity, machine in machines.items():
            yield from self._before_the_checkpoints(entity, machine, mapper)
        self._rewind(machines)
        step = Step(session, self.featuriser.fleet, checkpoint_interval=self.checkpoint_interval)
        batches = (one for name, own in machines.items() for one in self._batches(name, own, until[name], name in over))
        yield from step.run(batches, lambda name: None if name in over else until.get(name, NEVER), mapper)
        for entity, machine in machines.items():
            machine.scored_until = max(machine.scored_until, until[entity])
            if len(machine.windows) >= self.most_windows and machine.checkpoints:  # the first may lack their history
                first = machine.windows.start[self.history]
                machine.checkpoints[:-1] = [one for one in machine.checkpoints[:-1] if one.time >= first]

    def _finished_until(self, machines: dict[str, Machine], over: set[str]) -> dict[str, int]:
        """Returns the time up to which each machine's windows can be scored.

        Its newest window is finished only if it is `over`. Earlier ones may wait for their peers'.
        """
        grid, until = self.recipe.window_grid, {}
        peers_until = _complete_until(self.session, self.recipe) if self.peers and not self.flush else OPEN_END
        for entity, machine in machines.items():
            newest = grid.floor(np.array([machine.recent.newest]))
            until[entity] = int(grid.end(newest)[0] if entity in over else min(newest[0], peers_until))
        return until

    def _pieces(self, entity: str, machine: Machine, since: int) -> Iterator[Windows]:
        """Yields a machine's windows from `since` on, with the logs laid over them, in pieces worth a batch."""
        pieces = chain([machine.windows.take(machine.windows.start >= since)], self.following.get(entity, tuple)())
        for windows in pieces:
            while len(windows) < batch_length(self.session.model, self.history) and (more := next(pieces, None)):
                windows = windows.followed_by(more)
            yield self.marks.on(windows, entity, self.recipe)

    def _all_windows(self, machines: dict[str, Machine]) -> Iterator[tuple[str, Windows]]:
        return ((name, piece) for name, own in machines.items() for piece in self._pieces(name, own, NEVER))

    def _before_the_checkpoints(self, entity: str, machine: Machine, mapper: Mapper) -> Iterator[Output]:
        """Scores the changed windows before a machine's first checkpoint, as if nothing had stood."""
        # What stood at such a time is no longer known.
        old = machine.changed[machine.changed < machine.first_checkpoint]
        if len(old):
            until = min(int(old[-1]) + 2 * self.recipe.bag, machine.first_checkpoint)  # for its alerts to end
            stand_in = replace(machine, alerts=AlertState(watched_until=int(old[0])), scored_until=int(old[0]))
            stand_in.watched = [one.take(one.start < until) for one in machine.watched]
            step = Step(self.session, self.featuriser.fleet, machines={entity: stand_in})
            yield from step.run(self._batches(entity, stand_in, until, is_over=True), lambda _: None, mapper)
            machine.written, machine.changed = stand_in.written, np.setdiff1d(machine.changed, old)

    def _rewind(self, machines: dict[str, Machine]) -> None:
        """Rewinds each machine to its first changed window. Among peers, one's late window changes those of all."""
        first = {name: int(one.changed.min(initial=OPEN_END)) for name, one in machines.items()}
        if self.peers:
            unscored = [one.windows.start[one.windows.start >= one.scored_until][:-1] for one in machines.values()]
            earliest = np.concatenate(unscored).min(initial=min(first.values()))
            first = dict.fromkeys(first, int(earliest))
        for entity, machine in machines.items():
            machine.rewind(first[entity])
            machine.changed = machine.changed[:0]
            self.session.announcer.recognise(entity, machine.alerts.open_alerts)

    def _batches(self, entity: str, machine: Machine, until: int, is_over: bool) -> Iterator[Batch]:
        """Yields a machine's batches. It runs ahead of the step, and so reads of the machine only at first."""
        grid, bag_grid, written = self.recipe.window_grid, self.recipe.bag_grid, machine.written
        bags_from, bags_until = machine.bags_until, until if is_over else bag_grid.start_of(until)
        past, waiting = machine.windows.take(machine.windows.start < machine.scored_until), []
        for windows in self._pieces(entity, machine, machine.scored_until):
            waiting.append(windows.take(windows.start >= until))
            windows = windows.take(windows.start < until)
            if not len(windows):
                continue
            new = min(len(past), self.history)
            joined, past = carry(past, windows, self.most_windows)
            joined = joined.take(slice(-new - len(windows), None))
            bags = bag_grid.floor(joined.start)
            joined = replace(joined, label=np.isin(bags, bags[joined.label]))
            first, due = int(np.searchsorted(bags, bags[new])), np.unique(bags[bags < bags_until])
            peers = self.peers.columns(entity, joined.start) if self.peers else {}
            yield Batch(
                partial(_table, self.featuriser, entity, joined, first, peers),
                history=first,
                shared=new - first,
                previous_end=int(grid.end(joined.start[:new])[-1]) if new else None,
                bags=due[(due >= bags_from) | ~overlaps(written[0], written[1], due, bag_grid.end(due))],
                written=None if self.repeats_rows else written,
            )
            machine.written = _with_stretches(machine.written, windows.start, grid.end(windows.start))
        _, past = carry(None, past, self.most_windows)  # late windows may have lengthened it
        machine.windows, machine.bags_until = past.followed_by(*waiting), max(bags_from, bags_until)
