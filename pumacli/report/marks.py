"""What can be marked on a page, and the line that each mark has in the download."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pumacli.core.table import Table, as_times, texts
from pumacli.io.fault_logs.answers import MARKED, Answer
from pumacli.io.formats.writers import csv_header, csv_rows
from pumacli.scoring.status.rows import StatusRow


@dataclass(frozen=True)
class Markable:
    """Something that can be marked. `csv` begins its line; the rest is of the answer that a site has stored."""

    csv: str
    word: str = ""
    remark: str = ""
    marked: str = ""


def keys_of(alerts: Table) -> list[str]:
    """Returns the key of each alert's mark, which is the same in every report of the asset."""
    blank = texts("", len(alerts))
    entities, ids = (alerts.columns.get(name, blank) for name in ("entity", "id"))
    return [
        f"{entity} {one or start}" for entity, one, start in zip(entities, ids, alerts.instants("start"), strict=True)
    ]


def key_of(status: StatusRow) -> str:
    """Returns the key of a finding's mark, which is that of the alert that first told of it; or "" without one."""
    return f"{status.entity} {status.id}" if status.id else ""


def download_header(is_fleet: bool, is_on_a_site: bool) -> str:
    names = ["start", "end", "peak_prob", "kind", "id", "fault", "remark"]
    if is_fleet:
        names.insert(0, "entity")
    if is_on_a_site:
        names.append(MARKED)
    return csv_header(Table(dict.fromkeys(names, texts("", 0)))).decode()


def markables(alerts: Table | None, statuses: Sequence[StatusRow], stored: Mapping[str, Answer]) -> dict[str, Markable]:
    """Returns what can be marked, by key."""
    # A mark covers all that the page shows of it, so that of a finding reaches to the last reading.
    rows = {key: alerts.take(slice(number, number + 1)) for number, key in enumerate(keys_of(alerts))} if alerts else {}
    for status in filter(key_of, statuses):
        row = rows.get(key_of(status)) or _row_of(status)
        rows[key_of(status)] = row.with_columns(end=as_times(np.maximum(row.instants("end"), status.last_reading)))
    return {key: _markable(row, stored) for key, row in rows.items()}


def _row_of(status: StatusRow) -> Table:
    assert status.since is not None
    columns = {"entity": texts(status.entity, 1)} if status.entity else {}
    columns |= {"start": as_times(np.array([status.since])), "end": as_times(np.array([status.since + 1]))}
    return Table(columns | {"kind": texts(status.kind, 1), "id": texts(status.id, 1)}, status.zone)


def _markable(row: Table, stored: Mapping[str, Answer]) -> Markable:
    blank = {"peak_prob": np.full(1, np.nan), "kind": texts("", 1), "id": texts("", 1)}
    row = row.select("entity", "start", "end").with_columns(**blank | row.select(*blank).columns)
    csv, answer = csv_rows(row).decode().removesuffix("\n"), stored.get(row["id"][0])
    return Markable(csv, answer.word, answer.remark, answer.marked) if answer else Markable(csv)
