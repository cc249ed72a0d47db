"""The time that stood in alert, and that nobody has called a fault or healthy. An update must not learn it."""

from dataclasses import dataclass

import bottleneck
import numpy as np

from pumacli.alerts.alert import DRIFT, FAULT, FROZEN, Alert
from pumacli.core.clock.durations import DAY
from pumacli.core.clock.zones import show_time
from pumacli.core.errors import counted, listing
from pumacli.core.table import HEALTHY, Table, bag_codes
from pumacli.core.timeline import Timeline
from pumacli.model.model import Model
from pumacli.training.upkeep.replay import STILL_AWAY, TableAlerts

LONGEST_WAIT = 90 * DAY  # for an answer, after which what still stands is learned
GROWING = 1.1  # from one quarter of its time to the last. What still grows so is never learned
LONG_ALERT_BAGS = 2  # what has stood for less is worth no question yet


@dataclass(frozen=True)
class Standing:
    """A finding that began with an alert, and is still there when the readings end."""

    machine: str
    sensors: tuple[str, ...]
    start: int
    end: int
    grows: bool

    @property
    def is_overdue(self) -> bool:
        return self.end - self.start > LONGEST_WAIT and not self.grows

    def question(self, zone: str | None) -> str:
        start, end, due = (show_time(time, zone) for time in (self.start, self.end, self.start + LONGEST_WAIT))
        where = f" on {self.machine}" if self.machine else ""
        what = f"{listing(self.sensors)}{where}: unlike training since {start}"
        if self.is_overdue:
            return f"{what}. After so long it counts as normal. If it is a fault, log it with an open end."
        row = ",".join(filter(None, [start, end, self.machine]))
        until = "while it grows" if self.end - self.start > LONGEST_WAIT else f"until {due[:10]}"
        return (
            f'{what}, and kept out of normal {until}. If it is normal now, add "{row}" to a --healthy '
            "file, or give --recalibrated. If it is a fault, log it."
        )


@dataclass(frozen=True)
class Unanswered:
    """The time to keep out of training. `rows` is a mask over the table, and `alerts` counts those that met no flag."""

    rows: np.ndarray
    alerts: int
    standing: list[Standing]

    def note(self, table: Table) -> str:
        """Says what was kept out. Most of it may lie in the old model's own history, of which nobody was told."""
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


def find_unanswered(model: Model, table: Table, replays: list[TableAlerts]) -> Unanswered:
    flagged, healthy, bags = table.marked("label"), table.marked(HEALTHY), bag_codes(table)
    rows, count, standing = np.zeros(len(table), dtype=bool), 0, []
    for one in replays:
        if model.machines and one.machine not in model.machines:
            continue  # the model has no normal of this machine to depart from
        start, end = one.scored.table.instants("start"), one.scored.table.instants("end")
        for alert in sorted(filter(_is_abnormal, one.alerts), key=lambda alert: alert.start):
            span, findings = one.span(alert), [found for found in one.findings if found.alerts[:1] == [alert.id]]
            if healthy[one.rows[span]].mean() >= 0.5:
                continue
            lasted = int(np.searchsorted(start, max((found.away_until for found in findings), default=0), "right"))
            own = one.rows[span.start : max(span.stop, lasted)]
            answered = np.flatnonzero(healthy[one.rows[span.stop : lasted]])
            if len(answered):
                own = own[: span.stop - span.start + answered[0]]
            sensors = tuple(sorted({found.subject for found in findings if found.away_until == STILL_AWAY}))
            is_lasting = len(np.unique(bags[own])) > LONG_ALERT_BAGS and own[-1] == one.rows[-1]
            is_overdue = end[span.start + len(own) - 1] - start[span.start] > LONGEST_WAIT
            if sensors and is_lasting and not flagged[own[-1]] and not healthy[own[-1]]:
                first = _onset(model, one, sensors, span.start, is_answered=(flagged | healthy)[one.rows])
                grows = any(_grows(model, one, sensor, span.start) for sensor in sensors)
                standing.append(Standing(one.machine, sensors, int(start[first]), int(end[-1]), grows))
                own, is_overdue = one.rows[first:], standing[-1].is_overdue
            if not is_overdue:
                if not (flagged[own].any() or rows[own[0]]):
                    count += 1
                rows[own] = True
    return Unanswered(rows & ~flagged & ~healthy, count, standing)


def _onset(model: Model, replay: TableAlerts, sensors: tuple[str, ...], first: int, is_answered: np.ndarray) -> int:
    """The place of a standing finding's first window, which may be earlier than this model's `first`.

    A model has learned the start of a slow fault, and so sees it later than the one before it did. Without this, each
    update would learn a little more.
    """
    kept_out = (one for one in model.training.standing if one.entity == replay.machine and one.sensor in sensors)
    since = min((one.since for one in kept_out), default=STILL_AWAY)
    earliest = int(np.searchsorted(replay.scored.table.instants("start"), since))
    return earliest if earliest < first and not is_answered[earliest:first].any() else first


def _grows(model: Model, replay: TableAlerts, sensor: str, first: int) -> bool:
    """Whether the sensor's residual since `first` is clearly larger in the last quarter than in the one before."""
    if sensor not in model.judged_number:
        return False
    level = replay.scored.expected.level[slice(first, None), model.judged_number[sensor]]
    *_, before, last = (abs(bottleneck.nanmean(part)) for part in np.array_split(level.reading - level.expected, 4))
    return bool(last > GROWING * before)


def _is_abnormal(alert: Alert) -> bool:
    """Whether the alert's time must not be learned. Missing readings, or another logging rate, teach nothing wrong."""
    return alert.kind in (FAULT, FROZEN, DRIFT)
