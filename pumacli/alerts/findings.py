"""One thing that is wrong with one sensor, held against a reference that does not follow it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pumacli.alerts.conditions import CLEAR_WEIGHT
from pumacli.alerts.course import Course
from pumacli.alerts.episodes import Episode
from pumacli.alerts.gaps import Gap
from pumacli.alerts.signs import GROSS_SIZE
from pumacli.core.timeline import NEVER

AWAY_DEVIATIONS = 2  # nearer to its reference than this, a sensor is back
FAR_DEVIATIONS = 4
GROWTH = 2  # a gap that has grown by this factor is told again
SETTLING_WINDOWS = 6  # a fault may take so many to show in full
SILENT_BAGS = 3  # for which a finding that has left the list keeps a faint relapse from being news
FADING_BAGS = 2  # the half-life of a gap that has shrunk, as the measure of what is news


class Pace(NamedTuple):
    """In windows: how long a sensor must be back, how long far out to have drifted, and the longest alert."""

    bag: int
    clearing: int
    drifting: int
    longest: int


class Reference(NamedTuple):
    """One of the `Departures`, with the `offset` that the sensor had lately added to it. `word` is how it left that."""

    number: int
    offset: float
    word: str


class Origin(NamedTuple):
    """The alert that began a finding."""

    since: int
    id: str
    kind: str


@dataclass(eq=False)
class Finding:
    """It is listed while it has an `origin`, and `episode` is its alert while that is open. With neither it is silent:
    tolerated, accepted or mended, and only kept so that its sensor does not disturb the score.

    `told` is the gap's size when it was last told, at `told_at` and `age` windows ago. `level`, `is_clear` and
    `is_of_level` are that gap's, and `lately` its fading peak. `back` and `grown` count the windows that speak for its
    end, and for telling it again. `away_until` is the last window with nothing that spoke for its end.
    """

    sensor: str
    reference: Reference
    origin: Origin | None = None
    episode: Episode | None = None
    is_accepted: bool = False
    is_mended: bool = False
    is_clear: bool = False
    is_of_level: bool = True
    told: float = 0.0
    told_at: int = 0
    level: float = 0.0
    lately: float = 0.0
    age: int = 0
    back: float = 0.0
    grown: int = 0
    away_until: int = 0
    course: Course = field(default_factory=Course)

    @property
    def is_silent(self) -> bool:
        return self.origin is None and self.episode is None

    def begin(self, gap: Gap) -> None:
        """Starts from a gap that is being told."""
        self.told = self.lately = self.back = self.age = self.grown = 0
        self.is_mended = self.is_clear = False
        self.told_at, self.course.gaps = gap.time, [gap]
        self._take(gap)

    def began_with(self, alert: Origin) -> None:
        """The first alert that tells it is its origin. Drift is listed before that, without an id."""
        if not (self.origin and self.origin.id):
            self.origin = alert._replace(since=self.origin.since) if self.origin else alert

    def _take(self, gap: Gap) -> None:
        if gap.size > self.told:
            self.told, self.level, self.is_clear, self.is_of_level = gap.size, gap.level, gap.is_clear, gap.is_of_level
        self.lately = max(self.lately, self.told)

    def count_growth(self, gap: Gap, pace: Pace) -> bool:
        """Whether this gap is news. Where the score is high anyway, one window of it may be noise."""
        is_news = self._is_news(gap)
        self.grown = min(max(self.grown + (1 if is_news else -CLEAR_WEIGHT), 0), 2 * pace.drifting)
        is_doubtful = self.is_silent and not self.is_mended and self.grown < 2 and gap.size < GROSS_SIZE * gap.spread
        return is_news and not is_doubtful

    def _is_news(self, gap: Gap) -> bool:
        """Once told, it must about double. The gap of a sensor that stands still only grows because the load moves."""
        if self.origin and not (self.origin.id or self.episode):
            return not self.back
        if not self.is_silent and (self.age < SETTLING_WINDOWS or gap.is_still or self.is_at_home(gap)):
            return False
        told = 0 if self._is_another_fault(gap) else min(self.told, self.lately)
        return gap.size >= max(GROWTH * told, told + FAR_DEVIATIONS * gap.spread, gap.tolerance)

    def _is_another_fault(self, gap: Gap) -> bool:
        """A level that has swung to the other side, or that leaves after a fault of movement has passed."""
        if not (gap.is_of_level and self.is_of_level):
            return gap.is_of_level and self.back >= 2
        return any(bag.gap * gap.signed < 0 and abs(bag.gap) > self.told / GROWTH for bag in self.course.means[-2:-1])

    def is_at_home(self, gap: Gap) -> bool:
        """A sensor at its level of training is sound, unless it is now meant to be elsewhere."""
        return gap.is_as_in_training and not self.is_accepted

    def _is_away(self, gap: Gap) -> bool:
        """After a large gap, a faint one is none. After a fault of movement, the level must be far out to count."""
        faint, far = self.told / GROWTH**2, FAR_DEVIATIONS * gap.spread
        faint = min(faint, far) if self.is_of_level else max(faint, far * gap.is_of_level)
        return gap.size >= max(AWAY_DEVIATIONS * gap.spread, faint, gap.tolerance / 2) and not self.is_at_home(gap)

    def follow(self, gap: Gap, is_held: bool, pace: Pace) -> None:
        """For one that is not silent. `is_held` says that the score still holds its alert."""
        if self.age < SETTLING_WINDOWS or gap.is_still:
            self._take(gap)
        self.age += 1
        # A solar panel at night, or a pump at rest, hardly shows whether it is mended.
        is_hidden = abs(gap.level) < abs(self.level) / 2
        proof = pace.clearing / pace.longest if is_hidden else 1
        if not is_hidden:
            self.course.add(gap, pace.bag)
        self.lately = max(gap.size, self.lately * 0.5 ** (proof / FADING_BAGS / pace.bag))
        if self._is_away(gap):
            self.back = 0 if is_held else max(self.back - CLEAR_WEIGHT, 0)
        else:  # what is too faint to show in one window is there for as long as the score says so
            self.back = 0 if is_held and not self.is_clear else self.back + proof
        if not self.back:
            self.away_until = gap.time

    def silence(self, offset: float, is_mended: bool) -> None:
        self.reference, self.course = self.reference._replace(offset=offset), Course()
        self.origin, self.is_mended = None, is_mended and not self.is_accepted
        self.told = self.lately = self.grown = 0


@dataclass
class MachineCondition:
    """`far` counts toward each judged sensor's drift. The last scored window ended at `seen_until`, with `probability`.

    `drift_told` is the last time that the machine's drift was told. If it `is_adopted`, another model made it.
    """

    far: np.ndarray
    findings: dict[str, Finding] = field(default_factory=dict)
    episodes: list[Episode] = field(default_factory=list)
    seen_until: int = 0
    probability: float = 0.0
    drift_told: int = NEVER
    last_alert: Origin | None = None
    last_alert_end: int = NEVER
    is_adopted: bool = False

    def __post_init__(self) -> None:
        """In a file, each finding has a copy of its episode."""
        shared = {(episode.start, episode.cause): episode for episode in self.episodes}
        for finding in self.findings.values():
            finding.episode = finding.episode and shared[finding.episode.start, finding.episode.cause]

    @property
    def mended(self) -> frozenset[str]:
        return frozenset(sensor for sensor, finding in self.findings.items() if finding.is_mended)

    def thaw(self, sensors: set[str]) -> None:
        """The baselines have come to expect that they stand still, which is no reason for an alert."""
        for sensor in sorted(sensors - self.findings.keys()):
            self.findings[sensor] = Finding(sensor, Reference(0, 0.0, ""), is_mended=True)

    def findings_of(self, episode: Episode) -> list[Finding]:
        return [finding for finding in self.findings.values() if finding.episode is episode]

    def close(self, episode: Episode) -> None:
        """Its findings stand on."""
        self.episodes.remove(episode)
        for finding in self.findings_of(episode):
            finding.episode = None
