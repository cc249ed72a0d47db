"""The one type of alert."""

import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pumacli.alerts.departures import Departure, severity_of

FAULT, DRIFT, LIMIT, FROZEN, MISSING, LOGGING_RATE = "fault", "drift", "limit", "frozen", "missing", "logging_rate"
FALSE_STOP = "false stop"  # the off rule holds while the machine runs. It is shown as a fault
RULES = (LIMIT, FALSE_STOP)  # their subjects are rules, and not sensors
LEAST_TOLERANCES = {LIMIT: np.inf, FROZEN: 2, MISSING: 2, FALSE_STOP: 2}  # so high and medium, whatever their departure
OPEN, RECOVERED, NEW_NORMAL, WORSENED = "open", "recovered", "new_normal", "worsened"


def shown_kind(kind: str) -> str:
    return FAULT if kind == FALSE_STOP else kind


def alert_id(entity: str, start: int, subject: str = "") -> str:
    """Returns an id made of when it began, and a hash that tells apart machines and subjects."""
    stamp = np.datetime_as_string(np.datetime64(start, "us"), unit="s").replace("-", "").replace(":", "")
    return f"{stamp}-{zlib.crc32(repr((entity, int(start), subject)).encode()):08x}"


@dataclass(eq=False)
class Alert:
    """Tells of new findings. Its `subjects` are theirs, and `quotes` has the largest departure of each.

    It reaches to the `end` of the last window that held it, and has been `quiet` for so long since. `ended` is what
    it would be said to have done if nothing more came. It is `announced` once it has lasted `--min-length`.
    It `follows` the earlier alerts of each subject, and began `together` with the like on so many other machines.
    """

    entity: str
    kind: str
    id: str
    start: int
    end: int
    subjects: list[str] = field(default_factory=list)
    quotes: dict[str, Departure] = field(default_factory=dict)
    windows: int = 0
    peak_prob: float = np.nan
    similar: str = ""
    quiet: int = 0
    ended: str = OPEN
    announced: bool = False
    follows: dict[str, list[str]] = field(default_factory=dict)
    together: int = 0

    @property
    def tolerances(self) -> float:
        return max([LEAST_TOLERANCES.get(self.kind, 0), *(departure.tolerances for departure in self.quotes.values())])

    @property
    def severity(self) -> str:
        return severity_of(self.tolerances)

    @property
    def ranked(self) -> list[str]:
        """Its subjects, with the one that stands out most first. Of gross ones, that is the earliest."""
        return sorted(self.subjects, key=lambda one: -self.quotes[one].weight if one in self.quotes else 0)

    @property
    def cause(self) -> tuple[str, ...]:
        """What it began with."""
        return self.kind, *(
            f"{one} {self.quotes[one].word}" if one in self.quotes else one for one in self.subjects[:1]
        )

    def quote(self, subject: str, departure: Departure) -> None:
        if subject not in self.subjects:
            self.subjects.append(subject)
        if subject not in self.quotes or departure.outweighs(self.quotes[subject]):
            self.quotes[subject] = departure


class Event(NamedTuple):
    """`moment` is "start" or "end"."""

    moment: str
    alert: Alert
