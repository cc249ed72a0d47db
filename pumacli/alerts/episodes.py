"""One machine's alerts, followed as its windows arrive. Any way of cutting those into batches gives the same ones."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from pumacli.alerts.policy import CLEARING_DROP, AlertPolicy
from pumacli.alerts.signs import Signs
from pumacli.timeline import Timeline, counted_pause

EXPLAINED_WINDOWS = 5
OPEN, RECOVERED, NEW_NORMAL, WORSENED = "open", "recovered", "new_normal", "worsened"
ONSET_WINDOWS = 6  # a fault's size is taken from these, since it may take a few to show in full
WORSE_FACTOR, WORSE_DEVIATIONS = 4, 15
FADING_SHARE = 6  # no baseline has taken in a fault that lasted less than the policy's memory over this


def alert_id(entity: str, start: int, subject: str = "") -> str:
    """When it began, and a hash that tells apart machines and subjects."""
    stamp = np.datetime_as_string(np.datetime64(start, "us"), unit="s").replace("-", "").replace(":", "")
    return f"{stamp}-{zlib.crc32(repr((entity, int(start), subject)).encode()):08x}"


@dataclass
class Episode:
    """`x` has the model's inputs for its strongest windows, and `probabilities` theirs, highest first.

    `windows` counts those at the threshold. `size` is its largest deviation.
    `ended` is what it would be said to have done if nothing more came.
    """

    entity: str
    start: int
    end: int
    windows: int
    probabilities: np.ndarray
    x: np.ndarray
    announced: bool = False
    size: float = 0.0
    ended: str = OPEN

    @property
    def id(self) -> str:
        return alert_id(self.entity, self.start)

    def extend(self, end: int, probability: float, x: np.ndarray, size: float, is_alerting: bool) -> None:
        self.end = end
        self.ended = OPEN
        self.size = max(self.size, size)
        self.windows += is_alerting
        place = int(np.searchsorted(-self.probabilities, -probability, "right"))
        if is_alerting and place < EXPLAINED_WINDOWS:
            self.probabilities = np.insert(self.probabilities, place, probability)[:EXPLAINED_WINDOWS]
            self.x = np.insert(self.x, place, x, axis=0)[:EXPLAINED_WINDOWS]


@dataclass
class Watched:
    """What is remembered of one machine's alerts.

    `recent` has the rarities of its latest scored windows, the last of which ended at `seen_until`. `quiet` is how
    long its `episode` has gone without a window that holds it. `told_until` is the end of its latest told alert.
    `onset` has each sensor's largest deviation as its latest alert began, if that is known.
    """

    episode: Episode | None = None
    recent: np.ndarray = field(default_factory=lambda: np.zeros(0))
    seen_until: int = 0
    quiet: int = 0
    told_until: int = -(2**62)
    onset: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def is_worse(self, sizes: np.ndarray) -> bool:
        """Whether a sensor is far out, and markedly further than when the operator was last told."""
        is_settled = self.episode is None or (self.episode.announced and self.episode.windows >= ONSET_WINDOWS)
        if not is_settled or len(self.onset) != len(sizes):
            return False
        return bool((sizes >= np.maximum(WORSE_FACTOR * self.onset, WORSE_DEVIATIONS)).any())


@dataclass(frozen=True)
class ScoredWindows:
    """One machine's, in time order. Each has a probability. `muted` ones count as quiet, whatever that is."""

    timeline: Timeline
    probability: np.ndarray
    x: np.ndarray
    muted: np.ndarray

    def take(self, rows: slice) -> "ScoredWindows":
        return ScoredWindows(self.timeline.take(rows), self.probability[rows], self.x[rows], self.muted[rows])


@dataclass(frozen=True)
class Followed:
    """`events` are (row, "start" or "end", episode). For each window, `ids` has its told alert or nothing, and
    `told_until` the end of the latest alert that had been told by then."""

    events: list[tuple[int, str, Episode]]
    ids: np.ndarray
    told_until: np.ndarray


@dataclass(frozen=True)
class Tracker:
    policy: AlertPolicy
    threshold: float
    signs: Signs

    def feed(self, entity: str, watched: Watched, windows: ScoredWindows) -> Followed:
        timeline, count = windows.timeline, len(windows.probability)
        raises, holds, is_absorbed = self._judge(watched, np.where(windows.muted, 0, windows.probability))
        waits = timeline.waits(watched.seen_until, self.policy.longest_pause)
        followed = Followed([], np.full(count, "", dtype=object), np.full(count, watched.told_until))
        may_raise = (windows.probability >= self.threshold) & ~windows.muted
        openings = np.append(np.flatnonzero(may_raise), count)
        row = 0 if watched.episode else openings[0]
        while row < count:
            watched.quiet += int(waits[row])
            if watched.quiet > self.policy.bridge:
                followed.events.extend((row, *event) for event in self.close(watched))
            sizes = self.signs.sizes(windows.x[row])
            is_worse = may_raise[row] and self.policy.holding is not None and watched.is_worse(sizes)
            if is_worse and watched.episode:
                watched.episode.ended = WORSENED
                followed.events.extend((row, *event) for event in self.close(watched))
            if is_worse or (holds[row] if watched.episode else raises[row] and may_raise[row]):
                self._hold(entity, watched, windows, row, sizes, followed)
            elif watched.episode:
                self._pass(watched, windows, row, is_absorbed[row])
            row = row + 1 if watched.episode else openings[np.searchsorted(openings, row, "right")]
        np.maximum.accumulate(followed.told_until, out=followed.told_until)
        watched.seen_until = int(timeline.end[-1])
        return followed

    def reach(self, watched: Watched, time: int | None) -> Iterator[tuple[str, Episode]]:
        """Ends the machine's episode if it is over by `time`. None says that no more windows will come."""
        pause = 0 if time is None else time - watched.seen_until
        if time is None or watched.quiet + counted_pause(pause, self.policy.longest_pause) > self.policy.bridge:
            yield from self.close(watched)

    @staticmethod
    def close(watched: Watched) -> Iterator[tuple[str, Episode]]:
        episode, watched.episode = watched.episode, None
        if episode and episode.announced:
            yield "end", episode

    def _judge(self, watched: Watched, probability: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which windows raise an alert, which hold one, and which are as high as the machine has long been."""
        alerting = probability >= self.threshold
        if (holding := self.policy.holding) is None:
            return alerting, alerting, np.zeros_like(alerting)
        rarity, threshold = holding.rarity(probability), float(holding.rarity(self.threshold))
        background = holding.background(rarity, watched.recent)
        raises, holds = background.raises_and_holds(rarity, threshold)
        watched.recent = np.concatenate([watched.recent, rarity])[-holding.memory :]
        return raises & alerting, holds, np.minimum(rarity, background.for_long) >= threshold - CLEARING_DROP

    def _hold(
        self, entity: str, watched: Watched, windows: ScoredWindows, row: int, sizes: np.ndarray, followed: Followed
    ) -> None:
        start, end = int(windows.timeline.start[row]), int(windows.timeline.end[row])
        probability = windows.probability[row]
        if watched.episode is None:
            watched.episode = Episode(entity, start, end, 0, np.zeros(0), windows.x[:0])
            watched.onset = sizes
        episode = watched.episode
        if episode.windows < ONSET_WINDOWS and len(watched.onset) == len(sizes):
            watched.onset = np.maximum(watched.onset, sizes)
        episode.extend(end, probability, windows.x[row], float(sizes.max()), bool(probability >= self.threshold))
        watched.quiet = 0
        if not episode.announced and episode.end - episode.start >= self.policy.min_length:
            episode.announced = True
            followed.events.append((row, "start", episode))
        if episode.announced:
            followed.ids[row] = episode.id
            followed.told_until[row] = watched.told_until = end

    def _pass(self, watched: Watched, windows: ScoredWindows, row: int, is_absorbed: bool) -> None:
        """A window that does not hold the open episode. The first such shows how that ended, if it has."""
        episode, holding = watched.episode, self.policy.holding
        assert episode is not None
        watched.quiet += int(windows.timeline.end[row] - windows.timeline.start[row])
        if episode.ended == OPEN:
            may_have_faded = (
                holding is not None and episode.end - episode.start >= self.policy.longest_pause / FADING_SHARE
            )
            is_there = is_absorbed or (may_have_faded and self.signs.is_still_there(episode.x[0], windows.x[row]))
            episode.ended = NEW_NORMAL if is_there else RECOVERED
