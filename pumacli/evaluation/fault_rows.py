"""What was caught, missed and false, as rows."""

from typing import Any

import numpy as np

from pumacli.core.clock.intervals import ALL_MACHINES, OPEN_END
from pumacli.core.table import Table, as_times, concat, padded, texts
from pumacli.core.timeline import Timeline
from pumacli.evaluation.alerts import highest_row, numbered, score_columns, with_peaks
from pumacli.evaluation.readings import SensorBands, named_in
from pumacli.io.formats.writers import records
from pumacli.ledger.ledger import Ledger
from pumacli.ledger.spans import NO_MATCH

MILLISECOND = 1000  # an instant was given a length of less


def _span_rows(ledger: Ledger, spans: Timeline) -> Table:
    """Returns a row for each span. An open end is shown as the end of all that is known."""
    known = [ledger.spans.end, *([ledger.time.end] if ledger.time else [])]
    is_open = spans.end >= OPEN_END
    end = np.where(is_open, np.maximum(np.concatenate(known).max(initial=0), spans.start), spans.end)
    machines = ledger.faults.machines
    columns = {} if machines == [ALL_MACHINES] else {"entity": np.array(machines, dtype=object)[spans.machine]}
    return Table(
        columns | {"start": as_times(spans.start), "end": as_times(end - end % MILLISECOND)}, ledger.alerts.zone
    )


def left_out_rows(ledger: Ledger) -> Table:
    return _span_rows(ledger, ledger.faults.left_out).with_columns(why=np.array(ledger.faults.why, dtype=object))


def false_alert_rows(ledger: Ledger) -> Table:
    rows = ledger.alerts.select("entity", "start", "end", "id").take(ledger.matches.false)
    return rows.take(np.argsort(rows["start"], kind="stable"))


def fault_rows(ledger: Ledger, scores: Table | None, readings: SensorBands | None) -> Table:
    """Returns the rows of `--faults-out`: the ledger's faults in order, then those that were `left_out`, with why."""
    judged, left_out = _judged_rows(ledger, scores, readings), left_out_rows(ledger)
    judged = judged.with_columns(left_out=texts("", len(judged)))
    return concat(padded([judged, left_out.select("entity", "start", "end").with_columns(left_out=left_out["why"])]))


def _judged_rows(ledger: Ledger, scores: Table | None, readings: SensorBands | None) -> Table:
    """Returns a row for each fault. Its sensor is the alert's first, else the most deviant, else the scores' own."""
    faults, matches, alerts = ledger.faults, ledger.matches, with_peaks(ledger.alerts, scores)
    rows = _span_rows(ledger, Timeline(faults.logged_starts, faults.spans.end, faults.spans.machine))
    machines = dict(scores.machines()) if scores else {}
    probability = scores[score_columns(scores)[0]] if scores else np.zeros(0)

    def of_first_alert(name: str, number: int, blank: object) -> object:
        return alerts[name][matches.first[number]] if name in alerts and matches.first[number] != NO_MATCH else blank

    def peak_and_sensor(number: int) -> tuple[object, str]:
        span = faults.spans.take(slice(number, number + 1))
        machine, start, end = faults.machines[span.machine[0]], span.start[0], span.end[0]
        peak = of_first_alert("peak_prob", number, np.nan)
        sensors = list(named_in(str(of_first_alert("sensors", number, ""))))
        sensors += readings.between(machine, start, end).most_deviant() if readings else []
        if scores:
            row = highest_row(scores, probability, machines[machine], start, end)
            peak = probability[row]
            sensors += named_in(str(scores["sensors"][row])) if "sensors" in scores else []
        return peak, next(iter(sensors), "")

    found = list(map(peak_and_sensor, range(len(faults))))
    return rows.with_columns(
        caught=(matches.first != NO_MATCH).astype(np.float64),
        alert_id=np.array([of_first_alert("id", number, "") for number in range(len(faults))], dtype=object),
        delay_seconds=matches.delays,
        warning_seconds=matches.warnings,
        peak_prob=np.array([peak for peak, _ in found], dtype=np.float64),
        sensor=np.array([sensor for _, sensor in found], dtype=object),
    )


def faulty_rows(scores: Table) -> Table | None:
    """Returns the faulty rows of a table without times, or else its flagged ones. None if it has no alert column."""
    level, alert = score_columns(scores)
    if alert not in scores:
        return None
    rows = numbered(scores).take(scores.marked("truth" if scores.has_numbers("truth") else "label"))
    caught = rows.marked(alert).astype(np.float64)
    return rows.select("row", "entity", "bag").with_columns(caught=caught, peak_prob=rows[level])


def missed_rows(scores: Table) -> list[dict[str, Any]] | None:
    """The truly faulty rows of a table without times that did not alert."""
    if not scores.has_numbers("truth") or (rows := faulty_rows(scores)) is None:
        return None
    return records(rows.take(rows["caught"] == 0).select("row", "entity", "bag", "peak_prob"))
