"""How findings are told: which of them open an alert and which join one, and when that ends."""

import numpy as np

from pumacli.alerts.conditions import DRIFT, QUIET_BAGS, Incident
from pumacli.alerts.course import Course
from pumacli.alerts.cursor import Cursor
from pumacli.alerts.episodes import NEW_NORMAL, RECOVERED, WORSENED, Episode
from pumacli.alerts.events import Ended, Event, Followed
from pumacli.alerts.findings import GROWTH, Finding, Origin
from pumacli.alerts.rules import DRIFT_BAGS
from pumacli.alerts.signs import CLEAR_SIZE, GROSS_SIZE

SETTLED_BAGS = 2  # since the last of an alert's findings began
STANDING_BRIDGES = 4  # while its findings stand, an alert waits so much longer for a window that holds it


class Teller:
    """Acts at the cursor's window, and notes in `followed` what it has told."""

    def __init__(self, cursor: Cursor) -> None:
        self.cursor, self.rules, self.condition = cursor, cursor.rules, cursor.condition
        self.pace, self.policy = cursor.rules.pace, cursor.rules.policy
        self.followed = Followed(np.full(len(cursor.windows), "", dtype=object))

    def tell(self, findings: list[Finding]) -> None:
        """In an alert of their own, or as part of the latest that is open."""
        for latest in self.condition.episodes[-1:]:
            if not self._stand_alone(findings, latest):
                self.join(latest, [finding for finding in findings if not finding.episode])
                return
        for finding in findings:
            self._detach(finding, WORSENED)
        self.open(findings)

    def tell_apart(self, finding: Finding) -> None:
        """For one that joined an alert a window ago. A fault that begins late in a window only now shows in full."""
        episode = finding.episode
        assert episode is not None
        if len(self.condition.findings_of(episode)) > 1 and self._stand_alone([finding], episode):
            del episode.quotes[finding.sensor]
            finding.origin = None if finding.origin and finding.origin.id == episode.id else finding.origin
            self.open([finding])

    def _stand_alone(self, findings: list[Finding], latest: Episode) -> bool:
        """Not if they came along with the latest alert, crept up, or are what it has told already.

        One fault moves many sensors. So until that alert has settled, they must also be large, and alert clearly.
        """
        cursor, age = self.cursor, (self.cursor.start - latest.start) // self.policy.window

        def is_news(finding: Finding) -> bool:
            quote = None if finding.episode else latest.quotes.get(finding.sensor)
            return cursor.has_jumped(finding) and not (quote and cursor.gap(finding).size < GROWTH * quote.size)

        if not (age and latest.announced and any(map(is_news, findings))):
            return False
        own = self.condition.findings_of(latest)
        earlier = [one for one in own if one.age > 1]
        is_settled = bool(earlier) and all(one.age >= SETTLED_BAGS * self.pace.bag for one in earlier)
        told = latest.quotes.keys() - {one.sensor for one in own if one not in earlier}
        if is_settled and told.isdisjoint(one.sensor for one in findings):
            return True
        is_large = self.rules.signs.largest(cursor.inputs(findings)) >= (
            CLEAR_SIZE if age >= self.pace.bag else GROSS_SIZE
        )
        return is_large and cursor.probability(findings) >= self.rules.second_level

    def open(self, findings: list[Finding]) -> None:
        cursor = self.cursor
        episode = Episode(cursor.windows.machine, cursor.start, cursor.end, 0, np.zeros(0), cursor.windows.x[:0])
        self.condition.episodes.append(episode)
        self.join(episode, findings)

    def join(self, episode: Episode, findings: list[Finding]) -> None:
        for finding in findings:
            finding.episode, finding.course = episode, Course()  # a step is no trend
            finding.begin(gap := self.cursor.gap(finding))
            episode.quote(finding.sensor, gap)

    def list_drift(self, finding: Finding) -> None:
        """It needs no alert of its own if it came with one, or if drift of about its weight has been told."""
        start, gap, condition = self._drift_start, self.cursor.gap(finding), self.condition
        alike = [
            one.origin
            for one in condition.findings.values()
            if one.origin and one.origin.kind == DRIFT and one.origin.id
            if GROWTH * one.course.present.weight >= gap.weight
        ]
        if condition.last_alert and condition.last_alert_end > start - self.pace.bag * self.policy.window:
            alike.append(condition.last_alert)
        finding.begin(gap)
        finding.origin = alike[0]._replace(since=start) if alike else Origin(start, "", DRIFT)
        finding.grown = 0 if alike else self.pace.drifting

    @property
    def _drift_start(self) -> int:
        return self.cursor.end - self.pace.drifting * (self.cursor.end - self.cursor.start)

    def tell_slow_news(self) -> None:
        """A season or wear moves one sensor after another. So such news waits for a quiet time, and comes together."""
        cursor, condition, windows = self.cursor, self.condition, self.pace.drifting
        slow = {sensor: finding for sensor, finding in condition.findings.items() if finding.grown >= windows}
        if not slow or condition.episodes:
            return
        bag = self.pace.bag * self.policy.window
        if cursor.end <= max(condition.drift_told + QUIET_BAGS * bag, condition.last_alert_end + DRIFT_BAGS * bag):
            return
        machine, start = cursor.windows.machine, self._drift_start
        incident = Incident(machine, DRIFT, tuple(slow), start, cursor.end, windows, cursor.whole_probability)
        incident.ended = NEW_NORMAL
        for sensor, finding in slow.items():
            incident.quotes[sensor] = finding.course.present if finding.course.gaps else cursor.gap(finding)
            finding.begin(incident.quotes[sensor])
            finding.began_with(Origin(start, incident.id, DRIFT))
        condition.drift_told = cursor.end
        self.followed.events += [Event(cursor.row, moment, incident) for moment in ("start", "end")]
        self.followed.mark(cursor.row, incident)

    def is_held(self, episode: Episode) -> bool:
        if not self.cursor.whole_probability >= self.rules.hold_level:
            return False
        own = self.condition.findings_of(episode)
        return not (own and episode.windows) or self.cursor.probability(own) >= self.rules.hold_level

    def go_on(self, episode: Episode, is_held: bool) -> None:
        cursor, own = self.cursor, self.condition.findings_of(episode)
        if is_held:
            self._hold(episode, own)
        else:
            episode.quiet += cursor.end - cursor.start
            are_back = all(2 * finding.back >= self.pace.clearing for finding in own)
            episode.ended = RECOVERED if are_back else NEW_NORMAL
        if own and cursor.end - episode.start >= max(self.pace.longest * self.policy.window, self.policy.min_length):
            self._end(episode, NEW_NORMAL)
        elif episode.quiet <= self.policy.bridge * (STANDING_BRIDGES if own else 1):
            return
        elif own and episode.ended == RECOVERED:
            for finding in own:
                self.unlist(finding, RECOVERED, finding.reference.offset)
        else:
            self._end(episode, episode.ended)

    def _hold(self, episode: Episode, own: list[Finding]) -> None:
        cursor = self.cursor
        x = cursor.inputs(own) if own else cursor.windows.x[cursor.row]
        episode.extend(cursor.end, cursor.whole_probability, x, self.rules.signs.largest(x), cursor.reaches)
        if not episode.announced and episode.end - episode.start >= self.policy.min_length:
            episode.announced = True
            self.followed.events.append(Event(cursor.row, "start", episode))
        if episode.announced:
            origin = Origin(episode.start, episode.id, episode.kind)
            self.condition.last_alert, self.condition.last_alert_end = origin, episode.end
            for finding in own:
                finding.began_with(origin._replace(since=finding.told_at))
            self.followed.mark(cursor.row, episode)

    def unlist(self, finding: Finding, ended: str, offset: float) -> None:
        """From now on, its sensor is expected at this `offset` from training."""
        if finding.origin:
            self.followed.ended.append(Ended(finding.sensor, finding.origin, finding.away_until))
        # A row ends with the last window that held it. It has not recovered there if its sensor stayed away for longer.
        has_outlasted = finding.episode and finding.away_until > finding.episode.end + 2 * self.policy.window
        self._detach(finding, NEW_NORMAL if has_outlasted else ended)
        finding.silence(offset, is_mended=ended == RECOVERED)

    def _detach(self, finding: Finding, ended: str) -> None:
        """An alert ends with its last finding."""
        episode, finding.episode = finding.episode, None
        if episode and not self.condition.findings_of(episode):
            self._end(episode, ended)

    def _end(self, episode: Episode, ended: str) -> None:
        episode.ended = ended
        self.condition.close(episode)
        if episode.announced:
            self.followed.events.append(Event(self.cursor.row, "end", episode))
