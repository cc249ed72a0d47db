from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pumacli
from pumacli.core.errors import PuadError
from pumacli.io.files.sources import open_sources
from pumacli.io.formats.tables import open_table
from pumacli.io.options import ReadOptions

NAMES = ["motor", "motor.current", " padded ", "", "z", "a"]
CELLS = np.arange(50.0 * len(NAMES)).reshape(len(NAMES), -1)


def saved(table, path="t.parquet"):
    Path(path).parent.mkdir(exist_ok=True)
    pq.write_table(table, path, row_group_size=20)
    return path


def columns_read(path, picked=None):
    with open_sources([path]) as (source,):
        raw = open_table(source, ReadOptions())
        blocks = list(raw.blocks(needed=picked or ()))
    assert [block.first_line for block in blocks] == np.cumsum([1] + [block.rows for block in blocks[:-1]]).tolist()
    return {n: [cell for block in blocks for cell in block.columns[n].to_pylist()] for n in blocks[0].columns}


@pytest.mark.parametrize("at_once", [1, 4, 100])
@pytest.mark.parametrize("picked", [None, {0}, {5, 1, 3}, {6}, {6, 2, 4}])
def test_columns_read_apart_keep_their_cells(monkeypatch, at_once, picked):
    monkeypatch.setattr("pumacli.io.formats.parquet.COLUMNS_AT_ONCE", at_once)
    monkeypatch.setattr("pumacli.io.formats.arrow.BLOCK_CELLS", 1)
    monkeypatch.setattr("pumacli.io.formats.arrow.FEWEST_BLOCK_ROWS", 7)
    path = saved(pa.table(list(CELLS), names=NAMES), "pump=P1/t.parquet")
    expected = dict(enumerate([*CELLS.tolist(), ["P1"] * 50]))
    assert columns_read(path, picked) == {number: expected[number] for number in picked or expected}


@pytest.mark.parametrize(
    "table",
    [
        pa.table(list(CELLS[:3]), names=["a", "a", "b"]),
        pa.table({"m": pa.StructArray.from_arrays(list(CELLS[:2]), ["x", "y"]), "m.x": CELLS[2]}),
    ],
)
def test_where_names_are_ambiguous_every_column_is_read(monkeypatch, table):
    monkeypatch.setattr("pumacli.io.formats.parquet.COLUMNS_AT_ONCE", 1)
    assert columns_read(saved(table), {1}) == dict(enumerate(CELLS[:3].tolist()))


def test_a_bad_time_is_quoted_though_the_features_before_it_were_skipped():
    start = pd.date_range("2025-01-01", periods=200, freq="h").astype(str).tolist()
    table = pd.DataFrame({"a": np.sin(np.arange(200)), "b": np.cos(np.arange(200)), "start": start, "label": 0})
    model = pumacli.train(table, "ecod")
    table.loc[150, "start"] = "2025-13-45 00:00:00"
    with pytest.raises(PuadError, match=r"row 151.*2025-13-45"):
        pumacli.score(model, saved(pa.table(table)))
