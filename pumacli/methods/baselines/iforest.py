"""The isolation forest (Liu et al. 2008). It ignores the flags: the yardstick that any use of them must beat."""

from pumacli.methods.shared.trees import isolation_forest
from pumacli.methods.task import Fit, NoSettings, Task
from pumacli.model.scorers.base import Scorer
from pumacli.model.scorers.combined import Affine
from pumacli.model.scorers.detector import Detector

DEFAULTS = PAPER = NoSettings()


def standardised(scorer: Scorer, task: Task) -> Affine:
    """Returns the scorer with mean 0 and spread 1 on the training rows, so that a score can stand in for a logit."""
    scores = scorer.score(task.bags.x)
    spread = float(scores.std()) or 1.0
    return Affine(scorer, 1 / spread, -float(scores.mean()) / spread)


def fit(task: Task, settings: NoSettings) -> Fit:
    return Fit(Detector(standardised(isolation_forest(task.bags.x, task.rng), task)))
