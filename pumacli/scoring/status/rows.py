"""The rows of `puad status`, worst first."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pumacli.alerts.alert import FAULT, FROZEN, LEAST_TOLERANCES, LIMIT, RULES, shown_kind
from pumacli.alerts.departures import FLAT, Departure, severity_of
from pumacli.alerts.findings import AlertState, Finding
from pumacli.expected.sensors.limits import Limit
from pumacli.scoring.dead_feed import DeadFeed
from pumacli.scoring.state import State

ALERT, STANDING, CLEARING, SILENT, OFF, OK = "alert", "standing", "clearing", "silent", "off", "ok"
FAILED, LEARNING = "failed", "learning"  # of a site's asset as a whole
NO, SNOOZED = "no", "snoozed"


def severity_rank(severity: str) -> int:
    """Returns 1 for low, 2 for medium, 3 for high, and 0 for none."""
    return {"low": 1, "medium": 2, "high": 3}.get(severity, 0)


class StatusRow(NamedTuple):
    """A row of `puad status`, up to `answer`. `weight` orders those of one severity, and `zone` is that of the times.

    `alerts` has the id of each alert that has told of it, the last of which did so at `told_at`.
    """

    asset: str = ""
    entity: str = ""
    sensor: str = ""
    state: str = OK
    since: int | None = None
    id: str = ""
    kind: str = ""
    severity: str = ""
    reading: float | None = None
    expected: float | None = None
    trend_per_day: float | None = None
    days_to_limit: float | None = None
    last_reading: int = 0
    symptom: str = ""
    answer: str = ""
    weight: float = 0.0
    zone: str | None = None
    alerts: tuple[str, ...] = ()
    told_at: int = 0

    @property
    def stands(self) -> bool:
        return self.state not in (OFF, OK, LEARNING)

    @property
    def needs_a_look(self) -> bool:
        return self.stands and self.answer not in (NO, SNOOZED)


def status_rows(states: Mapping[str, State], dead: Sequence[DeadFeed]) -> list[StatusRow]:
    """Returns the rows of the `states`, which are by asset, worst first."""
    rows, silent = [], {(feed.asset, feed.entity) for feed in dead}
    for asset, state in states.items():
        for entity, machine in state.reporting.items():
            newest, own = machine.recent.newest, list(_findings(machine.present, state.limits))
            if (asset, entity) in silent:
                own.append(StatusRow(state=SILENT, since=newest, severity="medium", weight=np.inf))
            for row in own or [_quiet_row(state, machine.alerts)]:
                ids = tuple(map(state.told_id, row.alerts))
                row = row._replace(alerts=ids, id=ids[0] if ids else "")
                rows.append(row._replace(asset=asset, entity=entity, last_reading=newest, zone=state.zone))
    return worst_first(rows)


def _quiet_row(state: State, alerts: AlertState) -> StatusRow:
    """Returns the row of a machine on which nothing stands."""
    if state.model is None:
        return StatusRow(state=LEARNING, symptom="no model yet", weight=np.inf)
    return StatusRow(state=OFF) if alerts.is_off else StatusRow(weight=alerts.probability)


def worst_first(rows: list[StatusRow]) -> list[StatusRow]:
    def order(one: StatusRow) -> tuple[bool, int, float, str, str, str]:
        return not one.needs_a_look, -severity_rank(one.severity), -one.weight, one.asset, one.entity, one.sensor

    return sorted(rows, key=order)


def _findings(alerts: AlertState, limits: list[Limit]) -> Iterator[StatusRow]:
    """Yields a row for each finding. A fault's is joined with that of its limit, or of a freeze that took its alert."""
    listed = alerts.listed
    faults = {one.subject: _of_finding(one, alerts, limits) for one in listed if one.kind == FAULT}
    for finding in (one for one in listed if one.kind != FAULT):
        row = _of_finding(finding, alerts, limits)
        if finding.kind == LIMIT:
            fault = faults.pop(row.sensor, StatusRow())
            row = row._replace(trend_per_day=fault.trend_per_day, days_to_limit=0.0)
            yield row._replace(expected=fault.expected) if fault.symptom == row.symptom else row
        elif finding.kind == FROZEN and faults.get(row.sensor, StatusRow()).alerts[-1:] == row.alerts:
            fault = faults.pop(row.sensor)
            weight = max(fault.weight, row.weight)
            yield fault._replace(kind=FROZEN, weight=weight, severity=severity_of(weight))
        else:
            yield row
    yield from faults.values()
    for alert in (one for one in alerts.open_alerts if not alerts.findings_of(one)):  # under the plain rule
        yield StatusRow(state=ALERT, since=alert.start, alerts=(alert.id,), kind=alert.kind, severity=alert.severity)


def _of_finding(finding: Finding, alerts: AlertState, limits: list[Limit]) -> StatusRow:
    sensor = Limit.of(finding.subject).sensor if finding.kind in RULES else finding.subject
    departure = finding.latest or Departure(0, FLAT if finding.kind == FROZEN else finding.kind)
    per_day = finding.trend.per_day
    days = (one.days_away(departure.level + departure.residual, per_day or 0) for one in limits if one.sensor == sensor)
    weight = max(departure.tolerances, LEAST_TOLERANCES.get(finding.kind, 0))
    return StatusRow(
        sensor=sensor,
        state=CLEARING if finding.is_back else ALERT if alerts.alert_of(finding) else STANDING,
        since=finding.since,
        alerts=tuple(finding.alerts),
        told_at=finding.told_at,
        kind=shown_kind(finding.told_as),
        severity=severity_of(weight),
        reading=departure.reading,
        expected=departure.expected,
        trend_per_day=per_day,
        days_to_limit=min((one for one in days if one is not None), default=None),
        symptom=departure.word,
        weight=weight,
    )
