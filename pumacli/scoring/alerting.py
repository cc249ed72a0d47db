"""A machine's faults and conditions, followed together, so that one cause is told once."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pumacli.alerts.conditions import DRIFT, FROZEN, Counts, Incident
from pumacli.alerts.episodes import Episode, ScoredWindows, Tracker, Watched
from pumacli.alerts.reasons import Explainer, Reason
from pumacli.alerts.signs import Signs
from pumacli.alerts.timeline import Timeline
from pumacli.model.model import Model
from pumacli.scoring.health.conditions import complaint, condition_tracker, conditions_shown
from pumacli.scoring.rows import Scored
from pumacli.table import Table, as_times, texts

MEDIUM_DEVIATIONS, HIGH_DEVIATIONS = 6, 15
CONDITION_WORDS = {"frozen": "flat", "missing": "missing", "drift": "drifted"}

Alert = Episode | Incident


class Event(NamedTuple):
    """`moment` is "start" or "end". An incident that is not `announced` gets no row, and at most a warning."""

    moment: str
    alert: Alert


@dataclass
class Standing:
    """All that is remembered of one machine's alerts."""

    conditions: Counts
    faults: Watched = field(default_factory=Watched)


class Alerting:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.signs = Signs(model.inputs)
        self.faults = Tracker(model.policy, model.threshold, self.signs)
        self.conditions = condition_tracker(model)

    def nothing_standing(self) -> Standing:
        return Standing(Counts.none(len(self.conditions.conditions)))

    def feed(self, entity: str, standing: Standing, scored: Scored) -> tuple[list[Event], np.ndarray]:
        """Takes each of a machine's rows once, in time order. Gives what happened, and each row's `alert_id`."""
        ids = texts("", len(scored.table))
        rows = np.flatnonzero(~np.isnan(scored.table["bag_prob"]))
        if not len(rows):
            return [], ids
        scored = scored.take(rows) if len(rows) < len(ids) else scored
        probability, has_times = scored.table[self.model.detector.probability_column], "start" in scored.table
        timeline = Timeline.of(scored.table) if has_times else Timeline(rows, rows + 1, np.zeros(len(rows)))
        shown = conditions_shown(self.model, scored)
        happenings = self.conditions.feed(entity, standing.conditions, timeline, shown, probability)
        if not has_times:
            return [Event(moment, incident) for _, moment, incident in happenings if moment == "start"], ids

        # A sensor that is known to be frozen raises no alert of its own.
        muted = np.zeros(len(rows), dtype=bool)
        lists_conditions = self.model.policy.lists_conditions
        for row, moment, incident in happenings:
            if lists_conditions and moment == "hold" and self._is_frozen_sensors(incident, scored.x[row]):
                muted[row] = True
        followed = self.faults.feed(entity, standing.faults, ScoredWindows(timeline, probability, scored.x, muted))
        events = [Event(*event) for event in followed.events]
        for row, moment, incident in happenings:
            if moment == "start":
                is_told = self._is_frozen_sensors(incident, scored.x[row]) or incident.kind == DRIFT
                is_told = is_told and followed.told_until[row] > incident.start
                incident.announced = bool(lists_conditions and not is_told)
            if moment != "hold":
                events.append(Event(moment, incident))
            elif incident.announced:
                followed.ids[row] = ";".join(filter(None, [followed.ids[row], incident.id]))
        ids[rows] = followed.ids
        return events, ids

    def _is_frozen_sensors(self, incident: Incident, row: np.ndarray) -> bool:
        return incident.kind == FROZEN and self.signs.leading_sensor(row) in incident.sensors

    def reach(self, standing: Standing, time: int | None) -> Iterator[Event]:
        """Ends what is over, once every window before `time` is scored. None says that no more will come."""
        yield from (Event(*event) for event in self.faults.reach(standing.faults, time))
        while time is None and standing.conditions.incidents:
            yield Event("end", standing.conditions.incidents.pop(0))

    def rows(self, alerts: list[Alert], explainer: Explainer | None, zone: str | None, fleet: bool) -> Table:
        """What `--level alert` writes."""
        described = [self._described(alert, explainer) for alert in alerts]
        columns = {"entity": np.array([alert.entity for alert in alerts], dtype=object)} if fleet else {}
        columns |= {name: as_times(np.array([getattr(alert, name) for alert in alerts])) for name in ("start", "end")}
        for i, name in enumerate(Described._fields):
            columns[name] = np.array(
                [one[i] for one in described], dtype=float if name in ("peak_prob", "windows") else object
            )
        return Table(columns, zone)

    def _described(self, alert: Alert, explainer: Explainer | None) -> "Described":
        if isinstance(alert, Incident):
            share = f"{1 / len(alert.sensors):.0%}"
            named = (f"{sensor} {CONDITION_WORDS[alert.kind]} {share}" for sensor in alert.sensors[:3] if sensor)
            severity = "low" if alert.ended == "new_normal" else "medium"
            reason = complaint(self.model, alert)
            return Described(
                alert.peak_prob,
                "; ".join(named),
                alert.windows,
                reason,
                alert.id,
                severity,
                alert.ended,
                alert.kind,
                "",
            )
        sensors, reason = reason_of(alert, explainer)
        severity = "high" if alert.size >= HIGH_DEVIATIONS else "medium" if alert.size >= MEDIUM_DEVIATIONS else "low"
        similar = self.most_similar(alert)
        return Described(
            alert.probabilities[0], sensors, alert.windows, reason, alert.id, severity, alert.ended, "fault", similar
        )

    def most_similar(self, episode: Episode) -> str:
        logged = self.model.logged_faults
        return logged.most_similar(episode.x[:, self.signs.pattern_columns]) if logged else ""


class Described(NamedTuple):
    """An alert's columns after its times. New ones go last."""

    peak_prob: float
    sensors: str
    windows: int
    reason: str
    id: str
    severity: str
    ended: str
    kind: str
    similar: str


def reason_of(episode: Episode, explainer: Explainer | None) -> Reason:
    return explainer.together(episode.x, episode.entity) if explainer and episode.x.any() else Reason()


def with_alert_ids(model: Model, scored: Scored) -> Table:
    """The scores of a series that stands alone, with their `alert_id`."""
    alerting, ids = Alerting(model), texts("", len(scored.table))
    for entity, rows in scored.table.machines():
        ids[rows] = alerting.feed(entity, alerting.nothing_standing(), scored.take(rows))[1]
    return scored.table.with_columns(alert_id=ids)
