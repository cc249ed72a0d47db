"""Rows of a bag table to their probabilities and status, with what lies behind them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pumacli.core.bags import Bags, run_offsets
from pumacli.core.table import Table, as_slice, bag_codes
from pumacli.expected.sensors.frozen import is_frozen
from pumacli.expected.views.basis import Observed
from pumacli.expected.views.expected import Expected, band_columns
from pumacli.model.model import Model
from pumacli.model.scorers.dismissing import Dismissing
from pumacli.windows.features.feature import Feature, column_name, level_columns
from pumacli.windows.features.featuriser import FROZEN, MISSING_SENSOR, OK, WARMUP, is_running, running_rows

PASSED_ON = ("entity", "bag", "start", "end", "label", "truth")


@dataclass(frozen=True)
class Scored:
    """Rows of scores, with what lies behind them.

    `x` is the scorer's input, with 0 for what was imputed, since that is no reason. `levels` are as read.
    `frozen` and `missing` are masks, (rows, the recipe's sensors), and `alone` one of the rows that lack their peers.
    The others are as in `Inputs`.
    """

    table: Table
    x: np.ndarray
    levels: Table
    frozen: np.ndarray
    missing: np.ndarray
    alone: np.ndarray
    expected: Expected
    place: np.ndarray
    observed: dict[str, Observed]

    def take(self, rows: np.ndarray | slice) -> "Scored":
        arrays: dict[str, Any] = {name: own[rows] for name, own in vars(self).items() if isinstance(own, np.ndarray)}
        table, levels = self.table.take(rows), self.levels.take(rows)
        return replace(self, table=table, levels=levels, expected=self.expected[rows], **arrays)

    def readings(self, judged: list[str]) -> Table:
        """Returns the levels, with the bands of the model's `judged` sensors."""
        times = self.table.select("end").columns
        return self.levels.with_columns(**times, **band_columns(self.expected, judged))


def score_batch(model: Model, table: Table, history: int = 0) -> Scored:
    """Scores whole bags of a bag table, in its order. The first `history` rows are only their past."""
    x, imputed, expected, observed, place = model.scorer_inputs(table, history)
    frozen, missing = sensor_faults(model, table)
    status = _status(model, table, frozen, missing)[history:]
    table, frozen, missing = table.take(slice(history, None)), frozen[history:], missing[history:]
    scores = _probabilities(model, table, x).with_columns(status=status)
    x[:, : imputed.shape[1]][imputed] = 0
    levels = table.select("entity", "start", "readings", *level_columns(table.features).values())
    lacks_peers = is_running(table) & bool(model.peers)
    for name in table.peers:
        lacks_peers &= np.isnan(table[name])
    return Scored(scores, x, levels, frozen, missing, lacks_peers, expected, place, observed)


def _status(model: Model, table: Table, frozen: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Returns the table's status, amended by which sensors the model knows as slow, and how long each may stay flat."""
    if "status" in table:
        status = table["status"].copy()
    else:
        expected = (name for name in model.features if Feature.named(name).sensor not in model.retired)
        lacking = np.any([np.isnan(table[name]) for name in expected], axis=0) & (not model.recipe)
        status = np.where(lacking, MISSING_SENSOR, OK).astype(object)
    if model.recipe and model.preprocessor and model.preprocessor.max_silence.any():
        for _, rows in running_rows(table):
            usual = np.where(model.preprocessor.is_warming_up(table.select("start").take(rows)), WARMUP, OK)
            status[rows] = np.where((status[rows] == MISSING_SENSOR) & ~missing[rows].any(axis=1), usual, status[rows])
    status[frozen.any(axis=1) & (status != MISSING_SENSOR)] = FROZEN
    return status


def sensor_faults(model: Model, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Returns two masks, (rows, sensors): of those that are flat for longer than allowed, and of those not read."""
    sensors = model.recipe.sensors if model.recipe else ()
    frozen, missing = np.zeros((2, len(table), len(sensors)), dtype=bool)
    machines = [rows for _, rows in table.machines()] if "start" in table else []
    for i, (sensor, limit) in enumerate(zip(sensors, model.flat_limits, strict=True)):
        extremes = table.select(column_name(sensor, "min"), column_name(sensor, "max"))
        if len(extremes.columns) == 2:
            for rows in machines:
                frozen[rows, i] = is_frozen(extremes.take(rows), sensor, limit)
            missing[:, i] = np.isnan(table[column_name(sensor, "min")])
    if sensors and model.preprocessor and model.preprocessor.max_silence.any():
        numbers = [sensors.index(sensor) for sensor in model.preprocessor.sensors]
        for _, rows in running_rows(table):
            missing[rows[:, None], numbers] = model.preprocessor.overdue(table.take(rows))
    is_expected = is_running(table)[:, None] & ~np.isin(sensors, model.retired)
    return frozen & is_expected, missing & is_expected


def _probabilities(model: Model, table: Table, x: np.ndarray) -> Table:
    """Returns the table of scores. Rows that are off get no probability, and add nothing to their bag's."""
    codes, runs = bag_codes(table), is_running(table)
    instance, of_bags = np.full((2, len(table)), np.nan)
    is_by_machine = isinstance(model.detector.scorer, Dismissing)
    groups = table.machines() if is_by_machine else [("", np.arange(len(table)))]
    for machine, rows in groups:
        running = rows[runs[rows]]
        if not len(running):
            continue
        running = running[np.argsort(codes[running], kind="stable")]
        offsets = run_offsets(codes[running])
        probabilities = model.probabilities(Bags(x[as_slice(running)], offsets), machine)
        instance[running] = probabilities.instance
        of_bags[running] = np.repeat(probabilities.bag, np.diff(offsets))
    return table.select(*PASSED_ON).with_columns(
        instance_prob=instance,
        bag_prob=of_bags,
        alert=np.where(np.isnan(instance), np.nan, instance >= model.instance.threshold),
        bag_alert=np.where(np.isnan(of_bags), np.nan, of_bags >= model.bag.threshold),
    )
