"""The flags choose what to monitor. A few episodes cannot train a classifier, but they can weigh simple monitors."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import numpy as np

from pumacli.learning.members import Member, blend
from pumacli.learning.task import Task
from pumacli.monitors.evidence import Episodes
from pumacli.monitors.panel import EITHER, Candidate, Panel

K = TypeVar("K")

# The belief in each family of monitors, before the flags are seen. "learned" is the blend that judges single windows.
PRIOR_FOR_SHORT_FAULTS = {"learned": 0.35, "all views": 0.05, "any sensor": 0.1, "one sensor": 0.5}
PRIOR_FOR_LASTING_FAULTS = {"learned": 0.05, "all views": 0.35, "any sensor": 0.1, "one sensor": 0.5}
WATCHED_PRIOR = 2.0  # added for what --watch names, so two thirds of the whole
COUNTED_EPISODES = 10  # more are tempered to weigh as many: they are not independent, nor all of one kind
LAG_PENALTY = 0.1  # for each short episode and each step in length: an average goes on after a short fault has ended
MOST_MONITORS, LEAST_WEIGHT = 32, 0.002
HELD_OUT_GROUPS = 8
NOTABLE_WEIGHT = 0.15  # of one sensor's own monitors, for it to be named beside those on all sensors


@dataclass(frozen=True)
class Choice:
    """`member` holds each flagged episode's scores from weights that were chosen without it."""

    member: Member
    weights: dict[str, float]
    summary: str


@dataclass(frozen=True)
class _Ballot:
    """None stands for the learned blend. `evidence` is (episodes, candidates)."""

    candidates: list[Candidate | None]
    prior: np.ndarray
    evidence: np.ndarray

    def posterior(self, episodes: np.ndarray) -> dict[Candidate | None, float]:
        """The leading candidates, given the episodes in this mask."""
        weights = _posterior(self.prior, self.evidence[episodes])
        leading = np.argsort(-weights, kind="stable")[:MOST_MONITORS]
        leading = leading[weights[leading] >= min(LEAST_WEIGHT, weights.max())]
        found: dict[Candidate | None, float] = defaultdict(float)
        for number in leading:
            found[self.candidates[number]] += weights[number] / weights[leading].sum()
        return found


def choose(task: Task, panel: Panel, learned: Member, watched: Mapping[str, int]) -> Choice:
    episodes = Episodes(task)
    ballot = _ballot(episodes, panel, learned, watched)
    member_of = cache(lambda candidate: panel.member(candidate) if candidate else learned)

    weights = ballot.posterior(np.ones(len(episodes), dtype=bool))
    member = _held_out_blend(episodes, ballot.posterior, member_of)
    words = {
        candidate: panel.words(candidate)
        if candidate
        else "single windows, unlike the past or like those in flagged bags"
        for candidate in weights
    }
    summary = "; above all ".join(
        dict.fromkeys(words[candidate] for candidate in (_typical(weights), *_singled_out(weights)))
    )
    return Choice(member, {words[candidate]: round(float(weight), 3) for candidate, weight in weights.items()}, summary)


def weigh(task: Task, members: Sequence[Member]) -> tuple[Member, np.ndarray]:
    """A blend of a few members that start out equal, and their weights."""
    episodes = Episodes(task)
    evidence = episodes.evidence(np.array([member.held_out for member in members]))

    def posterior(among: np.ndarray) -> dict[int, float]:
        return dict(enumerate(_posterior(np.ones(len(members)), evidence[among])))

    return _held_out_blend(episodes, posterior, members.__getitem__), _posterior(np.ones(len(members)), evidence)


def _posterior(prior: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    tempering = min(1, COUNTED_EPISODES / max(len(evidence), 1))
    support = np.log(prior) + tempering * evidence.sum(axis=0)
    return np.exp(support - np.logaddexp.reduce(support))


def _held_out_blend(
    episodes: Episodes, posterior: Callable[[np.ndarray], Mapping[K, float]], member_of: Callable[[K], Member]
) -> Member:
    """`posterior` gives the weights, for a mask of the episodes. No episode's scores come from weights that saw it."""
    task = episodes.task

    def blended(among: np.ndarray) -> Member:
        weights = posterior(among)
        inner = blend(task, list(map(member_of, weights)), np.array(list(weights.values())))
        return blend(task, [inner], np.ones(1))  # on a tail scale, so that all weightings can be compared

    member = blended(np.ones(len(episodes), dtype=bool))
    group = np.arange(len(episodes)) % HELD_OUT_GROUPS
    for number in np.unique(group):
        rows = task.bags.rows_of(np.concatenate([episodes.bags[i] for i in np.flatnonzero(group == number)]))
        member.held_out[rows] = blended(group != number).held_out[rows]
    return member


def _singled_out(weights: Mapping[Candidate | None, float]) -> list[Candidate]:
    """One sensor's leading monitor, if the flags point to it. The prior keeps those on all sensors ahead for long."""
    singles = {candidate: weight for candidate, weight in weights.items() if candidate and len(candidate.sensors) == 1}
    if not singles:
        return []
    first = next(iter(singles))
    own = sum(weight for candidate, weight in singles.items() if candidate.sensors == first.sensors)
    return [first] if own >= max(NOTABLE_WEIGHT, 2 / 3 * sum(singles.values())) else []


def _typical(weights: Mapping[Candidate | None, float]) -> Candidate | None:
    """The leading monitor on the leading sensors. One sensor's monitors share its weight among them."""
    by_sensors: dict[tuple[int, ...], float] = defaultdict(float)
    for candidate, weight in weights.items():
        by_sensors[candidate.sensors if candidate else ()] += weight
    sensors = max(by_sensors, key=by_sensors.__getitem__)
    return next(candidate for candidate in weights if (candidate.sensors if candidate else ()) == sensors)


def _ballot(episodes: Episodes, panel: Panel, learned: Member, watched: Mapping[str, int]) -> _Ballot:
    candidates: list[Candidate | None] = [None]
    families, evidence = ["learned"], [episodes.evidence(learned.held_out[None])]

    def add(family: str, more: list[Candidate], scores: np.ndarray | None = None) -> None:
        candidates.extend(more)
        families.extend([family] * len(more))
        evidence.append(
            episodes.evidence(np.array([panel.member(one).held_out for one in more]) if scores is None else scores)
        )

    add("all views", [panel.everyone(length) for length in panel.lengths])
    if watched:
        add("watched", [panel.of_names(watched, length) for length in panel.lengths])
    for number, direction in panel.on_one_view():
        view, length = panel.views.channels[number]
        values = panel.channels[number]
        add("any sensor", [panel.everyone(length, direction, view.name)])
        singles = [Candidate((sensor,), (direction,), length, view.name) for sensor in range(len(values))]
        add("one sensor", singles, np.abs(values) if direction == EITHER else direction * values)

    lengths = np.array([candidate.length if candidate else 1 for candidate in candidates])
    lag = LAG_PENALTY * np.outer(~episodes.lasting, np.searchsorted(panel.lengths, lengths))
    return _Ballot(
        candidates, _prior(episodes, panel, candidates, np.array(families), watched), np.hstack(evidence) - lag
    )


def _prior(
    episodes: Episodes,
    panel: Panel,
    candidates: list[Candidate | None],
    families: np.ndarray,
    watched: Mapping[str, int],
) -> np.ndarray:
    """Within a family, an average that is longer than half the usual logged fault is believed in less."""
    fault_length = (np.median(episodes.sizes) - 0.75) * panel.views.basis.bag
    fit = np.minimum([fault_length / 2 / (candidate.length if candidate else 1) for candidate in candidates], 1)
    beliefs = PRIOR_FOR_LASTING_FAULTS if episodes.lasting.mean() > 0.5 else PRIOR_FOR_SHORT_FAULTS
    shares = [(families == family, belief) for family, belief in beliefs.items()]
    if watched:
        wanted = {(panel.views.sensors.index(name), direction) for name, direction in watched.items()}
        is_named = [
            candidate is not None
            and not wanted.isdisjoint((candidate.sensors[0], way) for way in (candidate.directions[0], EITHER))
            for candidate in candidates
        ]
        shares += [
            (families == "watched", WATCHED_PRIOR / 2),
            ((families == "one sensor") & is_named, WATCHED_PRIOR / 2),
        ]
    return np.sum([belief * members * fit / (members @ fit) for members, belief in shares], axis=0)
