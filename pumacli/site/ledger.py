"""An asset's recent alerts, held against its log and the answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pumacli.alerts.described import Describer, alert_spans
from pumacli.core.clock.durations import DAY
from pumacli.core.clock.intervals import Intervals
from pumacli.core.clock.zones import iso_times
from pumacli.core.errors import PuadError, explained
from pumacli.core.log import log, muted
from pumacli.core.table import Table, concat, padded
from pumacli.evaluation.alerts import as_scored, distinct_alerts, score_columns
from pumacli.evaluation.logs import as_fault_log
from pumacli.io.fault_logs.answers import Answer
from pumacli.ledger.ledger import AnswerCounts, Ledger
from pumacli.ledger.spans import log_spans
from pumacli.model.file import load_model
from pumacli.model.model import Model
from pumacli.report.scorecard import SCORECARD_DAYS, Scorecard
from pumacli.scoring.state import State
from pumacli.scoring.state_file import peek_state
from pumacli.site.assets import Asset
from pumacli.site.history import History
from pumacli.site.marks import stored_marks, told_alerts
from pumacli.site.weeks import Weeks
from pumacli.training.upkeep.coverage import trained_span
from pumacli.windows.bagging.amend import read_marks
from pumacli.windows.marks import Marks


@dataclass(frozen=True)
class AssetLedger:
    """An asset's ledger for the time that a scorecard covers. Without `scores`, only limits were watched in it."""

    ledger: Ledger
    scores: Table | None
    answers: AnswerCounts
    has_read_its_log: bool

    @classmethod
    def of(cls, asset: Asset, state: State, history: History, weeks: Weeks, alerts: Table) -> "AssetLedger":
        """Returns the ledger. `weeks` has the asset's scores, and `alerts` the rows of all that it has told."""
        since = counted_from(state)
        scores = _scored_rows(weeks.read(since))
        if alerts:
            alerts = distinct_alerts(alerts)
        if scores:
            alerts = as_scored(alerts, scores)
        alerts = replace(alerts.take(alerts.instants("end") > since), zone=state.zone)
        stored = stored_marks(asset)
        words = {one.id: one.word for one in stored}
        alerts = alerts.with_columns(answer=np.array([words.get(one, "") for one in alerts["id"]], dtype=object))
        rows = scores or _by_machine(history.read(since) or alerts)
        logs = _logs(asset, replace(rows, recipe=history.read_file(history.files()[-1]).recipe))
        ledger = Ledger.of_rows(rows, alerts, as_fault_log(logs.events if logs else None))
        by_hand, machines = [one for one in stored if not one.id], ledger.faults.machines
        yes, no = _intervals(by_hand, is_fault=True), _intervals(by_hand, is_fault=False)
        healthy = Intervals.joined(no, logs.healthy.intervals) if logs and logs.healthy else no
        return cls(ledger, scores, ledger.answers(log_spans(yes, machines), log_spans(healthy, machines)), bool(logs))

    def scorecard(self, name: str, model: Model | None) -> Scorecard:
        ledger, zone = self.ledger, self.ledger.alerts.zone
        card = Scorecard(name, alerts=len(ledger.alerts), **self.answers._asdict())
        card.faults_logged = card.faults_missed = None
        if self.has_read_its_log:
            card.faults_logged, card.faults_missed = len(ledger.faults), len(ledger.faults) - ledger.matches.caught
        card.time_in_alert = ledger.time_in_alert if self.scores else None
        if model and model.training.period:
            card.trained = str(iso_times(np.array([trained_span(model, zone)[1]]), zone)[0])
            card.verdict = model.training.verdict.word
        return card


def with_open_alerts(ended: Table | None, state: State, describer: Describer, is_fleet: bool) -> Table:
    """Returns the rows of the `ended` alerts and the open ones. Without a model, those have only times and ids."""
    alerts = state.open_alerts
    ids = np.array(list(map(describer.id_of, alerts)), dtype=object)
    rows = describer.rows(alerts, is_fleet) if describer.model else alert_spans(alerts, is_fleet).with_columns(id=ids)
    return concat(padded([ended, rows])) if ended else rows


def counted_from(state: State) -> int:
    return state.newest - SCORECARD_DAYS * DAY


def _scored_rows(scores: Table | None) -> Table | None:
    """Returns the rows that have a probability, or None if none has."""
    if not scores:
        return None
    level, _ = score_columns(scores)
    return _by_machine(scores.take(~np.isnan(scores[level]))) or None


def _by_machine(rows: Table) -> Table:
    """Returns the rows machine by machine, in time order."""
    return rows.take(np.concatenate([own for _, own in rows.machines()])) if rows else rows


def _logs(asset: Asset, windows: Table) -> Marks | None:
    """Returns the asset's logs, or None if they cannot be read, which must stop no scoring."""
    if not windows:
        return Marks(None, None, None)
    try:
        with muted():
            return read_marks(windows, replace(asset.logs(with_marks=False), exclude=()), asset.options.reader)
    except (PuadError, OSError) as error:
        log.warning(f"its logged faults cannot be counted: {explained(error)}")
        return None


def _intervals(answers: Sequence[Answer], is_fault: bool) -> Intervals:
    own = [one for one in answers if one.is_fault == is_fault]
    start, end = (np.array([getattr(one, name) for one in own], dtype=np.int64) for name in ("start", "end"))
    return Intervals(start, end, np.array([one.entity for one in own], dtype=object))


def present_scorecard(asset: Asset) -> Scorecard:
    """Returns the scorecard from the asset's files as they are now, and changes none."""
    history = History(asset)
    recipe = history.recipe() if asset.state.exists() else None
    if not recipe:
        return Scorecard(asset.name)
    state = peek_state(asset.state)
    describer, is_fleet = Describer(None, state.zone, state.told_as), bool(recipe.reader.entity)
    alerts = with_open_alerts(told_alerts(asset, state.zone), state, describer, is_fleet)
    asset_ledger = AssetLedger.of(asset, state, history, Weeks(asset.scores), alerts)
    return asset_ledger.scorecard(asset.name, load_model(asset.model) if asset.model.exists() else None)
