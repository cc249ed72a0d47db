"""A detector that needs no flags: how unlike the unflagged rows is this one, in three different senses?"""

import numpy as np

from pumacli.methods.monitors.monitoring import Monitoring
from pumacli.methods.shared.covariance import mahalanobis
from pumacli.methods.shared.members import Member, blend, cross_fit, refitted, unflagged_rows
from pumacli.methods.shared.trees import isolation_forest, join_forests
from pumacli.methods.task import Fit, NoSettings, Task
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.distances import Neighbours

Settings, PAPER = NoSettings, None

POINTS, NEIGHBOURS, TREES_A_FOLD, ISOLATION_POOL = 512, 5, 16, 8000
WEIGHTS = np.array([2.0, 1.0, 1.0])


def _neighbours(task: Task) -> Member:
    def fit(bags: np.ndarray) -> Neighbours:
        points = unflagged_rows(task, bags, POINTS)
        return Neighbours(points, min(NEIGHBOURS, len(points)))

    return refitted(task, fit)


def _isolation(task: Task) -> Member:
    forests, held_out = cross_fit(
        task, lambda bags: isolation_forest(unflagged_rows(task, bags, ISOLATION_POOL), task.rng, TREES_A_FOLD)
    )
    return Member(join_forests(forests), held_out)


def novelty(task: Task) -> Member:
    makers = (mahalanobis, _neighbours, _isolation)
    return blend(
        task, [makers[step](task) for step in task.progress(range(len(makers)), "Learning what is normal")], WEIGHTS
    )


def fit(task: Task, settings: NoSettings) -> Fit:
    member = novelty(task)
    if task.can_have_views:
        return Monitoring.of(task, member).fit_without_flags()
    return Fit(Detector(member.scorer), member.scores(task))
