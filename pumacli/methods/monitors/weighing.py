"""The one way in which logs and answers weigh scorers: each is evidence for those that foretold it, held out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from pumacli.core.bags import Bags
from pumacli.methods.monitors.evidence import Evidence, Testimony
from pumacli.methods.shared.members import Member, blend, on_tail_scales
from pumacli.methods.task import Task

K = TypeVar("K")

COUNTED_EPISODES = 10  # more are tempered to weigh as many: they are not independent, nor all of one kind
COUNTED_ANSWERS = 15  # and so are answers
HELD_OUT_GROUPS = 8
MIXTURES, CONCENTRATION = 200, 4.0  # so low that one member may take over
MIXTURE_GAIN = 2.0  # mixtures of a few members are much alike, so their evidence is less a matter of luck
LEAST_SHARE = 0.02
JUDGED_ROWS = 12_000


@dataclass(frozen=True)
class Ballot:
    """`prior` has an entry for each candidate, and `evidence` is what the `testimony` says of them."""

    prior: np.ndarray
    evidence: Evidence
    testimony: Testimony

    def belief(self, without: int | None = None) -> np.ndarray:
        """(reaches, candidates), given all the testimony, or all but one group of it."""
        group = _groups(self.testimony.task)

        def total(evidence: np.ndarray, stretches: list[np.ndarray], most: int) -> np.ndarray:
            evidence = evidence[group[[bags[0] for bags in stretches]] != without]
            return min(1, most / max(len(evidence), 1)) * evidence.sum(axis=0)

        logged = total(self.evidence.logged, self.testimony.episodes, COUNTED_EPISODES)
        support = np.log(self.prior) + logged + total(self.evidence.answered, self.testimony.answers, COUNTED_ANSWERS)
        return np.exp(support - np.logaddexp.reduce(support, axis=None))

    def posterior(self, without: int | None = None) -> np.ndarray:
        return self.belief(without).sum(axis=0)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.posterior()

    def held_out_blend(
        self, task: Task, shares_of: Callable[[np.ndarray], Mapping[K, float]], member_of: Callable[[K], Member]
    ) -> Member:
        """`shares_of` turns a posterior into members' weights. No stretch's scores come from weights that saw it."""

        def blended(posterior: np.ndarray) -> Member:
            shares = shares_of(posterior)
            inner = blend(task, list(map(member_of, shares)), np.array(list(shares.values())))
            return blend(task, [inner], np.ones(1))  # on a tail scale, so that all weightings can be compared

        member, group = blended(self.weights), _groups(task)
        for number in np.unique(group[group >= 0]):
            rows = task.bags.rows_of(np.flatnonzero(group == number))
            member.held_out[rows] = blended(self.posterior(without=number)).held_out[rows]
        return member


def _groups(task: Task) -> np.ndarray:
    """For each bag: the group with which it is held out, or -1 if nobody has spoken of it."""
    number = np.where(task.flagged, task.episode, task.answers)
    return np.where(number >= 0, number % HELD_OUT_GROUPS, -1)


def weigh(task: Task, members: Mapping[str, Member], prior: Sequence[float]) -> tuple[Member, dict[str, float]]:
    """A blend of a few members, and their shares. Few flags leave the `prior` in charge."""
    mixtures = task.rng.dirichlet(CONCENTRATION * np.array(prior) / sum(prior), MIXTURES)
    judged = _judged(task, on_tail_scales(task, list(members.values()))[1])
    testimony = Testimony(judged)
    logged, answered = testimony.evidence(mixtures @ judged.bags.x.T)
    ballot = Ballot(np.ones(MIXTURES), Evidence(MIXTURE_GAIN * logged, MIXTURE_GAIN * answered), testimony)

    def shares_of(posterior: np.ndarray) -> dict[str, float]:
        return {name: share for name, share in zip(members, posterior @ mixtures, strict=True) if share >= LEAST_SHARE}

    shares = {name: round(float(share), 3) for name, share in zip(members, ballot.weights @ mixtures, strict=True)}
    return ballot.held_out_blend(task, shares_of, members.__getitem__), shares


def _judged(task: Task, held_out: np.ndarray) -> Task:
    """Some whole episodes, the answers and some unflagged bags, with the members' scores as their features."""
    room = max(int(JUDGED_ROWS / task.bags.sizes.mean()), 100)
    episodes = task.sample(np.unique(task.episode[task.flagged]), room)
    is_judged = np.isin(task.episode, episodes) | (task.answers >= 0)
    is_judged[task.sample(np.flatnonzero(~task.flagged), room)] = True
    return replace(task, bags=Bags(held_out.T, task.bags.offsets), series=None).take(np.flatnonzero(is_judged))
