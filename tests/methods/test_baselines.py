"""Baselines against what their authors do."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support import planted_bags

import pumacli
from pumacli.methods.baselines import pubn


def overlapping_classes(rows=2000):
    """Three rows in ten are positive, and half of those are labelled, at random."""
    rng = np.random.default_rng(0)
    positive = rng.random(rows) < 0.3
    table = pd.DataFrame({"a": rng.normal(1.5 * positive), "b": rng.normal(size=rows)})
    return table.assign(label=positive & (rng.random(rows) < 0.5))


def test_the_weights_of_pubns_negatives_add_up_to_their_share():
    tau = 0.7
    with patch.object(pubn, "row_weights", wraps=pubn.row_weights) as weigh:
        pumacli.train(overlapping_classes(), "pubn", preset="paper", prior=0.3, device="cpu", hidden="32,32", tau=tau)
    known, limit, *_ = arguments = weigh.call_args.args
    assert pubn.row_weights(*arguments)[1].sum() == pytest.approx(0.7, abs=0.15)
    assert (known <= limit).mean() == pytest.approx(tau * 0.7, abs=0.01)


@pytest.mark.parametrize(
    ("method", "published"),
    [
        ("pan", {"balance": 1e-4, "rate": 1e-4, "hidden": [512, 256]}),
        ("pubn", {"tau": 0.9}),
        ("two-models", {"rounds": 100}),
    ],
)
def test_the_preset_has_the_authors_settings_and_learns(method, published):
    model = pumacli.train(planted_bags(), method, preset="paper", device="cpu")
    assert {name: model.training.settings[name] for name in published} == published
    scores = pumacli.score(model, planted_bags(seed=1))
    assert roc_auc_score(scores["truth"], scores["instance_prob"]) > 0.8
