"""What a run has to say: its summary, and warnings about the data."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from pumacli.alerts.alert import FAULT, Alert
from pumacli.alerts.described import Describer
from pumacli.alerts.together import grouped
from pumacli.core.clock.zones import show_time
from pumacli.core.errors import counted, listing
from pumacli.core.log import log
from pumacli.model.model import Model
from pumacli.model.scored import Scored
from pumacli.scoring.state import State
from pumacli.windows.features.featuriser import FROZEN, NO_DATA, OK
from pumacli.windows.features.peers import FEWEST_PEERS

SATURATED, SATURATED_SHARE, FEWEST_FOR_SATURATION = 1e-6, 0.98, 10
MOST_ANNOUNCED = 10


@dataclass
class RunSummary:
    model: Model
    statuses: Counter[str] = field(default_factory=Counter)
    has_times: bool = True
    scored: int = 0
    saturated: int = 0
    highest: float = 0.0
    alerts: int = 0
    alone: Counter[str] = field(default_factory=Counter)  # each machine's windows without peers, since the last word
    told_alone: set[str] = field(default_factory=set)
    notes: set[str] = field(default_factory=set)
    printed: set[str] = field(default_factory=set)  # the ids of the alerts that have a row on standard output

    def count(self, scored: Scored) -> None:
        """Adds some scored rows to the counts."""
        self.has_times = "start" in scored.table
        probability = scored.table[self.model.detector.probability_column]
        probability = probability[~np.isnan(probability)]
        self.statuses.update(scored.table["status"])
        if not self.has_times:  # then there are no runs of windows, and each row alerts by itself
            self.alerts += int(np.count_nonzero(scored.table[self.model.detector.alert_column] > 0))
        self.scored += len(probability)
        self.saturated += int((np.minimum(probability, 1 - probability) < SATURATED).sum())
        self.highest = max(self.highest, probability.max(initial=0))
        if scored.alone.any():
            self.alone.update(scored.table["entity"][scored.alone])

    def note(self, text: str) -> None:
        """Logs the text once in a run, however many batches bring it."""
        if text not in self.notes:
            self.notes.add(text)
            log.info(text)

    def _note_lack_of_peers(self) -> None:
        if self.alone.keys() - self.told_alone:
            log.info(
                f"{listing(self.alone)} had under {FEWEST_PEERS} peers in {counted(self.alone.total(), 'window')}, "
                "and went without them there. For faults that show only against the fleet, score it in one run."
            )
        self.told_alone.update(self.alone)
        self.alone.clear()

    def warn_of_alerts(self, begun: list[Alert], describer: Describer) -> None:
        """Warns of the alerts that have `begun`. Of many faults it names the likeliest, and of others the latest."""
        self._note_lack_of_peers()
        order = {alert: i for i, alert in enumerate(begun)}
        in_order = sorted(grouped(begun, self.model.policy.window), key=lambda group: order[group[0]])
        groups = {max(group, key=lambda alert: alert.tolerances): group for group in in_order}
        machines = {leader: listing(alert.entity for alert in group) for leader, group in groups.items()}

        def tell(text: str, *about: Alert) -> None:
            is_printed = all(alert.id in self.printed for leader in about for alert in groups[leader])
            log.warning(text, extra={"is_alert": about[0].kind == FAULT, "repeats_output": is_printed})

        faults = [alert for alert in machines if alert.kind == FAULT]
        likeliest = sorted(faults, key=lambda fault: -fault.peak_prob)[:MOST_ANNOUNCED]
        for fault in sorted(likeliest, key=order.__getitem__):
            span = f"{show_time(fault.start, describer.zone)} to {show_time(fault.end, describer.zone)}"
            where, row = f" on {machines[fault]}" if fault.entity else "", describer(fault)
            why = f": {row.sensors} ({row.reason})" if row.sensors else ""
            like = f". Like the logged fault of {row.similar}" if row.similar else ""
            tell(f"alert{where}, {span}, probability {row.peak_prob:.3f}{why}{like}", fault)
        if others := [fault for fault in faults if fault not in likeliest]:
            tell(f"and {counted(len(others), 'more alert')}; --level alert lists them all.", *others)
        conditions = [alert for alert in machines if alert.kind != FAULT]
        for condition in conditions[-MOST_ANNOUNCED:]:
            where = f"{machines[condition]}: " if condition.entity else ""
            tell(f"{where}since {show_time(condition.start, describer.zone)}, {describer(condition).reason}", condition)
        if earlier := conditions[:-MOST_ANNOUNCED]:
            tell(f"and {len(earlier):,} more of sick sensors, limits or drift, earlier on.", *earlier)
        self.printed = set()

    def summarise(self, state: State | None) -> None:
        """Logs the run's last line. With a `state`, it also counts what goes on there."""
        ongoing, standing = (len(state.open_alerts), state.standing_findings) if state else (0, 0)
        others = ", ".join(
            f"{count:,} {status}" for status, count in sorted(self.statuses.items()) if status != OK and count
        )
        others = f" ({others.replace(NO_DATA, NO_DATA + ' gaps')})" if others else ""
        news = counted(self.alerts, "alert") if self.alerts else "no alert"
        if ongoing and not self.alerts:
            news = f"no new alert, {ongoing:,} going on"
        if standing:
            news += f", and {counted(standing, 'standing finding')} that `puad status` lists"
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
