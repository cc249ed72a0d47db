"""The default method: novelty, blended with members that learn from flags, as far as held-out flags vouch for them."""

import numpy as np

from pumacli.bags import Bags
from pumacli.methods.auto.learners import autoencoders, extra_trees, kernel_model
from pumacli.methods.novelty import novelty
from pumacli.methods.shared.members import Member, blend, on_tail_scales
from pumacli.methods.task import Fit, NoSettings, Task
from pumacli.model.scorers.detector import Detector
from pumacli.model.scorers.pooling import max_pool, top_pool

Settings, PAPER = NoSettings, None

MEMBERS = ("novelty", "puma", "trees", "kernel", "culprit trees")
# A plant drifts, and its next fault is seldom like the last few, so on a series novelty starts out ahead.
SERIES_PRIOR = np.array([6.0, 2.5, 0.5, 1.0, 1.0])
TABLE_PRIOR = np.array([1.0, 1.0, 2.0, 3.0, 3.0])
CONCENTRATION, CANDIDATES, JUDGED_ROWS = 5.0, 200, 12_000
RANK_FLOOR = 0.05
BLAME_SHARPNESS = 1.5


def fit(task: Task, settings: NoSettings) -> Fit:
    members = [novelty(task)]
    learners = (
        autoencoders,
        lambda task: extra_trees(task, task.flagged_rows.astype(np.float64), leaf=8, feature_share=0.5, ratio=4),
        kernel_model,
        lambda task: extra_trees(task, _blame(task, members), leaf=3, feature_share=0.33, ratio=8),
    )
    for step in task.progress(range(len(learners)), "Learning from the flags"):
        members.append(learners[step](task))
    weights = _weigh(task, on_tail_scales(task, members)[1])
    blended = blend(task, members, weights)
    details = {"weights": dict(zip(MEMBERS, weights.round(3).tolist(), strict=True))}
    return Fit(Detector(blended.scorer), blended.scores(task), unaided=members[0].scores(task).bag, details=details)


def _blame(task: Task, members: list[Member]) -> np.ndarray:
    """1 for each flagged bag's most suspect row, and less for the others, so that only likely culprits count."""
    suspicion = np.array([0.2, 0.2, 0.35, 0.25]) @ on_tail_scales(task, members)[1]
    behind = suspicion - max_pool(suspicion, task.bags.offsets)[task.bags.row_bag]
    return task.flagged_rows * np.exp(BLAME_SHARPNESS * behind)


def evidence(bag_scores: np.ndarray, episode: np.ndarray) -> float:
    """The sum over episodes of -log(the share of unflagged bags that outrank its bags, plus a floor)."""
    unflagged, flagged = np.sort(bag_scores[episode < 0]), episode >= 0
    outranked = 1 - np.searchsorted(unflagged, bag_scores[flagged]) / len(unflagged)
    return float(-(np.log(outranked + RANK_FLOOR) / np.bincount(episode[flagged])[episode[flagged]]).sum())


def _weigh(task: Task, held_out: np.ndarray) -> np.ndarray:
    """The posterior mean over weightings. Few flags leave the prior in charge, and many let the data decide."""
    prior = SERIES_PRIOR if task.is_series else TABLE_PRIOR
    candidates = task.rng.dirichlet(CONCENTRATION * prior / prior.sum(), CANDIDATES)
    room = max(int(JUDGED_ROWS / task.bags.sizes.mean()), 100)
    bags = np.concatenate([task.sample(np.flatnonzero(side), room) for side in (task.flagged, ~task.flagged)])
    judged = Bags(held_out.T, task.bags.offsets).take(bags)
    support = np.array(
        [evidence(top_pool(judged.x @ weights, judged.offsets), task.episode[bags]) for weights in candidates]
    )
    likelihood = np.exp(support - support.max())
    return likelihood @ candidates / likelihood.sum()
