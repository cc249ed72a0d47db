"""From instance scores to bag scores. Each takes (rows,) and (bags + 1,), and gives (bags,), on the same scale."""

from collections.abc import Callable

import numpy as np

from pumacli.core.numeric import logit, sigmoid

RANK_WIDTH = 0.1


def _ascending(scores: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Returns the scores, sorted within each bag."""
    bag = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    return scores[np.lexsort((scores, bag))]


def _ranks_and_sizes(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each row's place within its bag, and that bag's size."""
    sizes = np.diff(offsets)
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], sizes), np.repeat(sizes, sizes)


def rank_weights(offsets: np.ndarray) -> np.ndarray:
    """Returns PUMA's weights for each bag's rows in ascending order: Gaussian bumps at the lowest and highest rank."""
    rank, size = _ranks_and_sizes(offsets)
    position = rank / np.maximum(size - 1, 1)
    bumps = np.exp(-0.5 * (position / RANK_WIDTH) ** 2) + np.exp(-0.5 * ((1 - position) / RANK_WIDTH) ** 2)
    return bumps / np.repeat(np.add.reduceat(bumps, offsets[:-1]), np.diff(offsets))


def _logit_of_hazard(hazard: np.ndarray) -> np.ndarray:
    """Returns the logit of F, given -log(1 - F)."""
    return hazard + np.log(-np.expm1(-np.maximum(hazard, 1e-300)))


def weighted_noisy_or(logits: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    ascending = _ascending(logits, offsets)
    return _logit_of_hazard(np.add.reduceat(rank_weights(offsets) * np.logaddexp(0, ascending), offsets[:-1]))


def noisy_or(logits: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return _logit_of_hazard(np.add.reduceat(np.logaddexp(0, logits), offsets[:-1]))


def max_pool(scores: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return np.maximum.reduceat(scores, offsets[:-1])


def mean_pool(logits: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    mean = np.add.reduceat(sigmoid(logits), offsets[:-1]) / np.diff(offsets)
    return logit(np.clip(mean, 1e-300, 1 - 1e-15))


def top_pool(scores: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Returns a mean whose weights halve with each rank from the top, so one bad window stands out in any bag."""
    rank, size = _ranks_and_sizes(offsets)
    weights = 0.5 ** np.minimum(size - 1 - rank, 60)
    return np.add.reduceat(weights * _ascending(scores, offsets), offsets[:-1]) / np.add.reduceat(weights, offsets[:-1])


POOLINGS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "weighted-noisy-or": weighted_noisy_or,
    "noisy-or": noisy_or,
    "max": max_pool,
    "mean": mean_pool,
    "top": top_pool,
}
