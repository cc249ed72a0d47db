"""Flags, truth and time off, applied to a table that is already made."""

from dataclasses import replace

import numpy as np

from pumacli.errors import PuadError
from pumacli.features.feature import column_name, feature_names
from pumacli.features.featuriser import OFF, Featuriser
from pumacli.io.fault_logs.events import Context, EventLog
from pumacli.io.options import Logs, ReadOptions
from pumacli.log import log
from pumacli.table import Table, bag_codes, concat
from pumacli.windows.marks import Marks
from pumacli.windows.off import off_rows
from pumacli.windows.recipe import Recipe
from pumacli.windows.recipe_format import recipe_from_json, recipe_to_json
from pumacli.windows.tally import WINDOW_STATISTICS, Windows


def amended(table: Table, logs: Logs, reader: ReadOptions, rule: str | None = None) -> Table:
    """The table with these logs and this off rule laid over it."""
    if logs.inputs and "start" not in table:
        raise PuadError(f"{table.name} has no start and end columns, so no log can apply to it. Leave the log out.")
    recipe = recipe_from_json(table.recipe, table.name) if table.recipe else None
    marks = Marks.read(logs, table_context(table, reader))
    if marks.truth:
        table = table.with_columns(truth=rows_in(table, marks.truth).astype(np.float64))
    if marks.events:
        codes = bag_codes(table)
        flagged = np.isin(codes, codes[rows_in(table, marks.events)])
        table = table.with_columns(label=np.fmax(flagged, table.columns.get("label", 0.0)))
    return _with_time_off(table, recipe, rule, marks.exclude) if rule or marks.exclude else table


def table_context(table: Table, reader: ReadOptions) -> Context:
    """What is needed to read a log on the table's clock, for its machines."""
    recipe = recipe_from_json(table.recipe, table.name) if table.recipe else None
    entity = (recipe and recipe.reader.entity) or "entity"
    dayfirst = recipe.habits.dayfirst if recipe and reader.dayfirst is None else reader.dayfirst
    machines = tuple(set(table["entity"])) if "entity" in table else ()
    return Context(
        table.zone,
        entity if "entity" in table else None,
        dayfirst,
        machines,
        sheet=reader.sheet,
        encoding=reader.encoding or (recipe.reader.encoding if recipe else None),
        workbooks=tuple(name for name in table.name.split(", ") if name.lower().endswith(".xlsx")),
    )


def rows_in(table: Table, events: EventLog) -> np.ndarray:
    """A mask of those that the log meets."""
    met = np.zeros(len(table), dtype=bool)
    for entity, rows in table.machines():
        met[rows] = events.intervals.overlap(entity, table.instants("start")[rows], table.instants("end")[rows])
    if not met.any():
        log.warning(f"no entry of {events.name} meets a row of {table.name}. If one should, check its dates and zone.")
    return met


def _with_time_off(table: Table, recipe: Recipe | None, rule: str | None, exclude: EventLog | None) -> Table:
    """Marks more rows as off, and redoes the features without them as history. The rule goes into the recipe."""
    before = table["status"] == OFF if "status" in table else np.zeros(len(table), dtype=bool)
    off = before | (exclude is not None and rows_in(table, exclude))
    complete = recipe and all(name in table for name in ("start", "readings", *feature_names(recipe)))
    if rule and not (recipe and recipe.off == rule):
        if recipe is None or not complete:
            raise PuadError(f"the off rule needs all the columns that `puad bag` writes, and {table.name} lacks some.")
        recipe = replace(recipe, off=f"{recipe.off} or {rule}" if recipe.off else rule)
        off |= off_rows(rule, recipe.sensors, *_stats(table, recipe, slice(None))[2:])
        table = replace(table, recipe=recipe_to_json(recipe))
    if (off == before).all():
        return table
    if recipe is None or not complete:
        return table.with_columns(status=np.where(off, OFF, table.columns.get("status", "ok")).astype(object))
    machines = [rows for _, rows in table.machines()]
    redone = concat([_redone(table, recipe, rows, off) for rows in machines]).take(np.argsort(np.concatenate(machines)))
    return table.with_columns(**redone.select("status", *feature_names(recipe)).columns)


def _stats(table: Table, recipe: Recipe, rows: np.ndarray | slice) -> np.ndarray:
    columns = ([column_name(sensor, statistic) for sensor in recipe.sensors] for statistic in WINDOW_STATISTICS)
    return np.array([table.matrix(names, rows).T for names in columns])


def _redone(table: Table, recipe: Recipe, rows: np.ndarray, off: np.ndarray) -> Table:
    windows = Windows.unmarked(table.instants("start")[rows], table["readings"][rows], _stats(table, recipe, rows))
    windows = replace(windows, excluded=off[rows])
    return Featuriser(recipe, table.zone, fleet=False, marks=()).table("", windows)
