"""What is remembered of each machine so that scoring can go on where it stopped. A state file holds just this."""

from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pumacli.alerts.alerting import Alerting, Standing
from pumacli.alerts.conditions import Incident
from pumacli.alerts.events import Alert
from pumacli.alerts.told import ToldAlert
from pumacli.core.timeline import NEVER
from pumacli.expected.sensors.limits import Limit
from pumacli.scoring.deliveries import Deliveries
from pumacli.windows.recent import RecentReadings
from pumacli.windows.tally import Windows

CHECKPOINTS = 9
FEWEST_KEPT_ALERTS = 50


@dataclass
class Checkpoint:
    """What stood once the windows before `time` had been scored."""

    time: int
    alerts: Standing


@dataclass
class Machine:
    """Of its latest `windows`, those before `scored_until` are scored, but for those that have `changed` since.

    `written` has the starts and ends of the stretches whose rows have come out, as have the bags before `bags_until`.
    """

    windows: Windows
    alerts: Standing
    recent: RecentReadings = field(default_factory=RecentReadings)
    deliveries: Deliveries = field(default_factory=Deliveries)
    limits: list[Incident] = field(default_factory=list)
    told: list[ToldAlert] = field(default_factory=list)
    checkpoints: list[Checkpoint] = field(default_factory=list)
    changed: np.ndarray = field(default_factory=partial(np.zeros, 0, np.int64))
    written: np.ndarray = field(default_factory=partial(np.zeros, (2, 0), np.int64))
    scored_until: int = NEVER
    bags_until: int = NEVER
    is_retired: bool = False

    @property
    def open_alerts(self) -> list[Alert]:
        return [*self.alerts.open_alerts, *(alert for alert in self.limits if alert.is_open)]

    @property
    def lacks_last_windows(self) -> bool:
        """As after an upgrade, since the older formats kept only their readings."""
        return bool(self.recent.blocks and not self.checkpoints and not self.is_retired and self.scored_until > NEVER)

    @property
    def first_checkpoint(self) -> int:
        """The earliest time from which its alerts can be followed again."""
        return self.checkpoints[0].time if self.checkpoints else self.scored_until

    def keep_checkpoint(self, interval: int) -> None:
        """If the last one lies in an earlier `interval` of time."""
        if not self.checkpoints or self.scored_until // interval > self.checkpoints[-1].time // interval:
            self.checkpoints = [*self.checkpoints, Checkpoint(self.scored_until, deepcopy(self.alerts))][-CHECKPOINTS:]

    def rewind(self, time: int) -> None:
        """So that the window at this time is scored again, as far as the checkpoints allow."""
        if self.checkpoints and time < self.scored_until:
            self.checkpoints[1:] = [one for one in self.checkpoints[1:] if one.time <= time]
            self.scored_until, self.alerts = self.checkpoints[-1].time, deepcopy(self.checkpoints[-1].alerts)

    def forget_past_alerts(self) -> None:
        """Those that late readings are unlikely to meet again."""
        past = slice(-FEWEST_KEPT_ALERTS)
        since = self.first_checkpoint if self.checkpoints else self.recent.newest
        self.told.sort(key=lambda one: one.end)
        self.told[past] = [one for one in self.told[past] if one.end >= since]
        self.limits[past] = [one for one in self.limits[past] if one.standing or one.end >= since]


@dataclass
class State:
    """`model` is the fingerprint of the model's file, and the fields up to `limits` are what is needed of that model.

    `said` has the last warnings about the input. `told_as` has the id under which an alert was told, where late
    readings have since given it another. `first_newest` is the newest reading of the first delivery.
    """

    model: str | None = None
    grid: str = ""
    hold: int = 0
    is_fleet: bool = False
    sensors: tuple[str, ...] = ()
    judged: list[str] = field(default_factory=list)
    conditions: list[tuple[str, str]] = field(default_factory=list)
    bag: int = 0
    limits: list[Limit] = field(default_factory=list)
    zone: str | None = None
    said: list[str] = field(default_factory=list)
    told_as: dict[str, str] = field(default_factory=dict)
    first_newest: int = NEVER
    machines: dict[str, Machine] = field(default_factory=dict)

    def machine(self, entity: str) -> Machine:
        if entity not in self.machines:
            self.machines[entity] = Machine(Windows.blank(len(self.sensors)), self.nothing_standing())
        return self.machines[entity]

    def nothing_standing(self) -> Standing:
        return Standing.nothing(len(self.conditions), len(self.judged))

    def belong_to(self, alerting: Alerting) -> None:
        """Makes it a state of this model, whatever its sensors."""
        model, recipe, counted = alerting.model, alerting.model.recipe, list(alerting.conditions.numbers)
        sensors = recipe.sensors if recipe else ()
        if (self.model, self.judged, self.conditions) != (model.fingerprint, model.judged, counted):
            for machine in self.machines.values():
                machine.windows = machine.windows.for_sensors(sensors, own=self.sensors)
                if machine.checkpoints and not set(sensors) <= set(self.sensors):  # its past lacks the new sensors
                    machine.checkpoints = [Checkpoint(machine.scored_until, deepcopy(machine.alerts))]
                for standing in (machine.alerts, *(checkpoint.alerts for checkpoint in machine.checkpoints)):
                    alerting.take_over(standing, self.conditions, has_other_sensors=sensors != self.sensors)
        self.model, self.sensors, self.judged, self.conditions = model.fingerprint, sensors, model.judged, counted
        self.limits = model.limits
        if recipe:
            self.grid, self.hold, self.bag = recipe.grid_text(), recipe.hold, recipe.bag
            self.is_fleet = bool(recipe.reader.entity)

    def retire(self, entity: str) -> None:
        """Its readings stay known, since a growing file goes on holding them."""
        machine = self.machines[entity]
        machine.alerts, machine.limits, machine.checkpoints, machine.is_retired = self.nothing_standing(), [], [], True

    @property
    def reporting(self) -> dict[str, Machine]:
        """The machines that have had a reading, and are not retired."""
        return {name: one for name, one in self.machines.items() if one.recent.newest > NEVER and not one.is_retired}

    @property
    def newest(self) -> int:
        return max((machine.recent.newest for machine in self.reporting.values()), default=NEVER)

    @property
    def open_alerts(self) -> list[Alert]:
        return [alert for machine in self.machines.values() for alert in machine.open_alerts]

    @property
    def standing_ids(self) -> set[str]:
        """Of the alerts that go on, or whose findings or sick sensors do."""
        ids = {alert.id for alert in self.open_alerts}
        for standing in (machine.alerts for machine in self.machines.values()):
            ids |= {finding.origin.id for finding in standing.condition.findings.values() if finding.origin}
            ids |= {incident.id for incident in standing.counts.incidents if incident.standing}
        return ids

    @property
    def standing_findings(self) -> int:
        """Those whose alerts have ended."""
        conditions = (machine.alerts.condition for machine in self.machines.values())
        return sum(bool(one.origin and not one.episode) for own in conditions for one in own.findings.values())
