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
RIDGES, LEAST_RIDGE, CUT_ROUNDS = (0.3, 0.03), 0.01, 30
GAP_AGREEMENT = 0.97


class NeighbourGraph:
    """A graph over the labelled rows and then the unlabeled. Arguments and results cover the unlabeled alone."""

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
        """Returns each row's rank, in (0, 1], by how often a random walk from it meets labelled rows."""
        visits = source = (np.arange(self.step.shape[0]) < self.labelled).astype(float)
        for _ in range(WALK_STEPS):
            visits = (1 - RESTART) * (self.step @ visits) + RESTART * source
        return ranks(visits[self.labelled :])

    def starts(self) -> list[np.ndarray]:
        """Returns evidence to begin picking by: the closeness, and any plane that runs through a gap."""
        sample, closeness = self.sample, self.closeness()
        planes = Planes(to_numpy(sample.labelled), to_numpy(sample.unlabeled))
        cuts = [planes.settled(first, sample.hidden_share) for first in (closeness, planes.towards_labelled())]
        return [closeness, *filter(self._runs_through_gap, cuts)]

    def _runs_through_gap(self, evidence: np.ndarray) -> bool:
        """Returns whether picking by the evidence parts next to no row from its neighbours."""
        picked = _picked(self.labelled, evidence, self.sample.hidden_share)
        dissent = np.abs(self.step @ picked - picked)[self.labelled :]
        return bool(dissent.mean() <= 1 - GAP_AGREEMENT)

    def settle(self, evidence: np.ndarray) -> np.ndarray:
        """Picks the hidden share, lets neighbours vote, and picks again, until the picks follow the clusters."""
        tie_break = 0.05 * ranks(evidence)
        for _ in range(SETTLING_ROUNDS):
            votes = _picked(self.labelled, evidence, self.sample.hidden_share)
            for _ in range(SMOOTHING_STEPS):
                votes = self.step @ votes
            evidence = votes[self.labelled :] + tie_break
        return evidence


class Planes:
    """Straight cuts. They find classes that are drawn out into strands, which a neighbour graph breaks into pieces."""

    def __init__(self, labelled: np.ndarray, unlabeled: np.ndarray) -> None:
        self.labelled = len(labelled)
        self.x: np.ndarray = np.concatenate([labelled, unlabeled], dtype=np.float64)
        self.x -= self.x.mean(axis=0)
        self.covariance = self.x.T @ self.x / len(self.x)

    def _inverse(self, ridge: float) -> np.ndarray:
        shift = ridge * self.covariance.diagonal().mean() + 1e-12
        return np.linalg.inv(self.covariance + shift * np.eye(len(self.covariance)))

    def towards_labelled(self) -> np.ndarray:
        return self.x[self.labelled :] @ (self._inverse(LEAST_RIDGE) @ self.x[: self.labelled].mean(axis=0))

    def settled(self, evidence: np.ndarray, share: float) -> np.ndarray:
        """Fits a plane to the picks and picks again by it, until both rest."""
        for inverse in map(self._inverse, RIDGES):
            for _ in range(CUT_ROUNDS):
                picked = _picked(self.labelled, evidence, share)
                evidence = self.x[self.labelled :] @ (inverse @ (self.x.T @ picked))
        return evidence


def _picked(labelled: int, evidence: np.ndarray, share: float) -> np.ndarray:
    """Returns 1 for the labelled rows and for the `share` of the others with the most evidence, and 0 for the rest."""
    return np.concatenate([np.ones(labelled), ranks(evidence) > 1 - share])


def ranks(values: np.ndarray) -> np.ndarray:
    return rankdata(values, method="ordinal") / len(values)
