"""The time that stood in alert, and that nobody has called a fault or healthy. An update must not learn it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pumacli.alerts.conditions import DRIFT, FROZEN, Incident
from pumacli.alerts.signs import NOISE, Signs
from pumacli.bags import run_offsets
from pumacli.clock.durations import DAY
from pumacli.clock.zones import show_time
from pumacli.model.model import Model
from pumacli.scoring.alerting import Alert
from pumacli.table import HEALTHY, Table, bag_codes
from pumacli.upkeep.told import Told

LONGEST_WAIT = 90 * DAY  # for an answer, after which what still stands is learned
LASTING_BAGS = 2  # a shorter alert has ended because its cause did


@dataclass(frozen=True)
class Standing:
    """What began with an alert, and is still there when the readings end."""

    machine: str
    sensor: str
    start: int
    end: int

    @property
    def is_overdue(self) -> bool:
        return self.end - self.start > LONGEST_WAIT

    def question(self, zone: str | None) -> str:
        start, end, due = (show_time(time, zone) for time in (self.start, self.end, self.start + LONGEST_WAIT))
        what = f"{self.sensor}{f' on {self.machine}' if self.machine else ''} has been off since {start}"
        if self.is_overdue:
            return f"{what}. After so long it counts as normal. If it is a fault, log it with an open end."
        row = ",".join(filter(None, [start, end, self.machine]))
        return (
            f'{what}, and is kept out of normal until {due[:10]}. If it is normal now, add "{row}" to a --healthy '
            "file, or give --recalibrated. If it is a fault, log it."
        )


@dataclass(frozen=True)
class Unanswered:
    """`rows` is a mask over the table. `alerts` counts those that met no flag."""

    rows: np.ndarray
    alerts: int
    standing: list[Standing]


def find_unanswered(model: Model, table: Table, told: list[Told]) -> Unanswered:
    flagged, healthy = table.marked("label"), table.marked(HEALTHY)
    rows, count, standing = np.zeros(len(table), dtype=bool), 0, []
    for one in told:
        start, end, reached = one.scored.table.instants("start"), one.scored.table.instants("end"), 0
        bags = run_offsets(bag_codes(one.scored.table))
        for alert in sorted(filter(_is_abnormal, one.alerts), key=lambda alert: alert.start):
            span = one.span(alert)
            if span.stop <= reached or healthy[one.rows[span]].mean() >= 0.5:
                continue
            sensor, reached = _follow(model, one, span, bags, healthy[one.rows])
            own = one.rows[span.start : reached]
            if sensor and reached == len(one.rows) and not flagged[own[-1]] and not healthy[own[-1]]:
                standing.append(Standing(one.machine, sensor, alert.start, int(end[-1])))
            if end[reached - 1] - start[span.start] <= LONGEST_WAIT:
                rows[own] = True
                count += not flagged[own].any()
    return Unanswered(rows & ~flagged & ~healthy, count, standing)


def _is_abnormal(alert: Alert) -> bool:
    """Missing readings, or another logging rate, teach nothing wrong."""
    return not isinstance(alert, Incident) or alert.kind in (FROZEN, DRIFT)


def _follow(model: Model, told: Told, span: slice, bags: np.ndarray, healthy: np.ndarray) -> tuple[str, int]:
    """The sensor behind a lasting alert, and the row at which it is back. Baselines end the alert well before that."""
    first_bag, last_bag = np.searchsorted(bags, [span.start, span.stop - 1], "right") - 1
    if last_bag - first_bag < LASTING_BAGS:
        return "", span.stop
    signs, x = Signs(model.inputs), told.scored.x
    columns = signs.departures if len(signs.departures) else signs.pattern_columns
    departures = np.median(x[span][:, columns], axis=0)
    column, departure = columns[np.abs(departures).argmax()], departures[np.abs(departures).argmax()]
    reached = span.stop
    for first, last in pairwise(bags[last_bag:].tolist() if abs(departure) >= NOISE else []):
        if np.median(x[first:last, column]) / departure < 0.5 or healthy[first:last].mean() >= 0.5:
            break
        reached = last
    return model.inputs[column].sensor, reached
