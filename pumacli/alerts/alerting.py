"""A machine's findings and sick sensors, followed together, so that one cause is told once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from pumacli.alerts.aside import ScoredWindows
from pumacli.alerts.conditions import FROZEN, LIMIT, LOGGING_RATE, Counts, Incident, Moment
from pumacli.alerts.cursor import Cursor
from pumacli.alerts.episodes import WORSENED
from pumacli.alerts.events import Alert, Event, Followed
from pumacli.alerts.findings import MachineCondition
from pumacli.alerts.limits import LimitWatch
from pumacli.alerts.rules import Rules
from pumacli.alerts.shown import condition_tracker, conditions_shown
from pumacli.alerts.tracker import Tracker
from pumacli.core.table import as_slice, texts
from pumacli.core.timeline import Timeline
from pumacli.expected.sensors.limits import Limit
from pumacli.model.model import Model
from pumacli.model.scored import Scored
from pumacli.windows.recipe import Recipe


@dataclass
class Standing:
    """All that is remembered of one machine's alerts. Those for limits are kept apart."""

    counts: Counts
    condition: MachineCondition
    is_off: bool = False

    @classmethod
    def nothing(cls, conditions: int, judged: int) -> "Standing":
        return cls(Counts.none(conditions), MachineCondition(np.zeros(judged, dtype=np.int64)))

    @property
    def open_alerts(self) -> list[Alert]:
        alerts: list[Alert] = [*self.condition.episodes, *(one for one in self.counts.incidents if one.is_open)]
        return [alert for alert in alerts if alert.announced]


class Alerting:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.rules = Rules(model)
        self.conditions = condition_tracker(model)
        self.limits = LimitWatch(model.limits, model.recipe or Recipe(1, 1))  # only a model with a recipe has any

    def nothing_standing(self) -> Standing:
        return Standing.nothing(len(self.conditions.conditions), len(self.model.judged))

    def take_over(self, standing: Standing, counted: Sequence[tuple[str, str]], has_other_sensors: bool) -> None:
        """Fits what stood under another model to this one. That one `counted` these kinds and subjects."""
        theirs, blank, place = standing.counts, self.nothing_standing(), self.conditions.numbers
        standing.counts = replace(blank.counts, incidents=theirs.incidents)
        for number, (kind, subject) in enumerate(counted):
            if (kind, subject) in place and kind != LOGGING_RATE:  # each model has its own rate
                for name in ("count", "since", "wait"):
                    getattr(standing.counts, name)[place[kind, subject]] = getattr(theirs, name)[number]
        for incident in theirs.incidents:
            incident.standing = tuple(subject for subject in incident.standing if (incident.kind, subject) in place)
        standing.condition.far, standing.condition.is_adopted = blank.condition.far, True
        for episode in standing.condition.episodes:
            if has_other_sensors or episode.x.shape[1] != len(self.model.inputs):
                episode.x = np.zeros((len(episode.x), len(self.model.inputs)))

    def feed(self, entity: str, standing: Standing, scored: Scored, limits: Sequence[Incident]) -> Followed:
        """Takes each of a machine's rows once, in time order. `scored` then expects what the findings do.

        `limits` are its alerts for those, which have been followed at least as far.
        """
        followed, is_scored = Followed(texts("", len(scored.table))), ~np.isnan(scored.table["bag_prob"])
        standing.is_off = not is_scored[-1] if len(is_scored) else standing.is_off
        if is_scored.any():
            rows = as_slice(np.flatnonzero(is_scored))
            running = scored.take(rows)
            followed.ids[rows] = self._follow(entity, standing, running, limits, followed)
            scored.expected[rows] = running.expected
            if self.model.views:
                self.model.views.quote(scored.x, scored.expected)
        for alert in limits:
            self._mark_crossings(alert, scored, followed)
        return followed

    def _mark_crossings(self, alert: Incident, scored: Scored, followed: Followed) -> None:
        """Gives a limit's alert the windows that cross it, and their highest probability."""
        limit = self.limits.limits.get(alert.subjects[0])
        probability = scored.table[self.model.detector.probability_column]
        first, last = np.searchsorted(scored.table.instants("start"), [alert.start, alert.end])
        if limit and first < last:
            for row in first + np.flatnonzero(limit.is_crossed(scored.levels.take(slice(first, last)))):
                followed.mark(row, alert)
                alert.peak_prob = np.fmax(alert.peak_prob, probability[row])

    def feed_table(self, entity: str, standing: Standing, scored: Scored, limits: list[Incident]) -> Followed:
        """The same for rows of a bag table, by which it follows the `limits` too."""
        self.limits.follow_table(
            entity, limits, scored.levels.with_columns(**scored.table.select("end", "status").columns)
        )
        return self.feed(entity, standing, scored, limits)

    def _moments_of_limits(self, limits: Sequence[Incident], timeline: Timeline) -> Iterator[Moment]:
        for alert in limits:
            if alert.start in timeline.start:
                yield Moment(int(np.searchsorted(timeline.start, alert.start)), "start", alert, alert.standing)
            end = alert.near_until + self.limits.off_delay
            if not alert.standing and timeline.start[0] < end <= timeline.end[-1]:
                yield Moment(int(np.searchsorted(timeline.end, end)), "end", alert, ())

    def _follow(
        self, entity: str, standing: Standing, scored: Scored, limits: Sequence[Incident], followed: Followed
    ) -> np.ndarray:
        has_times, numbers = "start" in scored.table, np.arange(len(scored.table))
        timeline = Timeline.of(scored.table) if has_times else Timeline(numbers, numbers + 1, np.zeros(len(numbers)))
        probability, observed = scored.table[self.model.detector.probability_column], scored.observed.get(entity)
        windows = ScoredWindows(
            entity, timeline, probability, scored.x, scored.imputed, scored.expected, observed, scored.place, has_times
        )
        frozen = {one: one.standing for one in standing.counts.incidents if one.kind == FROZEN}
        sickness = self.conditions.feed(
            entity, standing.counts, timeline, conditions_shown(self.model, scored), probability
        )
        moments = sorted([*sickness, *self._moments_of_limits(limits, timeline)], key=lambda moment: moment.row)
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
                    followed.events += self._begin(standing.condition, incident, first)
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

    def _begin(self, condition: MachineCondition, incident: Incident, row: int) -> Iterator[Event]:
        """A crossed limit ends its sensor's alert. A freeze often raised one before it was known, and takes it over."""
        sensors = [
            one for one in incident.subjects if incident.kind == FROZEN and self._froze(condition, one, incident)
        ]
        if incident.kind == LIMIT:
            sensors = [Limit.of(incident.subjects[0]).sensor]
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
