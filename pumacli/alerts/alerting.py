"""A machine's findings and sick sensors, followed together, so that one cause is told once."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from pumacli.alerts.aside import ScoredWindows
from pumacli.alerts.conditions import FROZEN, LIMIT, Counts, Incident, Moment
from pumacli.alerts.cursor import Cursor
from pumacli.alerts.episodes import WORSENED
from pumacli.alerts.events import Alert, Event, Followed
from pumacli.alerts.findings import MachineCondition
from pumacli.alerts.rules import Rules
from pumacli.alerts.shown import condition_tracker, conditions_shown
from pumacli.alerts.tracker import Tracker
from pumacli.core.table import Table, as_slice, texts
from pumacli.core.timeline import Timeline
from pumacli.model.model import Model
from pumacli.model.scored import Scored


@dataclass
class Standing:
    """All that is remembered of one machine's alerts. `limited` has the last reading for each limit."""

    counts: Counts
    condition: MachineCondition
    is_off: bool = False
    limited: dict[str, float] = field(default_factory=dict)

    @property
    def open_alerts(self) -> list[Alert]:
        alerts: list[Alert] = [*self.condition.episodes, *(one for one in self.counts.incidents if one.is_open)]
        return [alert for alert in alerts if alert.announced]


class Alerting:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.rules = Rules(model)
        self.conditions = condition_tracker(model)
        self.limits = {str(limit): limit for limit in model.limits}

    def nothing_standing(self) -> Standing:
        far = np.zeros(len(self.model.judged), dtype=np.int64)
        return Standing(Counts.none(len(self.conditions.conditions)), MachineCondition(far))

    def feed(self, entity: str, standing: Standing, scored: Scored) -> Followed:
        """Takes each of a machine's rows once, in time order. `scored` then expects what the findings do."""
        followed, is_running = Followed(texts("", len(scored.table))), ~np.isnan(scored.table["bag_prob"])
        standing.is_off = not is_running[-1] if len(is_running) else standing.is_off
        if not is_running.any():
            return followed
        rows = as_slice(np.flatnonzero(is_running))
        running = scored.take(rows)
        followed.ids[rows] = self._follow(entity, standing, running, followed)
        scored.expected[rows] = running.expected
        for limit in self.model.limits:
            if len(read := np.flatnonzero(~np.isnan(running.levels[limit.columns[0]]))):
                standing.limited[str(limit)] = limit.worst(running.levels, read[-1])
        if self.model.views:
            self.model.views.quote(scored.x, scored.expected)
        return followed

    def _follow(self, entity: str, standing: Standing, scored: Scored, followed: Followed) -> np.ndarray:
        has_times, numbers = "start" in scored.table, np.arange(len(scored.table))
        timeline = Timeline.of(scored.table) if has_times else Timeline(numbers, numbers + 1, np.zeros(len(numbers)))
        probability, observed = scored.table[self.model.detector.probability_column], scored.observed.get(entity)
        windows = ScoredWindows(
            entity, timeline, probability, scored.x, scored.imputed, scored.expected, observed, scored.place, has_times
        )
        frozen = {one: one.standing for one in standing.counts.incidents if one.kind == FROZEN}
        shown, near = conditions_shown(self.model, scored)
        moments = list(self.conditions.feed(entity, standing.counts, timeline, shown, near, probability))
        turns: dict[int, list[Moment]] = {0: []}
        for moment in (one for one in moments if one.what != "hold"):
            turns.setdefault(moment.row, []).append(moment)

        own = Followed(texts("", len(windows)))
        for first, last in pairwise([*turns, len(windows)]):
            for _, what, incident, subjects in turns[first]:
                if incident.kind == FROZEN:
                    standing.condition.thaw(set(frozen.get(incident, ())) - set(subjects))
                    frozen[incident] = subjects
                if what == "start":
                    followed.events += self._begin(standing.condition, incident, scored.levels, first)
                if what == "start" or (what == "end" and incident.is_open):
                    followed.events.append(Event(first, what, incident))
            sick = frozenset(sensor for sensors in frozen.values() for sensor in sensors)
            piece = Tracker(Cursor(self.rules, standing.condition, windows.take(slice(first, last)), sick)).run()
            own.ids[first:last] = piece.ids
            followed.events += [event._replace(row=first + event.row) for event in piece.events]
            followed.ended += piece.ended
        for moment in (one for one in moments if one.what == "hold"):
            own.mark(moment.row, moment.incident)
        for event in followed.events if not has_times else ():
            event.alert.announced = False
        return own.ids

    def _begin(self, condition: MachineCondition, incident: Incident, levels: Table, row: int) -> Iterator[Event]:
        """A crossed limit ends its sensor's alert. A freeze often raised one before it was known, and takes it over."""
        sensors = [
            one for one in incident.subjects if incident.kind == FROZEN and self._froze(condition, one, incident)
        ]
        if incident.kind == LIMIT:
            limit = self.limits[incident.subjects[0]]
            incident.crossing, sensors = limit.worst(levels, row), [limit.sensor]
        for finding in [condition.findings[sensor] for sensor in sensors if sensor in condition.findings]:
            episode, finding.episode = finding.episode, None
            if incident.kind == FROZEN:
                del condition.findings[finding.sensor]
            leads = episode and incident.kind == FROZEN and next(iter(episode.quotes)) == finding.sensor
            if episode is None or (condition.findings_of(episode) and not leads):
                continue
            condition.close(episode)
            if episode.announced and incident.kind == FROZEN and not incident.took_over:
                incident.start, incident.took_over = episode.start, True
                incident.peak_prob = max(incident.peak_prob, float(episode.probabilities[0]))
            elif episode.announced:
                episode.ended = WORSENED
                yield Event(row, "end", episode)

    def _froze(self, condition: MachineCondition, sensor: str, freeze: Incident) -> bool:
        """Whether the sensor's finding is that freeze, and no fault from before it."""
        finding, flat = condition.findings.get(sensor), self.model.flat_limits[self.model.sensors.index(sensor)]
        return (
            not (finding and finding.origin) or finding.origin.since >= freeze.start - flat * self.model.policy.window
        )

    def reach(self, standing: Standing, time: int | None) -> Iterator[Event]:
        """Ends the alerts that are over, once every window before `time` is scored. None says that no more come."""
        yield from (Event(0, "end", episode) for episode in self.rules.reach(standing.condition, time))
        for incident in (one for one in standing.counts.incidents if time is None and one.is_open):
            incident.is_open = False
            yield Event(0, "end", incident)
