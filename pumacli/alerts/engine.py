"""The alert engine: each of a machine's windows, in time order, past the detectors and into its findings and alerts.

Any way of cutting the windows into batches gives the same ones.
"""

from collections import defaultdict

import numpy as np

from pumacli.alerts.alert import DRIFT, FAULT, FROZEN, LOGGING_RATE, NEW_NORMAL, Event
from pumacli.alerts.blame import Blame
from pumacli.alerts.emitter import Emitter
from pumacli.alerts.faults import FaultDetector
from pumacli.alerts.findings import ACTIVE, BACK, LONGEST_BAGS, AlertState, Finding
from pumacli.alerts.limits import LimitFollower, LimitWatch, Watched
from pumacli.alerts.sick import SICK, Key, delays_of_sickness, sickness
from pumacli.core.clock.intervals import OPEN_END
from pumacli.core.table import as_slice, texts
from pumacli.core.timeline import counted_pause
from pumacli.model.model import Model
from pumacli.model.scored import Scored
from pumacli.windows.recipe import Recipe


class Engine:
    def __init__(self, model: Model) -> None:
        self.model, self.blame = model, None if model.detector.bags_only else Blame(model)
        self.sick_delays = delays_of_sickness(model)
        # Only a model with a recipe has any limits.
        self.limits = LimitWatch(model.limits, model.recipe or Recipe(1, 1), model.signs_of_running)

    def follow(self, emitter: Emitter, scored: Scored, watched: list[Watched]) -> np.ndarray:
        """Follows a machine's rows, and returns their `alert_id`. It sets `scored` to expect what the findings do."""
        ids, starts = texts("", len(scored.table)), scored.table.instants("start")
        if not len(ids):
            return ids
        is_scored, until = ~np.isnan(scored.table["bag_prob"]), int(scored.table.instants("end")[-1])
        limits, emitter.state.is_off = LimitFollower(emitter, watched, until), not is_scored[-1]
        self._drop_what_the_model_lacks(emitter)
        if is_scored.any():
            running = scored.take(rows := as_slice(np.flatnonzero(is_scored)))
            self._follow_running(emitter, running, limits)
            scored.expected[rows] = running.expected
        limits.advance(until)
        self._pause(emitter, until, is_over=False)
        probability = scored.table[self.model.detector.probability_column]
        places = np.searchsorted(starts, [start for start, _ in emitter.held]).clip(max=len(ids) - 1).tolist()
        for row, (start, alert) in zip(places, emitter.held, strict=True):
            if starts[row] == start and alert.id not in ids[row]:
                ids[row] = f"{ids[row]};{alert.id}" if ids[row] else alert.id
                alert.peak_prob = float(np.fmax(alert.peak_prob, probability[row]))
        emitter.held.clear()
        return ids

    def _drop_what_the_model_lacks(self, emitter: Emitter) -> None:
        """Ends the findings that this model cannot follow: of retired sensors, or of another model's logging rate."""
        state, sensors = emitter.state, set(self.model.sensors) - set(self.model.retired)
        judged = sensors & set(self.model.judged) if self.model.views and state.is_adopted else sensors
        for finding in [one for one in state.findings if one.kind in (FAULT, *SICK)]:
            known = judged if finding.kind == FAULT else sensors
            if state.is_adopted if finding.kind == LOGGING_RATE else finding.subject not in known:
                emitter.clear(finding, NEW_NORMAL)
                state.findings.remove(finding)

    def _follow_running(self, emitter: Emitter, scored: Scored, limits: LimitFollower) -> None:
        state, faults = emitter.state, FaultDetector(self.model, self.blame, emitter, scored)
        sick = sickness(self.model, scored)
        notable = {*sick, *faults.suspects, *faults.outlying, *faults.far}
        windows = zip(scored.table.instants("start").tolist(), scored.table.instants("end").tolist(), strict=True)
        for row, (start, end) in enumerate(windows):
            if state.findings or state.alerts or state.is_adopted or row in notable:
                limits.advance(start)
                if start != state.seen_until:
                    self._pause(emitter, start, is_over=True)
                known = [one for one in state.findings if one.kind in SICK]
                frozen = [one.subject for one in known if one.kind == FROZEN and one.state == ACTIVE]
                faults.step(row, (start, end), frozen)
                if known or row in sick:
                    signals = {(one.kind, one.subject): BACK for one in known} | sick.get(row, {})
                    self._follow_sickness(emitter, faults, signals)
            limits.advance(end)
            state.seen_until = end
        state.probability = float(faults.probability[-1])

    def _follow_sickness(self, emitter: Emitter, faults: FaultDetector, signals: dict[Key, str]) -> None:
        """Steps the findings of sick sensors by one window. Sensors that fall sick together share an alert."""
        raised, window = defaultdict[str, list[Finding]](list), faults.grouping.window
        for key, signal in signals.items():
            if finding := emitter.follow(*key, signal, window, self.sick_delays[key]):
                raised[finding.kind].append(finding)
        for kind, findings in raised.items():
            taken = [faults.freeze(one.subject, one.rising_since) for one in findings if kind == FROZEN]
            alert = emitter.tell(findings, window, next(filter(None, taken), None))
            for fault in (emitter.state.find(FAULT, one.subject) for one in findings if kind == FROZEN):
                if fault and fault.state == ACTIVE and fault.latest:
                    alert.quote(fault.subject, fault.latest)
        for alert in [one for one in emitter.state.alerts if one.kind in SICK]:
            # A logging rate waits for a retraining, and not for an end.
            if alert.kind == LOGGING_RATE or alert.end - alert.start >= LONGEST_BAGS * faults.grouping.bag:
                emitter.close(alert, NEW_NORMAL)

    def _pause(self, emitter: Emitter, until: int, is_over: bool) -> None:
        """Ends the alerts that a stretch without windows outlasts. Once it `is_over`, the others count it as quiet."""
        policy, state = self.model.policy, emitter.state
        pause = int(counted_pause(until - state.seen_until, policy.longest_pause))
        for alert in [one for one in state.alerts if one.kind in (FAULT, DRIFT)]:
            if pause > 0 and alert.quiet + pause > policy.bridge:
                emitter.close(alert, alert.ended)
            alert.quiet += pause * is_over

    def reach(self, entity: str, state: AlertState, watched: list[Watched], time: int | None) -> list[Event]:
        """Returns the events up to `time`, before which all is scored. None says that no more comes, and ends all."""
        emitter, until = Emitter(entity, state), OPEN_END if time is None else time
        LimitFollower(emitter, watched, until).advance(until)
        if time is not None:
            self._pause(emitter, time, is_over=False)
        for alert in list(state.alerts) if time is None else ():
            emitter.close(alert, alert.ended)
        return emitter.events
