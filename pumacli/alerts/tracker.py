"""Follows a machine's findings, window by window. Any way of cutting those into batches gives the same ones."""

import numpy as np

from pumacli.alerts import blame
from pumacli.alerts.cursor import Cursor
from pumacli.alerts.episodes import NEW_NORMAL, RECOVERED
from pumacli.alerts.events import Event, Followed
from pumacli.alerts.findings import SILENT_BAGS, Finding
from pumacli.alerts.gaps import CLEAR_DEVIATIONS, Gap
from pumacli.alerts.steps import context_stepped
from pumacli.alerts.telling import Teller
from pumacli.core.timeline import counted_pause
from pumacli.expected.views.expected import BEFORE


class Tracker:
    """One pass over the cursor's windows."""

    def __init__(self, cursor: Cursor) -> None:
        self.cursor, self.teller = cursor, Teller(cursor)
        self.rules, self.model, self.pace = cursor.rules, cursor.rules.model, cursor.rules.pace
        self.condition, self.findings = cursor.condition, cursor.condition.findings

    def run(self) -> Followed:
        self._carry_over()
        self._step()
        while self.cursor.advance():
            self._step()
        self.condition.far = self.cursor.far[:, -1]
        self.condition.probability = float(self.cursor.windows.probability[-1])
        return self.teller.followed

    def _carry_over(self) -> None:
        """Another model's findings keep their gaps, unless this one has lost the sensor, or learned its new level."""
        for finding in list(self.findings.values()):
            known = self.model.judged if self.model.views and self.condition.is_adopted else self.model.sensors
            is_over = finding.sensor not in known or finding.sensor in self.model.retired
            if self.condition.is_adopted and not is_over:
                finding.reference, is_learned = self.cursor.measures.carried_over(finding)
                is_over = is_learned or (finding.is_silent and not (finding.is_mended or finding.is_accepted))
            if is_over:
                self.teller.unlist(finding, NEW_NORMAL, offset=0.0)
                del self.findings[finding.sensor]
        self.condition.is_adopted = False
        self.cursor.keep_up()

    def _step(self) -> None:
        cursor, teller, episodes = self.cursor, self.teller, self.condition.episodes
        if cursor.start != self.condition.seen_until:
            self._pause()
        for episode in [one for one in episodes if self.rules.has_findings and not one.quotes]:
            teller.join(episode, blame.for_an_alert(cursor, episode))
        # A mended sensor explains others, and a new fault moves the gaps of those that stand. Hence this order.
        standing = [finding for finding in self.findings.values() if not finding.is_mended]
        self._tell_again([finding for finding in self.findings.values() if finding.is_mended])
        if cursor.reaches:
            self._raise()
        self._tell_again(standing)
        for finding in blame.for_drift(cursor):
            teller.list_drift(finding)
        held = [episode for episode in episodes if teller.is_held(episode)]
        for finding in list(self.findings.values()):
            if finding.is_silent:
                self._let_fade(finding)
            else:
                self._follow(finding, is_held=finding.episode in held)
        for episode in list(episodes):
            teller.go_on(episode, is_held=episode in held)
        teller.tell_slow_news()
        cursor.keep_up()

    def _pause(self) -> None:
        cursor, condition = self.cursor, self.condition
        self.teller.followed.events += [
            Event(cursor.row, "end", one) for one in self.rules.reach(condition, cursor.start)
        ]
        for episode in condition.episodes:
            episode.quiet += int(counted_pause(cursor.start - condition.seen_until, self.rules.policy.longest_pause))

    def _tell_again(self, findings: list[Finding]) -> None:
        """What has grown suddenly is told at once, if it alerts by itself. Slow growth is only counted here."""
        cursor, sudden = self.cursor, []
        for finding in (one for one in findings if one.sensor not in cursor.sick):
            is_news = finding.count_growth(cursor.gap(finding), self.pace)
            if not (self.rules.has_findings and cursor.reaches):
                continue
            if is_news and (finding.is_silent or cursor.has_jumped(finding)):
                if cursor.probability([finding]) >= self.model.threshold:
                    sudden.append(finding)
            elif finding.age == 1 and finding.episode and finding.episode.start < finding.told_at:
                self.teller.tell_apart(finding)
        if sudden:
            self.teller.tell(sudden)
            cursor.keep_up()

    def _raise(self) -> None:
        if not self.rules.has_findings:
            if not self.condition.episodes:
                self.teller.open([])
        elif matter := [one for one in blame.for_the_score(self.cursor) if not self.cursor.gap(one).is_tolerated]:
            self.teller.tell(matter)

    def _follow(self, finding: Finding, is_held: bool) -> None:
        cursor, pace, gap = self.cursor, self.pace, self.cursor.gap(finding)
        if np.isnan(gap.size) or finding.sensor in cursor.sick:
            return
        finding.follow(gap, is_held and (finding.is_clear or self._is_lit(finding)), pace)
        self._show(finding, gap)
        if finding.episode and is_held:
            finding.episode.quote(finding.sensor, gap)
        if finding.back > (pace.clearing if finding.episode else max(pace.clearing, pace.bag)):
            self.teller.unlist(finding, RECOVERED, offset=0.0 if finding.is_at_home(gap) else finding.reference.offset)
        elif finding.age == pace.bag and not finding.back and self._follows_a_step(finding):
            finding.reference = finding.reference._replace(number=0)  # the most exact, for the next fault
            offset = cursor.measures.departure(finding.sensor, finding.reference, cursor.place, pace.bag // 2)
            self.teller.unlist(finding, NEW_NORMAL, float(np.nan_to_num(offset)))
            finding.is_accepted = True

    def _let_fade(self, finding: Finding) -> None:
        """It is kept while its sensor has a part in high scores, or stays at an accepted or tolerated level."""
        cursor, is_kept = self.cursor, False
        if not finding.is_mended:
            gap = cursor.gap(finding)
            is_kept = (finding.is_accepted or gap.is_clear) and not gap.is_as_in_training
        finding.back = 0 if is_kept or self._is_lit(finding) else finding.back + 1
        if finding.back > max(self.pace.clearing, SILENT_BAGS * self.pace.bag):
            del self.findings[finding.sensor]

    def _is_lit(self, finding: Finding) -> bool:
        """Whether its sensor has a part in a high score."""
        cursor = self.cursor
        if not cursor.whole_probability >= self.rules.hold_level:
            return False
        sizes = self.rules.signs.by_sensor(cursor.windows.x[cursor.row], with_averages=True)
        return sizes.get(finding.sensor, 0) >= CLEAR_DEVIATIONS

    def _show(self, finding: Finding, gap: Gap) -> None:
        """Every output expects of its sensor what the finding does."""
        expected, row = self.cursor.windows.expected, self.cursor.row
        if not np.isnan(gap.signed):
            column = self.model.judged_number[finding.sensor]
            expected.level.expected[row, column], expected.view[row, column] = gap.level, BEFORE
            if gap.is_of_level:
                expected.level.spread[row, column] = gap.spread

    def _follows_a_step(self, finding: Finding) -> bool:
        """For one that is a bag old. After a step that training has seen, the model knows what should follow."""
        cursor, views, bag = self.cursor, self.model.views, self.pace.bag
        if not (views and cursor.windows.observed):
            return False
        first = int(cursor.windows.place[cursor.row]) + 1 - bag
        is_explained = cursor.measures.is_explained(finding.sensor, cursor.place, bag // 2)
        return context_stepped(views, cursor.windows.observed, first, bag, beyond_training=not is_explained)
