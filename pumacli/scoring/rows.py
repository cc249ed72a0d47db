"""How long a batch may be, and scored windows as the rows of each level."""

from dataclasses import replace

import numpy as np

from pumacli.alerts.reasons import Reason
from pumacli.core.bags import offsets_of
from pumacli.core.table import Table, as_times, bag_codes, concat, texts
from pumacli.expected.views.expected import BAND_DEVIATIONS
from pumacli.model.model import Model
from pumacli.model.scored import Scored
from pumacli.windows.features.feature import level_columns
from pumacli.windows.features.featuriser import NO_DATA, OFF
from pumacli.windows.grid import Grid

HISTORIES_A_BATCH, MOST_BATCH_CELLS = 3, 2**23
BATCHES_AT_ONCE, MOST_CELLS_ON_THREADS = 4, 2**24


def is_wide(model: Model) -> bool:
    """Returns whether a batch with its history is too large to hold one for each thread."""
    return model.history * len(model.inputs) > MOST_CELLS_ON_THREADS


def batch_length(model: Model, history: int) -> int:
    """Returns the number of windows in a batch."""
    # Each batch works through its history again, so it should be longer than that, as far as memory allows.
    most = MOST_BATCH_CELLS * (BATCHES_AT_ONCE if is_wide(model) else 1)
    return min(HISTORIES_A_BATCH * history, most // len(model.inputs) + 1)


def with_gaps(table: Table, previous_end: int | None, bag_grid: Grid) -> Table:
    """Returns one machine's scores in time order, with a `no_data` row for each stretch without readings."""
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
    """Returns a row for each bag. Its status is that of most of its scored windows."""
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
    """Returns a row for each window and judged sensor. Where nothing is expected, it has only a reading."""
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
