"""An alert for a fault: the stretch of windows that it covers, and what it quotes of them."""

import zlib
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from pumacli.alerts.gaps import Gap

EXPLAINED_WINDOWS = 5
OPEN, RECOVERED, NEW_NORMAL, WORSENED = "open", "recovered", "new_normal", "worsened"


def alert_id(entity: str, start: int, subject: str = "") -> str:
    """When it began, and a hash that tells apart machines and subjects."""
    stamp = np.datetime_as_string(np.datetime64(start, "us"), unit="s").replace("-", "").replace(":", "")
    return f"{stamp}-{zlib.crc32(repr((entity, int(start), subject)).encode()):08x}"


@dataclass(eq=False)
class Episode:
    """`x` has the model's inputs for its strongest windows, and `probabilities` theirs, highest first.

    `windows` counts those at the threshold. `size` is its largest deviation. `quiet` is the time since it was held.
    `ended` is what it would be said to have done if nothing more came. `quotes` has the largest gap of each of its
    findings' sensors; under the plain rule it has none. `cause` is the first of those sensors, with its word at first.
    `together` counts the other machines on which the same began at the same time.
    """

    kind: ClassVar[str] = "fault"

    entity: str
    start: int
    end: int
    windows: int
    probabilities: np.ndarray
    x: np.ndarray
    announced: bool = False
    size: float = 0.0
    ended: str = OPEN
    quiet: int = 0
    quotes: dict[str, Gap] = field(default_factory=dict)
    cause: str = ""
    together: int = 0

    @property
    def id(self) -> str:
        return alert_id(self.entity, self.start)

    def extend(self, end: int, probability: float, x: np.ndarray, size: float, is_alerting: bool) -> None:
        self.end = end
        self.ended = OPEN
        self.quiet = 0
        self.size = max(self.size, size)
        self.windows += is_alerting
        place = int(np.searchsorted(-self.probabilities, -probability, "right"))
        if is_alerting and place < EXPLAINED_WINDOWS:
            self.probabilities = np.insert(self.probabilities, place, probability)[:EXPLAINED_WINDOWS]
            self.x = np.insert(self.x, place, x, axis=0)[:EXPLAINED_WINDOWS]

    def quote(self, sensor: str, gap: Gap) -> None:
        """A window may be measured again, with more sensors aside."""
        self.cause = self.cause or f"{sensor} {gap.word}"
        quoted = self.quotes.setdefault(sensor, gap)
        if gap.time == quoted.time or gap.outweighs(quoted):
            self.quotes[sensor] = gap
