"""The rows of the tables that open to plots: alerts, faults, and what stands now."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from pumacli.core.clock.durations import SECOND, in_words
from pumacli.core.clock.zones import show_time
from pumacli.core.table import Table, texts
from pumacli.evaluation.ledger import Ledger
from pumacli.evaluation.readings import Readings, named_in
from pumacli.io.formats.writers import csv_header, csv_rows
from pumacli.report.traces import Plot, Quote, Stretch, plots
from pumacli.scoring.status.entries import Entry
from pumacli.scoring.status.forms import rounded

SEVERITIES = {"low": 1, "medium": 2, "high": 3}


@dataclass(frozen=True)
class Row:
    """An alert. `key` is the same in every report, and `csv` begins its line in a download."""

    plot: Plot
    start: str
    length: str
    peak: float | None
    severity: str
    reason: str
    ended: str
    similar: str
    verdict: str
    key: str
    csv: str

    @property
    def severity_rank(self) -> int:
        return SEVERITIES.get(self.severity, 0)


def _text(table: Table, name: str, row: int) -> str:
    return str(table[name][row]) if name in table and table[name].dtype.kind == "O" else ""


def _downloaded(alerts: Table) -> Table:
    """The same columns from every page of an asset, so that its marks add up in one file."""
    blank = {"peak_prob": np.full(len(alerts), np.nan), "kind": texts("", len(alerts)), "id": texts("", len(alerts))}
    return alerts.select("entity", "start", "end").with_columns(**blank | alerts.select(*blank).columns)


def download_header(alerts: Table) -> str:
    blank = texts("", len(alerts))
    return csv_header(_downloaded(alerts).with_columns(fault=blank, remark=blank)).decode()


def _by_alert(quotes: Table | None) -> dict[str, dict[str, Quote]]:
    found: dict[str, dict[str, Quote]] = defaultdict(dict)
    for row in np.flatnonzero(~np.isnan(quotes["reading"] - quotes["expected"])) if quotes else ():
        assert quotes is not None
        values = quotes["reading"][row], quotes["expected"][row], bool(quotes["side"][row]), int(quotes["span"][row])
        found[quotes["id"][row]][quotes["sensor"][row]] = Quote(quotes.instants("start")[row], *values)
    return found


def alert_rows(alerts: Table, readings: Readings | None, quotes: Table | None) -> list[Row]:
    """In time order. The alerts may have a `verdict`."""
    alerts = alerts.take(np.argsort(alerts.instants("start"), kind="stable"))
    downloaded, quoted = _downloaded(alerts), _by_alert(quotes)
    peaks, starts, ends = downloaded["peak_prob"], alerts.instants("start").tolist(), alerts.instants("end").tolist()
    stretches = [
        Stretch(
            _text(alerts, "entity", i), *span, named_in(_text(alerts, "sensors", i)), quoted[_text(alerts, "id", i)]
        )
        for i, span in enumerate(zip(starts, ends, strict=True))
    ]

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
            key=f"{plot.machine} {_text(alerts, 'id', number) or starts[number]} {kind}",
            csv=csv_rows(downloaded.take(slice(number, number + 1))).decode().removesuffix("\n"),
        )

    return [row(*pair) for pair in enumerate(plots(stretches, readings, alerts.zone, rank=peaks))]


@dataclass(frozen=True)
class Listed:
    """A row of a plain table, with its `cells` by their headings. One that `is_notable` is open from the start."""

    plot: Plot
    cells: dict[str, str]
    is_notable: bool


def listed_faults(ledger: Ledger, rows: Table, readings: Readings | None) -> list[Listed]:
    """From the `rows` of `--faults-out`. The missed ones are notable."""
    starts, ends, is_missed = rows.instants("start").tolist(), rows.instants("end").tolist(), rows["caught"] == 0
    spans = zip(ledger.faults.spans.start.tolist(), ends, strict=True)
    stretches = [
        Stretch(_text(rows, "entity", number), *span, {rows["sensor"][number]: ""}, {})
        for number, span in enumerate(spans)
    ]

    def cells(number: int) -> dict[str, str]:
        delay, warning, peak = (rows[name][number] for name in ("delay_seconds", "warning_seconds", "peak_prob"))
        told = (
            f"{in_words(round((delay or warning) * SECOND))} {'late' if delay else 'early'}"
            if delay + warning > 0
            else "at once"
        )
        return {
            "Start": show_time(starts[number], rows.zone),
            "Machine": _text(rows, "entity", number),
            "Length": in_words(ends[number] - starts[number]),
            "Outcome": "missed" if is_missed[number] else f"caught {told}",
            "Peak": "" if np.isnan(peak) else f"{peak:.3f}",
            "Sensor": rows["sensor"][number],
        }

    drawn = plots(stretches, readings, rows.zone, rank=is_missed * 1.0)
    return [Listed(plot, cells(number), bool(is_missed[number])) for number, plot in enumerate(drawn)]


def listed_findings(entries: list[Entry], readings: Readings | None) -> list[Listed]:
    """Those of `puad status` that stand, worst first. Those that need a look are notable."""
    entries = [entry for entry in entries if entry.stands]

    def cells(entry: Entry) -> dict[str, str]:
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
        }

    stretches = [
        Stretch(one.entity, one.since or one.last_reading, one.last_reading + 1, {one.sensor: one.symptom}, {})
        for one in entries
    ]
    drawn = plots(stretches, readings, entries[0].zone if entries else None, rank=np.zeros(len(entries)))
    return [Listed(plot, cells(entry), entry.needs_a_look) for entry, plot in zip(entries, drawn, strict=True)]
