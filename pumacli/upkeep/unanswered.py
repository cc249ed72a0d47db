"""The time that stood in alert, and that nobody has called a fault or healthy. An update must not learn it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pumacli.alerts.conditions import DRIFT, FROZEN, Incident
from pumacli.alerts.signs import NOISE, Signs
from pumacli.bags import run_offsets
from pumacli.clock.durations import DAY
from pumacli.clock.zones import show_time
from pumacli.errors import counted, listing
from pumacli.model.model import Model
from pumacli.scoring.alerting import Alert
from pumacli.table import HEALTHY, Table, bag_codes
from pumacli.timeline import Timeline
from pumacli.upkeep.told import Told

LONGEST_WAIT = 90 * DAY  # for an answer, after which what still stands is learned
CLEAR_DEVIATIONS = 4  # from training: a sensor so far off is followed even if another leads
LASTING_BAGS = 2  # a shorter alert has ended because its cause did


@dataclass(frozen=True)
class Standing:
    """What began with an alert, and is still there when the readings end."""

    machine: str
    sensors: tuple[str, ...]
    start: int
    end: int

    @property
    def is_overdue(self) -> bool:
        return self.end - self.start > LONGEST_WAIT

    def question(self, zone: str | None) -> str:
        start, end, due = (show_time(time, zone) for time in (self.start, self.end, self.start + LONGEST_WAIT))
        what = f"{listing(self.sensors)}{f' on {self.machine}' if self.machine else ''}: unlike training since {start}"
        if self.is_overdue:
            return f"{what}. After so long it counts as normal. If it is a fault, log it with an open end."
        row = ",".join(filter(None, [start, end, self.machine]))
        return (
            f'{what}, and kept out of normal until {due[:10]}. If it is normal now, add "{row}" to a --healthy '
            "file, or give --recalibrated. If it is a fault, log it."
        )


@dataclass(frozen=True)
class Unanswered:
    """`rows` is a mask over the table. `alerts` counts those that met no flag."""

    rows: np.ndarray
    alerts: int
    standing: list[Standing]

    def note(self, table: Table) -> str:
        """Most of it may lie in the old model's own history, of which nobody was told."""
        timeline = Timeline.of(table)
        runs = timeline.runs(self.rows)
        longest = max(runs, key=len)
        first, last = (show_time(time, table.zone) for time in (timeline.start[longest[0]], timeline.end[longest[-1]]))
        where = f" on {table['entity'][longest[0]]}" if "entity" in table else ""
        return (
            f"Kept out of normal: {counted(int(self.rows.sum()), 'window')} in which the old model alerts, neither "
            f"flagged nor marked healthy. The longest stretch is {first} to {last}{where}. "
            "To answer them, score the whole history with --report."
        )


def find_unanswered(model: Model, table: Table, told: list[Told]) -> Unanswered:
    flagged, healthy = table.marked("label"), table.marked(HEALTHY)
    rows, count, standing = np.zeros(len(table), dtype=bool), 0, []
    for one in told:
        if model.scaling.machines and one.machine not in model.scaling.machines:
            continue  # the model has no normal of this machine to depart from
        start, end = one.scored.table.instants("start"), one.scored.table.instants("end")
        asked: set[str] = set()
        bags = run_offsets(bag_codes(one.scored.table))
        for alert in sorted(filter(_is_abnormal, one.alerts), key=lambda alert: alert.start):
            span = one.span(alert)
            if healthy[one.rows[span]].mean() >= 0.5:
                continue
            ends = _follow(model, one, span, bags, healthy[one.rows])
            reached = max(ends.values(), default=span.stop)
            sensors = tuple(sensor for sensor, row in ends.items() if row == len(one.rows) and sensor not in asked)
            own = one.rows[span.start : reached]
            if sensors and not flagged[own[-1]] and not healthy[own[-1]]:
                standing.append(Standing(one.machine, sensors, alert.start, int(end[-1])))
                asked.update(sensors)
            if end[reached - 1] - start[span.start] <= LONGEST_WAIT:
                count += not (flagged[own].any() or rows[own[0]])
                rows[own] = True
    return Unanswered(rows & ~flagged & ~healthy, count, standing)


def _is_abnormal(alert: Alert) -> bool:
    """Missing readings, or another logging rate, teach nothing wrong."""
    return not isinstance(alert, Incident) or alert.kind in (FROZEN, DRIFT)


def _follow(model: Model, told: Told, span: slice, bags: np.ndarray, healthy: np.ndarray) -> dict[str, int]:
    """The sensors behind a lasting alert, each with the row at which it is back. Baselines end the alert before that.

    `bags` has the first row of each bag, and the end.
    """
    first_bag, last_bag = np.searchsorted(bags, [span.start, span.stop - 1], "right") - 1
    if last_bag - first_bag < LASTING_BAGS:
        return {}
    signs, x = Signs(model.inputs), told.scored.x
    columns = signs.departures if len(signs.departures) else signs.pattern_columns
    # One fault may begin during another, so the alert's end counts as well as the whole of it.
    whole, lately = (np.median(x[first : span.stop, columns], axis=0) for first in (span.start, bags[last_bag - 1]))
    departures = np.where(np.abs(whole) >= NOISE, whole, lately)
    is_behind = np.abs(departures) >= np.clip(np.abs(departures).max(), NOISE, CLEAR_DEVIATIONS)
    ends: dict[str, int] = {}
    for column, departure in zip(columns[is_behind], departures[is_behind], strict=True):
        sensor, reached = model.inputs[column].sensor, span.stop
        for first, last in pairwise(bags[last_bag:].tolist()):
            if np.median(x[first:last, column]) / departure < 0.5 or healthy[first:last].mean() >= 0.5:
                break
            reached = last
        ends[sensor] = max(ends.get(sensor, 0), reached)
    return ends
