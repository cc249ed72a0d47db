"""The one way in which logs and answers weigh scorers: each is evidence for those that foretold it, held out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pumacli.methods.monitors.evidence import Evidence, Labels
from pumacli.methods.shared.members import Member, blend
from pumacli.methods.task import Task

COUNTED_EPISODES = 10  # more are tempered to weigh as many: they are not independent, nor all of one kind
COUNTED_ANSWERS = 15  # and so are answers
HELD_OUT_GROUPS = 8
MOST_MEMBERS, LEAST_WEIGHT = 32, 0.002
TRUST_IN_MEMBERS = 0.3  # on their evidence. Unlike members err in unlike ways, so a blend beats the likeliest one


@dataclass(frozen=True)
class Posterior:
    """`prior` has an entry for each candidate, and `evidence` is what the `labels` say of them."""

    prior: np.ndarray
    evidence: Evidence
    labels: Labels

    def belief(self, without: np.ndarray | None = None) -> np.ndarray:
        """Returns (reaches, candidates), given all the labels, or `without` those that touch this mask of bags."""

        def total(evidence: np.ndarray, stretches: list[np.ndarray], most: int) -> np.ndarray:
            evidence = evidence[[without is None or not without[bags].any() for bags in stretches]]
            return min(1, most / max(len(evidence), 1)) * evidence.sum(axis=0)

        logged = total(self.evidence.logged, self.labels.episodes, COUNTED_EPISODES)
        support = np.log(self.prior) + logged + total(self.evidence.answered, self.labels.answers, COUNTED_ANSWERS)
        return np.exp(support - np.logaddexp.reduce(support, axis=None))

    def leading(self, without: np.ndarray | None = None) -> dict[int, float]:
        """Returns the weights of the leading candidates, by their numbers, the heaviest first."""
        belief = self.belief(without).sum(axis=0)
        numbers = np.argsort(-belief, kind="stable")[:MOST_MEMBERS]
        numbers = numbers[belief[numbers] >= min(LEAST_WEIGHT, belief.max())]
        return dict(zip(numbers.tolist(), (belief[numbers] / belief[numbers].sum()).tolist(), strict=True))

    @cached_property
    def weights(self) -> dict[int, float]:
        return self.leading()

    def blend(self, member_of: Callable[[int], Member]) -> Member:
        """Blends the leading candidates by weight. No stretch's held-out scores come from weights that saw it."""
        task = self.labels.task

        def blended(weights: dict[int, float]) -> Member:
            return blend(task, list(map(member_of, weights)), np.array(list(weights.values())))

        member, group = blended(self.weights), _groups(task)
        for number in np.unique(group[group >= 0]):
            rows = task.bags.rows_of(np.flatnonzero(group == number))
            member.held_out[rows] = blended(self.leading(without=group == number)).held_out[rows]
        return member


def _groups(task: Task) -> np.ndarray:
    """Returns for each bag the group with which it is held out, or -1 if nobody has spoken of it."""
    number = np.where(task.flagged, task.episode, task.answers)
    return np.where(number >= 0, number % HELD_OUT_GROUPS, -1)


def weigh(task: Task, members: Mapping[str, Member], prior: Mapping[str, float]) -> tuple[Member, dict[str, float]]:
    """Returns a blend of a few members, and their shares. Few flags leave the `prior` in charge."""
    names, labels = list(members), Labels(task)
    logged, answered = labels.evidence(np.array([member.held_out for member in members.values()]))
    evidence = Evidence(TRUST_IN_MEMBERS * logged, TRUST_IN_MEMBERS * answered)
    posterior = Posterior(np.array([prior[name] for name in names]), evidence, labels)
    shares = {name: round(posterior.weights.get(number, 0), 3) for number, name in enumerate(names)}
    return posterior.blend(lambda number: members[names[number]]), shares
