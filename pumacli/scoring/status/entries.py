"""The rows of `puad status`, worst first."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pumacli.alerts.conditions import CONDITION_SEVERITIES, FROZEN, LIMIT
from pumacli.alerts.findings import Finding
from pumacli.alerts.gaps import SEVERITIES, severity_of
from pumacli.alerts.signs import severity_of_size
from pumacli.expected.sensors.limits import Limit
from pumacli.scoring.dead_feed import DeadFeed
from pumacli.scoring.state import Machine, State

ALERT, STANDING, SILENT, OFF, OK = "alert", "standing", "silent", "off", "ok"
FAILED, LEARNING = "failed", "learning"  # of a site's asset as a whole


class Entry(NamedTuple):
    """A row, up to `symptom`. `weight` orders those of one severity, and `zone` is that of the times."""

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
    weight: float = 0.0
    zone: str | None = None

    @property
    def stands(self) -> bool:
        return self.state not in (OFF, OK, LEARNING)


def entries_of(states: Mapping[str, State], dead: Sequence[DeadFeed]) -> list[Entry]:
    """`states` are by asset."""
    entries, silent = [], {(feed.asset, feed.entity) for feed in dead}
    for asset, state in states.items():
        for entity, machine in state.reporting.items():
            newest, own = machine.recent.newest, list(_findings(machine, state.limits))
            if (asset, entity) in silent:
                own.append(Entry(state=SILENT, since=newest, severity="medium", weight=np.inf))
            quiet = Entry(state=OFF) if machine.alerts.is_off else Entry(weight=machine.alerts.condition.probability)
            quiet = Entry(state=LEARNING, symptom="no model yet", weight=np.inf) if state.model is None else quiet
            for entry in own or [quiet]:
                told_as = state.told_as.get(entry.id, entry.id)
                entries.append(
                    entry._replace(asset=asset, entity=entity, last_reading=newest, zone=state.zone, id=told_as)
                )
    return worst_first(entries)


def worst_first(entries: list[Entry]) -> list[Entry]:
    ranks = {severity: rank for rank, severity in enumerate([*SEVERITIES, ""])}
    return sorted(entries, key=lambda one: (ranks[one.severity], -one.weight, one.asset, one.entity, one.sensor))


def _findings(machine: Machine, limits: list[Limit]) -> Iterator[Entry]:
    gaps = {one.sensor: _of_finding(one, limits) for one in machine.alerts.condition.findings.values() if one.origin}
    for incident in (*machine.alerts.counts.incidents, *machine.limits):
        told = Entry(
            state=ALERT if incident.is_open else STANDING,
            since=incident.start,
            id=incident.id if incident.announced else "",
            kind=incident.kind,
            severity=CONDITION_SEVERITIES[incident.kind],
        )
        for subject in incident.standing:
            if incident.kind != LIMIT:
                yield told._replace(sensor=subject, symptom="flat" if incident.kind == FROZEN else incident.kind)
            else:
                gap = gaps.pop((limit := Limit.of(subject)).sensor, Entry())
                yield told._replace(
                    sensor=limit.sensor,
                    reading=incident.latest,
                    expected=gap.expected if gap.symptom in ("high", "low") else None,
                    trend_per_day=gap.trend_per_day,
                    days_to_limit=0.0,
                    symptom=limit.word,
                    weight=np.inf,
                )
    yield from gaps.values()
    for episode in machine.alerts.condition.episodes:
        if episode.announced and not episode.quotes:  # the plain rule's, or one that has yet to get its findings
            severity = severity_of_size(episode.size)
            yield Entry(state=ALERT, since=episode.start, id=episode.id, kind=episode.kind, severity=severity)


def _of_finding(finding: Finding, limits: list[Limit]) -> Entry:
    assert finding.origin is not None
    course = finding.course
    gap, per_day, weight = course.present, course.per_day, float(np.nan_to_num(course.present.weight))
    days = (one.days_away(gap.level + gap.signed, per_day or 0) for one in limits if one.sensor == finding.sensor)
    return Entry(
        sensor=finding.sensor,
        state=STANDING if finding.episode is None else ALERT,
        since=finding.origin.since,
        id=finding.origin.id,
        kind=finding.origin.kind,
        severity=severity_of(weight),
        reading=gap.reading,
        expected=gap.expected,
        trend_per_day=per_day,
        days_to_limit=min((one for one in days if one is not None), default=None),
        symptom=course.word,
        weight=weight,
    )
