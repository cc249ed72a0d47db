"""What is remembered of each machine so that scoring can go on where it stopped. A state file holds just this."""

from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pumacli.alerts.alert import RULES, Alert
from pumacli.alerts.findings import AlertState
from pumacli.alerts.limits import Watched
from pumacli.alerts.told import ToldAlert
from pumacli.core.timeline import NEVER
from pumacli.expected.sensors.limits import Limit
from pumacli.model.model import Model
from pumacli.scoring.deliveries import Deliveries
from pumacli.windows.recent import RecentReadings
from pumacli.windows.tally import Windows

CHECKPOINTS = 9
FEWEST_KEPT_ALERTS = 50


@dataclass
class Checkpoint:
    """What stood once the windows before `time` had been scored."""

    time: int
    alerts: AlertState


@dataclass
class Machine:
    """One machine's state. Of its latest `windows`, those before `scored_until` are scored, unless `changed` since.

    `written` has the starts and ends of the stretches whose rows have come out, as have the bags before `bags_until`.
    Its limits are `watched` in windows that are not scored yet too, and `ahead` is what those make of its `alerts`.
    """

    windows: Windows
    alerts: AlertState = field(default_factory=AlertState)
    recent: RecentReadings = field(default_factory=RecentReadings)
    deliveries: Deliveries = field(default_factory=Deliveries)
    watched: list[Watched] = field(default_factory=list)
    ahead: AlertState | None = None
    told: list[ToldAlert] = field(default_factory=list)
    checkpoints: list[Checkpoint] = field(default_factory=list)
    changed: np.ndarray = field(default_factory=partial(np.zeros, 0, np.int64))
    written: np.ndarray = field(default_factory=partial(np.zeros, (2, 0), np.int64))
    scored_until: int = NEVER
    bags_until: int = NEVER
    is_retired: bool = False

    @property
    def present(self) -> AlertState:
        """Its alerts as they stand now, with what its limits show in windows that are not scored yet."""
        return self.ahead or self.alerts

    @property
    def lacks_last_windows(self) -> bool:
        """Whether it has only the readings of its last windows, as after an upgrade from an older format."""
        return bool(self.recent.blocks and not self.checkpoints and not self.is_retired and self.scored_until > NEVER)

    @property
    def first_checkpoint(self) -> int:
        """The earliest time from which its alerts can be followed again."""
        return self.checkpoints[0].time if self.checkpoints else self.scored_until

    def keep_checkpoint(self, interval: int) -> None:
        """Adds a checkpoint, if the last one lies in an earlier `interval` of time."""
        if not self.checkpoints or self.scored_until // interval > self.checkpoints[-1].time // interval:
            self.checkpoints = [*self.checkpoints, Checkpoint(self.scored_until, deepcopy(self.alerts))][-CHECKPOINTS:]

    def rewind(self, time: int) -> None:
        """Goes back to a checkpoint, so that the window at this time is scored again, as far as they reach."""
        if self.checkpoints and time < self.scored_until:
            self.checkpoints[1:] = [one for one in self.checkpoints[1:] if one.time <= time]
            self.scored_until, self.alerts = self.checkpoints[-1].time, deepcopy(self.checkpoints[-1].alerts)

    def before_changes(self) -> AlertState:
        """Returns a copy of its alerts, with its rules' as they were before any windows to be scored again."""
        first = self.changed.min(initial=self.scored_until)
        earlier = [one.alerts for one in self.checkpoints if one.time <= first < self.scored_until] or [self.alerts]
        alerts, of_rules = deepcopy(self.alerts), deepcopy(earlier[-1])
        alerts.findings = [one for one in alerts.findings if one.kind not in RULES]
        alerts.findings += [one for one in of_rules.findings if one.kind in RULES]
        alerts.alerts = [one for one in alerts.alerts if one.kind not in RULES]
        alerts.alerts += [one for one in of_rules.alerts if one.kind in RULES]
        alerts.watched_until = of_rules.watched_until
        return alerts

    def forget_past_alerts(self) -> None:
        """Drops the records of old alerts, which late readings are unlikely to meet again."""
        past = slice(-FEWEST_KEPT_ALERTS)
        since = self.first_checkpoint if self.checkpoints else self.recent.newest
        self.told.sort(key=lambda one: one.end)
        self.told[past] = [one for one in self.told[past] if one.end >= since]
        self.watched = [one.take(one.end > self.first_checkpoint) for one in self.watched]


@dataclass
class State:
    """`model` is the fingerprint of the model's file, and the fields up to `limits` are what is needed of that model.

    `said` has the last warnings about the input. `told_as` has the id under which an alert was told, where late
    readings have since given it another. `first_newest` is the newest reading of the first delivery, and `data_id`
    that of the first model.
    """

    model: str | None = None
    grid: str = ""
    hold: int = 0
    is_fleet: bool = False
    sensors: tuple[str, ...] = ()
    bag: int = 0
    limits: list[Limit] = field(default_factory=list)
    zone: str | None = None
    said: list[str] = field(default_factory=list)
    told_as: dict[str, str] = field(default_factory=dict)
    first_newest: int = NEVER
    data_id: str = ""
    machines: dict[str, Machine] = field(default_factory=dict)

    def machine(self, entity: str) -> Machine:
        if entity not in self.machines:
            self.machines[entity] = Machine(Windows.blank(len(self.sensors)))
        return self.machines[entity]

    def told_id(self, alert_id: str) -> str:
        """Returns the id under which an alert was told."""
        return self.told_as.get(alert_id, alert_id)

    def belong_to(self, model: Model) -> None:
        """Makes it a state of this model, whatever its sensors."""
        recipe, sensors = model.recipe, model.recipe.sensors if model.recipe else ()
        if (self.model, self.sensors) != (model.fingerprint, sensors):
            for machine in self.machines.values():
                machine.windows = machine.windows.for_sensors(sensors, own=self.sensors)
                if machine.checkpoints and not set(sensors) <= set(self.sensors):  # its past lacks the new sensors
                    machine.checkpoints = [Checkpoint(machine.scored_until, deepcopy(machine.alerts))]
                for alerts in (machine.alerts, *(checkpoint.alerts for checkpoint in machine.checkpoints)):
                    alerts.is_adopted = True
        self.model, self.sensors, self.limits = model.fingerprint, sensors, model.limits
        self.data_id = self.data_id or model.data_id
        if recipe:
            self.grid, self.hold, self.bag = recipe.grid_text(), recipe.hold, recipe.bag
            self.is_fleet = bool(recipe.reader.entity)

    def retire(self, entity: str) -> None:
        """Ends a machine's alerts and the wait for it. Its readings stay known, since a growing file still has them."""
        machine = self.machines[entity]
        machine.alerts, machine.ahead, machine.watched = AlertState(), None, []
        machine.checkpoints, machine.is_retired = [], True

    @property
    def reporting(self) -> dict[str, Machine]:
        """The machines that have had a reading, and are not retired."""
        return {name: one for name, one in self.machines.items() if one.recent.newest > NEVER and not one.is_retired}

    @property
    def newest(self) -> int:
        return max((machine.recent.newest for machine in self.reporting.values()), default=NEVER)

    @property
    def open_alerts(self) -> list[Alert]:
        return [alert for machine in self.machines.values() for alert in machine.present.open_alerts]

    @property
    def standing_ids(self) -> set[str]:
        """The ids of the alerts that go on, or whose findings do."""
        findings = (finding for machine in self.machines.values() for finding in machine.present.listed)
        return {alert.id for alert in self.open_alerts}.union(*(finding.alerts for finding in findings))

    @property
    def standing_findings(self) -> int:
        """The number of findings that stand although their alerts have ended."""
        states = (machine.present for machine in self.machines.values())
        return sum(not state.alert_of(finding) for state in states for finding in state.listed)
