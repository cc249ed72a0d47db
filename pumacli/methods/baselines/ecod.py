"""ECOD (Li et al. 2022): how far into its tail each feature lies. It ignores the flags."""

from pumacli.methods.baselines.iforest import standardised
from pumacli.methods.task import Fit, NoSettings, Task
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.ecod import Ecod

DEFAULTS = PAPER = NoSettings()


def fit(task: Task, settings: NoSettings) -> Fit:
    return Fit(Detector(standardised(Ecod.fit(task.bags.x), task)))
