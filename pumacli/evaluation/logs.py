"""The logs that `eval` judges by, kept as entries: rows round off a fault's times, and may join two or split one."""

import numpy as np

from pumacli.core.clock.intervals import Intervals
from pumacli.core.table import MARKS, Table
from pumacli.io.fault_logs.events import EventLog
from pumacli.io.options import Logs, ReadOptions
from pumacli.ledger.faults import FaultLog
from pumacli.windows.bagging.amend import marked, read_marks
from pumacli.windows.marks import Marks, rows_met
from pumacli.windows.recipe_format import recipe_of


def as_fault_log(events: EventLog | None) -> FaultLog:
    return FaultLog(events.intervals, events.starts) if events else FaultLog()


def with_logs(table: Table, logs: Logs, reader: ReadOptions, off: str | None = None) -> tuple[Table, FaultLog]:
    """The table with its logs and any `off` rule laid over it, and the log to judge it by."""
    marks = read_marks(table, logs, reader)
    table = marked(table, marks, off)
    return table, log_to_judge(table, marks)


def log_to_judge(table: Table, marks: Marks) -> FaultLog:
    """Returns the log of the table's true faults, or of its flags if it has no truth."""
    if table.has_numbers("truth"):
        return as_fault_log(marks.truth)
    given, recipe = as_fault_log(marks.events), recipe_of(table)
    if recipe is None or not recipe.remarks:
        return given
    entity, start, end, _ = zip(*recipe.remarks, strict=True)  # the entries that `bag` was given
    stored = Intervals(np.array(start), np.array(end), np.array(entity, dtype=object))
    return FaultLog(Intervals.joined(given.entries, stored), np.concatenate([given.starts, stored.start]))


def with_marks_of(table: Table, scores: Table) -> Table:
    """Scores with the marks of the bag table that they came from."""
    for name in table.select(*MARKS).columns:
        own = table.take(table.marked(name))
        met = rows_met(scores, Intervals(own.instants("start"), own.instants("end"), own.entities))
        scores = scores.with_columns(**{name: met.astype(np.float64)})
    return scores
