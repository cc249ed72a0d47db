"""The rows of the table of alerts, and of a fleet's overview."""

from dataclasses import dataclass

import numpy as np

from pumacli.clock.durations import format_duration
from pumacli.clock.zones import show_time
from pumacli.evaluation.review import leading_level
from pumacli.evaluation.told import told_alerts
from pumacli.io.formats.writers import csv_header, csv_rows
from pumacli.report.series import on_the_clock
from pumacli.report.traces import Sensors, Trace
from pumacli.table import Table, texts

TRACE_POINTS, FEWEST_POINTS, MOST_POINTS = 20_000, 40, 240  # times drawn: for all alerts together, and for each
MOST_TRACED = TRACE_POINTS // FEWEST_POINTS
SEVERITIES = {"low": 1, "medium": 2, "high": 3}
DOWNLOADED = ("entity", "start", "end", "peak_prob", "kind", "id")


@dataclass(frozen=True)
class Row:
    """`span` is on the plant's clock. `key` is the same in every report, and `csv` begins its line in a download."""

    machine: str
    start: str
    length: str
    span: list[float]
    peak: float | None
    severity: str
    kind: str
    reason: str
    ended: str
    similar: str
    key: str
    csv: str
    traces: list[Trace]

    @property
    def severity_rank(self) -> int:
        return SEVERITIES.get(self.severity, 0)


@dataclass(frozen=True)
class Machine:
    """`strip` has each alert's start and length, as percentages of the time that the report covers.

    `number` is its place among the timelines.
    """

    number: int
    name: str
    alerts: int
    worst: str
    peak: float | None
    latest: str
    strip: list[tuple[float, float]]

    @property
    def severity_rank(self) -> int:
        return SEVERITIES.get(self.worst, 0)


def told_in(scores: Table) -> Table:
    """The alerts that an `alert_id` column tells of, with what their highest rows say."""
    alerts, (level, _) = told_alerts(scores), leading_level(scores)
    machines, starts, peaks = dict(scores.machines()), scores.instants("start"), []
    for number in range(len(alerts)):
        rows = machines[_text(alerts, "entity", number)]
        first, last = np.searchsorted(starts[rows], [alerts.instants(name)[number] for name in ("start", "end")])
        peaks.append(rows[first + np.nan_to_num(scores[level][rows[first:last]]).argmax()])
    highest = scores.select(level, "sensors", "reason").take(np.array(peaks, dtype=np.int64))
    return alerts.with_columns(peak_prob=highest[level], **highest.select("sensors", "reason").columns)


def _text(table: Table, name: str, row: int) -> str:
    return str(table[name][row]) if name in table and table[name].dtype.kind == "O" else ""


def download_header(alerts: Table) -> str:
    blank = texts("", len(alerts))
    return csv_header(alerts.select(*DOWNLOADED).with_columns(fault=blank, remark=blank)).decode()


def alert_rows(alerts: Table, sensors: Sensors | None) -> list[Row]:
    """In time order. Of very many, only the highest get traces."""
    alerts = alerts.take(np.argsort(alerts.instants("start"), kind="stable"))
    peaks = alerts["peak_prob"] if alerts.has_numbers("peak_prob") else np.full(len(alerts), np.nan)
    traced = set(np.argsort(-peaks, kind="stable")[:MOST_TRACED].tolist())
    points = int(np.clip(TRACE_POINTS // max(len(alerts), 1), FEWEST_POINTS, MOST_POINTS))
    machines = {name: sensors.of(rows) for name, rows in sensors.levels.machines()} if sensors else {}

    def row(number: int) -> Row:
        start, end = (int(alerts.instants(name)[number]) for name in ("start", "end"))
        machine, named, kind = (_text(alerts, name, number) for name in ("entity", "sensors", "kind"))
        own = machines.get(machine) if number in traced else None
        return Row(
            machine=machine,
            start=show_time(start, alerts.zone),
            length=format_duration(end - start),
            span=on_the_clock(np.array([start, end]), alerts.zone).tolist(),
            peak=None if np.isnan(peaks[number]) else float(peaks[number]),
            severity=_text(alerts, "severity", number),
            kind=kind,
            reason=_text(alerts, "reason", number) or named,
            ended=_text(alerts, "ended", number).replace("_", " "),
            similar=_text(alerts, "similar", number),
            key=f"{machine} {_text(alerts, 'id', number) or start} {kind}",
            csv=csv_rows(alerts.select(*DOWNLOADED).take(slice(number, number + 1))).decode().removesuffix("\n"),
            traces=own.traces(named, start, end, points) if own else [],
        )

    return [row(number) for number in range(len(alerts))]


def fleet(scores: Table, rows: list[Row]) -> list[Machine]:
    """Those with the worst alerts come first."""
    level, _ = leading_level(scores)
    first, last = on_the_clock(np.array([scores.instants("start").min(), scores.instants("end").max()]), scores.zone)
    by_machine: dict[str, list[Row]] = {}
    for row in rows:
        by_machine.setdefault(row.machine, []).append(row)

    def machine(number: int, name: str, peak: float) -> Machine:
        own = by_machine.get(name, [])
        spans = (100 * (np.array([row.span for row in own]).reshape(-1, 2) - first) / (last - first)).clip(0, 100)
        return Machine(
            number=number,
            name=name,
            alerts=len(own),
            worst=max(own, key=lambda row: row.severity_rank).severity if own else "",
            peak=None if np.isnan(peak) else float(peak),
            latest=own[-1].start if own else "",
            strip=[(round(start, 2), round(end - start, 2)) for start, end in spans.tolist()],
        )

    machines = [
        machine(number, name, np.fmax.reduce(scores[level][own]))
        for number, (name, own) in enumerate(scores.machines())
    ]
    return sorted(machines, key=lambda one: (-one.severity_rank, -one.alerts, -(one.peak or 0)))
