"""Scoring in progress: takes tables or tallied readings, and gives rows at every level."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from pumacli.alerts.episodes import Episode, Tracker, episode_rows
from pumacli.alerts.reasons import Explainer
from pumacli.errors import PuadError, listing
from pumacli.features.featuriser import FROZEN_WINDOWS, NO_DATA, Featuriser
from pumacli.log import log
from pumacli.model.model import Model
from pumacli.parallel import Mapper
from pumacli.scoring.health.drift import Drift
from pumacli.scoring.health.summary import Health
from pumacli.scoring.options import ScoreOptions
from pumacli.scoring.resume.memory import NEVER, Machine
from pumacli.scoring.rows import Excerpt, Scored, ScoredExcerpt, bag_rows, score_excerpt, with_gaps
from pumacli.table import Table, texts
from pumacli.windows.marks import Marks
from pumacli.windows.tally import Tally, Windows

# A level's name with some of its rows; or "features" with rows of the bag table, for a report.
Piece = tuple[str, Table]


@dataclass(frozen=True)
class Stretch:
    """Of one machine's `windows`, those from `new` on are to come out, and those from `first` on share their bags."""

    entity: str
    windows: Windows
    first: int
    new: int
    finished_until: int
    bags_from: int


def _score_stretch(model: Model, featuriser: Featuriser, stretch: Stretch) -> tuple[Stretch, ScoredExcerpt]:
    return stretch, score_excerpt(model, Excerpt(featuriser.table(stretch.entity, stretch.windows), stretch.first))


class Session:
    """`wanted` names the pieces that someone will use."""

    def __init__(self, model: Model, options: ScoreOptions, wanted: Iterable[str]) -> None:
        bag_threshold = options.bag_threshold
        if bag_threshold is None and (options.level == "bag" or model.detector.bags_only):
            bag_threshold = options.threshold
        levels = {"instance": options.threshold, "bag": bag_threshold}
        changes = {level: replace(getattr(model, level), threshold=t) for level, t in levels.items() if t is not None}
        self.model, self.options, self.wanted = replace(model, **changes), options, set(wanted)
        self.machines: dict[str, Machine] = {}
        self.zone: str | None = None
        self.fleet, self.has_times = False, True
        self.health = Health(self.model)
        bridge = options.duration("bridge")
        bridge = (model.recipe.window if model.recipe else 0) if bridge is None else bridge
        self.tracker = Tracker(bridge, options.duration("min_length") or 0, model.detector)

    @cached_property
    def explainer(self) -> Explainer | None:
        return None if self.model.detector.bags_only else Explainer(self.model)

    def machine(self, entity: str) -> Machine:
        if entity not in self.machines:
            sensors = len(self.model.recipe.sensors) if self.model.recipe else 0
            self.machines[entity] = Machine(Windows.none(sensors), Drift.none(self.model))
        return self.machines[entity]

    def note_strangers(self, entities: Iterable[str]) -> None:
        known = self.model.scaling.machines
        if known and (strangers := [name for name in entities if name not in known and name not in self.machines]):
            log.warning(
                f"{listing(strangers)} not seen in training: "
                "judged by the fleet and its own recent past until you retrain."
            )

    def score_table(self, excerpts: Iterator[Excerpt], mapper: Mapper) -> Iterator[Piece]:
        """There are several excerpts only if the table is in order."""
        first = next(excerpts)
        table = first.table
        self.zone, self.fleet, self.has_times = table.zone, "entity" in table, "start" in table
        if not self.has_times and (self.options.level == "alert" or self.options.max_age):
            raise PuadError(f"{table.name} has no start and end columns, which --level alert and --max-age need.")
        shows_gaps = bool(self.has_times and table.recipe and self.model.recipe and table.is_in_order)
        for result in mapper(partial(score_excerpt, self.model), chain([first], excerpts)):
            machines = dict(result.scored.table.machines())
            self.note_strangers(machines)
            if not shows_gaps and "instance" in self.wanted:
                yield "instance", self._explained(result.scored)
            for entity, rows in machines.items():
                yield from self._machine_rows(entity, result.take(rows), shows_gaps)
            if "bag" in self.wanted:
                yield "bag", bag_rows(result.scored.table)
            if "features" in self.wanted:
                yield "features", result.means
        if self.has_times:
            yield from self._episodes(self.tracker.close_all())
            yield "alert", episode_rows([], None, self.zone, self.fleet)

    def _machine_rows(self, entity: str, part: ScoredExcerpt, shows_gaps: bool) -> Iterator[Piece]:
        machine = self.machine(entity)
        self._watch(entity, part)
        if shows_gaps:
            yield from self._instances(part.scored, machine.newest if machine.newest > NEVER else None)
        if self.has_times:
            machine.newest = int(part.scored.table.instants("end").max())
            yield from self._episodes(
                [*self.tracker.close_all(but=entity), *self.tracker.feed(entity, part.scored.table, part.scored.x)]
            )
        else:  # without times there are no episodes, and each row alerts by itself
            self.health.alerts += int(np.nansum(part.scored.table[self.model.detector.alert_column]))

    def score_tally(
        self, tally: Tally, featuriser: Featuriser, marks: Marks, flush: bool, mapper: Mapper
    ) -> Iterator[Piece]:
        self.note_strangers(tally.machines)
        recipe = featuriser.recipe
        stretches = (
            one for entity in tally.machines for one in self._stretches(tally, featuriser, entity, marks, flush)
        )
        for stretch, result in mapper(partial(_score_stretch, self.model, featuriser), stretches):
            entity, scored, new = stretch.entity, result.scored, result.take(slice(stretch.new - stretch.first, None))
            fresh = new.scored
            self._watch(entity, new)
            previous = recipe.window_grid.end(stretch.windows.start[: stretch.new][-1:])
            yield from self._instances(fresh, int(previous[0]) if len(previous) else None)
            is_last = stretch.windows.start[-1] == tally.starts(entity)[-1]
            reached = None if flush and is_last else int(fresh.table.instants("end")[-1])
            yield from self._episodes(
                [*self.tracker.feed(entity, fresh.table, fresh.x), *self.tracker.reach(entity, reached)]
            )
            if "bag" in self.wanted:
                bags = scored.table.instants("bag")
                yield "bag", bag_rows(scored.table.take((bags >= stretch.bags_from) & (bags < stretch.finished_until)))
            if "features" in self.wanted:
                yield "features", new.means
        for entity, machine in self.machines.items():
            yield from self._episodes(list(self.tracker.reach(entity, None if flush else machine.scored_until)))

    def _stretches(
        self, tally: Tally, featuriser: Featuriser, entity: str, marks: Marks, flush: bool
    ) -> Iterator[Stretch]:
        recipe, machine, open_window = featuriser.recipe, self.machine(entity), tally.open_window(entity)
        open_bag = recipe.bag_grid.floor(open_window)
        until = int((recipe.window_grid.end(open_window) if flush else open_window)[0])
        bags_until = int((recipe.bag_grid.end(open_bag) if flush else open_bag)[0])
        kept = recipe.history * 3 // 2 + 2 + max(FROZEN_WINDOWS, *self.model.flat_limits)
        for windows in tally.windows(entity, recipe.sensors):
            windows = windows.take((windows.start >= machine.scored_until) & (windows.start < until))
            if len(windows):
                new, joined = len(machine.tail), machine.tail.followed_by(marks.on(windows, entity, recipe))
                bags = recipe.bag_grid.floor(joined.start)
                joined = replace(joined, label=np.isin(bags, bags[joined.label]))
                machine.tail = joined.take(np.arange(len(joined))[-kept:])
                yield Stretch(
                    entity, joined, int(np.searchsorted(bags, bags[new])), new, bags_until, machine.bags_until
                )
        machine.scored_until, machine.bags_until = max(machine.scored_until, until), max(machine.bags_until, bags_until)
        machine.newest = max(machine.newest, tally.newest[entity])

    def _watch(self, entity: str, part: ScoredExcerpt) -> None:
        self.health.see(part.scored, part.ailments)
        self.machine(entity).drift.see(self.model, part)

    def _explained(self, scored: Scored) -> Table:
        if not self.options.explain:
            return scored.table
        reasons, alerting = texts("", len(scored.table)), scored.table["alert"] > 0
        if self.explainer and alerting.any():
            reasons[alerting] = self.explainer.each(scored.x[alerting])
        return scored.table.with_columns(sensors=reasons)

    def _instances(self, scored: Scored, previous_end: int | None) -> Iterator[Piece]:
        assert self.model.recipe is not None
        table = with_gaps(
            self._explained(scored) if "instance" in self.wanted else scored.table,
            previous_end,
            self.model.recipe.bag_grid,
        )
        self.health.statuses[NO_DATA] += len(table) - len(scored.table)
        if "instance" in self.wanted:
            yield "instance", table

    def _episodes(self, happenings: list[tuple[str, Episode]]) -> Iterator[Piece]:
        for moment, episode in happenings:
            if moment == "start":
                self.health.see_start(episode)
        due = [episode for moment, episode in happenings if moment == self.options.announce]
        if due and "alert" in self.wanted:
            yield "alert", episode_rows(due, self.explainer, self.zone, self.fleet)

    def headers(self, like: Table) -> dict[str, Table]:
        """Each level's columns, with no rows, for a run that has none to give."""
        scored = score_excerpt(self.model, Excerpt(like, history=len(like))).scored
        levels = {"instance": self._explained(scored), "bag": bag_rows(scored.table)}
        return levels | {"alert": episode_rows([], None, self.zone, self.fleet)}

    @property
    def newest(self) -> dict[str, int]:
        return {entity: machine.newest for entity, machine in self.machines.items() if machine.newest > NEVER}
