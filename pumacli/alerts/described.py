"""Alerts in words, and as the rows of `--level alert`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pumacli.alerts.conditions import CONDITION_SEVERITIES, DRIFT, FROZEN, LIMIT, LOGGING_RATE, MISSING, Incident
from pumacli.alerts.episodes import Episode
from pumacli.alerts.events import Alert
from pumacli.alerts.gaps import Gap, severity_of
from pumacli.alerts.reasons import MOST_NAMED, Reason
from pumacli.alerts.rules import Rules
from pumacli.alerts.signs import severity_of_size
from pumacli.core.clock.zones import show_time
from pumacli.core.errors import listing
from pumacli.core.table import Table, as_times
from pumacli.expected.sensors.limits import Limit
from pumacli.expected.views.symptom import Symptom
from pumacli.model.model import Model

CONDITION_WORDS = {FROZEN: "flat", MISSING: "missing", DRIFT: "drifted"}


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


class Describer:
    """`zone` is that of the times. `told_as` has the id under which an alert was told, where that is not its own.

    Without the `rules` of a model, it describes only limits.
    """

    def __init__(self, rules: Rules | None, zone: str | None, told_as: Mapping[str, str]) -> None:
        self._rules, self.zone, self.told_as = rules, zone, told_as

    @property
    def rules(self) -> Rules:
        assert self._rules is not None
        return self._rules

    @property
    def model(self) -> Model:
        return self.rules.model

    def id_of(self, alert: Alert) -> str:
        return self.told_as.get(alert.id, alert.id)

    def rows(self, alerts: Sequence[Alert], fleet: bool) -> Table:
        described = [self(alert) for alert in alerts]
        columns = {"entity": np.array([alert.entity for alert in alerts], dtype=object)} if fleet else {}
        columns |= {name: as_times(np.array([getattr(alert, name) for alert in alerts])) for name in ("start", "end")}
        for i, name in enumerate(Described._fields):
            is_number = name in ("peak_prob", "windows")
            columns[name] = np.array([one[i] for one in described], dtype=float if is_number else object)
        return Table(columns, self.zone)

    def quotes(self, alerts: Sequence[Alert]) -> Table:
        """A row for each window that their reasons quote."""
        quoted = [(self.id_of(alert), sensor, gap) for alert in alerts for sensor, gap in alert.quotes.items()]
        words = {"id": [one for one, _, _ in quoted], "sensor": [one for _, one, _ in quoted]}
        columns = {name: np.array(cells, dtype=object) for name, cells in words.items()}
        columns["start"] = as_times(np.array([gap.time for *_, gap in quoted]))
        for name in ("reading", "expected", "is_of_level"):
            columns[name] = np.array([getattr(gap, name) for *_, gap in quoted], dtype=np.float64)
        return Table(columns, self.zone)

    def __call__(self, alert: Alert) -> Described:
        if isinstance(alert, Incident):
            peak, similar = alert.peak_prob, ""
        else:
            peak, similar = alert.probabilities[0], self._most_similar(alert)
        sensors, reason = self._of_incident(alert) if isinstance(alert, Incident) else self._of_episode(alert)
        if alert.together:
            reason += f" (began together on {alert.together + 1} machines)"
        return Described(
            peak, sensors, alert.windows, reason, self.id_of(alert), severity(alert), alert.ended, alert.kind, similar
        )

    def _most_similar(self, episode: Episode) -> str:
        logged = self.model.logged_faults
        return logged.most_similar(episode.x[:, self.rules.signs.pattern_columns]) if logged else ""

    def _of_episode(self, episode: Episode) -> Reason:
        if episode.quotes:
            return self._quoted(episode.quotes)
        explainer = self.rules.explainer
        return explainer.together(episode.x, episode.entity) if explainer and episode.x.any() else Reason()

    def _quoted(self, quotes: Mapping[str, Gap]) -> Reason:
        parts = {sensor: 1 + float(np.nan_to_num(gap.size / gap.spread)) for sensor, gap in quotes.items()}
        return Reason.of(parts, lambda sensor: self._symptom(sensor, quotes[sensor]))

    def _symptom(self, sensor: str, gap: Gap) -> Symptom:
        when = show_time(gap.time, self.zone) if self.model.policy.window else ""
        if np.isnan(gap.reading - gap.expected):
            return Symptom(gap.word)
        if gap.word in ("erratic", "flat"):
            return replace(Symptom.of_movement(gap.word, gap.reading, gap.expected), when=when)
        is_rate = sensor in self.model.counters
        return Symptom(gap.word, gap.reading, gap.expected, is_rate=is_rate, when=when)

    def _of_incident(self, incident: Incident) -> Reason:
        """What is wrong, and what to do about it."""
        if incident.kind == LOGGING_RATE:
            low, high = self.model.training.readings or (0, 0)
            usual = f"{low:,}" if low == high else f"{low:,} to {high:,}"
            return Reason(
                "",
                f"the logging rate has changed: windows hold far more or fewer readings than the {usual} of training, "
                "which shifts their spread and extremes. Export at the old rate, or retrain.",
            )
        if incident.kind == LIMIT:
            limit, when = Limit.of(incident.subjects[0]), show_time(incident.start, self.zone)
            return Reason(
                f"{limit.sensor} {limit.word} 100%", f"limit {limit} crossed: {incident.crossing:.6g} at {when}"
            )
        word, share, sensors = CONDITION_WORDS[incident.kind], 1 / len(incident.subjects), listing(incident.subjects)
        named = "; ".join(f"{sensor} {word} {share:.0%}" for sensor in incident.subjects[:MOST_NAMED])
        if incident.kind == DRIFT:
            return Reason(
                named,
                f"{sensors} drifted far from the training level ({self._quoted(incident.quotes).reason}). "
                "If that is the new normal, mark it healthy and retrain.",
            )
        complaint = "frozen on one value" if incident.kind == FROZEN else "without readings"
        return Reason(named, f"{sensors} {complaint}. Check the feed.")


def severity(alert: Alert) -> str:
    """An alert of the plain rule has no references, and goes by its largest deviation."""
    if alert.quotes:
        return severity_of(float(np.nan_to_num([gap.weight for gap in alert.quotes.values()]).max()))
    if isinstance(alert, Incident):
        return CONDITION_SEVERITIES[alert.kind]
    return severity_of_size(alert.size)
