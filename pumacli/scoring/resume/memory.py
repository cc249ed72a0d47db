"""What must be remembered of each machine so that scoring can go on where it stopped."""

from dataclasses import dataclass, field

import numpy as np

from pumacli.alerts.episodes import Episode
from pumacli.io.readings.chunks import Chunk
from pumacli.model.model import Model
from pumacli.scoring.health.drift import Drift
from pumacli.windows.tally import Windows

NEVER = -(2**62)


@dataclass
class Machine:
    """Windows before `scored_until`, and bags before `bags_until`, have come out.

    `tail` is the history that features need, `pending` the readings of the unfinished window, and `times` those of the
    latest readings, by which a late row is told from one that was merely sent again.
    """

    tail: Windows
    drift: Drift
    scored_until: int = NEVER
    bags_until: int = NEVER
    newest: int = NEVER
    pending: list[Chunk] = field(default_factory=list)
    times: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.int64))


@dataclass
class Memory:
    """All that a state file stores: the zone of the times, each machine, and its alert if one is open."""

    model: Model
    zone: str | None = None
    machines: dict[str, Machine] = field(default_factory=dict)
    episodes: dict[str, Episode] = field(default_factory=dict)

    def machine(self, entity: str) -> Machine:
        if entity not in self.machines:
            sensors = len(self.model.recipe.sensors) if self.model.recipe else 0
            self.machines[entity] = Machine(Windows.blank(sensors), Drift.none(self.model))
        return self.machines[entity]

    @property
    def newest(self) -> dict[str, int]:
        return {entity: machine.newest for entity, machine in self.machines.items() if machine.newest > NEVER}
