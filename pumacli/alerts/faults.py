"""The detector of faults and drift: what the score blames or has long been far from training, and how that goes on."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np

from pumacli.alerts.alert import FAULT, FROZEN, NEW_NORMAL, RECOVERED, Alert
from pumacli.alerts.blame import Blame, InputCell, Suspect
from pumacli.alerts.departures import DISTINCT, FAR, FLAT, GROSS, GROWTH, LOW, NOTABLE, SLIGHT, Departure
from pumacli.alerts.emitter import Emitter
from pumacli.alerts.findings import (
    ACTIVE,
    AWAY,
    BACK,
    CLEAR,
    FEWEST_WINDOWS,
    FORGET,
    LATENT,
    NEW,
    PENDING,
    RAISE,
    Delays,
    Finding,
    drift_delay,
)
from pumacli.alerts.grouping import Grouping
from pumacli.alerts.measure import BY_ITSELF, BY_OTHERS, Measures, Reference
from pumacli.alerts.outlying import outlying
from pumacli.expected.views.steps import context_stepped
from pumacli.model.model import Model
from pumacli.model.scored import Scored

MEMORY_BAGS, MEMORY_FACTOR = 3, 3  # a finding is remembered for so long, but at most so many times as long as it stood
HIDDEN_PROOF = 1 / 12  # what a window counts for in which a fault could hardly show
KEPT_SHARE = 0.8  # of a deviation, which must be left once the findings are set aside


class FaultDetector:
    """Follows one machine's running windows, a `row` at a time. Under the plain rule, only drift is a finding."""

    def __init__(self, model: Model, blame: Blame | None, emitter: Emitter, scored: Scored) -> None:
        self.model, self.emitter, self.state, self.x = model, emitter, emitter.state, scored.x
        self.blame = blame = blame and blame.on(emitter.entity)
        self.measures, self.grouping = Measures(model, scored, emitter.entity), Grouping(model, emitter)
        self.bag, self.is_plain = model.bag_windows, not (model.policy.hysteresis and blame)
        off = self.bag if self.is_plain else max(model.policy.bridge // model.policy.window, 1)
        self.delays = Delays(drift_delay(self.bag), off, drift_delay(self.bag), MEMORY_BAGS * self.bag)
        self.probability = scored.table[model.detector.probability_column]
        reaching = np.flatnonzero(self.probability >= model.threshold)
        suspects = blame.suspects(scored.x[reaching]) if blame else [[]] * len(reaching)
        self.suspects: dict[int, list[Suspect]] = dict(zip(reaching.tolist(), suspects, strict=True))
        self.outlying = {} if self.is_plain else outlying(model, scored.x, emitter.entity)
        self.far: dict[int, list[str]] = defaultdict(list)
        for number, row in np.argwhere(self.measures.whole.is_far).tolist():
            self.far[row].append(model.judged[number])
        self.row = self.start = 0
        self.unscored: dict[str, InputCell] = {}  # outlying in this row, and not blamed by its score
        self.frozen: Collection[str] = ()

    def step(self, row: int, window: tuple[int, int], frozen: Collection[str]) -> None:
        self.row, self.start, self.grouping.window, self.frozen = row, window[0], window, frozen
        findings = self._set_aside()
        if self.state.is_adopted:
            findings = self._adopt(findings)
        blamed = {} if self.is_plain or row not in self.suspects else self._blamed()
        lasting = self._outlying_again(window)
        self.unscored = {sensor: channel for sensor, channel in lasting.items() if sensor not in blamed}
        if blamed := blamed | dict.fromkeys(self.unscored, self.model.threshold):
            # A new fault moves the departures of those that stand, so it is set aside before they are looked at.
            news = [*self._new_faults(blamed), *(one for one in findings if one.subject in blamed and self._grew(one))]
            if found := {one: departure for one in news if (departure := self._departure(one) or one.latest)}:
                self.grouping.tell(found, blamed)
            findings = self._set_aside()
        drifted = [*(one for one in findings if self._follow(one, one.subject in blamed)), *self._new_drift()]
        if found := {one: departure for one in drifted if (departure := self._departure(one))}:
            self.grouping.tell_drift(found)
        if self.is_plain and row in self.suspects:
            self._tell_plainly()
        for alert in self.grouping.alerts:
            pattern = self.x[row, len(self.model.scaled_features) * bool(self.model.views) :]
            holds = bool(lasting) or (row in self.suspects and (alert.kind == FAULT or not self.is_plain))
            self.grouping.go_on(alert, holds, self.probability[row], pattern)

    def _outlying_again(self, window: tuple[int, int]) -> dict[str, InputCell]:
        """Returns the sensors past their bounds, if the last window had one too. A spike is left to the score."""
        follows = self.state.outlying_until == window[0]
        if self.row in self.outlying:
            self.state.outlying_until = window[1]
        return self.outlying.get(self.row, {}) if follows else {}

    def _channel(self, sensor: str) -> InputCell:
        """Returns the input for which the sensor is blamed in this window."""
        assert self.blame is not None
        return self.unscored.get(sensor) or self.blame.channel(sensor, self.x[self.row])

    def _set_aside(self) -> list[Finding]:
        """Returns the findings that have a reference, and stops their sensors from explaining the others."""
        findings = [finding for finding in self.state.findings if finding.reference]
        self.measures.aside = frozenset(finding.subject for finding in findings)
        return findings

    def _departure(self, finding: Finding, reference: Reference | None = None) -> Departure | None:
        """Returns a finding's departure in this window, or None without a reading. A frozen sensor has one only at
        rest.
        """
        assert finding.reference is not None
        departure = self.measures.departure(sensor := finding.subject, reference or finding.reference, self.row)
        has_thawed = departure and not departure.is_still and finding.state == ACTIVE
        return (
            departure
            if sensor not in self.frozen or has_thawed or self.measures.whole.rests(sensor, departure)
            else None
        )

    def _is_far(self, sensor: str) -> bool:
        """Whether the sensor is far from training, also with the other findings' sensors set aside."""
        return sensor in self.far.get(self.row, ()) and self.measures.is_far(sensor, self.row)

    def _blamed(self) -> dict[str, float]:
        """Returns the sensors that reach the threshold alone, and the leading one unless a finding helped it there."""
        suspects, aside = self.suspects[self.row], self.measures.aside
        is_helped = any(one.sensor in aside and one.size >= NOTABLE for one in suspects)
        leading = [one for one in suspects[:1] if one.sensor in aside or not is_helped]
        sufficient = (one for one in suspects if one.probability >= self.model.threshold)
        blamed = {one.sensor: one.probability for one in (*leading, *sufficient)}
        new = [sensor for sensor in blamed if sensor not in aside and sensor in self.model.judged_number]
        if aside and new and self.model.views and (rival := self._likelier_than(new[0], suspects)):
            blamed.pop(rival, None)
            return {rival: blamed[new[0]], **blamed}
        return blamed

    def _likelier_than(self, sensor: str, suspects: list[Suspect]) -> str | None:
        """Returns another suspect that is more likely at fault, if there is one.

        Findings distort the score. Of two sensors that still disagree, at fault is the one that has moved, and without
        which the findings' departures stay as they were.
        """
        judged, aside = self.model.judged_number, self.measures.aside
        moves = {one.sensor: one.move for one in suspects if one.sensor in judged and one.sensor not in aside}
        left = {one: self._deviations(one)[BY_OTHERS] for one in moves}
        evidence = {one: left[one] + GROWTH * moves[one] for one in moves if left[one] >= FAR}
        if sensor not in evidence or len(evidence) == 1:
            return None
        rival = max(evidence.keys() - {sensor}, key=lambda one: (evidence[one], one))
        is_likelier = evidence[rival] - self._upset_without(rival) > evidence[sensor] - self._upset_without(sensor)
        return rival if is_likelier else None

    def _upset_without(self, sensor: str) -> float:
        """Returns how far the findings' departures would jump if this sensor were set aside, in standard deviations."""
        rows, jumps = range(self.row, self.row + 1), [0.0]
        measure = self.measures.with_aside(rows, {sensor})
        for one in self.state.findings:
            if one.reference and one.latest and one.reference.number == BY_OTHERS:
                departures = measure.departures(one.subject, one.reference, rows)
                jumps += [
                    abs(departure.residual - one.latest.residual) / departure.noise
                    for departure in departures
                    if departure and departure.noise > 0
                ]
        return float(np.nanmax(jumps))

    def _new_faults(self, blamed: Collection[str]) -> Iterator[Finding]:
        """Yields a finding for each blamed sensor that is still out once the faulty ones are set aside."""
        for sensor in (one for one in blamed if one not in self.measures.aside):
            channel = self._channel(sensor)
            reference, departure = self.measures.at(self.row).blamed(sensor, self.row, channel)
            leans = self.measures.aside and reference.number == BY_OTHERS and not reference.word
            is_explained = leans and departure.deviation < min(KEPT_SHARE * abs(channel.deviation), DISTINCT)
            # The recent past may still hold a fault that is over.
            is_mended = departure.is_as_in_training and departure.deviation >= NOTABLE
            if departure.is_present and not is_explained and not is_mended:
                finding = self.state.finding(FAULT, sensor, self.start)
                finding.reference, finding.latest = reference, departure
                self._set_aside()
                if departure.size < departure.tolerance:
                    finding.enter(LATENT)
                else:
                    yield finding

    def _tell_plainly(self) -> None:
        """Opens or continues the plain rule's alert, which quotes the sensor that its strongest windows blame."""
        alert = next((one for one in self.state.alerts if one.kind == FAULT), None)
        alert = alert or self.emitter.open(FAULT, self.start)
        if self.blame and not self.probability[self.row] <= alert.peak_prob:
            for sensor, *_ in self.suspects[self.row][:1]:
                channel = self.blame.channel(sensor, self.x[self.row])
                alert.quote(sensor, self.measures.whole.blamed(sensor, self.row, channel)[1])

    def _is_news(self, finding: Finding, departure: Departure) -> bool:
        """Whether a finding has grown enough to be told again.

        While a fault settles, that takes a faint one turning gross. A still sensor's departure grows only with the
        load.
        """
        told = min(finding.told.size, finding.peak) if finding.told else 0.0
        if finding.state == LATENT:  # a relapse is a fault of its own if it is gross, or far smaller and yet distinct
            told = min(told, (DISTINCT if told > GROWTH**2 * departure.size else GROSS) * departure.spread / GROWTH)
        elif departure.is_still or finding.age < FEWEST_WINDOWS:
            return False
        elif finding.told and finding.told.deviation < DISTINCT and departure.deviation >= GROSS:
            told = 0.0
        elif finding.age < self.bag:
            return False
        elif finding.reverses(departure) and not finding.has_reversed:
            told /= GROWTH**2
        least = max(GROWTH * told, told + departure.leeway + FAR * departure.spread, departure.tolerance)
        return departure.size >= least and departure.is_present and not departure.is_as_in_training

    def _grew(self, finding: Finding) -> bool:
        """Whether a finding that the score blames is news. If so, it takes the reference that shows that."""
        assert finding.reference is not None
        alert, last_window = self.state.alert_of(finding), self.state.seen_until - self.model.policy.window
        if alert and alert.start < finding.told_at == last_window:
            return True  # it joined an alert, and may only now show in full that it is a fault of its own
        reference = finding.reference._replace(span=1, scale=1.0) if finding.reference.span > 1 else finding.reference
        is_faint = finding.told and finding.told.deviation < DISTINCT
        if (finding.state == LATENT or is_faint) and not reference.is_accepted:  # that is too rough for averages
            channel = self._channel(finding.subject)
            if is_faint and abs(channel.deviation) >= GROSS:
                reference = self.measures.at(self.row).blamed(finding.subject, self.row, channel)[0]
            elif finding.state == LATENT:
                reference = reference.shaped_by(channel, self.model)
        for one in dict.fromkeys([reference, finding.reference]):
            if (departure := self._departure(finding, one)) and self._is_news(finding, departure):
                finding.reference = one
                return True
        return False

    def _new_drift(self) -> Iterator[Finding]:
        """Yields the sensors whose on-delay for drift has run out.

        Of two that disagree, the one that has also left its own level comes first, and clears the other.
        """
        pending = [one.subject for one in self.state.findings if one.state == PENDING and one.kind == FAULT]
        if not (sensors := {*pending, *self.far.get(self.row, ())} - self.measures.aside):
            return
        due = []
        for sensor in sorted(sensors):
            if (is_far := self._is_far(sensor)) or sensor in pending:
                finding = self.state.finding(FAULT, sensor, self.start)
                if (change := finding.step(NEW if is_far else BACK, self.start, self.delays)) == RAISE:
                    due.append(finding)
                elif change == FORGET:
                    self.state.findings.remove(finding)
        for finding in sorted(due, key=lambda one: -np.prod(1 + self._deviations(one.subject))):
            if self._is_far(finding.subject):
                finding.reference = Reference(BY_ITSELF if self._deviations(finding.subject).argmax() else BY_OTHERS)
                self._set_aside()
                yield finding

    def _deviations(self, sensor: str) -> np.ndarray:
        return self.measures.at(self.row).deviations(sensor, self.row)

    def _follow(self, finding: Finding, is_blamed: bool) -> bool:
        """Steps a finding by its departure in this window. Returns whether it has slowly become news."""
        if (departure := self._departure(finding)) is None:
            return False
        told, delays = finding.told or departure, self.delays
        least = max(
            SLIGHT * departure.spread, min(told.size / GROWTH, FAR * departure.spread), departure.tolerance / GROWTH
        )
        # What is too faint to show in the sensor's departure is there for as long as the score says so.
        is_away = (departure.size >= least and not departure.is_as_in_training) or (
            is_blamed and told.deviation < NOTABLE
        )
        if finding.state == LATENT and finding.alerts and is_blamed and is_away and departure.size >= departure.leeway:
            finding.enter(ACTIVE)  # a relapse goes on under its old id
        # A solar panel at night, or a pump at rest, hardly shows whether it is mended.
        is_hidden = finding.state == ACTIVE and abs(departure.level) < abs(told.level) / GROWTH
        proof = HIDDEN_PROOF if is_hidden and not (finding.is_back and finding.fall >= FEWEST_WINDOWS) else 1.0
        finding.note(departure, is_away, proof, self.bag, fading=0.5 ** (proof / delays.memory))
        if finding.state == ACTIVE:
            self.measures.show(finding.subject, departure, self.row)
        elif finding.alerts:
            is_away = is_blamed or self._is_accepted_and_far(finding)
            if told.span == 1:  # what only an average shows may have stood for long before
                delays = delays._replace(memory=min(delays.memory, MEMORY_FACTOR * finding.stood - delays.off))
        else:  # tolerated, accepted or frozen
            is_away = is_away or is_blamed or self._is_far(finding.subject)
        is_news = self._is_far(finding.subject) and self._is_news(finding, departure)
        change = finding.step(NEW if is_news else AWAY if is_away else BACK, self.start, delays, proof)
        if change == CLEAR:
            self._clear(finding, departure)
        elif change == FORGET:
            self.state.findings.remove(finding)
        elif finding.age == self.bag and finding.state == ACTIVE and is_away:
            self._accept_a_step(finding)
        return change == RAISE

    def _is_accepted_and_far(self, finding: Finding) -> bool:
        return bool(finding.reference and finding.reference.is_accepted) and self._is_far(finding.subject)

    def _clear(self, finding: Finding, departure: Departure) -> None:
        """Clears a finding. Its alert has not recovered if the sensor stayed away for a bag after that ended."""
        alert = self.state.alert_of(finding)
        has_outlasted = alert and finding.away_until > alert.end + self.grouping.bag
        self.emitter.clear(finding, NEW_NORMAL if has_outlasted else RECOVERED)
        if finding.reference and departure.is_as_in_training:
            finding.reference = finding.reference._replace(offset=0.0)

    def _accept_a_step(self, finding: Finding) -> None:
        """Accepts a finding as the new normal, if it began a bag ago with a step of a context sensor."""
        views, whole, sensor = self.model.views, self.measures.whole, finding.subject
        if views and whole.observed and len(views.judged) < len(whole.observed.levels) and sensor in self.model.judged:
            is_explained = self._deviations(sensor)[BY_OTHERS] < FAR
            if context_stepped(views, whole.observed, whole.place(self.row) + 1 - self.bag, self.bag, not is_explained):
                self.emitter.clear(finding, NEW_NORMAL)
                offset = self.measures.at(self.row).median_residual(sensor, BY_OTHERS, self.row, self.bag // 2)
                finding.withdraw(Reference(BY_OTHERS, offset, is_accepted=True))

    def freeze(self, sensor: str, since: int) -> Alert | None:
        """Sets a frozen sensor aside. Returns any open alert that the freeze is part of, and takes over its own.

        Its finding stands on if it is older than the freeze, or if the sensor rests where it should work.
        """
        finding = self.state.finding(FAULT, sensor, self.start)
        flat_time = int(self.model.flat_limits[self.model.sensors.index(sensor)]) * self.model.policy.window
        is_low = finding.state == ACTIVE and finding.told and finding.told.word == LOW
        rests = is_low and self.measures.whole.rests(sensor, finding.latest)
        if finding.state == ACTIVE and finding.since < since - flat_time and not rests:
            return None
        alert = self.grouping.raised_by(sensor, since)
        if alert and alert.subjects == [sensor]:
            alert.kind = FROZEN
        if not rests:
            finding.withdraw(Reference(BY_OTHERS))
            if alert:
                alert.quotes[sensor] = Departure(self.start, FLAT)
        return alert

    def _adopt(self, findings: list[Finding]) -> list[Finding]:
        """Carries another model's findings over, but for those whose levels this one has learned. Returns the rest."""
        self.state.is_adopted, measure = False, self.measures.at(self.row)
        for finding in findings:
            assert finding.reference is not None
            finding.reference, is_learned = measure.carried_over(finding.subject, finding.reference, finding.latest)
            if is_learned and finding.state == ACTIVE and not finding.is_back:
                self.emitter.clear(finding, NEW_NORMAL)
                self.state.findings.remove(finding)
        return self._set_aside()
