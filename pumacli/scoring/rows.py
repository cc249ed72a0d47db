"""Rows of a bag table to rows of scores."""

from dataclasses import dataclass, replace

import numpy as np

from pumacli.bags import Bags, offsets_of, run_offsets
from pumacli.features.featuriser import FROZEN, MISSING_SENSOR, NO_DATA, OFF, OK, flat_runs
from pumacli.model.model import Model
from pumacli.table import Table, as_times, bag_codes, concat, texts
from pumacli.windows.grid import Grid
from pumacli.windows.recipe import level_columns

PASSED_ON = ("entity", "bag", "start", "end", "label", "truth")
IS_FLAT, IS_MISSING = 1, 2
AILMENTS = {IS_FLAT: FROZEN, IS_MISSING: MISSING_SENSOR}


@dataclass(frozen=True)
class Scored:
    """`x` has the scaled features of each row, and 0 for those that it lacks: what was lent to it is no reason."""

    table: Table
    x: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Scored":
        return Scored(self.table.take(rows), self.x[rows])


@dataclass(frozen=True)
class Excerpt:
    """Whole bags of a table, after `history` rows that are only there to show which sensors had been flat."""

    table: Table
    history: int = 0


@dataclass(frozen=True)
class ScoredExcerpt:
    """`ailments` is (sensors, rows), in the codes of AILMENTS. `means` has the sensors' levels, as read."""

    scored: Scored
    ailments: np.ndarray
    means: Table

    def take(self, rows: np.ndarray | slice) -> "ScoredExcerpt":
        return ScoredExcerpt(self.scored.take(rows), self.ailments[:, rows], self.means.take(rows))


def score_excerpt(model: Model, excerpt: Excerpt) -> ScoredExcerpt:
    table, ailments = _with_frozen_sensors(model, excerpt.table)
    table = table.take(slice(excerpt.history, None))
    means = table.select("entity", "start", "readings", *level_columns(table.features).values())
    return ScoredExcerpt(_score_rows(model, table), ailments[:, excerpt.history :], means)


def _with_frozen_sensors(model: Model, table: Table) -> tuple[Table, np.ndarray]:
    """Adds what only the model knows: how long each sensor may stay flat. Also gives AILMENTS, as (sensors, rows)."""
    sensors = model.recipe.sensors if model.recipe else ()
    ailments = np.zeros((len(sensors), len(table)), dtype=np.int8)
    if "status" not in table:
        missing = np.any([np.isnan(table[name]) for name in model.features], axis=0) & (not sensors)
        table = table.with_columns(status=np.where(missing, MISSING_SENSOR, OK).astype(object))
    machines = [rows for _, rows in table.machines()] if "start" in table else []
    for i, (sensor, limit) in enumerate(zip(sensors, model.flat_limits, strict=True)):
        if f"{sensor}__min" in table and f"{sensor}__max" in table:
            low, high = table[f"{sensor}__min"], table[f"{sensor}__max"]
            for rows in machines if limit else []:
                ailments[i, rows] = IS_FLAT * (flat_runs(low[rows], high[rows]) >= limit)
            ailments[i, np.isnan(low)] = IS_MISSING
    ailments[:, table["status"] == OFF] = 0
    frozen = (ailments == IS_FLAT).any(axis=0) & (table["status"] != MISSING_SENSOR)
    return table.with_columns(status=np.where(frozen, FROZEN, table["status"]).astype(object)), ailments


def _score_rows(model: Model, table: Table) -> Scored:
    """In the table's order. Rows that are off get no probability, and add nothing to their bag's."""
    x = np.empty((len(table), len(model.features)))
    missing = np.empty(x.shape, dtype=bool)
    for machine, rows in table.machines():
        features = table.matrix(model.features, rows)
        x[rows], missing[rows] = model.scaling(features, machine), np.isnan(features)
    codes, running = bag_codes(table), np.flatnonzero(~np.isin(table["status"], [OFF, NO_DATA]))
    instance, of_bags = np.full(len(table), np.nan), np.full(len(table), np.nan)
    if len(running):
        running = running[np.argsort(codes[running], kind="stable")]
        offsets = run_offsets(codes[running])
        probabilities = model.probabilities(Bags(x[running], offsets))
        instance[running], of_bags[running] = probabilities.instance, np.repeat(probabilities.bag, np.diff(offsets))
    scores = table.select(*PASSED_ON).with_columns(
        instance_prob=instance,
        bag_prob=of_bags,
        alert=np.where(np.isnan(instance), np.nan, instance >= model.instance.threshold),
        bag_alert=np.where(np.isnan(of_bags), np.nan, of_bags >= model.bag.threshold),
        status=table["status"],
    )
    x[missing] = 0
    return Scored(scores, x)


def with_gaps(table: Table, previous_end: int | None, bag_grid: Grid) -> Table:
    """One machine's scores in time order, with a `no_data` row for each stretch without readings."""
    start, end = table.instants("start"), table.instants("end")
    before = np.concatenate([start[:1] if previous_end is None else [previous_end], end[:-1]])[: len(start)]
    after = np.flatnonzero(start > before)
    if not len(after):
        return table
    gaps = table.take(after)
    blanks = {name: np.full(len(after), np.nan) for name, column in gaps.columns.items() if column.dtype.kind == "f"}
    if "sensors" in table:
        blanks["sensors"] = texts("", len(after))
    if "bag" in table and table["bag"].dtype.kind == "M":
        blanks["bag"] = as_times(bag_grid.floor(before[after]))
    gaps = gaps.with_columns(
        **blanks, start=as_times(before[after]), end=gaps["start"], status=texts(NO_DATA, len(after))
    )
    joined = concat([table, gaps])
    return joined.take(np.argsort(joined["start"], kind="stable"))


def bag_rows(table: Table) -> Table:
    """One row for each bag. Its status is that of most of its scored windows."""
    codes = bag_codes(table)
    ordered = table.take(np.argsort(codes, kind="stable"))
    firsts = offsets_of(np.bincount(codes))[:-1]
    columns = dict(ordered.select("entity", "bag").take(firsts).columns)
    reducers: dict[str, np.ufunc] = {"start": np.minimum, "end": np.maximum}
    reducers |= dict.fromkeys(("label", "truth", "bag_prob", "bag_alert"), np.fmax)
    for name, reduce in reducers.items():
        if name in table:
            columns[name] = reduce.reduceat(ordered[name], firsts) if len(table) else ordered[name]
    names = [*sorted(set(table["status"]) - {OFF}), OFF]
    votes = [np.bincount(codes, table["status"] == name, len(firsts)) * (1e-9 if name == OFF else 1) for name in names]
    columns["status"] = np.array(names, dtype=object)[np.argmax(votes, axis=0)]
    return replace(table, columns=columns | {"windows": np.bincount(codes).astype(np.float64)})
