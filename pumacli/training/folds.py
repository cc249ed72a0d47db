"""Episodes, and folds that keep them whole."""

import numpy as np


def number_episodes(flagged: np.ndarray, follows_previous: np.ndarray) -> np.ndarray:
    """For each bag, its episode's number or -1. An episode is a run of flagged bags that adjoin in time."""
    continues = follows_previous & np.concatenate([[False], flagged[:-1]])
    return np.where(flagged, np.cumsum(flagged & ~continues) - 1, -1)


def stratified_folds(flagged: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """For bags that are independent of each other."""
    order = rng.permutation(len(flagged))
    order = order[np.argsort(~flagged[order], kind="stable")]
    fold = np.empty(len(flagged), dtype=np.int64)
    fold[order] = np.arange(len(flagged)) % folds
    return fold


def machine_folds(machine: np.ndarray, flagged: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Whole machines take turns, and each fold has its share of those with a flag. `machine` numbers each bag's."""
    return stratified_folds(np.bincount(machine, flagged) > 0, folds, rng)[machine]


def blocked_folds(episode: np.ndarray, folds: int, blocks: int) -> np.ndarray:
    """For bags in time order, whose neighbours resemble them: whole stretches of time take turns.

    Episodes take turns too, so that each fold has its share of them.
    """
    unflagged = int((episode < 0).sum())
    place = np.cumsum(episode < 0) - 1
    block = place * min(blocks, unflagged) // max(unflagged, 1)
    return np.where(episode >= 0, episode, block) % folds
