"""A detector that needs no flags: how unlike the unflagged rows is this one, in three different senses?"""

import numpy as np

from pumacli.methods.monitors.without_flags import without_flags
from pumacli.methods.shared.covariance import mahalanobis
from pumacli.methods.shared.members import Member, blend, normal_rows, refitted
from pumacli.methods.shared.trees import isolation
from pumacli.methods.task import Fit, NoSettings, Task
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.distances import Neighbours

DEFAULTS, PAPER = NoSettings(), None

POINTS, NEIGHBOURS = 512, 5
WEIGHTS = np.array([2.0, 1.0, 1.0])


def _neighbours(task: Task) -> Member:
    def fit(bags: np.ndarray) -> Neighbours:
        points = normal_rows(task, bags, POINTS)
        return Neighbours(points, min(NEIGHBOURS, len(points)))

    return refitted(task, fit)


def novelty(task: Task) -> Member:
    makers = (mahalanobis, _neighbours, isolation)
    members = [makers[step](task) for step in task.progress(range(len(makers)), "Learning what is normal")]
    return blend(task, members, WEIGHTS)


def fit(task: Task, settings: NoSettings) -> Fit:
    member = without_flags(task) if task.views else novelty(task)
    return Fit(Detector(member.scorer), member.scores(task))
