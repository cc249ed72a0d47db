"""Checks that an update was given what the old model learned from. Comparing the two would hardly show a loss."""

from datetime import datetime

import numpy as np

from pumacli.core.clock.zones import instant_of, show_time
from pumacli.core.errors import counted
from pumacli.core.log import log
from pumacli.core.table import ASKED, HEALTHY, Table
from pumacli.model.model import Model
from pumacli.model.record import Mark
from pumacli.windows.features.featuriser import is_running

LEAST_HISTORY = 0.5  # of the windows that the old model learned from
WORDS = {
    "logged": ("logged fault", "Give the log with --events."),
    "yes": ("flagged period", "Give the log and the answers with --events."),
    "healthy": ("healthy mark", "Give them with --events or --healthy."),
}


def trained_span(model: Model, zone: str | None) -> tuple[int, int]:
    first, last = (instant_of(datetime.fromisoformat(time), zone) for time in str(model.training.period).split(" to "))
    return first, last


def why_too_little(old: Model, table: Table, has_log: bool, is_all_history: bool) -> str | None:
    """Why the old model should stay, if it should. A smaller loss gets a warning."""
    record, windows = old.training, int(is_running(table).sum())
    flagged, healthy, asked = (table.marked(name) for name in ("label", HEALTHY, ASKED))
    # What stands for an earlier mark of each kind. An answer may have been changed since, or given way to a log.
    given = {"logged": flagged & ~asked, "yes": flagged | (healthy & asked), "healthy": healthy | (flagged & asked)}
    dropped = {}
    for kind, (what, remedy) in WORDS.items():
        own = [mark for mark in record.marks if mark.kind == kind]
        dropped[what] = _unmet(own, table, given[kind])
        if own and not given[kind].any() and (dropped[what] or not (has_log or kind == "healthy")):
            return f"it learned from {what}s, and {table.name} has none. {remedy}"
    if windows < LEAST_HISTORY * record.instances and not is_all_history:
        return (
            f"it learned from {counted(record.instances, 'window')}, and {table.name} has {windows:,}. "
            "Give the earlier history too, or train without --update."
        )
    if record.flagged_bags and not flagged.any():
        log.warning(
            f"none of the flags that it learned from lies in {table.name}. To keep them, give that history too."
        )
    for what, missing in dropped.items():
        if missing:
            where = f" on {missing[0].entity}" if missing[0].entity else ""
            log.warning(
                f"the old model knew {counted(len(missing), what)} that this update was not given, the first at "
                f"{show_time(missing[0].start, table.zone)}{where}. Give all logs and answers each time."
            )
    return None


def _unmet(marks: list[Mark], table: Table, is_marked: np.ndarray) -> list[Mark]:
    """Returns the marks that lie on time which the table holds, but meet no marked row."""
    start, end = table.instants("start"), table.instants("end")
    machines, unmet = dict(table.machines()) | {"": np.arange(len(table))}, []
    for mark in marks:
        rows = machines.get(mark.entity, ())
        if len(rows) and start[rows].min() <= mark.start:
            rows = rows[(start[rows] < mark.end) & (end[rows] > mark.start)]
            if len(rows) and not is_marked[rows].any():
                unmet.append(mark)
    return unmet
