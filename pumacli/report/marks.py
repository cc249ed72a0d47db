"""What can be marked on a page, and the line that each mark has in the download."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pumacli.core.table import Table, as_times, texts
from pumacli.io.fault_logs.answers import MARKED, Answer
from pumacli.io.formats.writers import csv_header, csv_rows
from pumacli.scoring.status.entries import StatusRow


@dataclass(frozen=True)
class Markable:
    """`csv` begins its line. The rest is that of the answer that a site has stored."""

    csv: str
    word: str = ""
    remark: str = ""
    marked: str = ""


def keys_of(alerts: Table) -> list[str]:
    """Each is the same in every report of the asset."""
    blank = texts("", len(alerts))
    entities, ids = (alerts.columns.get(name, blank) for name in ("entity", "id"))
    return [
        f"{entity} {one or start}" for entity, one, start in zip(entities, ids, alerts.instants("start"), strict=True)
    ]


def key_of(entry: StatusRow) -> str:
    """A finding shares the mark of the alert that first told of it. What no alert has told of has none."""
    return f"{entry.entity} {entry.id}" if entry.id else ""


def download_header(is_fleet: bool, is_on_a_site: bool) -> str:
    names = [*["entity"] * is_fleet, "start", "end", "peak_prob", "kind", "id", "fault", "remark"]
    return csv_header(Table(dict.fromkeys([*names, *[MARKED] * is_on_a_site], texts("", 0)))).decode()


def markables(alerts: Table | None, entries: Sequence[StatusRow], stored: Mapping[str, Answer]) -> dict[str, Markable]:
    """By their keys. A mark covers all that the page shows of it, so that of a finding reaches to the last reading."""
    rows = {key: alerts.take(slice(number, number + 1)) for number, key in enumerate(keys_of(alerts))} if alerts else {}
    for entry in filter(key_of, entries):
        row = rows.get(key_of(entry)) or _row_of(entry)
        rows[key_of(entry)] = row.with_columns(end=as_times(np.maximum(row.instants("end"), entry.last_reading)))
    return {key: _markable(row, stored) for key, row in rows.items()}


def _row_of(entry: StatusRow) -> Table:
    assert entry.since is not None
    columns = {"entity": texts(entry.entity, 1)} if entry.entity else {}
    columns |= {"start": as_times(np.array([entry.since])), "end": as_times(np.array([entry.since + 1]))}
    return Table(columns | {"kind": texts(entry.kind, 1), "id": texts(entry.id, 1)}, entry.zone)


def _markable(row: Table, stored: Mapping[str, Answer]) -> Markable:
    blank = {"peak_prob": np.full(1, np.nan), "kind": texts("", 1), "id": texts("", 1)}
    row = row.select("entity", "start", "end").with_columns(**blank | row.select(*blank).columns)
    csv, answer = csv_rows(row).decode().removesuffix("\n"), stored.get(row["id"][0])
    return Markable(csv, answer.word, answer.remark, answer.marked) if answer else Markable(csv)
