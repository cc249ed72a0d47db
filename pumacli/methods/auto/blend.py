"""The default method: monitors or novelty, blended with learners as far as held-out flags vouch for them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pumacli.methods.auto.learners import autoencoders, extra_trees, kernel_model
from pumacli.methods.auto.on_views import Lesson
from pumacli.methods.monitors.monitoring import Monitoring
from pumacli.methods.monitors.panel import Panel
from pumacli.methods.monitors.weighing import weigh
from pumacli.methods.novelty import fit as fit_novelty
from pumacli.methods.novelty import novelty
from pumacli.methods.shared.members import Member, blend
from pumacli.methods.task import Fit, NoSettings, Task
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.pooling import max_pool
from pumacli.windows.statistics import Kind

Settings, PAPER = NoSettings, None

# Each member's weight before the flags have their say. A few episodes can choose a monitor, but hardly train a learner.
SERIES_PRIOR = {"monitors": 5.0, "novelty": 2.0, "culprit trees": 2.0, "fixed trees": 1.0, "discriminant": 1.0}
TABLE_PRIOR = {"novelty": 1.0, "puma": 1.0, "trees": 2.0, "kernel": 3.0, "culprit trees": 3.0}
SAY_IN_BLAME = {"novelty": 0.2, "puma": 0.2, "trees": 0.35, "kernel": 0.25}
BLAME_SHARPNESS = 1.5


def fit(task: Task, settings: NoSettings) -> Fit:
    if task.can_have_views:
        return _fit_series(task)
    return _fit_table(task) if task.flagged.any() else fit_novelty(task, settings)


def _fit_series(task: Task) -> Fit:
    monitoring = Monitoring.of(task, novelty(task))
    panel, choice = monitoring.panel, monitoring.choice()
    members, learners = {"monitors": choice.member}, _series_learners(task, panel, choice.member)
    if not task.logged.any():  # answers say little of the faults that nobody was asked about
        members["novelty"] = monitoring.without_flags
    for _, name in zip(task.progress(range(len(learners)), "Learning from the flags"), learners, strict=True):
        members[name] = learners[name]()
    blended, shares = weigh(task, members, [SERIES_PRIOR[name] for name in members])
    learned = choice.summary
    if sum(shares[name] for name in learners) > 0.5:
        learned = f"a pattern across the sensors that the flagged episodes share; and then {learned}"
    details = {"weights": shares, "monitors": choice.weights}
    return replace(monitoring.fit_with_flags(blended), learned=learned, doubted=choice.doubted, details=details)


def _series_learners(task: Task, panel: Panel, monitors: Member) -> dict[str, Callable[[], Member]]:
    if not task.flagged.any():
        return {}
    culprits, whole_bags = Lesson(task, panel, _blame(task, monitors)), Lesson(task, panel, 1.0 * task.flagged_rows)
    learners = {"culprit trees": lambda: culprits.trees(leaf=3, feature_share=0.33)}
    # Most of a shorter fault's bag is healthy. Answers do not tell how long faults last.
    logged_bags = np.unique(task.episode[task.logged], return_counts=True)[1]
    if not len(logged_bags) or np.median(logged_bags) >= 2:
        is_fixed = np.pad([feature.kind is Kind.FIXED for feature in panel.views.features], (panel.first_column, 0))
        learners["fixed trees"] = lambda: whole_bags.trees(leaf=5, feature_share=0, among=is_fixed)
        learners["discriminant"] = whole_bags.discriminant
    return learners


def _fit_table(task: Task) -> Fit:
    members = {"novelty": novelty(task)}

    def culprit_trees() -> Member:
        suspicion = blend(task, [members[name] for name in SAY_IN_BLAME], np.array(list(SAY_IN_BLAME.values())))
        return extra_trees(task, _blame(task, suspicion), leaf=3, feature_share=0.33, ratio=8)

    learners = {
        "puma": lambda: autoencoders(task),
        "trees": lambda: extra_trees(task, task.flagged_rows.astype(np.float64), leaf=8, feature_share=0.5, ratio=4),
        "kernel": lambda: kernel_model(task),
        "culprit trees": culprit_trees,
    }
    for _, name in zip(task.progress(range(len(learners)), "Learning from the flags"), learners, strict=True):
        members[name] = learners[name]()
    blended, shares = weigh(task, members, [TABLE_PRIOR[name] for name in members])
    baseline = Fit(Detector(members["novelty"].scorer), members["novelty"].scores(task))
    return Fit(Detector(blended.scorer), blended.scores(task), baseline=baseline, details={"weights": shares})


def _blame(task: Task, suspicion: Member) -> np.ndarray:
    """1 for each flagged bag's most suspect row, and less for the others, so that only likely culprits count."""
    behind = suspicion.held_out - max_pool(suspicion.held_out, task.bags.offsets)[task.bags.row_bag]
    return task.flagged_rows * np.exp(BLAME_SHARPNESS * behind)
