"""The alerts that `score` told, from its `alert_id` column or from its list of alerts."""

import re
from datetime import UTC, datetime

import numpy as np

from pumacli.core.clock.durations import SECOND
from pumacli.core.clock.stamps import NO_TIME
from pumacli.core.table import Table, as_times, factorize, texts
from pumacli.core.timeline import NEVER, Timeline
from pumacli.ledger.ledger import RAISED
from pumacli.model.policy import AlertPolicy

ID_INSTANT = re.compile(r"\d{8}T\d{6}")


def alert_start(alert_id: str, fallback: int = NO_TIME) -> int:
    """The instant at which an alert began, in microseconds on its table's clock; `fallback` if the id names none."""
    if not (found := ID_INSTANT.match(alert_id)):
        return fallback
    try:
        moment = datetime.strptime(found[0], "%Y%m%dT%H%M%S").replace(tzinfo=UTC)
    except ValueError:
        return fallback
    return int(moment.timestamp()) * SECOND


def score_columns(scores: Table) -> tuple[str, str]:
    """The probability and alert columns to go by."""
    has_instances = scores.has_numbers("instance_prob")
    return ("instance_prob", "alert") if has_instances else ("bag_prob", "bag_alert")


def highest_row(scores: Table, probability: np.ndarray, rows: np.ndarray, start: int, end: int) -> int:
    """Returns the likeliest row that meets this time, among one machine's `rows` in time order. One must meet it."""
    own = scores.meeting(rows, start, end)
    return int(own[np.nan_to_num(probability[own], nan=-1).argmax()])


def as_scored(alerts: Table, scores: Table) -> Table:
    """A list of alerts, with the window that raised each, and to the last one that the scores name it in.

    Time that is scored again, as after a late file, may show that an alert went on. It was told no sooner for that.
    """
    named = _named_alerts(scores)
    rows = {alert_id: row for row, alert_id in enumerate(named["id"])}
    row = np.array([rows.get(alert_id, -1) for alert_id in alerts["id"]], dtype=np.int64)
    raised, end = (np.append(named.instants(name), NEVER)[row] for name in (RAISED, "end"))
    raised, end = np.maximum(raised, alerts.instants("start")), np.maximum(end, alerts.instants("end"))
    return alerts.with_columns(end=as_times(end), **{RAISED: as_times(raised)})


def alerts_in(scores: Table) -> Table | None:
    """Returns the alerts that a series names, or else the runs of its alerting rows. None without an alert column."""
    if "alert_id" in scores:
        return _named_alerts(scores)
    columns = [name for name in (score_columns(scores)[1], "alert", "bag_alert") if scores.has_numbers(name)]
    if not columns:
        return None
    rows = scores.take(scores.order())
    return rows.spans(*runs_of(rows, rows.marked(columns[0])).T)


def runs_of(rows: Table, marked: np.ndarray) -> np.ndarray:
    """Returns (runs, 2): the first and last of each run of marked rows, in which none is more than a row apart."""
    timeline = Timeline.of(rows)
    return AlertPolicy(bridge=timeline.usual_length).runs(timeline, marked)


def numbered(scores: Table) -> Table:
    """Adds the number of each `row`, from 1, unless the scores have those of a larger table."""
    return scores if "row" in scores else scores.with_columns(row=np.arange(1.0, len(scores) + 1))


def with_peaks(alerts: Table, scores: Table | None) -> Table:
    """The alerts, with what their highest rows say if they do not say it themselves."""
    if scores is None or "peak_prob" in alerts:
        return alerts
    machines, spans = dict(scores.machines()), zip(alerts.instants("start"), alerts.instants("end"), strict=True)
    probability = scores[score_columns(scores)[0]]
    peaks = [
        highest_row(scores, probability, machines[name], *span)
        for name, span in zip(alerts.entities, spans, strict=True)
    ]
    highest = scores.take(np.array(peaks, dtype=np.int64))
    return alerts.with_columns(peak_prob=probability[peaks], **highest.select("sensors", "reason").columns)


def _named_alerts(scores: Table) -> Table:
    """The `entity`, `start`, `end` and `id` of each, whether or not its rows have a probability."""
    entities, starts, ends = scores.entities, scores.instants("start"), scores.instants("end")
    first_rows: dict[tuple[str, str], int] = {}
    last_rows: dict[tuple[str, str], int] = {}
    carrying = np.flatnonzero(scores["alert_id"] != "")
    for row in carrying[np.argsort(starts[carrying], kind="stable")].tolist():
        for alert_id in filter(None, map(str.strip, scores["alert_id"][row].split(";"))):
            first_rows.setdefault((entities[row], alert_id), row)
            last_rows[entities[row], alert_id] = row
    began = [min(alert_start(alert_id, starts[row]), starts[row]) for (_, alert_id), row in first_rows.items()]
    lasts = np.array(list(last_rows.values()), dtype=np.int64)
    ids = np.array([alert_id for _, alert_id in first_rows], dtype=object)
    alerts = scores.select("entity").take(lasts)
    raised = {RAISED: scores["start"][np.array(list(first_rows.values()), dtype=np.int64)]}
    return alerts.with_columns(start=as_times(np.array(began)), end=as_times(ends[lasts]), id=ids, **raised)


def distinct_alerts(alerts: Table) -> Table:
    """A list of alerts with one row for each: the one that reaches furthest, from the earliest start told."""
    ids = alerts["id"] if "id" in alerts else texts("", len(alerts))
    starts = alerts.instants("start")
    rows = list(zip(alerts.entities, starts.tolist(), ids, strict=True))
    # A row without an id is known by its start, and takes the id of any row that shares it.
    known = {(entity, start): one for entity, start, one in rows if one}
    keys = [repr((entity, one or known.get((entity, start), start))) for entity, start, one in rows]
    distinct, codes = factorize(np.array(keys, dtype=object))
    order = np.lexsort((alerts.instants("end"), codes))
    kept = order[np.cumsum(np.bincount(codes, minlength=len(distinct))) - 1]
    earliest = starts[kept]
    np.minimum.at(earliest, codes, starts)
    return alerts.take(kept).with_columns(start=as_times(earliest))
