"""What is too large to hold lies in scratch files, or comes in batches. Neither changes a result."""

import numpy as np
import pandas as pd
from plants import GRID, TRAINING_DAYS, log_of, plant, with_fault

import pumacli
from pumacli.core import scratch
from pumacli.evaluation.crossval import outputs_of
from pumacli.model.file import to_bytes
from pumacli.scoring.feeds.tables import pieces_of
from pumacli.training.dataset import read_tables

DAYS = (2, 6, 10)


def fleet_bags():
    frames = [plant(TRAINING_DAYS, first=0, seed=seed).assign(machine=f"M{seed}") for seed in range(2)]
    for day in DAYS:
        frames[0] = with_fault(frames[0], "flow", day, 6, 30)
    log = log_of(DAYS, 6).assign(machine="M0")
    return pumacli.bag(pd.concat(frames), *GRID, entity="machine", events=log)


def test_columns_in_a_file_keep_their_cells_when_let_go(monkeypatch):
    monkeypatch.setattr(scratch, "IN_MEMORY_BYTES", 100)
    columns = {"a": np.arange(9.0), "text": np.array([*"abcdefghi"], dtype=object), "b": np.arange(18)[::2]}
    columns["time"] = np.arange(9).astype("datetime64[us]")
    kept, written = scratch.kept(columns.items()), scratch.empty((9, 2), np.float64)
    written[:] = 7
    scratch.release_pages()
    assert list(kept) == list(columns) and not kept["a"].flags.owndata and not written.flags.owndata
    assert all(np.array_equal(kept[name], columns[name]) for name in columns) and (written == 7).all()


def test_a_model_trained_through_scratch_files_is_the_same(monkeypatch):
    bags = fleet_bags().sample(frac=1, random_state=0)
    in_memory = to_bytes(pumacli.train(bags))
    monkeypatch.setattr(scratch, "IN_MEMORY_BYTES", 50_000)
    assert to_bytes(pumacli.train(bags)) == in_memory


def test_cross_validation_scores_the_same_in_batches(monkeypatch):
    model, table = pumacli.train(bags := fleet_bags(), method="novelty"), read_tables([bags])
    [whole] = outputs_of(model, table, keeps_readings=False)["instance"]
    monkeypatch.setattr("pumacli.scoring.rows.MOST_BATCH_CELLS", 20_000)
    monkeypatch.setattr("pumacli.scoring.feeds.tables.BATCH_CELLS", 1)
    assert len(list(pieces_of(model, table))) > 4
    [batches] = outputs_of(model, table, keeps_readings=False)["instance"]
    assert any(whole["alert_id"])
    pd.testing.assert_frame_equal(pd.DataFrame(batches.columns), pd.DataFrame(whole.columns), atol=1e-9)
