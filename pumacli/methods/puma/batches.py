"""Bags of any sizes on a device, some at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import numpy as np
import torch
from torch import Tensor

from pumacli.core.bags import Bags
from pumacli.methods.shared.nets import tensor
from pumacli.methods.task import Task
from pumacli.model.scorers.pooling import rank_weights

PADDING = -1e4  # the logit of a row that only fills up a short bag: it sorts first and adds nothing


@dataclass(frozen=True)
class BagBatch:
    """`x` has the rows of some bags, and `row_bag` the place of each one's bag among those.

    The rest is (bags, longest): the row in each of a bag's `slots`, whether it is `filled`, and its rank's weight.
    """

    x: Tensor
    row_bag: Tensor
    slots: Tensor
    filled: Tensor
    weights: Tensor

    def ranked(self, logits: Tensor) -> Tensor:
        """(members, rows) -> (members, bags, longest), in ascending order."""
        if self.slots.numel() == logits.shape[1]:  # the bags are of one size, and need no padding
            return logits.unflatten(1, self.slots.shape).sort(-1).values
        return torch.where(self.filled, logits[:, self.slots], PADDING).sort(-1).values


class BagBatches:
    def __init__(self, bags: Bags, pooling: str, device: str) -> None:
        self.bags, self.pooling, self.device, self.x = bags, pooling, device, tensor(bags.x, device)
        self._layout = lru_cache(maxsize=8)(self._lay_out)  # equal bags, the usual case, are laid out once

    def of(self, chosen: np.ndarray) -> BagBatch:
        rows = tensor(self.bags.rows_of(chosen), self.device)
        return BagBatch(self.x.index_select(0, rows), *self._layout(tuple(self.bags.sizes[chosen].tolist())))

    def _lay_out(self, sizes: tuple[int, ...]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        filled = np.arange(max(sizes)) >= max(sizes) - np.array(sizes)[:, None]
        slots, weights = np.zeros(filled.shape, dtype=np.int64), np.zeros(filled.shape)
        slots[filled] = np.arange(sum(sizes))
        weights[filled] = np.concatenate([_weights_by_rank(self.pooling, size) for size in sizes])
        row_bag, device = np.nonzero(filled)[0], self.device
        return tensor(row_bag, device), tensor(slots, device), tensor(filled, device) > 0, tensor(weights, device)


@lru_cache(maxsize=4096)
def _weights_by_rank(pooling: str, size: int) -> np.ndarray:
    if pooling in ("top", "weighted-noisy-or"):
        return rank_weights(np.array([0, size]))
    if pooling == "max":
        return np.eye(1, size, size - 1)[0]
    return np.full(size, 1 / size if pooling == "mean" else 1.0)


def shuffled(task: Task, size: int) -> tuple[np.ndarray, Iterator[np.ndarray]]:
    """How often each bag is in a batch, and the numbers of each batch's bags: each bag once an epoch."""
    total = len(task.bags)
    starts = range(0, total, size)
    orders = (task.rng.permutation(total) for _ in count())
    return np.full(total, 1 / len(starts)), (order[start : start + size] for order in orders for start in starts)


def balanced(task: Task, size: int) -> tuple[np.ndarray, Iterator[np.ndarray]]:
    """The same with flagged bags in every batch, however rare they are."""
    flagged, unlabeled = np.flatnonzero(task.flagged), np.flatnonzero(~task.flagged)
    few = min(len(flagged), max(size // 4, 1))
    many = min(len(unlabeled), size - few)
    batches = (np.concatenate([task.sample(flagged, few), task.sample(unlabeled, many)]) for _ in count())
    return np.where(task.flagged, few / len(flagged), many / len(unlabeled)), batches
