"""Checks that every registered method must pass."""

from functools import cache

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


@cache
def fitted(method):
    return fit(method, planted_bags())


def assert_finds_the_faults(model, test):
    scores = pumacli.score(model, test)
    bags = scores.groupby("bag")[["truth", "bag_prob"]].max() if "bag" in test else scores
    assert scores["bag_prob"].between(0, 1).all() and roc_auc_score(bags["truth"], bags["bag_prob"]) > 0.8
    if model.detector.bags_only:
        assert scores["instance_prob"].isna().all()
    else:
        assert roc_auc_score(scores["truth"], scores["instance_prob"]) > 0.8


@every_method
def test_the_shared_contract(method):
    model = fitted(method)
    assert_finds_the_faults(model, TEST)
    together = pumacli.score(model, TEST)

    # Same seed, same bytes: whatever the truth says, and in whatever order the columns stand.
    table = planted_bags()
    for changed in (table.drop(columns="truth"), table.assign(truth=1 - table["truth"]).iloc[:, ::-1]):
        before = changed.copy()
        assert to_bytes(fit(method, changed)) == to_bytes(model)
        pd.testing.assert_frame_equal(changed, before)

    pd.testing.assert_frame_equal(
        pumacli.score(from_bytes(to_bytes(model), "model"), TEST.iloc[:, ::-1].assign(extra=1)),
        together,
        check_like=True,
    )
    for bag in (0, 7):
        alone = pumacli.score(model, TEST[TEST["bag"] == bag])
        pd.testing.assert_frame_equal(
            alone, together[TEST["bag"] == bag].reset_index(drop=True), rtol=1e-6, check_dtype=False
        )


@every_method
def test_ragged_bags_with_constant_and_missing_features(method):
    def awkward(table):
        return table.assign(constant=5.0, absent=np.nan, c=table["c"].where(table.index % 7 > 0)).sample(
            frac=1, random_state=0
        )

    model = fit(method, awkward(planted_bags(sizes=(1, 7))))
    assert_finds_the_faults(model, awkward(planted_bags(60, sizes=(1, 7), seed=1)).reset_index(drop=True))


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
