"""`train --ask`: the stretches whose answers would teach most, each with the sensor that raises the question."""

from dataclasses import dataclass

import numpy as np

from pumacli.alerts.alert import alert_id
from pumacli.alerts.departures import Departure
from pumacli.alerts.reasons import Reason, in_numbers
from pumacli.core.clock.zones import show_time
from pumacli.core.table import ASKED, HEALTHY, Table, concat, texts
from pumacli.expected.views.fixed import FixedSpread
from pumacli.expected.views.view import View
from pumacli.methods.monitors.choice import weigh_monitors
from pumacli.methods.monitors.panel import Candidate, Panel
from pumacli.methods.monitors.questions import choose_questions
from pumacli.model.model import Model
from pumacli.model.scored import Scored, score_batch
from pumacli.training.core import Trained
from pumacli.training.dataset import follows_previous
from pumacli.windows.statistics import Kind

QUESTIONS = 10
SHOWN_BAGS, SHOWN_WINDOWS = 2, 36  # on either side of a question: whichever is more


@dataclass(frozen=True)
class Query:
    """A bag to ask about, by its `rows` in the dataset. `sensor` is to blame, in the `direction` of this `view`."""

    rows: np.ndarray
    sensor: str
    view: View
    direction: int


@dataclass(frozen=True)
class WordedQuestion:
    """A question in a `row` like an alert's. `readings` has the windows around it, and `quote` any that it cites."""

    row: Table
    readings: Table
    quote: Table | None


def _choose_queries(trained: Trained, most: int) -> list[Query]:
    """Returns the bags to ask about, the most informative first. The model must have views."""
    task, panel, peaks = trained.task, Panel.of(trained.task), list[np.ndarray]()
    assert task.series is not None
    candidates, posterior = weigh_monitors(task, panel, peaks)
    table, offsets = task.series.table, task.bags.offsets
    is_known = task.flagged | np.logical_or.reduceat(table.marked(ASKED) | table.marked(HEALTHY), offsets[:-1])
    follows = follows_previous(table, offsets)
    questions = choose_questions(np.vstack(peaks), posterior.belief(), task.flagged, is_known, follows, most)
    return [_query(panel, candidates[guess], np.arange(*offsets[bag : bag + 2])) for bag, guess in questions]


def _query(panel: Panel, candidate: Candidate, rows: np.ndarray) -> Query:
    """Returns the query for these rows, which blames the largest z-score among those that the candidate reads."""
    numbers, directions = panel.channels_of(candidate), np.array(candidate.directions)[:, None]
    values = panel.channels[..., rows][numbers][:, list(candidate.sensors)]
    support = np.where(directions == 0, np.abs(values), directions * values)
    peak = np.unravel_index(support.argmax(), values.shape)
    sensor, view = panel.views.sensors[candidate.sensors[peak[1]]], panel.views.channels[numbers[peak[0]]].view
    return Query(rows, sensor, view, 1 if values[peak] >= 0 else -1)


def questions_of(trained: Trained, table: Table, most: int = QUESTIONS) -> list[WordedQuestion]:
    """Returns the questions in time order. `table` is the one that the model, which has views, was trained on."""
    machines = dict(table.machines())
    questions = [_question(trained, table, machines, query) for query in _choose_queries(trained, most)]
    return sorted(questions, key=lambda question: question.row["start"][0])


def question_rows(questions: list[WordedQuestion], like: Table) -> Table:
    """Returns a row for each question, with the columns of alerts. `like` is the bag table."""
    empty = like.select("entity", "start", "end").take(slice(0))
    empty = empty.with_columns(peak_prob=np.zeros(0), **dict.fromkeys(("sensors", "reason", "id"), texts("", 0)))
    return concat([empty, *(question.row for question in questions)])


def _question(trained: Trained, table: Table, machines: dict[str, np.ndarray], query: Query) -> WordedQuestion:
    model, asked = trained.model, table.take(trained.data.rows[query.rows])
    machine = asked.entity_at(0)
    rows = machines[machine]
    first, last = np.searchsorted(table["start"][rows], asked["start"][[0, -1]])
    margin = max(SHOWN_BAGS * (last + 1 - first), SHOWN_WINDOWS)
    shown_from = max(first - margin, 0)
    known_from = max(shown_from - model.history, 0)
    scored = score_batch(model, table.take(rows[known_from : last + 1 + margin]), history=shown_from - known_from)
    inside = scored.take(slice(first - shown_from, last + 1 - shown_from))
    (sensors, reason), quote = _reason(model, query, inside)
    own_id = texts(alert_id(machine, int(asked.instants("start")[0]), "question"), 1)
    row = asked.spans(np.array([0]), np.array([-1])).with_columns(
        peak_prob=np.fmax.reduce(inside.table["instance_prob"], keepdims=True),
        sensors=texts(sensors, 1),
        reason=texts(reason, 1),
        id=own_id,
    )
    return WordedQuestion(row, scored.readings(model.judged), quote and quote.with_columns(id=own_id))


def _reason(model: Model, query: Query, scored: Scored) -> tuple[Reason, Table | None]:
    """Returns the reason in words, and any window that it quotes: the clearest, with the expected value of its plot."""
    sensor, view = query.sensor, query.view
    is_movement = view.kind in (Kind.SPREAD, Kind.FLATNESS) or isinstance(view, FixedSpread)
    sign = -1 if view.kind is Kind.FLATNESS else query.direction
    below, above = ("flat", "erratic") if is_movement else ("low", "high")
    word = above if sign > 0 else below
    band = (scored.expected.movement if is_movement else scored.expected.level)[:, model.judged_number[sensor]]
    support = np.nan_to_num(sign * band.deviation)
    best = int(support.argmax())
    named = f"{sensor} {word} 100%"
    if support[best] < 1 or view.kind is Kind.FIXED:  # no single window shows it
        return Reason(named, f"{sensor} {word}, {view.against}"), None
    departure = Departure(int(scored.table.instants("start")[best]), word, band.reading[best], band.expected[best])
    window = slice(best, best + 1)
    quote = scored.table.select("start").take(window)
    quote = quote.with_columns(
        sensor=texts(sensor, 1),
        reading=band.reading[window],
        expected=band.expected[window],
        side=np.array([float(departure.side)]),
        span=np.ones(1),
    )
    return Reason(named, in_numbers(sensor, departure, model, show_time(departure.time, scored.table.zone))), quote
