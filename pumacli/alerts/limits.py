"""Alerts for crossed limits. They need no model and no finished window, and count each reading taken while running."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from pumacli.alerts.conditions import FEWEST_SICK_WINDOWS, LIMIT, Incident
from pumacli.alerts.episodes import NEW_NORMAL, OPEN, RECOVERED
from pumacli.core.clock.intervals import OPEN_END, Intervals
from pumacli.core.table import Table, as_times
from pumacli.expected.sensors.limits import Limit
from pumacli.io.readings.chunks import Chunk
from pumacli.io.vocabulary import fold
from pumacli.windows.features.feature import column_name
from pumacli.windows.features.featuriser import is_off, is_running
from pumacli.windows.marks import Marks
from pumacli.windows.off import Condition, parse_rule
from pumacli.windows.recipe import Recipe
from pumacli.windows.tally import Windows


class Samples(NamedTuple):
    times: np.ndarray
    values: np.ndarray


def _folded(condition: Condition) -> Condition:
    return replace(condition, sensor=fold(condition.sensor))


class Crossings:
    """Notes the readings that cross the limits of these `rules`, and when the conditions of the `off` rule turn.

    A window counts as off for one reading, so only these show what was crossed just before a stop.
    """

    def __init__(self, rules: Sequence[str], off: str | None) -> None:
        self.watched = {_folded(one[0]) for rule in rules for one in parse_rule(rule, "--limit")}
        self.off = [list(map(_folded, one)) for one in parse_rule(off)] if off and rules else []
        self.noted: dict[tuple[str, Condition], list[Samples]] = defaultdict(list)

    def noting(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Passes the chunks on. Each sensor's readings must come in time order."""
        self.noted.clear()
        conditions = self.watched.union(*self.off)
        for chunk in chunks:
            sensors = list(map(fold, chunk.sensors)) if conditions else []
            for condition in (one for one in conditions if one.sensor in sensors):
                values = chunk.values[sensors.index(condition.sensor)]
                times, values = chunk.times[np.isfinite(values)], values[np.isfinite(values)]
                holds = condition.holds(values, values)
                matters = np.diff(holds, prepend=~holds[:1]) | (holds & (condition in self.watched))
                self.noted[chunk.entity, condition].append(Samples(times[matters], values[matters]))
            yield chunk

    def _readings(self, entity: str, condition: Condition) -> Samples:
        parts = [Samples(np.zeros(0, dtype=np.int64), np.zeros(0)), *self.noted[entity, condition]]
        return Samples(*map(np.concatenate, zip(*parts, strict=True)))

    def _holds_at(self, entity: str, condition: Condition, times: np.ndarray) -> np.ndarray:
        """By its sensor's latest reading at each time."""
        noted = self._readings(entity, condition)
        return np.append(False, condition.holds(noted.values, noted.values))[
            np.searchsorted(noted.times, times, "right")
        ]

    def while_running(self, entity: str, limit: Limit, excluded: Intervals | None) -> Samples:
        """Those of the limit's first sensor that crossed it."""
        condition = _folded(limit.conditions[0])
        times, values = self._readings(entity, condition)
        counts = condition.holds(values, values)
        for alternative in self.off:
            counts &= ~np.all([self._holds_at(entity, one, times) for one in alternative], axis=0)
        if excluded:
            counts &= ~excluded.overlap(entity, times, times + 1)
        return Samples(times[counts], values[counts])


class LimitWatch:
    """An alert stands until a finished window finds the readings clear of its limit, a bag after the last that did not.

    Each method brings one machine's `alerts` up to date. Those from the first window given on are worked out anew.
    """

    def __init__(self, limits: Sequence[Limit], recipe: Recipe) -> None:
        self.limits, self.recipe = {str(limit): limit for limit in limits}, recipe
        self.off_delay = max(recipe.bag, FEWEST_SICK_WINDOWS * recipe.window)

    def follow_table(self, entity: str, alerts: list[Incident], table: Table) -> None:
        """A bag table has no readings, so its windows' extremes stand in for them."""
        self._follow(entity, alerts, table, is_running(table), {}, OPEN_END)

    def follow_readings(
        self,
        entity: str,
        alerts: list[Incident],
        pieces: Iterable[Windows],
        newest: int,
        marks: Marks,
        crossings: Crossings,
    ) -> None:
        """`pieces` are their windows. The one with the `newest` reading is not finished."""
        if not self.limits:
            self._end_unwatched(alerts)
            return
        recipe, grid = self.recipe, self.recipe.window_grid
        excluded = marks.exclude.intervals if marks.exclude else None
        crossed = {rule: crossings.while_running(entity, limit, excluded) for rule, limit in self.limits.items()}
        named = {one.sensor for limit in self.limits.values() for one in limit.conditions}
        for windows in pieces:
            columns = {"start": as_times(windows.start), "end": as_times(grid.end(windows.start))}
            for sensor, end in product(named, ("min", "max")):
                columns[column_name(sensor, end)] = windows[end][recipe.sensors.index(sensor)]
            running = ~is_off(marks.on(windows, entity, recipe), recipe)
            self._follow(entity, alerts, Table(columns), running, crossed, grid.start_of(newest))

    def _follow(
        self,
        entity: str,
        alerts: list[Incident],
        table: Table,
        running: np.ndarray,
        crossed: dict[str, Samples],
        finished_until: int,
    ) -> None:
        self._end_unwatched(alerts)
        starts, ends = table.instants("start"), table.instants("end")
        for rule, limit in self.limits.items() if len(table) else ():
            alerts[:] = [one for one in alerts if one.subjects != (rule,) or one.start < starts[0]]
            current = next((one for one in reversed(alerts) if one.subjects == (rule,)), None)
            if current and not current.standing and starts[0] >= current.near_until + self.off_delay:
                current = None
            if current:  # it may have stood on because these windows had not come
                current.near_until = min(current.near_until, int(starts[0]))
            worst, counts = limit.worst(table), running.copy()
            if rule in crossed:
                rows = np.searchsorted(starts, crossed[rule].times, "right") - 1
                is_hidden = (rows >= 0) & (crossed[rule].times < ends[rows]) & ~running[rows]
                worst[rows[is_hidden]], counts[rows[is_hidden]] = crossed[rule].values[is_hidden], True
            columns = (starts, ends, worst, limit.is_crossed(table), limit.is_near(table))
            for start, end, reading, is_crossed, is_near in zip(
                *(one[counts].tolist() for one in columns), strict=True
            ):
                if is_crossed and current is None:
                    alerts.append(
                        current := Incident(entity, LIMIT, (rule,), start, start, 0, np.nan, crossing=reading)
                    )
                if current and (is_near or end <= finished_until):
                    self._go_on(current, end, reading, is_crossed, is_near)
                    current = current if current.standing else None

    def _end_unwatched(self, alerts: list[Incident]) -> None:
        for alert in (one for one in alerts if one.standing and one.subjects[0] not in self.limits):
            alert.standing, alert.ended = (), NEW_NORMAL

    def _go_on(self, alert: Incident, end: int, reading: float, is_crossed: bool, is_near: bool) -> None:
        if is_crossed and end > alert.end:
            alert.end, alert.windows = end, alert.windows + 1
        if is_near:
            alert.near_until = max(alert.near_until, end)
        alert.ended = OPEN if is_crossed else RECOVERED
        alert.latest = alert.latest if np.isnan(reading) else reading
        alert.standing = alert.subjects if end < alert.near_until + self.off_delay else ()
