"""What each flagged episode says of a monitor: how much likelier its scores are under a fault than by chance."""

import numpy as np

from pumacli.learning.task import Task

RANK_FLOOR = 0.03  # unflagged time holds faults too, so no rank counts as rarer than this
LASTING_BAGS = 3  # a fault that touches this many bags fills at least one, so its windows can be told
REFERENCE_ROWS = 3000


def _log_ratio(share_as_high: np.ndarray) -> np.ndarray:
    """The ratio averages 1 over ranks that fall by chance."""
    return -np.log((share_as_high + RANK_FLOOR) * np.log(1 / RANK_FLOOR + 1))


def _share_as_high(reference: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Row by row of both. Ties count half."""
    reference = np.sort(reference, axis=1)
    below = [
        np.searchsorted(one, own) + np.searchsorted(one, own, "right")
        for one, own in zip(reference, values, strict=True)
    ]
    return 1 - (np.array(below) / 2 + 0.5) / (reference.shape[1] + 1)


class Episodes:
    """A task's flagged episodes. `bags` has the numbers of each one's bags."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.numbers = np.unique(task.episode[task.flagged])
        self.bags = [np.flatnonzero(task.episode == number) for number in self.numbers]
        self.sizes = np.array([len(bags) for bags in self.bags])
        self.lasting = self.sizes >= LASTING_BAGS

    def __len__(self) -> int:
        return len(self.bags)

    def evidence(self, scores: np.ndarray) -> np.ndarray:
        """(monitors, rows) -> (episodes, monitors), as logarithms."""
        found = np.empty((len(self), len(scores)))
        if self.lasting.any():
            found[self.lasting] = self._by_windows(scores)
        peaks = np.maximum.reduceat(scores, self.task.bags.offsets[:-1], axis=1)
        for size in np.unique(self.sizes[~self.lasting]):
            found[self.sizes == size] = self._by_peak(peaks, size)
        return found

    def _by_peak(self, peaks: np.ndarray, size: int) -> np.ndarray:
        """A short fault may be anywhere in its bags, so their peak is ranked among those of as many unflagged ones."""
        unflagged = peaks[:, ~self.task.flagged]
        reference = np.max([np.roll(unflagged, shift, axis=1) for shift in range(size)], axis=0)
        own = np.column_stack([peaks[:, bags].max(axis=1) for bags in self.bags if len(bags) == size])
        return _log_ratio(_share_as_high(reference, own)).T

    def _by_windows(self, scores: np.ndarray) -> np.ndarray:
        """A lasting fault should show in each of its windows. A bag's worth, at its two ends, may be healthy."""
        task = self.task
        unflagged = np.flatnonzero(~task.flagged_rows)
        rows = [task.bags.rows_of(bags) for bags in self.bags if len(bags) >= LASTING_BAGS]
        reference = scores[:, unflagged[:: len(unflagged) // REFERENCE_ROWS + 1]]
        ratios = _log_ratio(_share_as_high(reference, scores[:, np.concatenate(rows)]))
        parts = np.split(ratios, np.cumsum([len(own) for own in rows[:-1]]), axis=1)
        sizes = self.sizes[self.lasting]
        return np.array(
            [
                np.sort(part, axis=1)[:, part.shape[1] // size :].mean(axis=1)
                for part, size in zip(parts, sizes, strict=True)
            ]
        )
