"""Each NumPy scorer equals the estimator that it was exported from."""

import numpy as np
import pytest
import torch
from pyod.models.ecod import ECOD
from sklearn.covariance import LedoitWolf
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import SVC

from pumacli.methods.baselines import pumil, rf
from pumacli.methods.shared import nets
from pumacli.methods.shared.covariance import _shrunk_covariance
from pumacli.methods.shared.projection import Projection
from pumacli.methods.shared.trees import export_isolation_trees, join_forests, search_length
from pumacli.model.scorers.distances import Neighbours
from pumacli.model.scorers.ecod import Ecod

RNG = np.random.default_rng(0)
X, NEW = RNG.standard_normal((2, 300, 5)) @ RNG.standard_normal((5, 5))
Y = X[:, 0] + RNG.standard_normal(300) > 0


def test_forests():
    forest = RandomForestClassifier(20, random_state=0).fit(X, Y)
    assert join_forests([rf.export(forest)] * 2).score(NEW) == pytest.approx(forest.predict_proba(NEW)[:, 1])
    isolation = IsolationForest(n_estimators=20, random_state=0).fit(X)
    minus_depth = export_isolation_trees([tree.tree_ for tree in isolation.estimators_]).score(NEW)
    assert -(2 ** (minus_depth / search_length(np.array(256)))) == pytest.approx(isolation.score_samples(NEW))


def test_ecod_is_pyods_for_a_row_scored_alone():
    reference = ECOD().fit(X)
    alone = [reference.decision_function(row[None])[0] for row in NEW[:10]]
    assert Ecod.fit(X).score(NEW[:10]) == pytest.approx(alone)


def test_svm_and_neighbours():
    svm = SVC(gamma=0.1).fit(X, Y)
    assert pumil.export(svm).score(NEW) == pytest.approx(svm.decision_function(NEW))
    distances = NearestNeighbors(n_neighbors=5).fit(X).kneighbors(NEW)[0]
    assert Neighbours(X, 5).score(NEW) == pytest.approx(distances.mean(axis=1), rel=1e-4)


@pytest.mark.parametrize("rows", [4, 40])
def test_mahalanobis(rows):
    assert _shrunk_covariance(X[:rows]).score(NEW) ** 2 == pytest.approx(
        LedoitWolf().fit(X[:rows]).mahalanobis(NEW), rel=1e-4
    )


def test_a_network_behind_its_projection():
    projection, network = Projection(X[0], X[:5, :3]), nets.perceptron([3, 8, 8, 1], RNG)
    with torch.no_grad():
        expected = network(nets.tensor(projection.apply(NEW), "cpu"))[:, 0]
    np.testing.assert_allclose(projection.before(nets.export(network)).score(NEW), expected, atol=1e-4)
