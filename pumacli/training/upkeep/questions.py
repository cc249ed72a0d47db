"""Questions for a person, in words and with what their plots need."""

from dataclasses import dataclass

import numpy as np

from pumacli.alerts.alert import alert_id
from pumacli.alerts.gaps import Gap
from pumacli.alerts.reasons import Reason, in_numbers
from pumacli.core.clock.zones import show_time
from pumacli.core.table import Table, concat, texts
from pumacli.expected.views.fixed import FixedSpread
from pumacli.model.model import Model
from pumacli.model.scored import Scored, score_batch
from pumacli.training.core import Trained
from pumacli.training.questions import QUESTIONS, Suspicion, suspicions
from pumacli.windows.statistics import Kind

SHOWN_BAGS, SHOWN_WINDOWS = 2, 36  # on either side of a question: whichever is more


@dataclass(frozen=True)
class WordedQuestion:
    """`row` is like an alert's. `readings` has the windows around it, and `quote` any of which it speaks."""

    row: Table
    readings: Table
    quote: Table | None


def questions_of(trained: Trained, table: Table, most: int = QUESTIONS) -> list[WordedQuestion]:
    """In time order. `table` is the one that the model, which has views, was trained on."""
    machines = dict(table.machines())
    questions = [_question(trained, table, machines, suspicion) for suspicion in suspicions(trained, most)]
    return sorted(questions, key=lambda question: question.row["start"][0])


def question_rows(questions: list[WordedQuestion], like: Table) -> Table:
    """With the columns of alerts, and an empty `fault` for the answer. `like` is the bag table."""
    none = like.select("entity", "start", "end").take(slice(0))
    none = none.with_columns(peak_prob=np.zeros(0), **dict.fromkeys(("sensors", "reason", "id"), texts("", 0)))
    rows = concat([none, *(question.row for question in questions)])
    return rows.with_columns(fault=texts("", len(rows)))


def _question(trained: Trained, table: Table, machines: dict[str, np.ndarray], suspicion: Suspicion) -> WordedQuestion:
    model, asked = trained.model, table.take(trained.data.rows[suspicion.rows])
    machine = asked["entity"][0] if "entity" in table else ""
    rows = machines[machine]
    first, last = np.searchsorted(table["start"][rows], asked["start"][[0, -1]])
    margin = max(SHOWN_BAGS * (last + 1 - first), SHOWN_WINDOWS)
    shown_from = max(first - margin, 0)
    known_from = max(shown_from - model.history, 0)
    scored = score_batch(model, table.take(rows[known_from : last + 1 + margin]), history=shown_from - known_from)
    inside = scored.take(slice(first - shown_from, last + 1 - shown_from))
    (sensors, reason), quote = _reason(model, suspicion, inside)
    own_id = texts(alert_id(machine, int(asked.instants("start")[0]), "question"), 1)
    row = asked.select("entity", "start").take(slice(1))
    row = row.with_columns(
        end=asked["end"][-1:],
        peak_prob=np.fmax.reduce(inside.table["instance_prob"], keepdims=True),
        sensors=texts(sensors, 1),
        reason=texts(reason, 1),
        id=own_id,
    )
    return WordedQuestion(row, scored.readings(model.judged), quote and quote.with_columns(id=own_id))


def _reason(model: Model, suspicion: Suspicion, scored: Scored) -> tuple[Reason, Table | None]:
    """It quotes the window that bears the suspicion out best, with the expected value that its plot shows."""
    sensor, view = suspicion.sensor, suspicion.view
    is_movement = view.kind in (Kind.SPREAD, Kind.FLATNESS) or isinstance(view, FixedSpread)
    sign = -1 if view.kind is Kind.FLATNESS else suspicion.direction
    word = (("flat", "erratic") if is_movement else ("low", "high"))[sign > 0]
    band = (scored.expected.movement if is_movement else scored.expected.level)[:, model.judged_number[sensor]]
    support = np.nan_to_num(sign * band.deviation)
    best = int(support.argmax())
    named = f"{sensor} {word} 100%"
    if support[best] < 1 or view.kind is Kind.FIXED:  # no single window shows it
        return Reason(named, f"{sensor} {word}, {view.against}"), None
    gap = Gap(int(scored.table.instants("start")[best]), word, band.reading[best], band.expected[best])
    window = slice(best, best + 1)
    quote = (
        scored.table.select("start")
        .take(window)
        .with_columns(
            sensor=texts(sensor, 1),
            reading=band.reading[window],
            expected=band.expected[window],
            side=np.array([float(gap.side)]),
            span=np.ones(1),
        )
    )
    return Reason(named, in_numbers(sensor, gap, model, show_time(gap.time, scored.table.zone))), quote
