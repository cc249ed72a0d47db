"""PUMA's instance model: an autoencoder, whose error is the anomaly score, and its Platt scaling."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from pumacli.core.errors import DivergedError
from pumacli.methods.shared.nets import tensor, to_numpy
from pumacli.model.scorers.networks import Autoencoders

LARGEST_WEIGHT = 500.0
LEAST_ERROR = 1e-6  # keeps the derivative of its root finite


class Puma(nn.Module):
    """Several `members`, which train side by side and share nothing. Each tensor has them on its first axis.

    `widths` are the input's and the encoder's. Unless `squared`, the score is the root of the error.
    """

    def __init__(self, members: int, widths: list[int], leak: float, squared: bool, rng: np.random.Generator) -> None:
        super().__init__()
        self.leak, self.squared = leak, squared
        layers = list(pairwise([*widths, *widths[-2::-1]]))
        weights = (rng.uniform(-1, 1, (members, inputs, outputs)) / np.sqrt(inputs) for inputs, outputs in layers)
        self.weights = nn.ParameterList(tensor(one, "cpu") for one in weights)
        # Above 0, so that no ReLU starts dead.
        self.biases = nn.ParameterList(torch.full((members, 1, outputs), 0.1) for _, outputs in layers)
        # Alpha is learned as its logarithm, since a negative one would turn the scores upside down.
        self.log_alpha = nn.Parameter(torch.full((members, 1), -np.log(widths[0]) * (1 if squared else 0.5)))
        self.beta = nn.Parameter(torch.full((members, 1), -1.0))

    @property
    def alpha(self) -> Tensor:
        return self.log_alpha.exp()

    def reconstruction_errors(self, x: Tensor) -> Tensor:
        """a(x), the squared distance of each row from its reconstruction: (rows, features) -> (members, rows)."""
        hidden = x.expand(len(self.beta), -1, -1)
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            hidden = torch.baddbmm(bias, leaky_relu(hidden, self.leak) if layer else hidden, weight)
        return (hidden - x).square().sum(-1)

    def instance_logits(self, errors: Tensor) -> Tensor:
        """Equation 2, Platt scaling: f(x) is the sigmoid of alpha a(x) + beta."""
        return self.alpha * (errors if self.squared else (errors + LEAST_ERROR).sqrt()) + self.beta

    def export(self) -> Autoencoders:
        """As arrays, which score without torch."""
        weights, biases = list(map(to_numpy, self.weights)), list(map(to_numpy, self.biases))
        if max(np.abs(to_numpy(parameter)).max() for parameter in self.parameters()) >= LARGEST_WEIGHT:
            raise DivergedError
        alpha = np.exp(to_numpy(self.log_alpha)[:, 0].astype(np.float64))
        return Autoencoders(weights, biases, alpha, to_numpy(self.beta)[:, 0], self.leak, self.squared)
