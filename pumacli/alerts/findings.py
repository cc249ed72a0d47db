"""The one state machine: a finding is pending, then active, then latent, whatever raised it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from pumacli.alerts.alert import Alert
from pumacli.alerts.departures import Departure
from pumacli.alerts.measure import Reference
from pumacli.alerts.trend import Trend
from pumacli.core.timeline import NEVER

PENDING, ACTIVE, LATENT = "pending", "active", "latent"
# What a detector says of a window: out in a way that has not been told, still out, or back.
NEW, AWAY, BACK = "new", "away", "back"
RAISE, CLEAR, FORGET = "raise", "clear", "forget"
UNDOES = 2  # a window that speaks against a change undoes so many that spoke for it
FEWEST_WINDOWS = 3  # of any delay that goes by the bag
LONGEST_BAGS = 7  # after which an alert ends, while its findings stand on. That of a limit does not
DRIFT_BAGS, FEWEST_DRIFTED_WINDOWS = 4, 24


def drift_delay(bag: int) -> int:
    """Returns the on-delay, in windows, of what the score does not raise."""
    return max(DRIFT_BAGS * bag, FEWEST_DRIFTED_WINDOWS)


class Delays(NamedTuple):
    """In windows: how long a finding takes to be raised, to clear, to be raised again while latent, and to go."""

    on: int
    off: int
    relapse: int
    memory: int


@dataclass(eq=False)
class Finding:
    """One thing that is wrong with one `subject`: a sensor, or a rule. Drift is of the `kind` fault here.

    Only an active one is listed. A latent one has cleared, or is tolerated or accepted, and is kept so that its
    sensor's aftermath is no news. `rise` and `fall` count the windows toward its being raised and its clearing.
    `alerts` has the id of each alert that has told of it, the first of which was `told_as` that kind.

    A fault has a `reference`, which does not follow it. `told` is the departure that was last told, `age` windows ago,
    and `peak` the largest size of late. Once it `has_reversed`, both of its sides have been told. It has `stood`
    for so many windows.
    """

    kind: str
    subject: str
    since: int
    state: str = PENDING
    rise: int = 0
    rising_since: int = 0
    fall: float = 0.0
    is_back: bool = False
    away_until: int = 0
    alerts: list[str] = field(default_factory=list)
    told_as: str = ""
    told_at: int = 0
    latest: Departure | None = None
    reference: Reference | None = None
    told: Departure | None = None
    has_reversed: bool = False
    peak: float = 0.0
    age: int = 0
    stood: int = 0
    trend: Trend = field(default_factory=Trend)

    def step(self, signal: str, time: int, delays: Delays, proof: float = 1.0) -> str | None:
        """Counts the window at this time, and says if the finding is now to be raised, cleared or forgotten.

        `proof` is less than 1 for a window in which a fault could hardly show.
        """
        if signal == NEW:
            self.rising_since = self.rising_since if self.rise else time
            self.rise += 1
        elif self.rise:
            self.rise = max(self.rise - UNDOES, 0)
        if signal == BACK:
            self.fall += proof
            self.is_back |= proof == 1
        else:
            self.fall, self.is_back = max(self.fall - UNDOES, 0), False
            self.away_until = time if self.state == ACTIVE else self.away_until
        if self.rise >= (delays.relapse if self.state == LATENT else delays.on):
            return RAISE
        if self.state == ACTIVE:
            return CLEAR if self.fall >= delays.off else None
        return FORGET if not self.rise and (self.state == PENDING or self.fall >= delays.memory) else None

    def enter(self, state: str) -> None:
        self.state, self.rise, self.fall, self.is_back = state, 0, 0.0, False

    def withdraw(self, reference: Reference) -> None:
        """Makes it latent with no alert: it was no fault of its own, and is kept so that its sensor stays aside."""
        self.enter(LATENT)
        self.reference, self.alerts, self.told = reference, [], None

    def reverses(self, departure: Departure) -> bool:
        return self.state == ACTIVE and self.told is not None and self.told.side * departure.side < 0

    def note_told(self, departure: Departure) -> None:
        """Records the departure with which it is raised. A step starts the trend anew."""
        self.has_reversed = self.reverses(departure)
        self.trend = Trend() if departure.has_jumped or self.state != ACTIVE else self.trend
        self.told, self.latest, self.peak, self.age, self.away_until = (
            departure,
            departure,
            departure.size,
            0,
            departure.time,
        )

    def note(self, departure: Departure, is_away: bool, proof: float, bag: int, fading: float) -> None:
        """Records a window's departure. What the fault grows to while it settles counts as told."""
        if (
            self.told
            and departure.size > self.told.size
            and (self.age < max(bag, departure.span) or departure.is_still)
        ):
            self.told = departure
        self.age, self.peak = self.age + 1, max(departure.size, self.peak * fading)
        if proof == 1 or is_away:
            self.latest = departure
        if self.state == ACTIVE:
            self.stood += is_away
            if proof == 1 and not math.isnan(departure.residual):
                self.trend.add(departure.time, departure.residual, bag)


@dataclass
class AlertState:
    """All that is remembered of one machine: its findings, and its alerts that are open.

    The last scored window ended at `seen_until`, with this `probability`. Its limits are followed `watched_until`
    then. If it `is_adopted`, another model made it.
    """

    findings: list[Finding] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    seen_until: int = NEVER
    watched_until: int = NEVER
    outlying_until: int = NEVER  # the end of the last window in which a sensor was past its bounds
    probability: float = 0.0
    is_off: bool = False
    is_adopted: bool = False

    @property
    def open_alerts(self) -> list[Alert]:
        return [alert for alert in self.alerts if alert.announced]

    @property
    def listed(self) -> list[Finding]:
        """The active findings that have been told of."""
        untold = {alert.id for alert in self.alerts if not alert.announced}
        return [one for one in self.findings if one.state == ACTIVE and untold.isdisjoint(one.alerts[:1])]

    def find(self, kind: str, subject: str) -> Finding | None:
        return next((one for one in self.findings if one.subject == subject and one.kind == kind), None)

    def finding(self, kind: str, subject: str, time: int) -> Finding:
        """Returns the finding of this kind and subject. If there is none, one is added, pending from this time."""
        if (finding := self.find(kind, subject)) is None:
            self.findings.append(finding := Finding(kind, subject, time))
        return finding

    def alert_of(self, finding: Finding) -> Alert | None:
        """Returns the finding's latest alert, if that is open."""
        return next((alert for alert in self.alerts if [alert.id] == finding.alerts[-1:]), None)

    def findings_of(self, alert: Alert) -> list[Finding]:
        return [one for one in self.findings if one.state == ACTIVE and one.alerts[-1:] == [alert.id]]
