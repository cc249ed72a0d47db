"""L = Lu + Lp on a batch of bags."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pumacli.core.bags import Bags
from pumacli.methods.puma import losses
from pumacli.methods.puma.losses import Array
from pumacli.methods.puma.network import Ensemble
from pumacli.model.scorers.pooling import rank_weights


@lru_cache(maxsize=4096)
def _weights_by_rank(pooling: str, size: int) -> np.ndarray:
    if pooling in ("top", "weighted-noisy-or"):
        return rank_weights(np.array([0, size]))
    if pooling == "max":
        return np.eye(1, size, size - 1)[0]
    return np.full(size, 1 / size if pooling == "mean" else 1.0)


@dataclass(frozen=True)
class Batch:
    """Some bags, on the device. Rows are flat; `slots` (bags, longest) pads them, and `real` undoes that."""

    x: Array
    row_bag: Array
    slots: Array
    real: Array
    padding: Array
    weights: Array
    weight_starts: Array


class Objective:
    def __init__(self, ensemble: Ensemble, bags: Bags, pooling: str, trim: float, ranking: bool) -> None:
        self.ensemble, self.bags, self.pooling, self.trim, self.ranking = ensemble, bags, pooling, trim, ranking
        self.x = ensemble.backend.put(bags.x)
        self._layout = lru_cache(maxsize=8)(self._lay_out)  # equal bags, the usual case, are laid out once

    def batch(self, chosen: np.ndarray) -> Batch:
        rows = self.ensemble.backend.put(self.bags.rows_of(chosen))
        return Batch(self.x[rows], *self._layout(self.bags.sizes[chosen].tobytes()))

    def _lay_out(self, packed_sizes: bytes) -> list[Array]:
        sizes = np.frombuffer(packed_sizes, dtype=np.int64)
        longest = sizes.max()
        filled = np.arange(longest) >= longest - sizes[:, None]
        slots, weights = np.zeros(filled.shape, dtype=np.int64), np.zeros(filled.shape)
        slots[filled] = np.arange(sizes.sum())
        weights[filled] = np.concatenate([_weights_by_rank(self.pooling, size) for size in sizes])
        padding, starts = np.where(filled, np.inf, losses.PADDING), longest * np.arange(len(sizes))[:, None]
        parts = np.nonzero(filled)[0], slots, np.flatnonzero(filled), padding, weights.ravel(), starts
        return [self.ensemble.backend.put(part) for part in parts]

    def pool(self, batch: Batch, logits: Array) -> tuple[Array, Array]:
        """Each bag's hazard (its top logit under the ranking loss), and the derivative of that in the padded logits."""
        xp = self.ensemble.backend.xp
        padded = xp.minimum(logits[:, batch.slots], batch.padding)
        weights = batch.weights[padded.argsort(-1).argsort(-1) + batch.weight_starts]
        if self.ranking:
            return (weights * padded).sum(-1), weights
        return (losses.mean_hazard if self.pooling == "mean" else losses.noisy_or_hazard)(xp, padded, weights)

    def __call__(self, batch: Batch, unlabeled: Array, positive: Array, negative: Array) -> tuple[Array, Array]:
        """The loss, less the penalty, and the full gradient. The arguments weigh each bag, as (members, bags)."""
        xp = self.ensemble.backend.xp
        squares, logits = self.ensemble.forward(batch.x)
        row_weights = unlabeled[:, batch.row_bag]
        if self.trim:
            counted = row_weights > 0
            from_top = (-squares * counted).argsort(-1).argsort(-1)
            row_weights = row_weights * (from_top + 1 > self.trim * counted.sum(-1)[:, None])
        pooled, by_padded = self.pool(batch, logits)
        label_loss = losses.inexact_auc_loss if self.ranking else losses.labelled_loss
        bag_losses, by_pooled = label_loss(xp, pooled, positive, negative)
        by_logits = (by_padded * by_pooled[..., None]).reshape(len(logits), -1)[:, batch.real]
        return (row_weights * squares).sum() + bag_losses.sum(), self.ensemble.backward(row_weights, by_logits)
