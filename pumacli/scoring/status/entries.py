"""The rows of `puad status`, worst first."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from pumacli.alerts.conditions import CONDITION_SEVERITIES, FROZEN, LIMIT
from pumacli.alerts.episodes import Episode, alert_id
from pumacli.alerts.gaps import SEVERITIES, severity_of
from pumacli.alerts.signs import severity_of_size
from pumacli.core.clock.zones import CLOCK_SLACK, now_on_clock
from pumacli.core.timeline import NEVER
from pumacli.expected.sensors.limits import Limit
from pumacli.scoring.resume.schema import StoredFinding, StoredMachine, StoredState

ALERT, STANDING, SILENT, OFF, OK = "alert", "standing", "silent", "off", "ok"
FAILED, LEARNING = "failed", "learning"  # of a site's asset as a whole

MaxAges = Mapping[str, int | None]  # by asset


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


def entries_of(states: Mapping[str, StoredState], max_ages: MaxAges) -> list[Entry]:
    """`states` are by asset."""
    newest = {asset: max((one.newest for one in state.machines), default=NEVER) for asset, state in states.items()}
    entries, newest_of_all = [], max(newest.values(), default=NEVER)
    for asset, state in states.items():
        # A machine is late by its own fleet's clock sooner than by that of another state, which has its own runs.
        due = max(newest[asset], newest_of_all - CLOCK_SLACK) - state.bag
        due = due if (max_age := max_ages[asset]) is None else now_on_clock(state.zone) - max_age
        for machine in (one for one in state.machines if one.newest > NEVER):
            own = list(_findings(machine, state.limits))
            if machine.newest < due:
                own.append(Entry(state=SILENT, since=machine.newest, severity="medium", weight=np.inf))
            where = {"asset": asset, "entity": machine.entity, "last_reading": machine.newest, "zone": state.zone}
            quiet = Entry(state=OFF) if machine.is_off else Entry(weight=machine.probability)
            entries += [entry._replace(**where) for entry in own or [quiet]]  # type: ignore[arg-type]
    return worst_first(entries)


def worst_first(entries: list[Entry]) -> list[Entry]:
    ranks = {severity: rank for rank, severity in enumerate([*SEVERITIES, ""])}
    return sorted(entries, key=lambda one: (ranks[one.severity], -one.weight, one.asset, one.entity, one.sensor))


def _findings(machine: StoredMachine, limits: list[Limit]) -> Iterator[Entry]:
    gaps = {one.sensor: _of_finding(one, limits) for one in machine.findings if one.origin}
    rules = {str(limit): limit for limit in limits}
    for incident in (one.restored(machine.entity) for one in machine.incidents):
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
            elif limit := rules.get(subject):
                gap = gaps.pop(limit.sensor, Entry())
                yield told._replace(
                    sensor=limit.sensor,
                    reading=machine.limited.get(subject),
                    expected=gap.expected if gap.symptom in ("high", "low") else None,
                    trend_per_day=gap.trend_per_day,
                    days_to_limit=0.0,
                    symptom=limit.word,
                    weight=np.inf,
                )
    yield from gaps.values()
    for episode in machine.episodes:
        if episode.announced and not episode.quotes:  # the plain rule's, or one that has yet to get its findings
            since, severity = episode.start, severity_of_size(episode.size)
            yield Entry(
                state=ALERT, since=since, id=alert_id(machine.entity, since), kind=Episode.kind, severity=severity
            )


def _of_finding(finding: StoredFinding, limits: list[Limit]) -> Entry:
    assert finding.origin is not None
    course = finding.course.restored()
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
