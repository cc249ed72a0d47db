"""Rows of a bag table to rows of scores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pumacli.alerts.reasons import Reason
from pumacli.bags import Bags, offsets_of, run_offsets
from pumacli.features.feature import Feature, column_name, level_columns
from pumacli.features.featuriser import FROZEN, MISSING_SENSOR, NO_DATA, OFF, OK, WARMUP, is_running
from pumacli.model.model import Model
from pumacli.sensors.frozen import is_frozen
from pumacli.table import Table, as_slice, as_times, bag_codes, concat, texts
from pumacli.views.basis import Observed
from pumacli.views.expected import BAND_DEVIATIONS, Expected, band_columns
from pumacli.windows.grid import Grid

PASSED_ON = ("entity", "bag", "start", "end", "label", "truth")
HISTORIES_A_BATCH, MOST_BATCH_CELLS = 3, 2**23
BATCHES_AT_ONCE, MOST_CELLS_ON_THREADS = 4, 2**24


@dataclass(frozen=True)
class Scored:
    """Rows of scores, with what lies behind them.

    `x` is the scorer's input, with 0 for what was `imputed`, since that is no reason. `levels` are as read.
    `frozen` and `missing` are masks, (rows, the recipe's sensors), and `alone` one of the rows that lack their peers.
    The others are as in `Inputs`.
    """

    table: Table
    x: np.ndarray
    imputed: np.ndarray
    levels: Table
    frozen: np.ndarray
    missing: np.ndarray
    alone: np.ndarray
    expected: Expected
    place: np.ndarray
    observed: dict[str, Observed]

    def take(self, rows: np.ndarray | slice) -> "Scored":
        names = "x", "imputed", "frozen", "missing", "alone", "expected", "place"
        arrays = {name: getattr(self, name)[rows] for name in names}
        return replace(self, table=self.table.take(rows), levels=self.levels.take(rows), **arrays)

    def readings(self, judged: list[str]) -> Table:
        """The levels, with the bands of the model's `judged` sensors."""
        times = self.table.select("end").columns
        return self.levels.with_columns(**times, **band_columns(self.expected, judged))


def is_wide(model: Model) -> bool:
    """Whether a batch with its history is too large to hold one for each thread."""
    return model.history * len(model.inputs) > MOST_CELLS_ON_THREADS


def batch_length(model: Model, history: int) -> int:
    """In windows. Each batch works through its history again, so it should be longer, as far as memory allows."""
    most = MOST_BATCH_CELLS * (BATCHES_AT_ONCE if is_wide(model) else 1)
    return min(HISTORIES_A_BATCH * history, most // len(model.inputs) + 1)


def score_batch(model: Model, table: Table, history: int = 0) -> Scored:
    """Scores whole bags of a bag table, in its order. The first `history` rows are only their past."""
    x, imputed, expected, observed, place = model.scorer_inputs(table, history)
    frozen, missing = _sensor_faults(model, table)
    status = _status(model, table, frozen, missing)[history:]
    table, frozen, missing = table.take(slice(history, None)), frozen[history:], missing[history:]
    scores = _probabilities(model, table, x).with_columns(status=status)
    x[:, : imputed.shape[1]][imputed] = 0
    limited = (name for limit in model.limits for name in limit.columns)
    levels = table.select("entity", "start", "readings", *level_columns(table.features).values(), *limited)
    alone = is_running(table) & bool(model.peers)
    for name in table.peers:
        alone &= np.isnan(table[name])
    return Scored(scores, x, imputed, levels, frozen, missing, alone, expected, place, observed)


def _running_rows(table: Table) -> Iterator[np.ndarray]:
    """Those of each machine that has any, in time order."""
    running = is_running(table)
    return (rows[running[rows]] for _, rows in table.machines() if running[rows].any())


def _status(model: Model, table: Table, frozen: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """The table's own, with what only the model knows: which sensors are slow, and how long each may stay flat."""
    if "status" in table:
        status = table["status"].copy()
    else:
        expected = (name for name in model.features if Feature.named(name).sensor not in model.retired)
        lacking = np.any([np.isnan(table[name]) for name in expected], axis=0) & (not model.recipe)
        status = np.where(lacking, MISSING_SENSOR, OK).astype(object)
    if model.recipe and model.routines and model.routines.max_silence.any():
        for rows in _running_rows(table):
            usual = np.where(model.routines.is_warming_up(table.select("start").take(rows)), WARMUP, OK)
            status[rows] = np.where((status[rows] == MISSING_SENSOR) & ~missing[rows].any(axis=1), usual, status[rows])
    status[frozen.any(axis=1) & (status != MISSING_SENSOR)] = FROZEN
    return status


def _sensor_faults(model: Model, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Where each sensor has been flat for longer than the model allows, and where it has no reading."""
    sensors = model.recipe.sensors if model.recipe else ()
    frozen, missing = np.zeros((2, len(table), len(sensors)), dtype=bool)
    machines = [rows for _, rows in table.machines()] if "start" in table else []
    for i, (sensor, limit) in enumerate(zip(sensors, model.flat_limits, strict=True)):
        extremes = table.select(column_name(sensor, "min"), column_name(sensor, "max"))
        if len(extremes.columns) == 2:
            for rows in machines:
                frozen[rows, i] = is_frozen(extremes.take(rows), sensor, limit)
            missing[:, i] = np.isnan(table[column_name(sensor, "min")])
    if sensors and model.routines and model.routines.max_silence.any():
        numbers = [sensors.index(sensor) for sensor in model.routines.sensors]
        for rows in _running_rows(table):
            missing[rows[:, None], numbers] = model.routines.overdue(table.take(rows))
    is_expected = is_running(table)[:, None] & ~np.isin(sensors, model.retired)
    return frozen & is_expected, missing & is_expected


def _probabilities(model: Model, table: Table, x: np.ndarray) -> Table:
    """Rows that are off get no probability, and add nothing to their bag's."""
    codes, running = bag_codes(table), np.flatnonzero(is_running(table))
    instance, of_bags = np.full((2, len(table)), np.nan)
    if len(running):
        running = running[np.argsort(codes[running], kind="stable")]
        offsets = run_offsets(codes[running])
        probabilities = model.probabilities(Bags(x[as_slice(running)], offsets))
        instance[running] = probabilities.instance
        of_bags[running] = np.repeat(probabilities.bag, np.diff(offsets))
    return table.select(*PASSED_ON).with_columns(
        instance_prob=instance,
        bag_prob=of_bags,
        alert=np.where(np.isnan(instance), np.nan, instance >= model.instance.threshold),
        bag_alert=np.where(np.isnan(of_bags), np.nan, of_bags >= model.bag.threshold),
    )


def with_gaps(table: Table, previous_end: int | None, bag_grid: Grid) -> Table:
    """One machine's scores in time order, with a `no_data` row for each stretch without readings."""
    start, end = table.instants("start"), table.instants("end")
    before = np.concatenate([start[:1] if previous_end is None else [previous_end], end[:-1]])[: len(start)]
    after = np.flatnonzero(start > before)
    if not len(after):
        return table
    gaps = table.take(after)
    blanks = {name: np.full(len(after), np.nan) for name, column in gaps.columns.items() if column.dtype.kind == "f"}
    blanks |= {name: texts("", len(after)) for name in (*Reason._fields, "alert_id") if name in table}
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


def sensor_rows(model: Model, scored: Scored) -> Table:
    """One row for each window and judged sensor. Where nothing is expected, as in time off, it has only a reading."""
    level, sensors, windows = scored.expected.level, model.judged, len(scored.table)
    columns, counters = level_columns(scored.levels.features), model.counters
    reading = scored.levels.matrix([columns[sensor] for sensor in sensors]).reshape(windows, len(sensors))
    is_known = ~np.isnan(level.expected)
    is_rate = np.isin(sensors, counters if model.views else ())
    reading = np.where(is_known | is_rate, level.reading, reading)
    reach = BAND_DEVIATIONS * level.spread
    values = {
        "sensor": np.tile(np.array(sensors, dtype=object), windows),
        "reading": reading,
        "expected": level.expected,
        "low": level.expected - reach,
        "high": level.expected + reach,
        "deviation": level.deviation,
        "view": np.where(is_known, scored.expected.view, ""),
    }
    rows = scored.table.select("entity", "start", "end").take(np.repeat(np.arange(windows), len(sensors)))
    return rows.with_columns(**{name: column.ravel() for name, column in values.items()})
