"""PUMA's mathematics: values worked out by hand, and every derivative against autograd."""

from math import exp, log

import numpy as np
import pytest
import torch

from pumacli.core.bags import Bags, offsets_of
from pumacli.core.numeric import logit, sigmoid
from pumacli.methods.puma import losses
from pumacli.methods.puma.network import Backend, Ensemble
from pumacli.methods.puma.objective import Objective
from pumacli.methods.puma.training import reliable_negatives
from pumacli.methods.shared.adam import Adam
from pumacli.model.scorers.pooling import POOLINGS, noisy_or, rank_weights, weighted_noisy_or

RAGGED = Bags(np.random.default_rng(0).standard_normal((13, 3)), offsets_of(np.array([1, 5, 3, 4])))


def pooled(pooling, probabilities):
    return sigmoid(pooling(logit(np.array(probabilities)), np.array([0, len(probabilities)])))[0]


def test_rank_weights():
    end, middle = 1 + exp(-50), 2 * exp(-12.5)
    assert rank_weights(np.array([0, 1, 4])) == pytest.approx([1, *(np.array([end, middle, end]) / (2 * end + middle))])


def test_weighted_noisy_or():
    assert pooled(weighted_noisy_or, [0.36, 0.75]) == pytest.approx(1 - 0.8 * 0.5)
    diluted = [pooled(weighted_noisy_or, [0.01] * (size - 1) + [0.99]) for size in (10, 100, 1000)]
    assert diluted == pytest.approx([0.76, 0.17, 0.03], abs=0.005)


def test_plain_noisy_or_saturates_and_the_weighted_one_does_not():
    uniform = [np.linspace(0, 1, size + 2)[1:-1] for size in (30, 3000, 30_000)]
    assert pooled(noisy_or, uniform[0]) > 1 - 1e-10
    assert [pooled(weighted_noisy_or, p) for p in uniform[1:]] == pytest.approx([0.78, 0.78], abs=0.02)


def test_losses_by_hand():
    hazard = np.array([-log(0.2), -log(0.9)])  # F is 0.8 and 0.1
    assert losses.labelled_loss(np, hazard, np.array([1, 0]), np.array([0, 1]))[0] == pytest.approx(
        [-log(0.8), -log(0.9)]
    )
    assert losses.penalty(3.0, -4.0) == pytest.approx(0.25)
    top, positive, negative = np.array([[[log(3), 0, log(3)]], [[1, 0, 0]], [[0, 1, 1]]])
    assert losses.inexact_auc_loss(np, top, positive, negative)[0].sum() == pytest.approx(-(0.75 + 0.5) / 2)


def objective_on(backend, pooling="weighted-noisy-or", squared=True, trim=0.0, ranking=False):
    ensemble = Ensemble(backend, 2, [3, 4, 2], 0.1, squared, np.random.default_rng(1))
    return Objective(ensemble, RAGGED, pooling, trim, ranking)


def test_unlabeled_loss_is_the_mean_of_bag_means_and_can_be_trimmed():
    weights, none = np.tile([0, 1 / 5, 1 / 3, 0], (2, 1)) / 2, np.zeros((2, 4))
    for trim, dropped in ((0, 0), (0.25, 2)):
        objective = objective_on(Backend("cpu"), trim=trim)
        terms = objective.ensemble.export().errors(RAGGED.x)[:, 1:9]
        kept = terms.argsort().argsort() < 8 - dropped
        expected = (terms * kept * np.repeat([1 / 10, 1 / 6], [5, 3])).sum()
        assert objective(objective.batch(np.arange(4)), weights, none, none)[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("pooling", ["weighted-noisy-or", "noisy-or", "max", "mean"])
def test_training_pools_as_scoring_does(pooling):
    objective = objective_on(Backend("cpu"), pooling)
    batch = objective.batch(np.arange(4))
    logits = objective.ensemble.forward(batch.x)[1]
    assert logits.mean(axis=0) == pytest.approx(objective.ensemble.export().score(RAGGED.x), abs=1e-5)
    expected = sigmoid(POOLINGS[pooling](logits[0].astype(float), RAGGED.offsets))
    assert 1 - np.exp(-objective.pool(batch, logits)[0][0]) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"squared": False},
        {"pooling": "noisy-or"},
        {"pooling": "mean"},
        {"trim": 0.2},
        {"pooling": "max", "ranking": True},
    ],
    ids=str,
)
def test_gradient_is_autograds(variant):
    weights = np.random.default_rng(2).random((3, 2, 4)).astype(np.float32)
    on_numpy = objective_on(Backend("cpu"), **variant)
    gradient = on_numpy(on_numpy.batch(np.arange(4)), *weights)[1]

    on_torch = objective_on(Backend("cpu:0"), **variant)
    ensemble = on_torch.ensemble
    ensemble.adopt(ensemble.flat.requires_grad_())
    loss, by_hand = on_torch(on_torch.batch(np.arange(4)), *torch.from_numpy(weights))
    (loss + losses.penalty(ensemble.slope, ensemble.intercept).sum()).backward()
    np.testing.assert_allclose(gradient, ensemble.flat.grad, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(gradient, by_hand.detach(), rtol=1e-3, atol=1e-4)


def test_reliable_negatives_are_the_lowest_unlabeled_bags():
    objective, candidates = objective_on(Backend("cpu")), np.tile([True, False, True, True], (2, 1))
    chosen = reliable_negatives(objective, candidates, np.array([[2], [1]]))
    for member, wanted in enumerate((2, 1)):
        scores = weighted_noisy_or(objective.ensemble.export().members([member]).score(RAGGED.x), RAGGED.offsets)
        assert set(np.flatnonzero(chosen[member])) == set([bag for bag in np.argsort(scores) if bag != 1][:wanted])


def test_adam_is_torchs():
    mine, theirs = np.array([1.0, -2.0]), torch.tensor([1.0, -2.0], dtype=torch.float64, requires_grad=True)
    adam, reference = Adam(mine, 0.1), torch.optim.Adam([theirs], 0.1)
    for _ in range(5):
        theirs.grad = torch.from_numpy(mine**3)
        adam.step(mine**3)
        reference.step()
    assert mine == pytest.approx(theirs.detach().numpy())
