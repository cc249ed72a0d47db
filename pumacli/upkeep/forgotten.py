"""What a model was trained on, and an update was not given. Its trial would hardly show the loss."""

from datetime import datetime

import numpy as np

from pumacli.clock.zones import instant_of, show_time
from pumacli.errors import counted
from pumacli.features.featuriser import is_running
from pumacli.log import log
from pumacli.model.model import Model
from pumacli.model.record import Mark
from pumacli.table import ASKED, HEALTHY, Table

LEAST_HISTORY = 0.5  # of the windows that the old model learned from


def trained_span(model: Model, zone: str | None) -> tuple[int, int]:
    first, last = (instant_of(datetime.fromisoformat(time), zone) for time in str(model.training.period).split(" to "))
    return first, last


def why_too_little(old: Model, table: Table, has_log: bool) -> str | None:
    """Why the old model should stay, if it should. A smaller loss gets a warning."""
    record, windows = old.training, int(is_running(table).sum())
    flags, marks = _dropped(old, table, is_fault=True), _dropped(old, table, is_fault=False)
    if record.flagged_bags and not table.marked("label").any():
        if flags or not has_log:
            return f"it learned from flags, and {table.name} has none. Give the log with --events."
        log.warning(f"all flags that it learned from lie outside {table.name}. To keep them, give that history too.")
    if marks and not table.marked(HEALTHY).any():
        return f"it learned from healthy marks, and {table.name} has none. Give them with --events or --healthy."
    if windows < LEAST_HISTORY * record.instances:
        return (
            f"it learned from {counted(record.instances, 'window')}, and {table.name} has {windows:,}. "
            "Give the earlier history too, or train without --update."
        )
    for dropped, what in ((flags, "flagged period"), (marks, "healthy mark")):
        if dropped:
            first = min(dropped, key=lambda mark: mark.start)
            where = f" on {first.entity}" if first.entity else ""
            log.warning(
                f"the old model knew {counted(len(dropped), what)} that this update was not given, the first at "
                f"{show_time(first.start, table.zone)}{where}. Give all logs and answers each time, with --events."
            )
    return None


def _dropped(old: Model, table: Table, is_fault: bool) -> list[Mark]:
    """Its marks of one kind on time that the table holds, and of which nothing is said now."""
    record, start, end = old.training, table.instants("start"), table.instants("end")
    marks = [mark for mark in record.marks if mark.is_fault == is_fault]
    if not marks and (record.flagged_bags if is_fault else record.healthy_windows):  # an earlier format only counts
        marks = [Mark("", *trained_span(old, table.zone), is_fault)]
    is_marked = table.marked("label" if is_fault else HEALTHY) | table.marked(ASKED)
    machines, dropped = dict(table.machines()) | {"": np.arange(len(table))}, []
    for mark in marks:
        if len(rows := machines.get(mark.entity, ())) and start[rows].min() <= mark.start:
            rows = rows[(start[rows] < mark.end) & (end[rows] > mark.start)]
            dropped += [mark] * bool(len(rows) and not is_marked[rows].any())
    return dropped
