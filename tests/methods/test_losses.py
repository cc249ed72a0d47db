"""The losses of VAE-PU and of the baselines, each worked out by hand."""

from math import log

import numpy as np
import pytest
import torch
from pytest import approx
from scipy.optimize import check_grad

from pumacli.core.bags import Bags
from pumacli.methods.auto.learners import bag_loss
from pumacli.methods.baselines import (
    cif,
    dsdd,
    genpu,
    joint,
    lbe,
    logistic,
    nnpu,
    pan,
    pu_skc,
    pubn,
    puif,
    pusb,
    two_models,
    upu,
)
from pumacli.methods.monitored import PULL, balanced_risk
from pumacli.methods.shared import risks
from pumacli.methods.vae import losses
from pumacli.methods.vae.occ import pu_criterion
from pumacli.methods.vae.one_class import ONE_CLASS_MODELS, conformal_p_values, likeness

THREE = log(3)  # the logit of 0.75


def t(*values):
    return torch.tensor(values, dtype=torch.float64)


def test_elbo_terms():
    assert losses.reconstruction(t([1, 3]), t([0, 1]), t(log(4))).item() == approx(5 / 8 + log(4))
    assert losses.gaussian_divergence(t([2]), t([log(4)]), t(0), t(0)).item() == approx((4 + 4 - 1 - log(4)) / 2)
    assert losses.observation(t(THREE, THREE), t(1, 0)).tolist() == approx([-log(0.75), -log(0.25)])


def test_mixture_prior():
    means, unit = t([0], [2]), t([0], [0])
    assert losses.cluster_logit(t([2]), means, unit, 0.25).item() == approx(2 - THREE)
    expected = 0.75 * (0 + log(0.75 / 0.25)) + 0.25 * (2 + log(0.25 / 0.75))
    assert losses.mixture_divergence(t([2]), t([0]), means, unit, t(THREE), 0.25).item() == approx(expected)


def test_adversarial_and_label_losses():
    assert risks.called_positive(t(THREE, 0)).item() == approx(-(log(0.75) + log(0.5)) / 2)
    assert risks.discrimination(t(THREE), t(THREE)).item() == approx(-log(0.75) - log(0.25))


def test_the_risk_never_rewards_a_negative_estimate():
    positives = -0.1 * log(0.75) - 0.4 * log(0.75)
    assert risks.pu_risk(t(THREE), t(THREE), t(0), 0.1, 0.5).item() == approx(positives + 0.9 * log(2) - 0.4 * log(4))
    assert risks.pu_risk(t(THREE), t(THREE), t(-THREE), 0.1, 0.5).item() == approx(positives)


def test_picked_risk_is_the_pu_risk_of_picks_from_the_unlabeled_rows():
    labelled, hidden, rest = t(1, 2), t(0.5, -1), t(-2, 0, 1, -3, 0.2, -1)
    whole = risks.pu_risk(labelled, hidden, torch.cat([hidden, rest]), 0.2, 0.4)
    assert risks.picked_risk(labelled, hidden, rest, 0.2, 0.4).item() == approx(whole.item())


def test_p_values_and_the_stopping_criterion():
    assert conformal_p_values(np.array([3.0, 1, 2]), np.array([0, 2, 9])).tolist() == [1, 0.75, 0.25]
    called, labelled = np.array([[1, 1, 1, 0, 0, 0], [1, 0, 0, 1, 0, 0]], dtype=bool)
    assert pu_criterion(called, labelled)[0] == approx(0.5**2 / 0.5)


@pytest.mark.parametrize("name", [*ONE_CLASS_MODELS, "pyod:KNN", "pyod:iforest"])
def test_one_class_models_pick_the_rows_like_their_inliers(name):
    rng = np.random.default_rng(0)
    inliers = rng.standard_normal((440, 1)) * np.ones(4) + 0.1 * rng.standard_normal((440, 4))
    ranks = likeness(name, inliers[:400], np.vstack([inliers[400:], rng.normal([4, -4, 4, -4], 0.3, (40, 4))]), rng)
    assert (ranks[:40] >= 0.5).mean() > 0.9


def test_network_baselines():
    on_positives, on_negatives = upu.risks(t(THREE), t(-THREE), 0.4)
    assert [on_positives.item(), on_negatives.item()] == approx([0.1, 0.25 - 0.3])
    assert nnpu.objective(on_positives, on_negatives).item() == approx(0.05)
    assert nnpu.objective(on_positives, -on_negatives).item() == approx(0.15)
    assert logistic.expected_class(np.array([True, False]), np.full(2, 0.5), np.full(2, 0.5)) == approx([1, 1 / 3])
    assert lbe.em_loss(t(0), t(0), t(0)).item() == approx(log(2) + log(2) / 3)


def test_bag_baselines():
    flagged = np.array([True, False, False])
    assert cif.platt_loss(np.array([THREE, 5, -THREE]), flagged) == approx(-2 * log(0.75))
    assert puif.modified_logistic_loss(np.zeros(3), 0.5, flagged) == approx(-log(0.25) - 2 * log(0.75))
    assert pu_skc.double_hinge_risk(np.array([2.0, 0, -3]), flagged, 0.5)[0] == approx((2 + 0.5) / 3 - 1, abs=1e-6)
    assert dsdd.ramp_risk(np.array([3.0, 0, 3]), flagged)[0] == approx((0 + 1) / 2 - 1 + 2, abs=1e-6)


def test_bag_likelihood():
    bags, flagged = Bags(np.array([[0.0], [log(5)], [0.0]]), np.array([0, 2, 3])), np.array([True, False])
    assert bag_loss(np.array([0.0, 1.0]), bags, flagged, 2.0)[0] == approx(-log(0.75) - log(0.5) + 1)
    for function, start in (
        (lambda p: bag_loss(p, bags, flagged, 2.0), [0.3, -0.7]),
        (lambda g: pu_skc.double_hinge_risk(g, flagged, 0.5), [0.98, -0.5]),
        (lambda g: dsdd.ramp_risk(g, flagged), [0.98, 1.02]),
    ):
        assert check_grad(lambda p, f=function: f(p)[0], lambda p, f=function: f(p)[1], np.array(start)) < 1e-5


def test_pubn():
    labelled, marked = np.array([[1, 0, 0, 0], [0, 1, 0, 0]], dtype=bool)
    positive, negative = pubn.row_weights(np.array([0.8, 0.5, 0.2, 0.9]), 0.3, labelled, marked, prior=0.4)
    assert positive == approx([0.4, 0, 0, 0])
    # pi (1 - s) / s; rho (1 + (1 - s) / s); (1 - s) / n below eta; and nothing for an unlabeled row above it.
    assert negative == approx([0.4 * 0.25, 0.25 * 2, 0.8 / 4, 0])
    assert pubn.pubn_risk(t(THREE), t(THREE, 0), 0.4, 0.6).item() == approx(-0.4 * log(0.75) + 0.3 * (log(4) + log(2)))


def test_pusb():
    labelled = np.array([True, False])
    assert pusb.log_loss_risk(np.array([THREE, 0]), labelled, 0.5)[0] == approx((log(4) + log(2)) / 2 - 0.5 * THREE)


def test_pan():
    # D = 0.75 on both, and C = 0.25.
    expected = log(0.75) + log(0.25) + 0.1 * (2 * 0.75 - 1) * (log(0.75) - log(0.25))
    assert pan.value(t(THREE), t(THREE), t(-THREE), 0.1).item() == approx(expected)


def test_genpu():
    assert genpu.mixture_loss(t(THREE), t(THREE), t(0), 0.2).item() == approx(-log(0.75) + 0.2 * log(4) + 0.8 * log(2))
    expected = 0.2 * (-log(0.75) + log(2)) + 0.8 * (log(4) - log(0.75))
    assert genpu.generator_loss(t(THREE), t(0), t(THREE), t(THREE), 0.2).item() == approx(expected)


def test_the_two_logistic_models():
    labelled, x = np.array([True, False]), np.array([[1.0], [0.0]])
    # y is 0.75 and 0.5, and e is 0.5 for both.
    loss = joint.joint_loss(np.array([0, THREE, 0, 0]), x, labelled, penalty=2)[0]
    assert loss == approx(-log(0.375) - log(0.75) + THREE**2)
    weights = two_models.positive_weight(labelled, np.array([0.2, 0.2]), np.array([0.6, 0.6]))
    assert weights == approx([1, 0.4 / 0.6 * 0.2 / 0.8])


def test_the_risk_on_monitors():
    risk = balanced_risk(np.array([0, THREE]), np.array([[1.0]]), np.array([[0.0], [1.0]]), np.array([1.0]))[0]
    assert risk == approx(-log(0.75) + (log(2) + log(4)) / 2 + PULL * (THREE - 1) ** 2)


X, MASK = np.array([[0.3, -1], [2, 0.5], [-0.7, 0.1]]), np.array([True, False, False])


@pytest.mark.parametrize(
    ("function", "size"),
    [
        (lambda g: pusb.log_loss_risk(g, MASK, 0.4), 3),
        (lambda p: joint.joint_loss(p, X, MASK, 0.5), 6),
        (lambda p: balanced_risk(p, X[:1], X[1:], np.array([0.8, 0.2])), 3),
    ],
)
def test_gradients(function, size):
    assert check_grad(lambda p: function(p)[0], lambda p: function(p)[1], np.linspace(-0.6, 0.9, size)) < 1e-5
