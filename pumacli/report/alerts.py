"""The rows of the tables that open to plots: alerts, faults, and what stands now."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from pumacli.core.clock.durations import SECOND, in_words
from pumacli.core.clock.zones import show_time
from pumacli.core.table import Table
from pumacli.evaluation.readings import SensorBands, named_in
from pumacli.ledger.ledger import Ledger
from pumacli.report.marks import key_of, keys_of
from pumacli.report.traces import Plot, Quote, Stretch, plots
from pumacli.scoring.status.forms import page_cells
from pumacli.scoring.status.rows import StatusRow, severity_rank


@dataclass(frozen=True)
class AlertRow:
    """A row of the table of alerts. `key` is that of its mark."""

    plot: Plot
    start: str
    length: str
    peak: float | None
    severity: str
    reason: str
    ended: str
    similar: str
    verdict: str
    id: str
    key: str

    @property
    def severity_rank(self) -> int:
        return severity_rank(self.severity)


def _text(table: Table, name: str, row: int) -> str:
    return str(table[name][row]) if name in table and table[name].dtype.kind == "O" else ""


def _by_alert(quotes: Table | None) -> dict[str, dict[str, Quote]]:
    found: dict[str, dict[str, Quote]] = defaultdict(dict)
    if not quotes:
        return found
    for row in np.flatnonzero(~np.isnan(quotes["reading"] - quotes["expected"])):
        values = quotes["reading"][row], quotes["expected"][row], bool(quotes["side"][row]), int(quotes["span"][row])
        found[quotes["id"][row]][quotes["sensor"][row]] = Quote(quotes.instants("start")[row], *values)
    return found


def alert_rows(
    alerts: Table, readings: SensorBands | None, quotes: Table | None, are_questions: bool = False
) -> list[AlertRow]:
    """Returns a row for each alert, the newest first. The `alerts` may have a `verdict`.

    Questions come in time order instead, and with their most deviant sensors.
    """
    alerts = alerts.take(np.argsort(alerts.instants("start") * (1 if are_questions else -1), kind="stable"))
    peaks = alerts.columns.get("peak_prob", np.full(len(alerts), np.nan))
    quoted, keys = _by_alert(quotes), keys_of(alerts)
    starts, ends = alerts.instants("start").tolist(), alerts.instants("end").tolist()

    def stretch(number: int) -> Stretch:
        entity, sensors, own_id = (_text(alerts, name, number) for name in ("entity", "sensors", "id"))
        words = named_in(sensors)
        return Stretch(entity, starts[number], ends[number], words, quoted[own_id], are_questions or not words)

    def row(number: int, plot: Plot) -> AlertRow:
        kind = _text(alerts, "kind", number)
        reason = _text(alerts, "reason", number) or _text(alerts, "sensors", number)
        return AlertRow(
            plot=plot,
            start=show_time(starts[number], alerts.zone),
            length=in_words(ends[number] - starts[number]),
            peak=None if np.isnan(peaks[number]) else float(peaks[number]),
            severity=_text(alerts, "severity", number),
            reason=reason if kind in ("", "fault") or reason.startswith(kind) else f"{kind}: {reason}",
            ended=_text(alerts, "ended", number).replace("_", " "),
            similar=_text(alerts, "similar", number),
            verdict=_text(alerts, "verdict", number),
            id=_text(alerts, "id", number),
            key=keys[number],
        )

    drawn = plots(list(map(stretch, range(len(alerts)))), readings, alerts.zone, rank=peaks)
    return [row(*pair) for pair in enumerate(drawn)]


@dataclass(frozen=True)
class PlainRow:
    """A row of a plain table, with its `cells` by their headings. One that `is_notable` is open from the start.

    One with a `key` can be marked. Those that are left out come last, and are folded away.
    """

    plot: Plot
    cells: dict[str, str]
    is_notable: bool
    key: str = ""
    is_left_out: bool = False


def listed_faults(ledger: Ledger, rows: Table, readings: SensorBands | None) -> list[PlainRow]:
    """Returns a row for each of the `rows` of `--faults-out`. The missed faults are notable."""
    starts, ends, is_missed = rows.instants("start").tolist(), rows.instants("end").tolist(), rows["caught"] == 0
    with_lead = [*ledger.faults.spans.start.tolist(), *ledger.faults.left_out.start.tolist()]
    stretches = [
        Stretch(_text(rows, "entity", number), *span, {rows["sensor"][number]: ""}, {}, shows_deviant=True)
        for number, span in enumerate(zip(with_lead, ends, strict=True))
    ]

    def outcome(number: int) -> str:
        delay, warning = rows["delay_seconds"][number], rows["warning_seconds"][number]
        if why := rows["left_out"][number]:
            return f"left out: {why}"
        if is_missed[number]:
            return "missed"
        if delay + warning == 0:
            return "caught at once"
        return f"caught {in_words(round((delay or warning) * SECOND))} {'late' if delay else 'early'}"

    def cells(number: int) -> dict[str, str]:
        peak = rows["peak_prob"][number]
        return {
            "Start": show_time(starts[number], rows.zone),
            "Machine": _text(rows, "entity", number),
            "Length": in_words(ends[number] - starts[number]),
            "Outcome": outcome(number),
            "Peak": "" if np.isnan(peak) else f"{peak:.3f}",
            "Sensor": rows["sensor"][number],
            "Alert": rows["alert_id"][number],
        }

    drawn = plots(stretches, readings, rows.zone, rank=is_missed.astype(float))
    return [
        PlainRow(plot, cells(number), bool(is_missed[number]), is_left_out=bool(rows["left_out"][number]))
        for number, plot in enumerate(drawn)
    ]


def listed_findings(statuses: list[StatusRow], readings: SensorBands | None) -> list[PlainRow]:
    """Returns a row for each of `puad status` that stands, worst first. Those that need a look are notable."""
    statuses = [status for status in statuses if status.stands]

    def cells(status: StatusRow) -> dict[str, str]:
        since, shared = show_time(status.since or status.last_reading, status.zone), page_cells(status)
        shared["Finding"] = shared["Finding"] or status.kind or "no readings"
        return {"Since": since, **shared, "Id": status.id}

    stretches = [
        Stretch(one.entity, one.since or one.last_reading, one.last_reading + 1, {one.sensor: one.symptom}, {}, False)
        for one in statuses
    ]
    drawn = plots(stretches, readings, statuses[0].zone if statuses else None, rank=np.zeros(len(statuses)))
    return [
        PlainRow(plot, cells(one), one.needs_a_look, key_of(one)) for one, plot in zip(statuses, drawn, strict=True)
    ]
