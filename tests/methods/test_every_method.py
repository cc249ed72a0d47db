"""Checks that every registered method must pass."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support import QUICK, planted_bags

import pumacli
from pumacli.methods.registry import METHODS
from pumacli.model.file import from_bytes, to_bytes

every_method = pytest.mark.parametrize("method", METHODS)
TEST = planted_bags(60, seed=1).drop(columns="label")


def fit(method, table, **options):
    return pumacli.train(table, method, device="cpu", **QUICK.get(method, {}) | options)


def assert_finds_the_faults(model, test):
    scores = pumacli.score(model, test)
    bags = scores.groupby("bag")[["truth", "bag_prob"]].max() if "bag" in test else scores
    assert scores["bag_prob"].between(0, 1).all() and roc_auc_score(bags["truth"], bags["bag_prob"]) > 0.8
    if model.detector.bags_only:
        assert scores["instance_prob"].isna().all()
    else:
        assert roc_auc_score(scores["truth"], scores["instance_prob"]) > 0.8


def awkward_bags(count=160, seed=0):
    """Ragged and shuffled, with a constant feature, an empty one, and one with gaps."""
    table = planted_bags(count, sizes=(1, 7), seed=seed)
    table = table.assign(constant=5.0, absent=np.nan, c=table["c"].where(table.index % 7 > 0))
    return table.sample(frac=1, random_state=0, ignore_index=True)


@every_method
def test_the_shared_contract(method):
    table, test = awkward_bags(), awkward_bags(60, seed=1).drop(columns="label")
    model = fit(method, table.drop(columns="truth"))
    assert_finds_the_faults(model, test)

    # Same seed, same bytes: whatever the truth says, and in whatever order the columns stand.
    changed = table.assign(truth=1 - table["truth"]).iloc[:, ::-1]
    before = changed.copy()
    assert to_bytes(fit(method, changed)) == to_bytes(model)
    pd.testing.assert_frame_equal(changed, before)

    together = pumacli.score(model, test)
    reopened = pumacli.score(from_bytes(to_bytes(model), "model"), test.iloc[:, ::-1].assign(extra=1))
    pd.testing.assert_frame_equal(reopened, together, check_like=True)
    is_own = test["bag"] == 7
    alone = pumacli.score(model, test[is_own])
    pd.testing.assert_frame_equal(alone, together[is_own], rtol=1e-6, check_dtype=False)


@every_method
def test_a_plain_table(method):
    rng = np.random.default_rng(0)
    table = planted_bags(150).drop(columns="bag")
    table["label"] = table["truth"] * (rng.random(len(table)) < 0.6)
    assert_finds_the_faults(fit(method, table, prior=0.075), TEST.drop(columns="bag"))


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if method.needs_flags and name != "auto"])
def test_a_method_that_needs_flags_refuses_without(method):
    with pytest.raises(pumacli.PuadError, match="--events"):
        fit(method, planted_bags().assign(label=0))
