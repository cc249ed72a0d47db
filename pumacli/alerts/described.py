"""Alerts in words, and as the rows of `--level alert`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pumacli.alerts.alert import DRIFT, FAULT, FROZEN, LIMIT, LOGGING_RATE, MISSING, RULES, Alert, shown_kind
from pumacli.alerts.departures import FLAT, LOW
from pumacli.alerts.reasons import MOST_NAMED, Reason, leading_shares
from pumacli.core.clock.zones import show_time
from pumacli.core.errors import counted, listing
from pumacli.core.table import Table, as_times
from pumacli.expected.sensors.limits import Limit
from pumacli.model.model import Model

# For each kind of sick sensor: its word in `sensors`, and what its reason says.
COMPLAINTS = {FROZEN: (FLAT, "frozen on one value"), MISSING: ("missing", "without readings")}


class Described(NamedTuple):
    """An alert's columns after its times. New ones go last."""

    peak_prob: float
    sensors: str
    windows: int
    reason: str
    id: str
    severity: str
    ended: str
    kind: str
    similar: str


def alert_spans(alerts: Sequence[Alert], fleet: bool) -> Table:
    """Returns the first columns of the alerts' rows: where and when each was."""
    columns = {"entity": np.array([alert.entity for alert in alerts], dtype=object)} if fleet else {}
    times = {name: as_times(np.array([getattr(alert, name) for alert in alerts])) for name in ("start", "end")}
    return Table(columns | times)


class Describer:
    """Puts alerts into words. Their times are in `zone`, and `told_as` has any ids that are not their own.

    Without a `model`, it describes only limits.
    """

    def __init__(self, model: Model | None, zone: str | None, told_as: Mapping[str, str]) -> None:
        self.model, self.zone, self.told_as = model, zone, told_as

    def id_of(self, alert: Alert) -> str:
        return self.told_as.get(alert.id, alert.id)

    def rows(self, alerts: Sequence[Alert], fleet: bool) -> Table:
        described = [self(alert) for alert in alerts]
        columns = alert_spans(alerts, fleet).columns
        for i, name in enumerate(Described._fields):
            is_number = name in ("peak_prob", "windows")
            columns[name] = np.array([one[i] for one in described], dtype=float if is_number else object)
        return Table(columns, self.zone)

    def quotes(self, alerts: Sequence[Alert]) -> Table:
        """Returns a row for each departure that the alerts' reasons quote."""
        quoted = [
            (self.id_of(alert), sensor, departure) for alert in alerts for sensor, departure in alert.quotes.items()
        ]
        words = {"id": [one for one, _, _ in quoted], "sensor": [one for _, one, _ in quoted]}
        columns = {name: np.array(cells, dtype=object) for name, cells in words.items()}
        columns["start"] = as_times(np.array([departure.time for *_, departure in quoted]))
        for name in ("reading", "expected", "side", "span"):
            columns[name] = np.array([getattr(departure, name) for *_, departure in quoted], dtype=np.float64)
        return Table(columns, self.zone)

    def __call__(self, alert: Alert) -> Described:
        sensors, reason = self._of_a_rule(alert) if alert.kind in RULES else self._of_sensors(alert)
        if alert.together:
            reason += f" (began together on {alert.together + 1} machines)"
        words = self.id_of(alert), alert.severity, alert.ended, shown_kind(alert.kind), alert.similar
        return Described(alert.peak_prob, sensors, alert.windows, reason, *words)

    def _of_a_rule(self, alert: Alert) -> Reason:
        limit, when = Limit.of(rule := alert.subjects[0]), show_time(alert.start, self.zone)
        named, reading = f"{limit.sensor} {limit.word}", f"{alert.quotes[rule].reading:.6g}"
        if alert.kind == LIMIT:
            return Reason(f"{named} 100%", f"limit {limit} crossed: {reading} at {when}")
        return Reason(
            f"{named} 100%",
            f'{named}: {reading}, so the machine counts as off ("{limit}") and is not scored. But its other sensors '
            "show that it runs. Check this one.",
        )

    def _of_sensors(self, alert: Alert) -> Reason:
        """Returns what is wrong, and what to do about it."""
        assert self.model is not None
        if alert.kind == LOGGING_RATE:
            low, high = self.model.training.readings or (0, 0)
            usual = f"{low:,}" if low == high else f"{low:,} to {high:,}"
            return Reason(
                "",
                f"the logging rate has changed: windows hold far more or fewer readings than the {usual} of training, "
                "which shifts their spread and extremes. Export at the old rate, or retrain.",
            )
        departures = {one: alert.quotes[one] for one in alert.ranked if one in alert.quotes}
        if alert.kind == FROZEN:
            departures = {
                sensor: departure
                for sensor, departure in departures.items()
                if departure.word == LOW and departure.is_still
            }
        parts = {sensor: departure.weight for sensor, departure in departures.items()}
        quoted, sensors = Reason.of(parts, departures, self.model, self.zone, dated=True), listing(alert.subjects)
        if alert.kind == FAULT:
            more = len(alert.subjects) - len(leading_shares(parts))
            others = f" (and {counted(more, 'more sensor')})" if more and departures else ""
            return Reason(quoted.sensors, quoted.reason + others)
        if alert.kind == DRIFT:
            advice = "If that is the new normal, mark it healthy and retrain."
            return Reason(quoted.sensors, f"{sensors} drifted far from the training level ({quoted.reason}). {advice}")
        if departures:
            return Reason(
                quoted.sensors, f"{quoted.reason}, and frozen on that value. Check the machine, then the feed."
            )
        word, complaint = COMPLAINTS[alert.kind]
        named = (f"{sensor} {word} {1 / len(alert.subjects):.0%}" for sensor in alert.subjects[:MOST_NAMED])
        return Reason("; ".join(named), f"{sensors} {complaint}. Check the feed.")
