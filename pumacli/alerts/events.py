"""What following a machine brings to light."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pumacli.alerts.conditions import Incident
from pumacli.alerts.episodes import Episode
from pumacli.alerts.findings import Origin

Alert = Episode | Incident


class Event(NamedTuple):
    """`moment` is "start" or "end". An incident that is not `announced` gets no row, and at most a warning."""

    row: int
    moment: str
    alert: Alert


class Ended(NamedTuple):
    """A finding that has left the list."""

    sensor: str
    origin: Origin
    away_until: int


@dataclass
class Followed:
    """`ids` has, for each window, those of the alerts that it holds."""

    ids: np.ndarray
    events: list[Event] = field(default_factory=list)
    ended: list[Ended] = field(default_factory=list)

    def mark(self, row: int, alert: Alert) -> None:
        if alert.announced:
            self.ids[row] = f"{self.ids[row]};{alert.id}" if self.ids[row] else alert.id
