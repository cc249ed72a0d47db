"""The status as a table of data, for a terminal, for a page, and for Prometheus."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from pumacli.core.clock.durations import DAY, MINUTE, SECOND, in_words
from pumacli.core.clock.stamps import NO_TIME
from pumacli.core.clock.zones import iso_times, now_on_clock
from pumacli.core.errors import printable
from pumacli.core.table import Table, as_times
from pumacli.core.text import fitted
from pumacli.scoring.status.rows import FAILED, SILENT, StatusRow, severity_rank

COLUMNS = StatusRow._fields[: StatusRow._fields.index("weight")]
TIMES = ("since", "last_reading")
DIGITS = {"reading": 5, "expected": 5, "trend_per_day": 2, "days_to_limit": 2}  # shown of each column of numbers
GIVES_WAY = ("trend_per_day", "days_to_limit", "since", "expected", "reading")
GAUGES = {
    "last_reading_timestamp_seconds": "When the machine last reported.",
    "silent": "1 if the machine has stopped reporting.",
    "failed": "1 if the last run of the site could not do all that was due for the asset.",
    "severity": "Of the worst that stands on the machine: 0 none, 1 low, 2 medium, 3 high.",
    "finding_severity": "1 low, 2 medium, 3 high.",
    "finding_reading": "In the units of the sensor.",
    "finding_expected": "In the units of the sensor.",
    "finding_trend_per_day": "Of the departure of the reading from its expected value.",
    "finding_time_to_limit_seconds": "At that trend.",
}


def _instants(rows: Sequence[StatusRow], name: str) -> np.ndarray:
    values = (getattr(one, name) for one in rows)
    return np.array([NO_TIME if value is None else value for value in values], dtype=np.int64)


def _written_times(rows: Sequence[StatusRow], name: str) -> np.ndarray:
    """Returns a column of times as text, each in its own state's zone."""
    instants, written = _instants(rows, name), np.full(len(rows), "", dtype=object)
    for zone in {one.zone for one in rows}:
        in_zone = np.array([one.zone == zone for one in rows]) & (instants != NO_TIME)
        written[in_zone] = iso_times(instants[in_zone], zone).to_pylist()
    return written


def as_table(rows: Sequence[StatusRow], times_as_text: bool) -> Table:
    """Returns the rows as a table. A column has one zone, so the times of states in several are text in any case."""
    zones, columns = {one.zone for one in rows}, {}
    for name in COLUMNS:
        if name not in TIMES:
            columns[name] = np.array([getattr(one, name) for one in rows], float if name in DIGITS else object)
        elif times_as_text or len(zones) > 1:
            columns[name] = _written_times(rows, name)
        else:
            columns[name] = as_times(_instants(rows, name))
    return Table(columns, zones.pop() if len(zones) == 1 else None)


def _age(row: StatusRow) -> str:
    if row.last_reading == NO_TIME:
        return ""
    age = now_on_clock(row.zone) - row.last_reading
    return in_words(age - age % MINUTE or age) if age >= 0 else "ahead of the clock"


def _rounded(value: float | None, digits: int) -> str:
    if value is None or np.isnan(value):
        return ""
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def terminal_lines(rows: Sequence[StatusRow], width: int | None = None) -> list[str]:
    """Returns the rows as a table for a terminal, with the age of the data in place of its time."""
    table = as_table(rows, times_as_text=True)
    columns = {
        name: list(table[name]) for name in ("asset", "entity", "state", "severity", "sensor", "symptom", "answer")
    }
    for name, digits in DIGITS.items():
        columns[name] = [_rounded(value, digits) for value in table[name]]
    columns["since"] = [time[:16].replace("T", " ") for time in table["since"]]
    columns["data_age"] = list(map(_age, rows))
    return fitted_columns(columns, width, GIVES_WAY)


def fitted_columns(columns: dict[str, list[str]], width: int | None, gives_way: Sequence[str]) -> list[str]:
    """Returns the lines of a table that fits the `width`, without the columns that are empty."""
    shown = [[name, *map(printable, cells)] for name, cells in columns.items() if any(cells)]
    return fitted(list(zip(*shown, strict=True)), width, gives_way)


def page_cells(row: StatusRow) -> dict[str, str]:
    """Returns the cells that a report and the site's page share, by their headings."""
    return {
        "Machine": row.entity,
        "State": row.state,
        "Severity": row.severity,
        "Finding": f"{row.sensor} {row.symptom}".strip(),
        "Answer": row.answer,
        "Reading": _rounded(row.reading, DIGITS["reading"]),
        "Expected": _rounded(row.expected, DIGITS["expected"]),
        "Trend a day": _rounded(row.trend_per_day, DIGITS["trend_per_day"]),
        "Days to limit": _rounded(row.days_to_limit, DIGITS["days_to_limit"]),
    }


def _samples(row: StatusRow) -> Iterator[tuple[str, dict[str, str], float]]:
    machine = {"asset": row.asset, "entity": row.entity}
    offset = 0 if row.zone else time.localtime().tm_gmtoff  # times without a zone are on this computer's clock
    if row.last_reading != NO_TIME:
        yield "last_reading_timestamp_seconds", machine, row.last_reading / SECOND - offset
    yield "failed", machine, row.state == FAILED
    yield "silent", machine, row.state == SILENT
    yield "severity", machine, severity_rank(row.severity) if row.needs_a_look else 0
    if row.kind and row.state != FAILED:
        finding = machine | {"sensor": row.sensor, "kind": row.kind}
        yield "finding_severity", finding, severity_rank(row.severity)
        values = {name: getattr(row, name) for name in ("reading", "expected", "trend_per_day")}
        values["time_to_limit_seconds"] = row.days_to_limit and row.days_to_limit * DAY / SECOND
        yield from ((f"finding_{name}", finding, value) for name, value in values.items() if value is not None)


def prometheus_lines(rows: Sequence[StatusRow]) -> Iterator[str]:
    """Yields gauges in the text format. Of several samples with the same labels, the highest counts."""
    escapes = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
    gauges: dict[str, dict[str, float]] = {}
    for name, labels, value in (sample for row in rows for sample in _samples(row)):
        key = ",".join(f'{label}="{text.translate(escapes)}"' for label, text in labels.items())
        if not np.isnan(value):
            samples = gauges.setdefault(name, {})
            samples[key] = max(samples.get(key, -np.inf), float(value))
    for name, samples in gauges.items():
        yield f"# HELP puad_{name} {GAUGES[name]}"
        yield f"# TYPE puad_{name} gauge"
        yield from (f"puad_{name}{{{key}}} {value!r}" for key, value in samples.items())
