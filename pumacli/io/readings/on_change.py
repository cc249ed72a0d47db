"""Recognises tags that are logged only when they change, and refuses them until `--hold` says how to read them."""

import numpy as np

from pumacli.core.errors import PuadError
from pumacli.io.formats.raw_table import RawTable
from pumacli.io.readings.chunks import MARK, Chunk, join
from pumacli.io.readings.layout import Layout
from pumacli.io.readings.rows import RowReader

# What marks a sensor as logged only when it changes.
FEWEST_SPARSE_ROWS = 8
SPARSE_SHARE = 0.7  # of the rows of the densest series
FEWEST_TAG_ROWS = 30  # in a long table every tag may be sparse, so there is nothing to compare with


def _sampled_series(table: RawTable, reader: RowReader) -> list[Chunk]:
    """The sample's readings, on the clock as written, with one chunk for each machine and set of sensors."""
    reader.localiser = None
    by_series: dict[tuple[str, tuple[str, ...]], list[Chunk]] = {}
    try:
        for chunk in reader.feed([table.sample]):
            by_series.setdefault((chunk.entity, chunk.sensors), []).append(chunk)
    except PuadError:
        return []  # the real pass will say what is wrong
    return [join(parts) for parts in by_series.values() if not parts[0].sensors[0].startswith(MARK)]


def refuse_logging_on_change(table: RawTable, layout: Layout, reader: RowReader) -> None:
    """Raises if the table's sample shows such a tag, whose mean over rows would miss the time that it stood still.

    `reader` is used up.
    """
    time_says_so = "changed" in layout.time.name(table)
    is_long = layout.tag is not None
    chunks = _sampled_series(table, reader)
    densest = max(map(len, chunks), default=0)
    for chunk in chunks:
        for sensor, values in zip(chunk.sensors, chunk.values, strict=True):
            filled = np.isfinite(values)
            rows = filled.sum()
            is_suspect = FEWEST_SPARSE_ROWS <= rows < SPARSE_SHARE * densest or (is_long and rows >= FEWEST_TAG_ROWS)
            if time_says_so or (is_suspect and _changes_only(chunk.times[filled], values[filled])):
                raise PuadError(
                    f'{table.name}: "{sensor}" seems to be logged only when it changes. Say how long a value stands, '
                    "as in --hold 1h, or use the rows as they are with --hold 0."
                )


def _changes_only(times: np.ndarray, values: np.ndarray) -> bool:
    """Irregular rows that never repeat a value, although its steps are so coarse that a sampled tag often would."""
    order = np.argsort(times, kind="stable")
    gaps = np.diff(times[order])
    steps = np.abs(np.diff(values[order]))
    usual_gap, least_step = np.median(gaps), steps.min()
    off_beat = np.abs(gaps - usual_gap) > 0.2 * usual_gap
    single_steps = steps < 1.5 * least_step
    return bool(off_beat.mean() > 0.3 and least_step > 0 and single_steps.mean() > 0.4)
