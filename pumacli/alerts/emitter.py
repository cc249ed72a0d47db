"""The life of alerts: they open, take in findings, and close with the last of those."""

from dataclasses import replace

from pumacli.alerts.alert import OPEN, RECOVERED, WORSENED, Alert, Event, alert_id
from pumacli.alerts.findings import ACTIVE, AWAY, CLEAR, FORGET, LATENT, NEW, RAISE, AlertState, Delays, Finding


class Emitter:
    """Changes one machine's `state`, and notes what that brings to light.

    `held` has the start of each window that holds an alert, and `cleared` the findings as they were when they cleared.
    """

    def __init__(self, entity: str, state: AlertState) -> None:
        self.entity, self.state = entity, state
        self.events: list[Event] = []
        self.held: list[tuple[int, Alert]] = []
        self.cleared: list[Finding] = []

    def open(self, kind: str, start: int, subject: str = "") -> Alert:
        """Opens an alert. `subject` tells its id from those of others that start then."""
        self.state.alerts.append(alert := Alert(self.entity, kind, alert_id(self.entity, start, subject), start, start))
        return alert

    def open_for(self, kind: str, findings: list[Finding], window: tuple[int, int]) -> Alert:
        """Opens an alert for findings whose on-delay ran out in this window. It starts when the first of them did."""
        subjects = " ".join([kind, *(finding.subject for finding in findings)])
        alert = self.open(kind, min(finding.rising_since for finding in findings), subjects)
        alert.windows = max(finding.rise for finding in findings) - 1
        self.hold(alert, *window)
        return alert

    def join(self, alert: Alert, finding: Finding, since: int) -> None:
        """Raises a finding. An earlier alert that is left with none has worsened into this one."""
        earlier = self.state.alert_of(finding) if finding.state == ACTIVE else None
        if finding.state != ACTIVE or not finding.alerts:
            finding.alerts, finding.since, finding.told_as = [], since, alert.kind
        finding.enter(ACTIVE)
        if alert.id not in finding.alerts:
            alert.follows[finding.subject] = finding.alerts
            finding.alerts, finding.told_at = [*finding.alerts, alert.id], since
        if finding.subject not in alert.subjects:
            alert.subjects.append(finding.subject)
        if earlier and not self.state.findings_of(earlier):
            self.close(earlier, WORSENED)

    def hold(self, alert: Alert, start: int, end: int, min_length: int = 0) -> None:
        """Lengthens an alert by a window, and announces it once it has lasted `min_length`."""
        alert.windows += end > alert.end
        alert.end, alert.quiet, alert.ended = max(alert.end, end), 0, OPEN
        if not alert.announced and end - alert.start >= min_length:
            alert.announced = True
            self.events.append(Event("start", alert))
        if alert.announced:
            self.held.append((start, alert))

    def clear(self, finding: Finding, ended: str) -> None:
        if finding.state == ACTIVE:
            self.cleared.append(replace(finding))
            finding.enter(LATENT)
            if (alert := self.state.alert_of(finding)) and not self.state.findings_of(alert):
                self.close(alert, ended)

    def close(self, alert: Alert, ended: str) -> None:
        """Ends an alert. Its findings stand on, unless it was too short to count."""
        alert.ended = ended
        self.state.alerts.remove(alert)
        if alert.announced:
            self.events.append(Event("end", alert))
        for finding in self.state.findings if not alert.announced else ():
            finding.alerts = [one for one in finding.alerts if one != alert.id]
        self.state.findings = [one for one in self.state.findings if one.alerts or one.state != ACTIVE]

    def follow(self, kind: str, subject: str, signal: str, window: tuple[int, int], delays: Delays) -> Finding | None:
        """Steps a finding that has no size, and so is new only once. Returns it if it is to be raised."""
        if signal != NEW and not self.state.find(kind, subject):
            return None
        finding = self.state.finding(kind, subject, window[0])
        is_active = finding.state == ACTIVE
        change = finding.step(AWAY if is_active and signal == NEW else signal, window[0], delays)
        if is_active and (alert := self.state.alert_of(finding)):
            if signal == NEW:
                self.hold(alert, *window)
            elif all(one.is_back for one in self.state.findings_of(alert)):
                alert.ended = RECOVERED
        if change == CLEAR:
            self.clear(finding, RECOVERED)
        elif change == FORGET:
            self.state.findings.remove(finding)
        return finding if change == RAISE else None

    def tell(self, findings: list[Finding], window: tuple[int, int], alert: Alert | None = None) -> Alert:
        """Tells of findings that `follow` has raised: in an alert of their own, unless one is given."""
        alert = alert or self.open_for(findings[0].kind, findings, window)
        for finding in findings:
            self.join(alert, finding, finding.rising_since)
        return alert
