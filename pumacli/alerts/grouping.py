"""The alerts of faults and drift: which one a finding belongs to, and how long the score holds it."""

from collections.abc import Mapping

import numpy as np

from pumacli.alerts.alert import DRIFT, FAULT, FROZEN, NEW_NORMAL, RECOVERED, Alert
from pumacli.alerts.departures import DISTINCT, GROSS, GROWTH, Departure
from pumacli.alerts.emitter import Emitter
from pumacli.alerts.findings import ACTIVE, LONGEST_BAGS, Finding
from pumacli.model.model import Model

SETTLED_BAGS = 4  # after an alert's last new finding, until which further ones are taken for the same fault
GRAVE_RARITY = 4  # above the threshold: a sensor that scores so high by itself is a fault of its own at any time
CLEAR_RARITY = 1  # above the threshold: from here on, the likeness to a logged fault is mostly right
WAITED_BRIDGES = 2  # an alert whose findings stand waits so long for the score


class Grouping:
    """Acts in the `window` that it was last given. `bag` is a length of time."""

    def __init__(self, model: Model, emitter: Emitter) -> None:
        self.model, self.policy, self.emitter, self.state = model, model.policy, emitter, emitter.state
        self.bag, self.window = model.bag_windows * model.policy.window, (0, 0)
        self.clear, self.grave = (model.policy.stepped(model.threshold, by) for by in (CLEAR_RARITY, GRAVE_RARITY))

    @property
    def alerts(self) -> list[Alert]:
        return [alert for alert in self.state.alerts if alert.kind in (FAULT, DRIFT)]

    def _is_distinct(self, finding: Finding, departure: Departure, alone: float, alert: Alert) -> bool:
        """Whether a finding is a fault of its own. One fault moves many sensors, but another begins with a jump."""
        quote = None if finding.state == ACTIVE else alert.quotes.get(finding.subject)
        is_relapse = quote and departure.size < GROWTH * quote.size
        if is_relapse or not (alert.announced and departure.has_jumped and departure.deviation >= DISTINCT):
            return False
        joined = (one.told_at for one in self.state.findings_of(alert) if one is not finding)
        is_grave = alone >= self.grave and departure.deviation >= GROSS
        return is_grave or self.window[0] - max([alert.start, *joined]) >= SETTLED_BAGS * self.bag

    def tell(self, found: Mapping[Finding, Departure], alone: Mapping[str, float]) -> None:
        """Tells of findings, in a new alert or the latest. `alone` has each sensor's probability by itself."""
        alert = self.alerts[-1] if self.alerts else None
        if not alert or any(
            self._is_distinct(one, departure, alone[one.subject], alert) for one, departure in found.items()
        ):
            alert = self.emitter.open(FAULT, self.window[0])
        for finding, departure in found.items():
            self._join(alert, finding, departure, self.window[0])

    def tell_drift(self, found: Mapping[Finding, Departure]) -> None:
        """Tells of drift, in any open alert whose fault goes on: a season or wear moves one sensor after another."""
        lasting = [alert for alert in self.alerts if not all(one.is_back for one in self.state.findings_of(alert))]
        alert = lasting[-1] if lasting else self.emitter.open_for(DRIFT, list(found), self.window)
        for finding, departure in found.items():
            self._join(alert, finding, departure, finding.rising_since)

    def _join(self, alert: Alert, finding: Finding, departure: Departure, since: int) -> None:
        finding.note_told(departure)
        self.emitter.join(alert, finding, since)
        alert.quote(finding.subject, departure)

    def go_on(self, alert: Alert, holds: bool, probability: float, pattern: np.ndarray) -> None:
        """Continues or ends an alert. A window that `holds` keeps it up, if one of its findings is away."""
        own, (start, end) = self.state.findings_of(alert), self.window
        away, is_back = [one for one in own if one.away_until == start], all(one.is_back for one in own)
        if holds and (away or not own):
            is_peak = not probability <= alert.peak_prob
            if self.model.logged_faults and probability >= self.clear and (is_peak or not alert.similar):
                alert.similar = self.model.logged_faults.most_similar(pattern[None])
            alert.peak_prob = float(np.fmax(alert.peak_prob, probability))
            self.emitter.hold(alert, start, end, self.policy.min_length)
            for finding in away:
                if finding.latest:
                    alert.quote(finding.subject, finding.latest)
        else:
            alert.quiet, alert.ended = alert.quiet + end - start, RECOVERED if is_back else NEW_NORMAL
        if not own:
            if alert.quiet > self.policy.bridge:
                self.emitter.close(alert, alert.ended)
        elif not is_back and (
            alert.quiet > WAITED_BRIDGES * self.policy.bridge
            or end - alert.start >= max(LONGEST_BAGS * self.bag, self.policy.min_length)
        ):
            self.emitter.close(alert, NEW_NORMAL)

    def raised_by(self, sensor: str, since: int) -> Alert | None:
        """Returns the open alert of a fault that names the sensor, or of a freeze that began at about this time."""
        named = [one for one in self.state.open_alerts if one.kind == FAULT and sensor in one.subjects]
        alike = [one for one in self.state.open_alerts if one.kind == FROZEN and abs(one.start - since) <= self.bag]
        return next(iter([*named, *alike]), None)
