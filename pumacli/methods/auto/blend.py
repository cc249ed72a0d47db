"""The default method: novelty, blended with members that learn from flags, as far as held-out flags vouch for them."""

from dataclasses import replace

import numpy as np

from pumacli.bags import Bags
from pumacli.learning.members import Member, blend, on_tail_scales
from pumacli.learning.task import Fit, NoSettings, Task
from pumacli.methods.auto.learners import autoencoders, extra_trees, kernel_model
from pumacli.methods.novelty import novelty
from pumacli.monitors.monitoring import Monitoring
from pumacli.scorers.detector import Detector
from pumacli.scorers.pooling import max_pool, top_pool

Settings, PAPER = NoSettings, None

# Each member's weight before the flags have their say. A plant drifts, and its next fault is seldom like the last
# few, so on a series novelty starts out ahead.
SERIES_PRIOR = {"novelty": 6.0, "puma": 2.5, "trees": 0.5, "kernel": 1.0, "culprit trees": 1.0}
TABLE_PRIOR = {"novelty": 1.0, "puma": 1.0, "trees": 2.0, "kernel": 3.0, "culprit trees": 3.0}
SAY_IN_BLAME = {"novelty": 0.2, "puma": 0.2, "trees": 0.35, "kernel": 0.25}
CONCENTRATION, CANDIDATES, JUDGED_ROWS = 5.0, 200, 12_000
RANK_FLOOR = 0.05
BLAME_SHARPNESS = 1.5


def fit(task: Task, settings: NoSettings) -> Fit:
    members = {"novelty": novelty(task)}
    learners = {
        "puma": lambda: autoencoders(task),
        "trees": lambda: extra_trees(task, task.flagged_rows.astype(np.float64), leaf=8, feature_share=0.5, ratio=4),
        "kernel": lambda: kernel_model(task),
        "culprit trees": lambda: extra_trees(task, _blame(task, members), leaf=3, feature_share=0.33, ratio=8),
    }
    for _, name in zip(task.progress(range(len(learners)), "Learning from the flags"), learners, strict=True):
        members[name] = learners[name]()
    prior = SERIES_PRIOR if task.series else TABLE_PRIOR
    listed = [members[name] for name in prior]
    weights = _weigh(task, on_tail_scales(task, listed)[1], np.array(list(prior.values())))
    blended = blend(task, listed, weights)
    details = {"weights": dict(zip(prior, weights.round(3).tolist(), strict=True))}
    if task.can_have_views:
        fitted = Monitoring.of(task, members["novelty"]).fit_by_choice(blended)
        return replace(fitted, details=details | fitted.details)
    baseline = Fit(Detector(members["novelty"].scorer), members["novelty"].scores(task))
    return Fit(Detector(blended.scorer), blended.scores(task), baseline=baseline, details=details)


def _blame(task: Task, members: dict[str, Member]) -> np.ndarray:
    """1 for each flagged bag's most suspect row, and less for the others, so that only likely culprits count."""
    _, held_out = on_tail_scales(task, [members[name] for name in SAY_IN_BLAME])
    suspicion = np.array(list(SAY_IN_BLAME.values())) @ held_out
    behind = suspicion - max_pool(suspicion, task.bags.offsets)[task.bags.row_bag]
    return task.flagged_rows * np.exp(BLAME_SHARPNESS * behind)


def evidence(bag_scores: np.ndarray, episode: np.ndarray) -> float:
    """The sum over episodes of -log(the share of unflagged bags that outrank its bags, plus a floor)."""
    unflagged, flagged = np.sort(bag_scores[episode < 0]), episode >= 0
    outranked = 1 - np.searchsorted(unflagged, bag_scores[flagged]) / len(unflagged)
    return float(-(np.log(outranked + RANK_FLOOR) / np.bincount(episode[flagged])[episode[flagged]]).sum())


def _weigh(task: Task, held_out: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The posterior mean over weightings. Few flags leave the prior in charge, and many let the data decide."""
    candidates = task.rng.dirichlet(CONCENTRATION * prior / prior.sum(), CANDIDATES)
    room = max(int(JUDGED_ROWS / task.bags.sizes.mean()), 100)
    bags = np.concatenate([task.sample(np.flatnonzero(side), room) for side in (task.flagged, ~task.flagged)])
    judged = Bags(held_out.T, task.bags.offsets).take(bags)
    support = np.array(
        [evidence(top_pool(judged.x @ weights, judged.offsets), task.episode[bags]) for weights in candidates]
    )
    likelihood = np.exp(support - support.max())
    return likelihood @ candidates / likelihood.sum()
