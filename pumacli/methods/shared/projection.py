"""A linear map that prepares features for a network, and is folded into its first layer afterwards."""

from dataclasses import dataclass, replace

import numpy as np

from pumacli.methods.task import Task
from pumacli.model.scorers.networks import Network

SAMPLE_ROWS = 10_000


def principal_axes(centred: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns variances and (features, axes), the largest last. Works on rows or features, whichever are fewer."""
    rows, width = centred.shape
    if width <= rows:
        variances, axes = np.linalg.eigh(centred.T @ centred / rows)
    else:
        variances, loadings = np.linalg.eigh(centred @ centred.T / rows)
        real = variances > 1e-9 * max(variances[-1], 1e-12)
        variances, axes = variances[real], centred.T @ loadings[:, real] / np.sqrt(rows * variances[real])
    return np.maximum(variances[-most:], 0), axes[:, -most:]


@dataclass(frozen=True)
class Projection:
    centre: np.ndarray
    matrix: np.ndarray

    @classmethod
    def fit(cls, task: Task, components: int) -> "Projection":
        """Returns the map onto so many principal components, after each feature is divided by its range."""
        # Scaled like pixels, a feature that seldom moves does not rule distances.
        x = task.bags.x[task.sample(np.arange(len(task.bags.x)), SAMPLE_ROWS)].astype(np.float64)
        low, high = np.quantile(x, [0.001, 0.999], axis=0)
        span = np.maximum(high - low, np.ptp(task.bags.x, axis=0) / 2)
        centre, scale = x.mean(axis=0), np.divide(1, span, out=np.zeros_like(span), where=span > 0)
        scaled = (x - centre) * scale
        if not 0 < components < min(x.shape):
            matrix = np.diag(scale / (np.sqrt(np.mean(scaled**2) + 1e-12) if components else 1.0))
        else:
            variances, axes = principal_axes(scaled, components)
            matrix = scale[:, None] * axes / np.sqrt(variances.mean() + 1e-12)
        return cls(centre.astype(np.float32), matrix.astype(np.float32))

    def apply(self, x: np.ndarray) -> np.ndarray:
        return x @ self.matrix - self.centre @ self.matrix

    def before(self, network: Network) -> Network:
        weight = self.matrix.astype(np.float64) @ network.weights[0]
        bias = network.biases[0] - self.centre @ weight
        return replace(network, weights=[weight, *network.weights[1:]], biases=[bias, *network.biases[1:]])
