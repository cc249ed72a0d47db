"""What a run has to say: its summary, and warnings about the data."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from pumacli.alerts.conditions import Incident
from pumacli.alerts.episodes import Episode
from pumacli.alerts.reasons import Explainer
from pumacli.clock.durations import format_duration
from pumacli.clock.zones import CLOCK_SLACK, now_on_clock, show_time
from pumacli.errors import counted, listing
from pumacli.features.featuriser import FROZEN, NO_DATA, OK
from pumacli.log import log
from pumacli.model.model import Model
from pumacli.scoring.alerting import Alert, reason_of
from pumacli.scoring.health.conditions import complaint
from pumacli.scoring.resume.memory import Memory
from pumacli.scoring.rows import Scored

SATURATED, SATURATED_SHARE, FEWEST_FOR_SATURATION = 1e-6, 0.98, 10
MOST_ANNOUNCED = 10
ALERT = {"is_alert": True}


@dataclass
class Health:
    model: Model
    statuses: Counter[str] = field(default_factory=Counter)
    has_times: bool = True
    scored: int = 0
    saturated: int = 0
    highest: float = 0.0
    alerts: int = 0
    announced: list[Episode] = field(default_factory=list)
    unannounced: int = 0
    incidents: list[Incident] = field(default_factory=list)

    def see(self, scored: Scored) -> None:
        self.has_times = "start" in scored.table
        probability = scored.table[self.model.detector.probability_column]
        probability = probability[~np.isnan(probability)]
        self.statuses.update(scored.table["status"])
        self.scored += len(probability)
        self.saturated += int((np.minimum(probability, 1 - probability) < SATURATED).sum())
        self.highest = max(self.highest, probability.max(initial=0))

    def see_start(self, alert: Alert) -> None:
        if isinstance(alert, Incident):
            self.incidents.append(alert)
            self.alerts += alert.announced and not alert.took_over
            return
        self.alerts += 1
        self.announced.append(alert)
        if len(self.announced) > MOST_ANNOUNCED:
            # The newest may have only begun, and so be short of its peak.
            del self.announced[np.argmin([one.probabilities[0] for one in self.announced[:-1]])]
            self.unannounced += 1

    def warn(self, explainer: Explainer | None, memory: Memory) -> None:
        """Says each thing once, and forgets it."""
        for episode in self.announced:
            span = f"{show_time(episode.start, memory.zone)} to {show_time(episode.end, memory.zone)}"
            where = f" on {episode.entity}" if episode.entity else ""
            sensors, reason = reason_of(episode, explainer)
            why = f": {sensors} ({reason})" if sensors else ""
            like = f". Like the logged fault of {similar}" if (similar := memory.alerting.most_similar(episode)) else ""
            log.warning(f"alert{where}, {span}, probability {episode.probabilities[0]:.3f}{why}{like}", extra=ALERT)
        if self.unannounced:
            log.warning(f"and {counted(self.unannounced, 'more alert')}; --level alert lists them all.", extra=ALERT)
        incidents = [incident for incident in self.incidents if self._is_news(incident, memory)]
        for incident in incidents[-MOST_ANNOUNCED:]:
            where = f"{incident.entity}: " if incident.entity else ""
            since = f"since {show_time(incident.start, memory.zone)}, " if self.has_times else ""
            log.warning(f"{where}{since}{complaint(self.model, incident)}")
        if len(incidents) > MOST_ANNOUNCED:
            log.warning(f"and {len(incidents) - MOST_ANNOUNCED:,} more of sick sensors or drift, earlier on.")
        self.announced, self.unannounced, self.incidents = [], 0, []

    def _is_news(self, incident: Incident, memory: Memory) -> bool:
        """One that an alert has told of already is only mentioned along with that alert, and only if it goes on."""
        if incident.announced or not self.model.policy.lists_conditions:
            return True
        goes_on = memory.alerting.conditions.is_showing(memory.machine(incident.entity).alerts.conditions, incident)
        return goes_on and any(episode.entity == incident.entity for episode in self.announced)

    def summarise(self, ongoing: int) -> None:
        others = ", ".join(
            f"{count:,} {status}" for status, count in sorted(self.statuses.items()) if status != OK and count
        )
        others = f" ({others.replace(NO_DATA, NO_DATA + ' gaps')})" if others else ""
        news = counted(self.alerts, "alert") if self.alerts else "no alert"
        if ongoing and not self.alerts:
            news = f"no new alert, {ongoing:,} going on"
        threshold = self.model.threshold
        unit = "window" if self.has_times else "row"
        highest = f"highest probability {self.highest:.3g}, threshold {threshold:.3g}, " if self.scored else ""
        log.info(f"Scored {counted(self.scored, unit)}{others}: {highest}{news}.")

    def warn_of_doubtful_scores(self) -> None:
        if self.statuses[FROZEN] > self.scored / 2:
            log.warning(
                "most windows are frozen: the feed repeats the same values. Check it before trusting the scores."
            )
        if self.scored >= FEWEST_FOR_SATURATION and self.saturated > SATURATED_SHARE * self.scored:
            log.warning("nearly all probabilities sit at 0 or 1. Trust their order rather than their values.")


def staleness(newest: dict[str, int], zone: str | None, max_age: int | None) -> str | None:
    """A complaint about the machines whose newest reading is too old."""
    if max_age is None:
        return None
    now = now_on_clock(zone)
    if (latest := max(newest.values(), default=now)) > now + CLOCK_SLACK:
        return f"a reading is dated {show_time(latest, zone)}, in the future, so the data's age is unknown. Mend it."
    if not (stale := {entity: time for entity, time in newest.items() if now - time > max_age}):
        return None
    whose, oldest = f" of {listing(stale)}" if any(stale) else "", min(stale.values())
    return (
        f"stale data: the newest reading{whose} is from {show_time(oldest, zone)}, {format_duration(now - oldest)} "
        f"ago, and --max-age allows {format_duration(max_age)}. "
        f"Check the feed{', or give --forget for a machine that is retired' if whose else ''}."
    )
