"""A member that measures how far a row lies from the unflagged ones, in the metric of their covariance."""

import numpy as np

from pumacli.methods.shared.members import Member, normal_rows, refitted
from pumacli.methods.shared.projection import principal_axes
from pumacli.methods.task import Task
from pumacli.model.scorers.base import Scorer
from pumacli.model.scorers.distances import Mahalanobis

COVARIANCE_ROWS, MOST_AXES, LEAST_SHRINKAGE, UNTRIMMED_SHARE = 4000, 512, 0.01, 0.9
MOST_EXACT_WIDTH = 2048  # beyond it the axes are most of a model's size, and are stored in single precision
WIDE_COVARIANCE_ROWS = 800  # with more features than axes, the cost is cubic in the rows


def _shrunk_covariance(x: np.ndarray) -> Mahalanobis:
    """Returns the distance under Ledoit and Wolf's estimate, computed from the eigenvalues."""
    centre = x.mean(axis=0)
    centred, (rows, width) = x - centre, x.shape
    variances, axes = principal_axes(centred, width)
    mean, squares = max(variances.sum() / width, 1e-12), (variances**2).sum()
    noise = (np.mean((centred**2).sum(axis=1) ** 2) - squares) / rows
    shrinkage = np.clip(noise / max(squares - width * mean**2, 1e-24), LEAST_SHRINKAGE, 1)
    beyond = variances[:-MOST_AXES].sum() / max(width - MOST_AXES, 1)
    shrunk = (1 - shrinkage) * np.append(variances[-MOST_AXES:], beyond) + shrinkage * mean
    kept = axes[:, -MOST_AXES:]
    if width > MOST_EXACT_WIDTH:
        kept = kept.astype(np.float32)
    return Mahalanobis(centre, kept, shrunk[:-1], float(shrunk[-1]))


def mahalanobis(task: Task) -> Member:
    """Returns the member. It is fitted again without the farthest rows, the likeliest unflagged faults."""

    def fit(bags: np.ndarray) -> Scorer:
        most = COVARIANCE_ROWS if task.bags.x.shape[1] <= MOST_AXES else WIDE_COVARIANCE_ROWS
        x = normal_rows(task, bags, most).astype(np.float64)
        distance = _shrunk_covariance(x).score(x)
        return _shrunk_covariance(x[distance <= np.quantile(distance, UNTRIMMED_SHARE)])

    return refitted(task, fit)
