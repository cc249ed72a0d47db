"""Flags, truth and time off, applied to a table that is already made."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pumacli.errors import PuadError
from pumacli.io.events import Context, read_events
from pumacli.io.sources import Input
from pumacli.io.table import Table, bag_codes, concat
from pumacli.log import log
from pumacli.windows.features import OFF, Featuriser
from pumacli.windows.off import off_rows
from pumacli.windows.recipe import BASE, Recipe
from pumacli.windows.tally import Windows


def table_context(table: Table) -> Context:
    recipe = Recipe.from_json(table.recipe, table.name) if table.recipe else None
    entity = (recipe.reader.entity if recipe else None) or "entity"
    return Context(table.zone, entity if "entity" in table else None, recipe.habits.dayfirst if recipe else None)


def rows_in(table: Table, logs: Sequence[Input], flag: str) -> np.ndarray:
    """Which rows meet an interval of these logs."""
    if "start" not in table:
        raise PuadError(f"{table.name} has no start and end columns, so {flag} cannot apply to it. Leave {flag} out.")
    intervals, met = read_events(logs, table_context(table)).intervals, np.zeros(len(table), dtype=bool)
    for entity, rows in table.machines():
        met[rows] = intervals.overlap(entity, table.instants("start")[rows], table.instants("end")[rows])
    if not met.any():
        log.warning(f"no entry of the {flag} log meets a row of {table.name}. If one should, check its dates and zone.")
    return met


def with_truth(table: Table, truth: Sequence[Input]) -> Table:
    return table.with_columns(truth=rows_in(table, truth, "--truth").astype(np.float64)) if len(truth) else table


def with_flags(table: Table, events: Sequence[Input]) -> Table:
    if not len(events):
        return table
    codes = bag_codes(table, len(table))
    flagged = np.isin(codes, codes[rows_in(table, events, "--events")])
    return table.with_columns(label=np.fmax(flagged, table.columns.get("label", 0.0)))


def with_time_off(table: Table, rule: str | None, exclude: Sequence[Input]) -> Table:
    """Marks more rows as off, and redoes the features without them as history. The rule goes into the recipe."""
    recipe = Recipe.from_json(table.recipe, table.name) if table.recipe else None
    before = table["status"] == OFF if "status" in table else np.zeros(len(table), dtype=bool)
    off = before | (len(exclude) > 0 and rows_in(table, exclude, "--exclude"))
    complete = recipe and all(name in table for name in ("start", "readings", *recipe.features))
    if rule and not (recipe and recipe.off == rule):
        if recipe is None or not complete:
            raise PuadError(f"the off rule needs all the columns that `puad bag` writes, and {table.name} lacks some.")
        recipe = replace(recipe, off=f"{recipe.off} or {rule}" if recipe.off else rule)
        off |= off_rows(rule, recipe.sensors, *_stats(table, recipe, slice(None))[2:])
        table = replace(table, recipe=recipe.to_json())
    if (off == before).all():
        return table
    if recipe is None or not complete:
        return table.with_columns(status=np.where(off, OFF, table.columns.get("status", "ok")).astype(object))
    machines = [rows for _, rows in table.machines()]
    redone = concat([_redone(table, recipe, rows, off) for rows in machines]).take(np.argsort(np.concatenate(machines)))
    return table.with_columns(**redone.select("status", *recipe.features).columns)


def _stats(table: Table, recipe: Recipe, rows: np.ndarray | slice) -> np.ndarray:
    return np.array([table.matrix([f"{sensor}__{name}" for sensor in recipe.sensors], rows).T for name in BASE])


def _redone(table: Table, recipe: Recipe, rows: np.ndarray, off: np.ndarray) -> Table:
    windows = Windows(
        table.instants("start")[rows], table["readings"][rows], _stats(table, recipe, rows), *[off[rows]] * 3
    )
    return Featuriser(recipe, table.zone, fleet=False, marks=()).table("", windows)
