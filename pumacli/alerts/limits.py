"""The detectors that need no score and no finished window: of crossed limits, and of stops that are none."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from pumacli.alerts.alert import FALSE_STOP, FAULT, LIMIT, NEW_NORMAL, RULES, Event
from pumacli.alerts.departures import Departure
from pumacli.alerts.emitter import Emitter
from pumacli.alerts.findings import AWAY, BACK, FEWEST_WINDOWS, NEW, AlertState, Delays
from pumacli.core.clock.intervals import OPEN_END
from pumacli.core.table import Table, as_times
from pumacli.expected.sensors.limits import Limit, SignsOfRunning, limits_of
from pumacli.windows.crossings import Crossings
from pumacli.windows.features.feature import column_name
from pumacli.windows.features.featuriser import is_off, is_running
from pumacli.windows.marks import Marks
from pumacli.windows.recipe import Recipe
from pumacli.windows.tally import Windows

SIGNALS = (BACK, AWAY, NEW)
_ARRAYS = ("start", "end", "reading", "signal")


@dataclass
class Watched:
    """What a machine's latest windows say of one `rule`: each one's worst `reading`, and the number of its `signal`."""

    kind: str
    rule: str
    delays: Delays
    start: np.ndarray
    end: np.ndarray
    reading: np.ndarray
    signal: np.ndarray

    def take(self, rows: np.ndarray) -> "Watched":
        return replace(self, **{name: getattr(self, name)[rows] for name in _ARRAYS})

    def after(self, earlier: "Watched", time: int) -> "Watched":
        """Returns these windows, after those of the `earlier` ones that lie before this time."""
        parts = earlier.take(earlier.start < time), self
        joined = (np.concatenate([getattr(one, name) for one in parts]) for name in _ARRAYS)
        return Watched(self.kind, self.rule, self.delays, *joined)


class LimitWatch:
    """Each method brings a machine's `watched` up to date. From the first window given on, they are made anew."""

    def __init__(self, limits: Sequence[Limit], recipe: Recipe, signs: SignsOfRunning | None) -> None:
        self.limits, self.recipe, self.signs = limits, recipe, signs
        self.stops = limits_of([recipe.off], recipe.sensors) if recipe.off and signs else []
        self.bag = max(recipe.bag // recipe.window, FEWEST_WINDOWS)

    def watch_table(self, watched: list[Watched], table: Table) -> None:
        """Watches a bag table, whose windows' extremes stand in for the readings."""
        self._watch(watched, table, is_running(table), np.zeros(len(table), dtype=bool), {})

    def watch_readings(
        self, entity: str, watched: list[Watched], pieces: Iterable[Windows], marks: Marks, crossings: Crossings
    ) -> None:
        """Watches the windows in `pieces`, and the single readings that `crossings` has kept."""
        recipe, rules = self.recipe, [*self.limits, *self.stops]
        watched[:] = [one for one in watched if one.rule in map(str, rules)]
        excluded = marks.exclude.intervals if marks.exclude else None
        crossed = {one: crossings.while_running(entity, one.conditions[0], excluded) for one in self.limits}
        for windows in (marks.on(one, entity, recipe) for one in (pieces if rules else ())):
            columns = {"start": as_times(windows.start), "end": as_times(recipe.window_grid.end(windows.start))}
            for end in ("min", "max"):
                columns |= {column_name(name, end): own for name, own in zip(recipe.sensors, windows[end], strict=True)}
            self._watch(watched, Table(columns), ~is_off(windows, recipe), windows.excluded, crossed)

    def _watch(
        self,
        watched: list[Watched],
        table: Table,
        running: np.ndarray,
        excluded: np.ndarray,
        crossed: Mapping[Limit, tuple[np.ndarray, np.ndarray]],
    ) -> None:
        starts, ends, found = table.instants("start"), table.instants("end"), []
        seems_to_run = self.signs.shown(table) & ~excluded if self.signs and self.stops else excluded & False
        for stop in self.stops:
            is_false = stop.is_crossed(table, slack=-1) & seems_to_run
            delays = Delays(max(self.bag // 4, FEWEST_WINDOWS), self.bag, self.bag, self.bag)
            found.append(Watched(FALSE_STOP, str(stop), delays, starts, ends, stop.worst(table), 2 * is_false))
            running = running | is_false
        for limit in self.limits:
            worst, counts = limit.worst(table), running.copy()
            if limit in crossed and len(table):
                times, values = crossed[limit]
                rows = np.searchsorted(starts, times, "right") - 1
                is_hidden = (rows >= 0) & (times < ends[rows]) & ~running[rows]
                worst[rows[is_hidden]], counts[rows[is_hidden]] = values[is_hidden], True
            signal = np.where(limit.is_crossed(table), 2, limit.is_near(table))
            found.append(
                Watched(LIMIT, str(limit), Delays(1, self.bag, 1, 0), starts, ends, worst, signal).take(counts)
            )
        earlier = {(one.kind, one.rule): one for one in watched}
        first = int(starts.min(initial=OPEN_END))
        watched[:] = [one.after(earlier.get((one.kind, one.rule), one), first) for one in found]


class LimitFollower:
    """Takes the `watched` windows that the emitter's state has not had. One that is not `finished_by` is never back."""

    def __init__(self, emitter: Emitter, watched: list[Watched], until: int, finished_by: int = OPEN_END) -> None:
        self.emitter, state = emitter, emitter.state
        rules = {(one.kind, one.rule) for one in watched}
        for finding in [one for one in state.findings if one.kind in RULES]:
            if (finding.kind, finding.subject) not in rules:
                emitter.clear(finding, NEW_NORMAL)
                state.findings.remove(finding)
        windows = (window for one in watched for window in self._windows(one, until, finished_by))
        self.waiting = sorted(windows, key=lambda window: window[0])[::-1]

    def _windows(self, own: Watched, until: int, finished_by: int) -> Iterator[tuple[int, int, float, int, Watched]]:
        is_due = (own.start >= self.emitter.state.watched_until) & (own.start < until)
        due = own.take(is_due & ((own.end <= finished_by) | (own.signal > 0)))
        return zip(due.start.tolist(), due.end.tolist(), due.reading.tolist(), due.signal.tolist(), repeat(own))

    def advance(self, until: int) -> None:
        """Follows the windows that start before this time."""
        emitter, state = self.emitter, self.emitter.state
        while self.waiting and self.waiting[-1][0] < until:
            start, end, reading, number, own = self.waiting.pop()
            state.watched_until, finding = end, state.find(own.kind, own.rule)
            if finding is None and SIGNALS[number] != NEW:
                continue
            limit = Limit.of(own.rule)
            # A bearing that is hot, and crosses its limit each afternoon, has not recovered at night.
            fault = state.find(FAULT, limit.sensor)
            is_out = (
                own.kind == LIMIT and fault and fault.latest and not fault.is_back and fault.latest.word == limit.word
            )
            signal, departure = SIGNALS[max(number, bool(is_out))], Departure(start, limit.word, reading)
            if raised := emitter.follow(own.kind, own.rule, signal, (start, end), own.delays):
                emitter.tell([finding := raised], (start, end)).quote(own.rule, departure)
            if finding and not np.isnan(reading):
                finding.latest = departure


def look_ahead(entity: str, state: AlertState, watched: list[Watched], newest: int) -> tuple[AlertState, list[Event]]:
    """Takes a copy of a state through the windows that are not scored yet. They are followed again once they are."""
    emitter = Emitter(entity, state)
    LimitFollower(emitter, watched, OPEN_END, finished_by=newest).advance(OPEN_END)
    return emitter.state, emitter.events
