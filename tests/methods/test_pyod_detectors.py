"""Which of PyOD's detectors are taken, and how they are run."""

import random

import numpy as np
import pytest
import torch
from pyod.models.base import BaseDetector
from pyod.models.cof import COF
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import planted_bags, refusal, says, write

import pumacli
from pumacli.methods.external import ExternalMethod
from pumacli.methods.shared import pyod_detectors

ROWS = np.random.default_rng(0).standard_normal((30, 2))


def global_draws():
    return np.array([random.random(), np.random.random(), torch.rand(1).item()])


class Careless(BaseDetector):
    """Draws from every global generator, prints, and learns nothing."""

    def __init__(self):
        super().__init__()

    def fit(self, x, y=None):
        self.drawn_ = global_draws()

    def decision_function(self, x):
        print("scoring")
        return np.resize(np.append(self.drawn_, global_draws()), len(x))


@pytest.mark.parametrize("name", ["COF", "SOS"])  # SOD is refused too, but takes long to compile
@pytest.mark.parametrize(
    "command", [("train", "-o", "m.puad", "--method", "vae-pu-occ", "--occ"), ("eval", "--method")]
)
def test_a_detector_that_ignores_its_fit_is_refused(name, command):
    said = refusal(*command, f"pyod:{name}", write("t.csv", planted_bags()), status=2)
    assert says(said, name, "ignores", "pyod:KNN")


@pytest.mark.parametrize("detector", [Careless(), make_pipeline(StandardScaler(), COF())])
def test_so_is_one_that_is_given_as_an_object(detector):
    with pytest.raises(pumacli.PuadError, match="ignores the rows"):
        pumacli.cross_validate(planted_bags(), [detector], folds=2)


@pytest.mark.parametrize("name", ["KNN", "LOF", "COPOD", "IForest", "OCSVM", "PCA", "MAD"])
def test_a_detector_that_learns_is_taken(name):
    """MAD takes only one feature, so it cannot be tried beforehand."""
    detector = ExternalMethod.of(f"pyod:{name}").estimator
    usual, odd = pyod_detectors.fitted(detector, ROWS[:, :1], seed=0)(np.array([[0.0], [9.0]]))
    assert odd > usual


def test_a_detector_without_random_state_follows_the_seed():
    first, again, other = (pyod_detectors.fitted(Careless(), ROWS, seed)(ROWS) for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).all()


def test_a_detector_leaves_the_global_generators_and_standard_output_alone(capsys):
    def restart():
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(7)

    restart()
    expected = global_draws()
    restart()
    pyod_detectors.fitted(Careless(), ROWS, seed=1)(ROWS)
    assert (global_draws() == expected).all() and not capsys.readouterr().out


def test_a_detector_that_cannot_score_new_rows_says_so():
    class Transductive(Careless):
        def decision_function(self, x):
            raise NotImplementedError("no new rows")

    with pytest.raises(pumacli.PuadError, match=r"Transductive.*no new rows.*another"):
        pyod_detectors.fitted(Transductive(), ROWS, seed=0)(ROWS)
