"""A machine's faults and conditions, followed together, so that one cause is told once."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pumacli.alerts.conditions import DRIFT, FROZEN, Counts, Incident
from pumacli.alerts.episodes import Episode, Followed, ScoredWindows, Tracker, Watched
from pumacli.alerts.reasons import Explainer, Reason
from pumacli.alerts.signs import Signs
from pumacli.model.model import Model
from pumacli.scoring.health.conditions import complaint, condition_tracker, conditions_shown
from pumacli.scoring.rows import Scored
from pumacli.table import Table, as_times, texts
from pumacli.timeline import Timeline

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

        lists_conditions = self.model.policy.lists_conditions
        muted = np.zeros(len(rows), dtype=bool)
        freezes: dict[int, Incident] = {}
        for row, moment, incident in happenings if lists_conditions else ():
            if incident.kind == FROZEN and moment == "start":
                freezes[row] = incident
            elif incident.kind == FROZEN:
                muted[row] |= self._shows_only(incident.sensors, scored.x[row])
        windows = ScoredWindows(timeline, probability, scored.x, muted)
        followed = self._follow_faults(entity, standing.faults, windows, freezes)
        events = [(row, Event(moment, episode)) for row, moment, episode in followed.events]
        for row, moment, incident in happenings:
            if moment == "start":
                is_told = incident.kind == DRIFT and followed.told_until[row] > incident.start
                incident.announced = bool(lists_conditions and not is_told)
            if moment in ("start", "end"):
                events.append((row, Event(moment, incident)))
            elif moment == "hold" and incident.announced:
                followed.ids[row] = ";".join(filter(None, [followed.ids[row], incident.id]))
        ids[rows] = followed.ids
        return [event for _, event in sorted(events, key=lambda pair: pair[0])], ids

    def _shows_only(self, sensors: tuple[str, ...], row: np.ndarray) -> bool:
        """Whether these sensors lead in a row, and no other is clearly out. If they are frozen, it is no news."""
        sizes, is_theirs = self.signs.sizes(row, with_averages=True), np.isin(self.signs.sensors, sensors)
        return bool(is_theirs[sizes.argmax()] and not (sizes[~is_theirs] >= MEDIUM_DEVIATIONS).any())

    def _follow_faults(
        self, entity: str, watched: Watched, windows: ScoredWindows, freezes: dict[int, Incident]
    ) -> Followed:
        """A sensor often raises a fault's alert before it is known to be frozen. Its incident then takes that over."""
        events, ids, told_until = [], [], []
        for first, last in pairwise(sorted({0, *freezes, len(windows.probability)})):
            incident, episode = freezes.get(first), watched.episode
            if incident and episode and self.signs.leading_sensor(episode.x[0]) in incident.sensors:
                watched.episode = None
                incident.peak_prob = max(incident.peak_prob, float(episode.probabilities[0]))
                if episode.announced:
                    incident.start = episode.start
                    incident.took_over = True
            followed = self.faults.feed(entity, watched, windows.take(slice(first, last)))
            events += [(first + row, moment, episode) for row, moment, episode in followed.events]
            ids.append(followed.ids)
            told_until.append(followed.told_until)
        return Followed(events, np.concatenate(ids), np.concatenate(told_until))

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
