"""The least-squares difference (Sugiyama et al. 2013) between the densities of flagged and unflagged bags."""

from dataclasses import dataclass

import numpy as np

from pumacli.methods.baselines.bag_kernels import KernelBasis
from pumacli.methods.settings import setting
from pumacli.methods.task import Fit, Task
from pumacli.model.scorers.kernel import kernel_matrix


@dataclass(frozen=True)
class LsddSettings:
    penalty: float = setting(0.1, "L2 penalty on the weights", least=1e-9)


DEFAULTS, PAPER = LsddSettings(), None


def fit(task: Task, settings: LsddSettings) -> Fit:
    basis = KernelBasis.of(task, "gaussian")
    centres = basis.kernel.centres
    # The integral of two bumps' product, up to a constant factor that would overflow in many dimensions.
    overlap = kernel_matrix(centres, centres, "gaussian", basis.kernel.gamma / 2)
    difference = basis.values[task.flagged].mean(axis=0) - basis.values[~task.flagged].mean(axis=0)
    return basis.as_fit(np.append(0, np.linalg.solve(overlap + settings.penalty * np.eye(len(centres)), difference)))
