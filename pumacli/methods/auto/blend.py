"""The default method: monitors or novelty, blended with learners as far as held-out flags vouch for them."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from pumacli.methods.auto.learners import TrainingSet, extra_trees, kernel_model
from pumacli.methods.monitors.choice import choose
from pumacli.methods.monitors.panel import Panel
from pumacli.methods.monitors.weighing import weigh
from pumacli.methods.monitors.without_flags import without_flags
from pumacli.methods.novelty import fit as fit_novelty
from pumacli.methods.novelty import novelty
from pumacli.methods.shared.members import Member, blend
from pumacli.methods.task import Fit, NoSettings, Task
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.pooling import max_pool
from pumacli.windows.statistics import Kind

DEFAULTS, PAPER = NoSettings(), None

# Each member's weight before the flags have their say.
SERIES_PRIOR = {"monitors": 2.0, "novelty": 2.0, "culprit trees": 2.0, "fixed trees": 3.0, "discriminant": 1.0}
TABLE_PRIOR = {"novelty": 1.0, "trees": 2.0, "kernel": 3.0, "culprit trees": 3.0}
SAY_IN_BLAME = {"novelty": 0.2, "trees": 0.35, "kernel": 0.25}
BLAME_SHARPNESS = 1.5
EPISODES_TO_LEARN = 3
LEAST_TO_LEAD = 0.25  # the share of the monitors, below which they do not describe the model


def fit(task: Task, settings: NoSettings) -> Fit:
    if task.views:
        return _fit_series(task)
    return _fit_table(task) if task.flagged.any() else fit_novelty(task, settings)


def _fit_series(task: Task) -> Fit:
    choice = choose(task)
    members = {"monitors": choice.member}
    if not task.logged.any():  # answers say little of the faults that nobody was asked about
        members["novelty"] = without_flags(task)
    prior = {name: SERIES_PRIOR[name] for name in members}
    # A learner needs one episode to be tested on, and some more to learn from.
    belief = min(task.episode.max() / EPISODES_TO_LEARN, 1)
    if belief > 0:
        learners = _series_learners(task, choice.member)
        members, prior = members | learners, prior | {name: belief * SERIES_PRIOR[name] for name in learners}
    blended, shares = weigh(task, members, prior)
    learned = choice.summary if shares["monitors"] + shares.get("novelty", 0) >= LEAST_TO_LEAD else None
    details = {"weights": shares, "monitors": choice.weights}
    return Fit(Detector(blended.scorer), blended.scores(task), learned=learned, doubted=choice.doubted, details=details)


def _series_learners(task: Task, monitors: Member) -> dict[str, Member]:
    """Returns the learners. The first learns from the windows that the monitors blame."""
    # The others owe the monitors nothing, so they err elsewhere.
    culprits = TrainingSet(task, _blame(task, monitors))
    whole_bags = TrainingSet(task, task.flagged_rows.astype(np.float64))
    learners = {
        "culprit trees": lambda: culprits.trees(leaf=3),
        "fixed trees": lambda: whole_bags.trees(leaf=5, among=Panel.of(task).columns_of(Kind.FIXED)),
        "discriminant": whole_bags.discriminant,
    }
    return dict(_fit_in_turn(task, learners))


def _fit_in_turn(task: Task, learners: Mapping[str, Callable[[], Member]]) -> Iterator[tuple[str, Member]]:
    """Yields each learner's name and member, and shows the progress."""
    for _, name in zip(task.progress(range(len(learners)), "Learning from the flags"), learners, strict=True):
        yield name, learners[name]()


def _fit_table(task: Task) -> Fit:
    members = {"novelty": novelty(task)}

    def culprit_trees() -> Member:
        suspicion = blend(task, [members[name] for name in SAY_IN_BLAME], np.array(list(SAY_IN_BLAME.values())))
        return extra_trees(task, _blame(task, suspicion), leaf=3, feature_share=0.33, ratio=8)

    learners = {
        "trees": lambda: extra_trees(task, task.flagged_rows.astype(np.float64), leaf=8, feature_share=0.5, ratio=4),
        "kernel": lambda: kernel_model(task),
        "culprit trees": culprit_trees,
    }
    for name, member in _fit_in_turn(task, learners):  # one at a time, since the last reads those before it
        members[name] = member
    blended, shares = weigh(task, members, TABLE_PRIOR)
    baseline = Fit(Detector(members["novelty"].scorer), members["novelty"].scores(task))
    return Fit(Detector(blended.scorer), blended.scores(task), baseline=baseline, details={"weights": shares})


def _blame(task: Task, suspicion: Member) -> np.ndarray:
    """Returns 1 for each flagged bag's most suspect row, and less for others, so that only likely culprits count."""
    behind = suspicion.held_out - max_pool(suspicion.held_out, task.bags.offsets)[task.bags.row_bag]
    return task.flagged_rows * np.exp(BLAME_SHARPNESS * behind)
