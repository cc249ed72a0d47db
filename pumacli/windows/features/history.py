"""How much of the past a window's results depend on, and carrying that much from one batch to the next.

Every input goes through `carry`, which is why results do not depend on where it was cut.
"""

from typing import Protocol, Self, TypeVar

import numpy as np

from pumacli.windows.features.featuriser import FROZEN_WINDOWS
from pumacli.windows.recipe import Recipe


class Sliceable(Protocol):
    def __len__(self) -> int: ...
    def take(self, rows: np.ndarray | slice) -> Self: ...
    def followed_by(self, later: Self) -> Self: ...


R = TypeVar("R", bound=Sliceable)


def history_needed(recipe: Recipe | None, model_history: int = 0) -> int:
    """Returns the windows to carry. `recipe` is None for ready features; `model_history` is `Model.history`."""
    if recipe is None:
        return model_history
    unfinished_bag = recipe.bag // recipe.window + 2  # its probability covers the windows of earlier batches too
    return unfinished_bag + recipe.history + max(FROZEN_WINDOWS, model_history)


def carry(history: R | None, new: R, needed: int) -> tuple[R, R]:
    """Returns the new rows with their history before them, and the history for the next batch."""
    joined = history.followed_by(new) if history else new
    if history and len(joined) <= needed:  # joining has copied it, and nothing is to be freed
        return joined, joined
    return joined, joined.take(np.arange(max(len(joined) - needed, 0), len(joined)))  # a copy, so the rest is freed
