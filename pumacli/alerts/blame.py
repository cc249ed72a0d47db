"""Which sensors are at fault in a window. Each of them gets a finding, which nobody has been told of yet."""

from collections.abc import Callable

import numpy as np

from pumacli.alerts.aside import Aside
from pumacli.alerts.cursor import Cursor
from pumacli.alerts.episodes import Episode
from pumacli.alerts.findings import FAR_DEVIATIONS, Finding
from pumacli.alerts.measure import Measures
from pumacli.alerts.signs import CLEAR_SIZE

RIVALS = 3


def _blamed(cursor: Cursor, suspects: Callable[[], list[str]]) -> list[str]:
    """Sets aside ever more of the `suspects`, until there are none."""
    blamed: list[str] = []
    while more := [sensor for sensor in suspects() if sensor not in cursor.aside.sensors]:
        blamed += more[: len(blamed) or 1]  # doubling, since a wide plant may have hundreds
        cursor.keep_up(also_aside=blamed)
    return blamed


def _sudden_findings(cursor: Cursor, sensors: list[str]) -> list[Finding]:
    findings = cursor.condition.findings
    for sensor in sensors:
        x = cursor.aside.inputs([cursor.place], restored=sensors)
        symptom = cursor.rules.model.symptom(sensor, x, cursor.windows.machine)
        if symptom.is_wear:
            reference = cursor.measures.own_level(symptom.word)
        else:
            reference = cursor.measures.reference(sensor, cursor.place, symptom.word, is_sudden=True)
        findings[sensor] = Finding(sensor, reference)
    return [findings[sensor] for sensor in sensors]


def for_the_score(cursor: Cursor) -> list[Finding]:
    """Those without which the window stays under the threshold."""

    def suspects() -> list[str]:
        return _likeliest_first(cursor) if cursor.probability() >= cursor.rules.model.threshold else []

    return _sudden_findings(cursor, _blamed(cursor, suspects))


def _likeliest_first(cursor: Cursor) -> list[str]:
    """Sensors that disagree are all far out. At fault is the one that settles it by leaving, or else that has moved."""
    signs, x = cursor.rules.signs, cursor.inputs()
    suspects, sizes = cursor.rules.suspects(x), signs.by_sensor(x, with_averages=True)
    least = max(max(sizes.values()) / RIVALS, FAR_DEVIATIONS)
    rivals = [sensor for sensor in suspects[:RIVALS] if sizes.get(sensor, 0) >= least]
    if len(rivals) < 2 or cursor.windows.observed is None:
        return suspects

    def innocence(sensor: str) -> tuple[float, float]:
        aside = cursor.without([sensor])
        left = float(signs.sizes(aside.inputs([0])[0], with_averages=True).max())
        return max(left, _upset(cursor, aside), least), -cursor.measures.move(sensor, cursor.place)

    first = min(rivals, key=innocence)
    return [first, *(sensor for sensor in suspects if sensor != first)]


def _upset(cursor: Cursor, aside: Aside) -> float:
    """How far the standing findings' gaps would jump, in standard deviations. Even a faulty sensor is a witness."""
    standing = [one for one in cursor.condition.findings.values() if one.course.gaps and one.is_of_level]
    if not standing:
        return 0.0
    measures = Measures(aside)
    pairs = ((measures.gaps(one.sensor, one.reference)[0], one.course.gaps[-1]) for one in standing)
    return max(float(np.nan_to_num(abs(now.signed - before.signed) / now.spread)) for now, before in pairs)


def for_an_alert(cursor: Cursor, episode: Episode) -> list[Finding]:
    """For one that has no findings, as those of the plain rule: those of its strongest window, if that is known."""
    x = episode.x[0] if episode.x.any() else cursor.inputs()
    ranked, sizes = cursor.rules.suspects(x), cursor.rules.signs.by_sensor(x, with_averages=True)
    least = max(max(sizes.values()) / 2, CLEAR_SIZE)
    others = [sensor for sensor in ranked[1:] if sizes.get(sensor, 0) >= least]

    def suspects() -> list[str]:
        return ranked[:1] + (others if cursor.probability() >= cursor.rules.hold_level else [])

    return _sudden_findings(cursor, _blamed(cursor, suspects))


def for_drift(cursor: Cursor) -> list[Finding]:
    """Those that have long been far from training."""
    findings, sensors = cursor.condition.findings, _blamed(cursor, lambda: _drifted(cursor))
    for sensor in sensors:
        reference = cursor.measures.reference(sensor, cursor.place, "", is_sudden=False)
        course = cursor.measures.course(sensor, reference, cursor.place, cursor.rules.pace.bag)
        findings[sensor] = Finding(sensor, reference, course=course)
    return [findings[sensor] for sensor in sensors]


def _drifted(cursor: Cursor) -> list[str]:
    return cursor.measures.furthest(cursor.place, among=cursor.drifted) if np.any(cursor.drifted) else []
