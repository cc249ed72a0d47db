"""Episodes, and folds that keep them whole."""

import numpy as np


def number_episodes(flagged: np.ndarray, follows_previous: np.ndarray) -> np.ndarray:
    """For each bag, its episode's number or -1. An episode is a run of flagged bags that adjoin in time."""
    continues = follows_previous & np.concatenate([[False], flagged[:-1]])
    return np.where(flagged, np.cumsum(flagged & ~continues) - 1, -1)


def stratified_folds(flagged: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Returns a random fold for each bag, with the flagged ones spread evenly. The bags must be independent."""
    order = rng.permutation(len(flagged))
    order = order[np.argsort(~flagged[order], kind="stable")]
    fold = np.empty(len(flagged), dtype=np.int64)
    fold[order] = np.arange(len(flagged)) % folds
    return fold


def grouped_folds(group: np.ndarray, flagged: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Returns each bag's fold, keeping each `group` whole. Each fold has its share of the groups with a flag."""
    return stratified_folds(np.bincount(group, flagged) > 0, folds, rng)[group]


def blocked_folds(episode: np.ndarray, folds: int, blocks: int) -> np.ndarray:
    """Returns each bag's fold, by whole blocks of time, since neighbours in a series resemble each other.

    Episodes take turns too, so that each fold has its share of them.
    """
    unflagged = int((episode < 0).sum())
    place = np.cumsum(episode < 0) - 1
    block = place * min(blocks, unflagged) // max(unflagged, 1)
    return np.where(episode >= 0, episode, block) % folds


def episode_ranks(bag_scores: np.ndarray, episode: np.ndarray) -> np.ndarray:
    """For each episode, the share of unflagged bags that its bags outscore, on average. Chance gives 0.5."""
    flagged = episode >= 0
    unflagged = np.sort(bag_scores[~flagged])
    below = np.searchsorted(unflagged, bag_scores[flagged], "left")
    below_or_tied = np.searchsorted(unflagged, bag_scores[flagged], "right")
    beaten = (below + below_or_tied) / 2 / len(unflagged)
    _, which, sizes = np.unique(episode[flagged], return_inverse=True, return_counts=True)
    return np.bincount(which, beaten) / sizes
