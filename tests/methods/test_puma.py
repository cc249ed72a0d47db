"""PUMA's mathematics: values worked out by hand, equation by equation."""

from math import exp, log

import numpy as np
import pytest
import torch

from pumacli.core.bags import Bags, offsets_of
from pumacli.core.numeric import logit, sigmoid
from pumacli.methods.puma import losses
from pumacli.methods.puma.batches import BagBatches
from pumacli.methods.puma.model import Puma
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


def values(*numbers):
    return torch.tensor(numbers, dtype=torch.float64)


def test_equation_1_is_the_mean_of_bag_means_and_can_be_trimmed():
    """Two unlabeled bags have the errors 1, 3 and 2, 4, 12. The last row's bag is flagged."""
    errors, weights = values([1, 3, 2, 4, 12, 50]), values([1 / 4, 1 / 4, 1 / 6, 1 / 6, 1 / 6, 0])
    assert losses.unlabeled_loss(errors, weights) == pytest.approx((2 + 6) / 2)
    assert losses.unlabeled_loss(errors, weights, trim=0.2) == pytest.approx((2 + 2) / 2)


def test_equation_2_scales_the_squared_distance_from_the_reconstruction():
    model = Puma(1, [2, 1], leak=0.0, squared=True, rng=np.random.default_rng(0))
    state = {
        "weights.0": [[[1.0], [0.0]]],
        "weights.1": [[[1.0, 1.0]]],
        "biases.0": [[[0.0]]],
        "biases.1": [[[0.0, 0.0]]],
    }
    state |= {"log_alpha": [[log(2)]], "beta": [[-1.0]]}
    model.load_state_dict({name: torch.tensor(value) for name, value in state.items()})
    errors = model.reconstruction_errors(torch.tensor([[3.0, 1.0], [-1.0, 2.0]]))  # reconstructed as (3, 3) and (0, 0)
    assert errors.tolist() == [[4, 5]] and model.instance_logits(errors)[0].tolist() == pytest.approx([7, 9])


def test_equation_3_and_the_mean():
    logits, halves = torch.logit(values(0.36, 0.75)), values(0.5, 0.5)
    assert losses.weighted_noisy_or(logits, halves) == pytest.approx(-log(0.8 * 0.5))
    assert losses.weighted_mean(logits, halves) == pytest.approx(-log(1 - 0.555))


def test_equation_4():
    hazards = -values(0.2, 0.9).log()  # F is 0.8 and 0.1
    assert losses.labelled_loss(hazards, values(1, 0), values(0, 1)) == pytest.approx(-log(0.8 * 0.9))
    assert losses.penalty(values(3), values(-4)) == pytest.approx(0.25)


def test_the_inexact_auc():
    top, positive, negative = values([log(3), 0, log(3)]), values([1, 0, 0]), values([0, 1, 1])
    assert losses.inexact_auc_loss(top, positive, negative) == pytest.approx(-(0.75 + 0.5) / 2)


def test_reliable_negatives_are_the_lowest_unlabeled_bags():
    hazards, is_unlabeled = values([3, 0, 1, 2], [1, 0, 3, 2]), torch.tensor([True, False, True, True])
    chosen = losses.reliable_negatives(hazards, is_unlabeled, wanted=values([2], [1]))
    assert chosen.int().tolist() == [[0, 0, 1, 1], [1, 0, 0, 0]]


@pytest.mark.parametrize("squared", [True, False])
@pytest.mark.parametrize("pooling", ["weighted-noisy-or", "noisy-or", "max", "mean"])
@torch.no_grad()
def test_training_scores_and_pools_ragged_bags_as_the_stored_model_does(pooling, squared):
    model, batch = (
        Puma(2, [3, 4, 2], 0.1, squared, np.random.default_rng(1)),
        BagBatches(RAGGED, pooling, "cpu").of(np.arange(4)),
    )
    logits = model.instance_logits(model.reconstruction_errors(batch.x))
    assert logits.mean(0).numpy() == pytest.approx(model.export().score(RAGGED.x), abs=1e-5)
    hazards = (losses.weighted_mean if pooling == "mean" else losses.weighted_noisy_or)(
        batch.ranked(logits), batch.weights
    )
    expected = sigmoid(POOLINGS[pooling](logits[0].double().numpy(), RAGGED.offsets))
    assert 1 - np.exp(-hazards[0].numpy()) == pytest.approx(expected, abs=1e-5)
