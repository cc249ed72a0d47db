"""The alerts that `score` told, from its `alert_id` column or from its list of alerts."""

import re
from datetime import UTC, datetime

import numpy as np

from pumacli.clock.durations import SECOND
from pumacli.clock.stamps import NO_TIME
from pumacli.table import Table, as_times, factorize, texts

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


def told_alerts(scores: Table) -> Table:
    """The `entity`, `start` and `end` of each alert that a row names, whether or not that row has a probability."""
    entities, starts, ends = _entities(scores), scores.instants("start"), scores.instants("end")
    first_rows: dict[tuple[str, str], int] = {}
    last_rows: dict[tuple[str, str], int] = {}
    carrying = np.flatnonzero(scores["alert_id"] != "")
    for row in carrying[np.argsort(starts[carrying], kind="stable")].tolist():
        for alert_id in filter(None, map(str.strip, scores["alert_id"][row].split(";"))):
            first_rows.setdefault((entities[row], alert_id), row)
            last_rows[entities[row], alert_id] = row
    began = [min(alert_start(alert_id, starts[row]), starts[row]) for (_, alert_id), row in first_rows.items()]
    lasts = np.array(list(last_rows.values()), dtype=np.int64)
    return scores.select("entity").take(lasts).with_columns(start=as_times(np.array(began)), end=as_times(ends[lasts]))


def distinct_alerts(alerts: Table) -> Table:
    """A list of alerts with one row for each: the one that reaches furthest, from the earliest start told."""
    ids = alerts["id"] if "id" in alerts else texts("", len(alerts))
    starts = alerts.instants("start")
    rows = list(zip(_entities(alerts), starts.tolist(), ids, strict=True))
    # A row without an id is known by its start, and takes the id of any row that shares it.
    known = {(entity, start): one for entity, start, one in rows if one}
    keys = [repr((entity, one or known.get((entity, start), start))) for entity, start, one in rows]
    distinct, codes = factorize(np.array(keys, dtype=object))
    order = np.lexsort((alerts.instants("end"), codes))
    kept = order[np.cumsum(np.bincount(codes, minlength=len(distinct))) - 1]
    earliest = starts[kept]
    np.minimum.at(earliest, codes, starts)
    return alerts.take(kept).with_columns(start=as_times(earliest))


def _entities(table: Table) -> np.ndarray:
    return table["entity"] if "entity" in table else texts("", len(table))
