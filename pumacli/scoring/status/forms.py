"""The status as a table of data, for a terminal, and for Prometheus."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from pumacli.alerts.gaps import SEVERITIES
from pumacli.core.clock.durations import DAY, MINUTE, SECOND, in_words
from pumacli.core.clock.stamps import NO_TIME
from pumacli.core.clock.zones import iso_times, now_on_clock
from pumacli.core.errors import printable
from pumacli.core.table import Table, as_times
from pumacli.core.text import fitted
from pumacli.scoring.status.entries import FAILED, SILENT, StatusRow

COLUMNS = StatusRow._fields[: StatusRow._fields.index("weight")]
TIMES, NUMBERS = ("since", "last_reading"), ("reading", "expected", "trend_per_day", "days_to_limit")
GIVES_WAY = ("trend_per_day", "days_to_limit", "since", "expected", "reading")
GAUGES = {
    "last_reading_timestamp_seconds": "When the machine last reported.",
    "silent": "1 if the machine has stopped reporting.",
    "failed": "1 if the last run of the site could not do all that was due for the asset.",
    "severity": "Of the worst that stands on the machine: 0 none, 1 low, 2 medium, 3 high.",
    "finding_severity": "1 low, 2 medium, 3 high.",
    "finding_reading": "In the units of the sensor.",
    "finding_expected": "In the units of the sensor.",
    "finding_trend_per_day": "Of the gap between the reading and the expected value.",
    "finding_time_to_limit_seconds": "At that trend.",
}


def _instants(entries: Sequence[StatusRow], name: str) -> np.ndarray:
    return np.array([NO_TIME if (value := getattr(one, name)) is None else value for one in entries], dtype=np.int64)


def _written_times(entries: Sequence[StatusRow], name: str) -> np.ndarray:
    """Each in its own state's zone."""
    instants, written = _instants(entries, name), np.full(len(entries), "", dtype=object)
    for zone in {one.zone for one in entries}:
        rows = np.array([one.zone == zone for one in entries]) & (instants != NO_TIME)
        written[rows] = iso_times(instants[rows], zone).to_pylist()
    return written


def as_table(entries: Sequence[StatusRow], times_as_text: bool) -> Table:
    """A column of times has one zone, so those of states in several are text in any case."""
    zones, columns = {one.zone for one in entries}, {}
    for name in COLUMNS:
        if name not in TIMES:
            columns[name] = np.array([getattr(one, name) for one in entries], float if name in NUMBERS else object)
        elif times_as_text or len(zones) > 1:
            columns[name] = _written_times(entries, name)
        else:
            columns[name] = as_times(_instants(entries, name))
    return Table(columns, zones.pop() if len(zones) == 1 else None)


def _age(entry: StatusRow) -> str:
    if entry.last_reading == NO_TIME:
        return ""
    age = now_on_clock(entry.zone) - entry.last_reading
    return in_words(age - age % MINUTE or age) if age >= 0 else "ahead of the clock"


def rounded(value: float | None, digits: int) -> str:
    if value is None or np.isnan(value):
        return ""
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def terminal_lines(entries: Sequence[StatusRow], width: int | None = None) -> list[str]:
    """Without the columns that are empty, and with the age of the data in place of its time."""
    table = as_table(entries, times_as_text=True)
    columns = {
        name: list(table[name]) for name in ("asset", "entity", "state", "severity", "sensor", "symptom", "answer")
    }
    for name, digits in zip(NUMBERS, (5, 5, 2, 2), strict=True):
        columns[name] = [rounded(value, digits) for value in table[name]]
    columns["since"] = [time[:16].replace("T", " ") for time in table["since"]]
    columns["data_age"] = list(map(_age, entries))
    shown = [[name, *map(printable, cells)] for name, cells in columns.items() if any(cells)]
    return fitted(list(zip(*shown, strict=True)), width, GIVES_WAY)


def _samples(entry: StatusRow) -> Iterator[tuple[str, dict[str, str], float]]:
    machine = {"asset": entry.asset, "entity": entry.entity}
    offset = 0 if entry.zone else time.localtime().tm_gmtoff  # times without a zone are on this computer's clock
    if entry.last_reading != NO_TIME:
        yield "last_reading_timestamp_seconds", machine, entry.last_reading / SECOND - offset
    yield "failed", machine, entry.state == FAILED
    yield "silent", machine, entry.state == SILENT
    yield "severity", machine, (len(SEVERITIES) - [*SEVERITIES, ""].index(entry.severity)) * entry.needs_a_look
    if entry.kind and entry.state != FAILED:
        finding = machine | {"sensor": entry.sensor, "kind": entry.kind}
        yield "finding_severity", finding, len(SEVERITIES) - [*SEVERITIES].index(entry.severity)
        values = {name: getattr(entry, name) for name in ("reading", "expected", "trend_per_day")}
        values["time_to_limit_seconds"] = entry.days_to_limit and entry.days_to_limit * DAY / SECOND
        yield from ((f"finding_{name}", finding, value) for name, value in values.items() if value is not None)


def prometheus_lines(entries: Sequence[StatusRow]) -> Iterator[str]:
    """Gauges in the text format. Of several samples with the same labels, the highest counts."""
    escapes = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
    gauges: dict[str, dict[str, float]] = {}
    for name, labels, value in (sample for entry in entries for sample in _samples(entry)):
        key = ",".join(f'{label}="{text.translate(escapes)}"' for label, text in labels.items())
        if not np.isnan(value):
            samples = gauges.setdefault(name, {})
            samples[key] = max(samples.get(key, -np.inf), float(value))
    for name, samples in gauges.items():
        yield f"# HELP puad_{name} {GAUGES[name]}"
        yield f"# TYPE puad_{name} gauge"
        yield from (f"puad_{name}{{{key}}} {value!r}" for key, value in samples.items())
