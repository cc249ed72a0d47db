"""The logs that `eval` judges by, kept as intervals: windows round off a fault's start, and alerts have no windows."""

from dataclasses import replace

import numpy as np

from pumacli.bagging.amend import amended, rows_in, table_context
from pumacli.clock.intervals import Intervals
from pumacli.io.fault_logs.events import EventLog, read_events
from pumacli.io.options import EventOptions, Logs, ReadOptions
from pumacli.table import Table


def read_faults(table: Table, logs: Logs, reader: ReadOptions) -> EventLog:
    """The true faults on the table's clock, or the flags if there is no log of those."""
    context = table_context(table, reader)
    if not len(logs.truth):
        return read_events(logs.events, context, logs.options)
    return read_events(logs.truth, context, EventOptions() if len(logs.events) else replace(logs.options, lead=None))


def with_logs(table: Table, logs: Logs, reader: ReadOptions) -> tuple[Table, Intervals | None]:
    """The table with its logs laid over it, and the true faults as they were logged."""
    if not len(logs.truth) or "start" not in table:
        return amended(table, logs, reader), None
    faults = read_faults(table, logs, reader)  # once only: it may come from a pipe
    truth = rows_in(table, faults).astype(np.float64)
    return amended(table.with_columns(truth=truth), replace(logs, truth=()), reader), faults.intervals
