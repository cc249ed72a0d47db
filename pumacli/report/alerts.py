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
from pumacli.scoring.status.entries import StatusRow
from pumacli.scoring.status.forms import rounded

SEVERITIES = {"low": 1, "medium": 2, "high": 3}


@dataclass(frozen=True)
class Row:
    """An alert. `key` is that of its mark."""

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
        return SEVERITIES.get(self.severity, 0)


def _text(table: Table, name: str, row: int) -> str:
    return str(table[name][row]) if name in table and table[name].dtype.kind == "O" else ""


def _by_alert(quotes: Table | None) -> dict[str, dict[str, Quote]]:
    found: dict[str, dict[str, Quote]] = defaultdict(dict)
    for row in np.flatnonzero(~np.isnan(quotes["reading"] - quotes["expected"])) if quotes else ():
        assert quotes is not None
        values = quotes["reading"][row], quotes["expected"][row], bool(quotes["side"][row]), int(quotes["span"][row])
        found[quotes["id"][row]][quotes["sensor"][row]] = Quote(quotes.instants("start")[row], *values)
    return found


def alert_rows(
    alerts: Table, readings: SensorBands | None, quotes: Table | None, are_questions: bool = False
) -> list[Row]:
    """The newest first, but questions in time order, and with their most deviant sensors. They may have a `verdict`."""
    alerts = alerts.take(np.argsort(alerts.instants("start") * (1 if are_questions else -1), kind="stable"))
    peaks, quoted, keys = (
        alerts.columns.get("peak_prob", np.full(len(alerts), np.nan)),
        _by_alert(quotes),
        keys_of(alerts),
    )
    starts, ends = alerts.instants("start").tolist(), alerts.instants("end").tolist()

    def stretch(number: int) -> Stretch:
        entity, sensors, own_id = (_text(alerts, name, number) for name in ("entity", "sensors", "id"))
        words = named_in(sensors)
        return Stretch(entity, starts[number], ends[number], words, quoted[own_id], are_questions or not words)

    def row(number: int, plot: Plot) -> Row:
        kind, reason = (
            _text(alerts, "kind", number),
            _text(alerts, "reason", number) or _text(alerts, "sensors", number),
        )
        return Row(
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
class Listed:
    """A row of a plain table, with its `cells` by their headings. One that `is_notable` is open from the start.

    One with a `key` can be marked.
    """

    plot: Plot
    cells: dict[str, str]
    is_notable: bool
    key: str = ""


def listed_faults(ledger: Ledger, rows: Table, readings: SensorBands | None) -> list[Listed]:
    """From the `rows` of `--faults-out`. The missed ones are notable."""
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
        return {
            "Start": show_time(starts[number], rows.zone),
            "Machine": _text(rows, "entity", number),
            "Length": in_words(ends[number] - starts[number]),
            "Outcome": outcome(number),
            "Peak": "" if np.isnan(peak := rows["peak_prob"][number]) else f"{peak:.3f}",
            "Sensor": rows["sensor"][number],
            "Alert": rows["alert_id"][number],
        }

    drawn = plots(stretches, readings, rows.zone, rank=is_missed * 1.0)
    return [Listed(plot, cells(number), bool(is_missed[number])) for number, plot in enumerate(drawn)]


def listed_findings(entries: list[StatusRow], readings: SensorBands | None) -> list[Listed]:
    """Those of `puad status` that stand, worst first. Those that need a look are notable."""
    entries = [entry for entry in entries if entry.stands]

    def cells(entry: StatusRow) -> dict[str, str]:
        return {
            "Since": show_time(entry.since or entry.last_reading, entry.zone),
            "Machine": entry.entity,
            "State": entry.state,
            "Severity": entry.severity,
            "Finding": f"{entry.sensor} {entry.symptom}".strip() or ("no readings" if not entry.kind else entry.kind),
            "Answer": entry.answer,
            "Reading": rounded(entry.reading, 5),
            "Expected": rounded(entry.expected, 5),
            "Trend a day": rounded(entry.trend_per_day, 2),
            "Days to limit": rounded(entry.days_to_limit, 2),
            "Id": entry.id,
        }

    stretches = [
        Stretch(one.entity, one.since or one.last_reading, one.last_reading + 1, {one.sensor: one.symptom}, {}, False)
        for one in entries
    ]
    drawn = plots(stretches, readings, entries[0].zone if entries else None, rank=np.zeros(len(entries)))
    return [Listed(plot, cells(one), one.needs_a_look, key_of(one)) for one, plot in zip(entries, drawn, strict=True)]
