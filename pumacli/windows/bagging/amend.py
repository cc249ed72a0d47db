"""Flags, truth and time off, applied to a table that is already made."""

from dataclasses import replace

import numpy as np

from pumacli.core.errors import PuadError
from pumacli.core.log import log
from pumacli.core.table import ASKED, Table, concat, texts
from pumacli.io.fault_logs.events import EventLog, LogContext
from pumacli.io.options import Logs, ReadOptions
from pumacli.windows.features.feature import column_name, feature_names
from pumacli.windows.features.featuriser import OFF, OK, Featuriser, is_running
from pumacli.windows.marks import Marks, bags_met, rows_met
from pumacli.windows.off import alternatives, off_rows
from pumacli.windows.recipe import Recipe
from pumacli.windows.recipe_format import recipe_of, recipe_to_json
from pumacli.windows.statistics import STATISTICS
from pumacli.windows.tally import WINDOW_STATISTICS, Windows


def amended(table: Table, logs: Logs, reader: ReadOptions, rule: str | None = None) -> Table:
    """Returns the table with these logs and this off rule laid over it."""
    return marked(table, read_marks(table, logs, reader), rule)


def read_marks(table: Table, logs: Logs, reader: ReadOptions) -> Marks:
    if logs.inputs and "start" not in table:
        raise PuadError(f"{table.name} has no start and end columns, so no log can apply to it. Leave the log out.")
    return Marks.read(logs, table_context(table, reader))


def marked(table: Table, marks: Marks, rule: str | None = None) -> Table:
    if marks.truth:
        table = table.with_columns(truth=_rows_met_or_warn(table, marks.truth).astype(np.float64))
    table = marks.with_asked(table, is_logged=table.marked("label") & ~table.marked(ASKED))
    if marks.events and (len(marks.events.intervals) or not (marks.healthy or len(marks.events.asked))):
        flagged = _warn_if_none(bags_met(table, marks.events.intervals), table, marks.events)
        table = table.with_columns(label=np.fmax(flagged, table.columns.get("label", 0.0)))
    if marks.healthy:
        _rows_met_or_warn(table, marks.healthy)  # for its warning
        table = marks.with_healthy(table)
    return _with_time_off(table, recipe_of(table), rule, marks.exclude) if rule or marks.exclude else table


def table_context(table: Table, reader: ReadOptions) -> LogContext:
    """Returns what is needed to read a log on the table's clock, for its machines."""
    recipe = recipe_of(table)
    entity = recipe.reader.entity if recipe and recipe.reader.entity else "entity"
    dayfirst = recipe.habits.dayfirst if recipe and reader.dayfirst is None else reader.dayfirst
    machines = tuple(set(table["entity"])) if "entity" in table else ()
    return LogContext(
        table.zone,
        entity if "entity" in table else None,
        dayfirst,
        machines,
        sheet=reader.sheet,
        encoding=reader.encoding or (recipe.reader.encoding if recipe else None),
        workbooks=tuple(name for name in table.name.split(", ") if name.lower().endswith(".xlsx")),
    )


def _rows_met_or_warn(table: Table, events: EventLog) -> np.ndarray:
    """Returns a mask of the rows that the log meets, and warns if there is none."""
    return _warn_if_none(rows_met(table, events.intervals), table, events)


def _warn_if_none(met: np.ndarray, table: Table, events: EventLog) -> np.ndarray:
    if not met.any():
        log.warning(f"no entry of {events.name} meets a row of {table.name}. If one should, check its dates and zone.")
    return met


def _with_time_off(table: Table, recipe: Recipe | None, rule: str | None, exclude: EventLog | None) -> Table:
    """Returns the table with the rule's and the log's time off. The rule goes into its recipe."""
    off = _rows_met_or_warn(table, exclude) if exclude else np.zeros(len(table), dtype=bool)
    if rule and not (recipe and recipe.off == rule):
        if recipe is None or not is_complete(table, recipe):
            raise PuadError(f"the off rule needs all the columns that `puad bag` writes, and {table.name} lacks some.")
        clauses = dict.fromkeys(clause for one in filter(None, (recipe.off, rule)) for clause in alternatives(one))
        recipe = replace(recipe, off=" or ".join(clauses))
        windows = windows_of(table, recipe, slice(None))
        off |= off_rows(rule, recipe.sensors, low=windows["min"], high=windows["max"])
        table = replace(table, recipe=recipe_to_json(recipe))
    return with_rows_off(table, off)


def with_rows_off(table: Table, rows: np.ndarray) -> Table:
    """Marks the rows of this mask as off too, and redoes the features without them as history."""
    status = table.columns.get("status", texts(OK, len(table)))
    if (status[rows] == OFF).all():
        return table
    table = table.with_columns(status=np.where(rows, OFF, status).astype(object))
    recipe = recipe_of(table)
    if recipe is None or not is_complete(table, recipe):
        return table
    featuriser = Featuriser(recipe, table.zone, fleet=False, marks=())
    machines = [own for _, own in table.machines()]
    redone = concat([featuriser.table("", windows_of(table, recipe, own)) for own in machines])
    redone = redone.take(np.argsort(np.concatenate(machines)))
    return table.with_columns(**redone.select("status", *feature_names(recipe)).columns)


def completed(table: Table) -> Table:
    """Returns the table with the status and the relative features, if its recipe lacks those."""
    recipe = recipe_of(table)
    if recipe is None or not recipe.lacks_relative_features or not is_complete(table, recipe):
        return table
    whole = replace(recipe, statistics=tuple(STATISTICS))
    featuriser = Featuriser(whole, table.zone, fleet="entity" in table)
    pieces = [featuriser.table(machine, windows_of(table, recipe, rows)) for machine, rows in table.machines()]
    return replace(concat(pieces), name=table.name)


def is_complete(table: Table, recipe: Recipe) -> bool:
    """Returns whether the table has all the columns that `bag` wrote."""
    return all(name in table for name in ("start", "readings", *feature_names(recipe)))


def windows_of(table: Table, recipe: Recipe, rows: np.ndarray | slice) -> Windows:
    """Returns the windows from which these rows were made."""
    columns = ([column_name(sensor, statistic) for sensor in recipe.sensors] for statistic in WINDOW_STATISTICS)
    return Windows(
        start=table.instants("start")[rows],
        readings=table["readings"][rows].astype(np.int64),
        stats=np.array([table.matrix(names, rows).T for names in columns]),
        excluded=~is_running(table)[rows],
        label=table.marked("label")[rows],
        truth=table.marked("truth")[rows],
    )
