"""The inexact autoencoder (Iwata et al. 2020): each flagged bag's top error should outrank the reliable negatives'."""

from dataclasses import dataclass, replace

from pumacli.methods.puma import training as puma
from pumacli.methods.settings import setting
from pumacli.methods.task import Fit, Task


@dataclass(frozen=True)
class IaeSettings(puma.PumaSettings):
    pooling: str = setting("max", "the method judges a bag by its top score", choices=("max",))
    negatives: float = setting(1.0, "reliable negatives for each flagged bag; 0 takes every unlabeled bag")
    views: bool = setting(False, "on a series, also learn from how far sensors are from their expected values")


DEFAULTS = IaeSettings()
PAPER = replace(IaeSettings(**vars(puma.PAPER)), pooling="max")


def fit(task: Task, settings: IaeSettings) -> Fit:
    return puma.fit(task, settings, ranking=True)
