"""The logs that `eval` judges by, kept as intervals: windows round off a fault's start, and alerts have no windows."""

from dataclasses import replace

import numpy as np

from pumacli.bagging.amend import amended
from pumacli.clock.intervals import Intervals
from pumacli.io.fault_logs.events import Context, EventLog, read_events
from pumacli.io.options import EventOptions, Logs
from pumacli.log import log
from pumacli.table import Table
from pumacli.windows.recipe_format import recipe_from_json


def read_faults(table: Table, logs: Logs, dayfirst: bool | None) -> EventLog:
    """The true faults on the table's clock, or the flags if there is no log of those."""
    recipe = recipe_from_json(table.recipe, table.name) if table.recipe else None
    entity = (recipe and recipe.reader.entity) or "entity"
    dayfirst = recipe.habits.dayfirst if recipe and dayfirst is None else dayfirst
    machines = tuple(set(table["entity"])) if "entity" in table else ()
    context = Context(table.zone, entity if "entity" in table else None, dayfirst, machines)
    if not len(logs.truth):
        return read_events(logs.events, context, logs.options)
    return read_events(logs.truth, context, EventOptions() if len(logs.events) else replace(logs.options, lead=None))


def with_logs(table: Table, logs: Logs, dayfirst: bool | None) -> tuple[Table, Intervals | None]:
    """The table with its logs laid over it, and the true faults as they were logged."""
    if not len(logs.truth) or "start" not in table:
        return amended(table, logs, dayfirst=dayfirst), None
    faults = read_faults(table, logs, dayfirst)  # once only: it may come from a pipe
    truth = np.zeros(len(table))
    for entity, rows in table.machines():
        truth[rows] = faults.intervals.overlap(entity, table.instants("start")[rows], table.instants("end")[rows])
    if not truth.any():
        log.warning(f"no entry of {faults.name} meets a row of {table.name}. If one should, check its dates and zone.")
    return amended(table.with_columns(truth=truth), replace(logs, truth=()), dayfirst=dayfirst), faults.intervals
