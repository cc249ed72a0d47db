"""One-class models. Each is fitted on inliers and returns a function whose higher values mean "less like them"."""

from collections.abc import Callable

import numpy as np
import torch
from sklearn.svm import OneClassSVM

from pumacli.methods.shared import pyod_detectors
from pumacli.methods.shared.nets import Optimiser, draw, noise_like, perceptron, tensor, to_numpy
from pumacli.methods.shared.risks import called_positive
from pumacli.methods.shared.trees import isolation_forest
from pumacli.model.scorers.distances import Neighbours
from pumacli.model.scorers.ecod import Ecod

Outlyingness = Callable[[np.ndarray], np.ndarray]
SVM_ROWS = 2000
NEIGHBOURS, NEIGHBOUR_ROWS = 10, 2048
A3_STEPS, A3_BATCH, A3_LAYERS = 400, 128, [64, 32, 8, 32, 64]


def ecod(inliers: np.ndarray, rng: np.random.Generator) -> Outlyingness:
    return Ecod.fit(inliers).score


def iforest(inliers: np.ndarray, rng: np.random.Generator) -> Outlyingness:
    return isolation_forest(inliers, rng).score


def ocsvm(inliers: np.ndarray, rng: np.random.Generator) -> Outlyingness:
    svm = OneClassSVM(nu=0.1).fit(inliers[:SVM_ROWS])
    return lambda x: -svm.score_samples(x)


def a3(inliers: np.ndarray, rng: np.random.Generator) -> Outlyingness:
    """An alarm network reads a frozen autoencoder's activations, and learns inliers against Gaussian noise."""
    centre, scale = inliers.mean(axis=0), inliers.std() + 1e-9
    rows = tensor((inliers - centre) / scale, "cpu")
    target = perceptron([rows.shape[1], *A3_LAYERS, rows.shape[1]], rng)
    optimiser = Optimiser(target, 3e-3)
    for _ in range(A3_STEPS):
        batch = draw(rows, A3_BATCH, rng)
        optimiser.minimise(((target(batch) - batch) ** 2).mean())

    @torch.no_grad()
    def activations(x: torch.Tensor) -> torch.Tensor:
        outputs = [x := layer(x) for layer in target]
        return torch.cat(outputs[1::2], dim=1)

    alarm = perceptron([sum(A3_LAYERS), 64, 32, 1], rng)
    optimiser = Optimiser(alarm, 1e-3)
    for _ in range(A3_STEPS):
        batch = draw(rows, A3_BATCH, rng)
        normal, noise = alarm(activations(batch)), alarm(activations(noise_like(batch, rng)))
        optimiser.minimise(called_positive(-normal) + called_positive(noise))
    return lambda x: to_numpy(alarm(activations(tensor((x - centre) / scale, "cpu")))[:, 0])


ONE_CLASS_MODELS = {"ecod": ecod, "a3": a3, "iforest": iforest, "ocsvm": ocsvm}


def _fitted(name: str, inliers: np.ndarray, rng: np.random.Generator) -> Outlyingness:
    if name in ONE_CLASS_MODELS:
        return ONE_CLASS_MODELS[name](inliers, rng)
    return pyod_detectors.fitted(pyod_detectors.named(name), inliers, int(rng.integers(2**31)))


def conformal_p_values(calibration: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The share of calibration inliers that look at least as odd as each candidate, counting the candidate."""
    at_least_as_odd = len(calibration) - np.searchsorted(np.sort(calibration), candidates, side="left")
    return (at_least_as_odd + 1) / (len(calibration) + 1)


def likeness(name: str, generated: np.ndarray, candidates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each candidate's rank by p-value, in [0, 1). Many share the least p-value, so the raw score breaks ties."""
    half = len(generated) // 2
    outlyingness = _fitted(name, generated[:half], rng)
    scores = outlyingness(candidates)
    order = np.lexsort((-scores, conformal_p_values(outlyingness(generated[half:]), scores)))
    return np.argsort(order) / len(order)


def distance_to(points: np.ndarray, candidates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each candidate's mean distance to its nearest `points`."""
    points = points[rng.permutation(len(points))[:NEIGHBOUR_ROWS]]
    return Neighbours(points, min(NEIGHBOURS, len(points))).score(candidates)
