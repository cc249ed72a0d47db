"""Several autoencoders, each with its Platt scaling, trained at once as batched matrix products."""

from itertools import pairwise
from typing import Any

import numpy as np

from pumacli.core.errors import DivergedError
from pumacli.methods.puma.losses import PENALTY, Array
from pumacli.methods.shared.devices import copies_ahead
from pumacli.model.scorers.networks import Autoencoders

LARGEST_WEIGHT = 500.0
ROUNDING = 1e-6  # of a squared error in float32


def _times(stacked: Array, other: Array) -> Array:
    """`stacked @ other`, as one large product where all members share `other`."""
    if other.ndim > 2:
        return stacked @ other
    return (stacked.reshape(-1, stacked.shape[-1]) @ other).reshape(*stacked.shape[:-1], -1)


class Backend:
    """NumPy for the CPU, and torch for any other device."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.xp: Any = np
        if device != "cpu":
            import torch

            self.xp = torch

    def put(self, array: np.ndarray) -> Array:
        array = array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array
        if self.xp is np:
            return array
        return self.xp.from_numpy(array).to(self.device, non_blocking=copies_ahead(self.device))

    def get(self, array: Array) -> np.ndarray:
        return array.copy() if self.xp is np else array.cpu().numpy()


class Ensemble:
    """Every parameter is a view of `flat`. Activations are (members, units, rows), which keeps inner loops long."""

    def __init__(
        self, backend: Backend, members: int, sizes: list[int], leak: float, squared: bool, rng: np.random.Generator
    ) -> None:
        self.backend, self.leak, self.squared = backend, leak, squared
        layers = list(pairwise([*sizes, *sizes[-2::-1]]))
        start = [rng.uniform(-1, 1, (members, wide, deep)) / np.sqrt(deep) for deep, wide in layers]
        start += [np.full((members, wide, 1), 0.1) for _, wide in layers]  # above 0, so that no ReLU starts dead
        # The slope is learned as its logarithm: a negative one would turn the scores upside down.
        start += [np.full((members, 1), -np.log(sizes[0]) * (1 if squared else 0.5)), np.full((members, 1), -1.0)]
        self.shapes = [part.shape for part in start]
        self.adopt(backend.put(np.concatenate([part.ravel() for part in start])))

    def adopt(self, flat: Array) -> None:
        ends = np.cumsum([0, *(np.prod(shape) for shape in self.shapes)])
        parts = [flat[a:b].reshape(shape) for (a, b), shape in zip(pairwise(ends), self.shapes, strict=True)]
        depth = len(parts) // 2 - 1
        self.flat, self.weights, self.biases = flat, parts[:depth], parts[depth:-2]
        self.log_slope, self.intercept = parts[-2:]

    def forward(self, x: Array) -> tuple[Array, Array]:
        """(rows, features) -> squared errors and logits, both (members, rows). Keeps what `backward` needs.

        The reconstructions would be by far the largest array, so they are never formed. With h the last hidden layer
        and a 1, and W the output weights and bias, |Wh - x|^2 is h'W'Wh - 2 h'W'x + |x|^2.
        """
        xp = self.backend.xp
        self.inputs = [x.T]
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            hidden = _times(weight, self.inputs[-1]) + bias
            self.inputs.append(xp.maximum(hidden, self.leak * hidden))
        self.hidden = xp.concatenate([self.inputs[-1], xp.ones_like(self.inputs[-1][:, :1])], axis=1)
        self.output = xp.concatenate([self.weights[-1], self.biases[-1]], axis=2)
        projected = _times(self.output.mT, x.T)
        self.half_by_hidden = self.output.mT @ self.output @ self.hidden - projected
        squares = xp.einsum("mur,mur->mr", self.hidden, self.half_by_hidden - projected) + xp.einsum("rf,rf->r", x, x)
        self.error = squares if self.squared else (squares.clip(min=0) + ROUNDING) ** 0.5
        self.slope = xp.exp(self.log_slope)
        return squares, self.slope * self.error + self.intercept

    def backward(self, by_squares: Array, by_logits: Array) -> Array:
        """The gradient in `flat` of a loss with these derivatives in `forward`'s results, plus the penalty."""
        xp, slope, x = self.backend.xp, self.slope, self.inputs[0].T
        by_log_slope = slope * ((by_logits * self.error).sum(-1)[:, None] + 2 * PENALTY * slope)
        by_intercept = by_logits.sum(-1)[:, None] + 2 * PENALTY * self.intercept
        by_error = by_logits * slope
        twice = (2 * by_squares + (2 * by_error if self.squared else by_error / self.error))[:, None]
        weighted = self.hidden * twice
        by_output = self.output @ (self.hidden @ weighted.mT) - _times(weighted, x).mT
        by_weights, by_biases = [by_output[..., :-1]], [by_output[..., -1]]
        upstream = self.half_by_hidden[:, :-1] * twice
        for layer in reversed(range(len(self.weights) - 1)):
            upstream *= xp.sign(self.inputs[layer + 1]).clip(min=self.leak)
            by_weights.append(_times(upstream, self.inputs[layer].mT))
            by_biases.append(xp.einsum("mur->mu", upstream))
            if layer:
                upstream = self.weights[layer].mT @ upstream
        parts = [*by_weights[::-1], *by_biases[::-1], by_log_slope, by_intercept]
        return xp.concatenate([part.reshape(-1) for part in parts])

    def export(self) -> Autoencoders:
        get = self.backend.get
        weights, biases = [get(w).mT for w in self.weights], [get(b).mT for b in self.biases]
        if not (np.abs(get(self.flat)) < LARGEST_WEIGHT).all():
            raise DivergedError
        slope = np.exp(get(self.log_slope)[:, 0].astype(np.float64))
        return Autoencoders(weights, biases, slope, get(self.intercept)[:, 0], self.leak, self.squared)
