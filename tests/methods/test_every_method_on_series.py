"""A series with subtle faults, and one of a kind that was never flagged."""

from functools import cache

import pandas as pd
import pytest
from plants import GRID, TRAINING_DAYS, during, log_of, plant, with_fault
from sklearn.metrics import roc_auc_score
from support import QUICK, puad, write

import pumacli
from pumacli.methods.registry import METHODS
from pumacli.model.file import from_bytes, to_bytes

FLAGGED_DAYS = (2.5, 6, 9.25, 12)
WARM = 4  # kelvin, where the load moves the bearing by 35
LATER_FAULTS = {"like the flagged": ("bearing", 16, 8, WARM), "never flagged": ("power", 19, 8, -20)}


@cache
def history():
    frame = plant(TRAINING_DAYS, first=0, seed=0)
    for day in FLAGGED_DAYS:
        frame = with_fault(frame, "bearing", day, 6, WARM)
    return pumacli.bag(frame, *GRID, events=log_of(FLAGGED_DAYS, 6))


def later():
    frame = plant(7)
    for fault in LATER_FAULTS.values():
        frame = with_fault(frame, *fault)
    return frame


def areas(scores):
    """For each later fault, how well its windows are told from the healthy ones."""
    faulty = {kind: during(scores, day, hours, "start") for kind, (_, day, hours, _) in LATER_FAULTS.items()}
    healthy = ~pd.DataFrame(faulty).any(axis=1)
    probability = scores["instance_prob"].fillna(scores["bag_prob"])
    return {kind: roc_auc_score(rows[rows | healthy], probability[rows | healthy]) for kind, rows in faulty.items()}


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if method.has_views])
def test_a_method_with_views_finds_a_subtle_fault_and_a_new_one(method):
    model = pumacli.train(history(), method, device="cpu", **QUICK.get(method, {}))
    found = areas(pumacli.score(from_bytes(to_bytes(model), "model"), later()))
    assert min(found.values()) > 0.9, found


@pytest.mark.parametrize("method", ["rf", "lsdd"], ids=["of rows", "of bags"])
def test_a_baseline_scores_a_series_too(method):
    model = pumacli.train(history(), method, device="cpu", **QUICK.get(method, {}))
    scores = pumacli.score(from_bytes(to_bytes(model), "model"), later())
    assert scores["bag_prob"].between(0, 1).all() and scores["bag_prob"].nunique() > 10


@pytest.mark.parametrize(
    ("options", "warns"),
    [(["iforest"], True), (["novelty"], False), (["puma", "--set", "views=no", "--set", "steps=5"], True)],
)
def test_train_warns_of_a_method_that_is_weak_on_series(options, warns):
    history().to_parquet("bags.parquet")
    said = puad("train", "bags.parquet", "-o", "m.puad", "--method", *options).err
    assert ("misses subtle faults" in said) == warns


def test_a_table_gets_no_such_warning():
    table = history().drop(columns=["start", "end"])
    table.attrs = {}
    assert "subtle" not in puad("train", write("t.csv", table), "-o", "m.puad", "--method", "iforest").err
