"""What people have said of a monitor: how likely it makes each logged episode, and each answer."""

from typing import NamedTuple

import numpy as np

from pumacli.methods.task import Task

RANK_FLOOR = 0.03  # unflagged time holds faults too, so no rank counts as rarer than this
LASTING_BAGS = 3  # a fault that touches this many bags fills at least one, so its windows can be told
REFERENCE_ROWS = 3000
# A monitor guesses that the bags which it ranks highest are faulty. Its reach is their share, which is not known.
REACHES = np.array([0.03, 0.1], dtype=np.float32)
CHANCE_BELOW, CHANCE_ON_TOP = 0.05, 0.8  # of a fault in a bag far below its reach, and in its highest


def _log_ratio(share_as_high: np.ndarray) -> np.ndarray:
    """Returns the log of a rank's likelihood ratio, which averages 1 over ranks that fall by chance."""
    return -np.log((share_as_high + RANK_FLOOR) * np.log(1 / RANK_FLOOR + 1))


def _share_as_high(reference: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Returns the share of the `reference` that is as high as each value, row by row of both. Ties count half."""
    reference = np.sort(reference, axis=1)
    below = [
        np.searchsorted(one, own) + np.searchsorted(one, own, "right")
        for one, own in zip(reference, values, strict=True)
    ]
    return 1 - (np.array(below) / 2 + 0.5) / (reference.shape[1] + 1)


def peak_ranks(peaks: np.ndarray, is_reference: np.ndarray, stretches: list[np.ndarray]) -> np.ndarray:
    """(monitors, bags) -> (stretches, monitors): the share of as many reference bags in a row that peak as high."""
    sizes, reference = np.array([len(bags) for bags in stretches]), peaks[:, is_reference]
    ranks = np.empty((len(stretches), len(peaks)), dtype=np.float32)
    for size in np.unique(sizes):
        reference_peaks = np.max([np.roll(reference, shift, axis=1) for shift in range(size)], axis=0)
        own = np.column_stack([peaks[:, bags].max(axis=1) for bags in stretches if len(bags) == size])
        ranks[sizes == size] = _share_as_high(reference_peaks, own).T
    return ranks


def chance_of_fault(ranks: np.ndarray) -> np.ndarray:
    """Returns the chance of a fault at each rank: (stretches, monitors) -> (stretches, reaches, monitors)."""
    return CHANCE_BELOW + (CHANCE_ON_TOP - CHANCE_BELOW) / (1 + (ranks[:, None] / REACHES[:, None]) ** 2)


class Evidence(NamedTuple):
    """As logarithms: `logged` is (episodes, monitors), and `answered` (answers, reaches, monitors)."""

    logged: np.ndarray
    answered: np.ndarray

    @classmethod
    def joined(cls, parts: list["Evidence"]) -> "Evidence":
        return cls(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))


def _stretches(numbers: np.ndarray, among: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(among & (numbers == number)) for number in np.unique(numbers[among])]


class Labels:
    """A task's logged `episodes` and its `answers`, each as the numbers of its bags."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.episodes = _stretches(task.episode, task.logged)
        self.answers = _stretches(task.answers, task.answers >= 0)
        self.is_yes = task.flagged[[bags[0] for bags in self.answers]]
        self.sizes = np.array([len(bags) for bags in self.episodes])
        self.lasting = self.sizes >= LASTING_BAGS

    def peaks(self, scores: np.ndarray) -> np.ndarray:
        """Returns each bag's highest score: (monitors, rows) -> (monitors, bags)."""
        return np.maximum.reduceat(scores, self.task.bags.offsets[:-1], axis=1)

    def evidence(self, scores: np.ndarray) -> Evidence:
        """Returns the evidence for (monitors, rows). A short fault may be anywhere in its bags: their peak counts."""
        logged, peaks, unflagged = np.empty((len(self.episodes), len(scores))), self.peaks(scores), self.task.normal
        if self.lasting.any():
            logged[self.lasting] = self._by_windows(scores)
        short = [bags for bags in self.episodes if len(bags) < LASTING_BAGS]
        logged[~self.lasting] = _log_ratio(peak_ranks(peaks, unflagged, short))
        chance = chance_of_fault(peak_ranks(peaks, unflagged, self.answers))
        return Evidence(logged, np.log(np.where(self.is_yes[:, None, None], chance, 1 - chance)))

    def _by_windows(self, scores: np.ndarray) -> np.ndarray:
        """Returns the evidence of the lasting episodes, which should show in each of their windows."""
        # A bag's worth of windows, at an episode's two ends, may be healthy.
        task = self.task
        unflagged = np.flatnonzero(task.normal_rows)
        rows = [task.bags.rows_of(bags) for bags in self.episodes if len(bags) >= LASTING_BAGS]
        reference = scores[:, unflagged[:: len(unflagged) // REFERENCE_ROWS + 1]]
        ratios = _log_ratio(_share_as_high(reference, scores[:, np.concatenate(rows)]))
        parts = np.split(ratios, np.cumsum([len(own) for own in rows[:-1]]), axis=1)
        means = []
        for part, size in zip(parts, self.sizes[self.lasting], strict=True):
            windows_a_bag = part.shape[1] // size
            means.append(np.sort(part, axis=1)[:, windows_a_bag:].mean(axis=1))
        return np.array(means)
