"""The sign of the density difference of flagged and unflagged bags, estimated directly (du Plessis et al. 2013)."""

from dataclasses import dataclass

import numpy as np

from pumacli.methods.baselines.bag_kernels import KernelBasis, hinge
from pumacli.methods.settings import setting
from pumacli.methods.task import Fit, Task


@dataclass(frozen=True)
class DsddSettings:
    penalty: float = setting(0.01, "L2 penalty on the weights")


DEFAULTS, PAPER = DsddSettings(), None


def ramp_risk(g: np.ndarray, flagged: np.ndarray, convex: bool = False) -> tuple[float, np.ndarray]:
    """The mean of g, clipped to [-1, 1], over unflagged bags less that over flagged ones, plus 2.

    `convex` leaves out the clipping on the wrong side, which gives the search its start.
    """
    sign, weight = np.where(flagged, 1, -1), np.where(flagged, 1 / flagged.sum(), 1 / (~flagged).sum())
    (loss, by_loss), (excess, by_excess) = hinge(1 - sign * g), hinge(-1 - sign * g)
    if not convex:
        loss, by_loss = loss - excess, by_loss - by_excess
    return float(weight @ loss), -sign * weight * by_loss


def fit(task: Task, settings: DsddSettings) -> Fit:
    basis = KernelBasis.of(task, "gaussian")
    start = basis.minimise(lambda g: ramp_risk(g, task.flagged, convex=True), settings.penalty)
    return basis.as_fit(basis.minimise(lambda g: ramp_risk(g, task.flagged), settings.penalty, start))
