"""Picks of hidden positives, from the shape of the data: classes tend to be clusters, with gaps between."""

import numpy as np
import torch
from scipy import sparse
from scipy.stats import rankdata

from pumacli.methods.shared.nets import to_numpy
from pumacli.methods.shared.sample import Sample

ROWS_AT_ONCE = 512
RESTART, WALK_STEPS = 0.003, 400
SMOOTHING_STEPS, SETTLING_ROUNDS = 5, 10
RIDGES, CUT_ROUNDS = (0.3, 0.03), 30
GAP_AGREEMENT = 0.97


class NeighbourGraph:
    """Over the labelled rows and then the unlabeled. Arguments and results cover the unlabeled rows alone."""

    def __init__(self, sample: Sample, neighbours: int) -> None:
        self.sample, self.labelled = sample, len(sample.labelled)
        x = torch.cat([sample.labelled, sample.unlabeled])
        rows, squares, count = len(x), (x * x).sum(1), min(neighbours + 1, len(x))
        nearest = [
            torch.addmm(squares, part, x.T, alpha=-2).topk(count, largest=False)[1] for part in x.split(ROWS_AT_ONCE)
        ]
        targets = torch.cat(nearest).cpu().numpy().ravel()
        links = sparse.csr_array((np.ones(len(targets)), (np.repeat(np.arange(rows), count), targets)), (rows, rows))
        links = links + links.T
        self.step = sparse.diags_array(1 / links.sum(axis=1)) @ links

    def closeness(self) -> np.ndarray:
        """Each row's rank, in (0, 1], by how often a random walk from it meets labelled rows."""
        visits = source = (np.arange(self.step.shape[0]) < self.labelled).astype(float)
        for _ in range(WALK_STEPS):
            visits = (1 - RESTART) * (self.step @ visits) + RESTART * source
        return ranks(visits[self.labelled :])

    def starts(self) -> list[np.ndarray]:
        """Evidence to begin picking by: the closeness, and a plane that is fitted to it, if that runs through a gap."""
        sample, closeness = self.sample, self.closeness()
        cut = straight_cut(to_numpy(sample.labelled), to_numpy(sample.unlabeled), closeness, sample.hidden_share)
        return [closeness, cut] if self._runs_through_gap(cut) else [closeness]

    def _runs_through_gap(self, evidence: np.ndarray) -> bool:
        """Whether picking by it parts next to no row from its neighbours."""
        picked = ranks(evidence) > 1 - self.sample.hidden_share
        votes = (self.step @ np.concatenate([np.ones(self.labelled), picked]))[self.labelled :]
        return bool(np.abs(votes - picked).mean() <= 1 - GAP_AGREEMENT)

    def settle(self, evidence: np.ndarray) -> np.ndarray:
        """Picks the hidden share, lets neighbours vote, and picks again, until the picks follow the clusters."""
        tie_break = 0.05 * ranks(evidence)
        for _ in range(SETTLING_ROUNDS):
            votes = np.concatenate([np.ones(self.labelled), ranks(evidence) > 1 - self.sample.hidden_share])
            for _ in range(SMOOTHING_STEPS):
                votes = self.step @ votes
            evidence = votes[self.labelled :] + tie_break
        return evidence


def straight_cut(labelled: np.ndarray, unlabeled: np.ndarray, evidence: np.ndarray, share: float) -> np.ndarray:
    """Fits a plane to the picks and picks again by it, until both rest.

    This finds classes that are drawn out into strands, which a neighbour graph breaks into pieces.
    """
    x: np.ndarray = np.concatenate([labelled, unlabeled], dtype=np.float64)
    x -= x.mean(axis=0)
    covariance = x.T @ x / len(x)
    for ridge in RIDGES:
        inverse = np.linalg.inv(covariance + (ridge * covariance.diagonal().mean() + 1e-12) * np.eye(len(covariance)))
        for _ in range(CUT_ROUNDS):
            picked = np.concatenate([np.ones(len(labelled)), ranks(evidence) > 1 - share])
            evidence = x[len(labelled) :] @ (inverse @ (x.T @ picked))
    return evidence


def ranks(values: np.ndarray) -> np.ndarray:
    return rankdata(values, method="ordinal") / len(values)
