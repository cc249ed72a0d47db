"""Neural scorers. A layer's weight is (inputs, outputs), with a leading axis for the members of an ensemble."""

from dataclasses import dataclass

import numpy as np

from pumacli.core.errors import require
from pumacli.model.scorers.base import Scorer


def forward(x: np.ndarray, weights: list[np.ndarray], biases: list[np.ndarray], leak: float) -> np.ndarray:
    """Returns a perceptron's output, with leaky ReLU between the layers and nothing after the last."""
    for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
        x = x @ weight + bias
        x = np.maximum(x, leak * x)
    return x @ weights[-1] + biases[-1]


@dataclass(frozen=True)
class Network(Scorer):
    """A perceptron whose single output is a logit. With one layer it is a linear model."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    leak: float = 0.0

    def score_block(self, x: np.ndarray) -> np.ndarray:
        return forward(x, self.weights, self.biases, self.leak)[:, 0]


@dataclass(frozen=True)
class Autoencoders(Scorer):
    """The mean, over members, of each one's Platt-scaled reconstruction error."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    slope: np.ndarray
    intercept: np.ndarray
    leak: float
    squared: bool

    def __post_init__(self) -> None:
        require((self.slope > 0).all(), "an autoencoder's slope must be positive")

    def errors(self, x: np.ndarray) -> np.ndarray:
        """Returns the reconstruction errors, (members, rows), of (rows, features)."""
        hidden = forward(x, self.weights[:-1], self.biases[:-1], self.leak)
        hidden = np.concatenate([np.maximum(hidden, self.leak * hidden), np.ones((*hidden.shape[:2], 1))], axis=2)
        output = np.concatenate([self.weights[-1], self.biases[-1]], axis=1, dtype=np.float64)
        # |hW - x|^2, multiplied out, which spares forming the reconstructions.
        squares = np.einsum("mru,mru->mr", hidden, hidden @ (output @ output.mT) - 2 * (x @ output.mT))
        squares = np.maximum(squares + np.einsum("rf,rf->r", x, x), 0)
        return squares if self.squared else np.sqrt(squares)

    def score_block(self, x: np.ndarray) -> np.ndarray:
        return (self.slope[:, None] * self.errors(x) + self.intercept[:, None]).mean(axis=0)

    def members(self, chosen: np.ndarray) -> "Autoencoders":
        weights, biases = [w[chosen] for w in self.weights], [b[chosen] for b in self.biases]
        return Autoencoders(weights, biases, self.slope[chosen], self.intercept[chosen], self.leak, self.squared)
