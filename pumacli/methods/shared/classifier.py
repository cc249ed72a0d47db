"""The classifier g, which learns from labelled rows and from unlabeled ones that are picked as hidden positives."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from pumacli.methods.shared.nets import Optimiser, draw, noise_like, perceptron, tensor, to_numpy
from pumacli.methods.shared.risks import picked_risk
from pumacli.methods.shared.sample import Sample

MOST_TRUSTED = 0.98
JUDGING_JITTER = 1.0  # with little noise any picks can be learned, and only a wide gap tells the right ones


def trusted_shares(first: float, cycles: int) -> np.ndarray:
    """Returns each cycle's share of the picks, and of the rest, to learn from. The doubtful middle narrows."""
    return np.linspace(first, max(first, MOST_TRUSTED), cycles)


class Classifier:
    """A network on a sample. `jitter` is noise on its inputs, which moves the boundary to where rows are few."""

    def __init__(self, sample: Sample, widths: Sequence[int], rate: float, rng: np.random.Generator) -> None:
        self.sample, self.rng = sample, rng
        self.network = perceptron([sample.labelled.shape[1], *widths, 1], rng).to(sample.labelled.device)
        self.optimiser = Optimiser(self.network, rate)

    def learn(self, evidence: np.ndarray, trusted: float, steps: int, batch: int, jitter: float) -> None:
        """Takes the unlabeled rows with the most `evidence` for positive, and those with the least for negative."""
        sides = self.sample.labelled, *self._picks(evidence, trusted)
        for _ in range(steps):
            self.optimiser.minimise(self._risk([draw(rows, batch // 2, self.rng) for rows in sides], jitter))

    @torch.no_grad()
    def final_risk(self) -> float:
        """Returns the risk of its own picks: low if the labelled rows lie well inside a boundary through a gap."""
        sides = [self.sample.labelled, *self._picks(self.logits(self.sample.unlabeled), 1)]
        return float(self._risk(sides, JUDGING_JITTER))

    @torch.no_grad()
    def logits(self, x: Tensor) -> np.ndarray:
        return to_numpy(self.network(x)[:, 0])

    def _picks(self, evidence: np.ndarray, trusted: float) -> tuple[Tensor, Tensor]:
        unlabeled, share = self.sample.unlabeled, self.sample.hidden_share
        order = tensor(np.argsort(evidence, kind="stable"), unlabeled.device)
        hidden, rest = (max(round(len(order) * side * trusted), 1) for side in (share, 1 - share))
        return unlabeled[order[-hidden:]], unlabeled[order[:rest]]

    def _risk(self, sides: list[Tensor], jitter: float) -> Tensor:
        x = torch.cat(sides)
        logits = self.network(x + jitter * noise_like(x, self.rng) if jitter else x)
        labelled, hidden, rest = logits.split([len(rows) for rows in sides])
        return picked_risk(labelled, hidden, rest, self.sample.labelled_share, self.sample.prior)
