"""The flags choose what to monitor. A few episodes cannot train a classifier, but they can weigh simple monitors."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from operator import itemgetter

import numpy as np

from pumacli.methods.monitors.evidence import Evidence, Labels
from pumacli.methods.monitors.panel import EITHER, Candidate, Panel
from pumacli.methods.monitors.weighing import Posterior
from pumacli.methods.shared.members import Member
from pumacli.methods.task import Task

# The belief in each family of monitors, before the flags are seen. "sudden" is any sensor in a single window.
PRIOR_FOR_SHORT_FAULTS = {"sudden": 0.35, "all views": 0.05, "any sensor": 0.1, "one sensor": 0.5}
PRIOR_FOR_LASTING_FAULTS = {"sudden": 0.1, "all views": 0.3, "any sensor": 0.1, "one sensor": 0.5}
WATCHED_PRIOR = 2.0  # added for what --watch names, so two thirds of the whole
LAG_PENALTY = 0.1  # for each short episode and each step in length: an average goes on after a short fault has ended
NOTABLE_WEIGHT = 0.15  # of one sensor's own monitors, for it to be named beside those on all sensors
FEWEST_TO_DOUBT = 3  # one no counts alike against all that a sensor stirs


@dataclass(frozen=True)
class Choice:
    """The weighed monitors. `member` holds each flagged episode's scores from weights that were chosen without it.

    `summary` describes the leading one, if that names sensors to look at.
    """

    member: Member
    weights: dict[str, float]
    summary: str | None
    doubted: str | None


def choose(task: Task) -> Choice:
    """Returns the monitors on a task's views, weighed by its flags and answers."""
    panel = Panel.of(task)
    candidates, posterior = weigh_monitors(task, panel)
    weights = {candidates[number]: weight for number, weight in posterior.weights.items()}
    leader = _typical(weights)
    named = _singled_out(weights) if len(leader.sensors) == len(panel.views.sensors) > 1 else [leader]
    return Choice(
        posterior.blend(cache(lambda number: panel.member(candidates[number]))),
        {panel.words(one): round(weight, 3) for one, weight in weights.items()},
        next(map(panel.words, named), None),
        _doubted(panel, candidates, posterior, leader),
    )


def _doubted(panel: Panel, candidates: list[Candidate], posterior: Posterior, leader: Candidate) -> str | None:
    """Describes the monitor that was surest of a fault where the answer was no, on another sensor than the leader's."""
    is_no = ~posterior.labels.is_yes
    support = posterior.evidence.answered[is_no].sum(axis=(0, 1))
    singles = [
        (support[number], one)
        for number, one in enumerate(candidates)
        if len(one.sensors) == 1 and one.sensors != leader.sensors
    ]
    return panel.words(min(singles, key=itemgetter(0))[1]) if singles and is_no.sum() >= FEWEST_TO_DOUBT else None


def _singled_out(weights: Mapping[Candidate, float]) -> list[Candidate]:
    """Returns one sensor's leading monitor, if the flags point to it."""
    # The prior keeps those on all sensors ahead for long.
    singles = {candidate: weight for candidate, weight in weights.items() if len(candidate.sensors) == 1}
    if not singles:
        return []
    first = next(iter(singles))
    own = sum(weight for candidate, weight in singles.items() if candidate.sensors == first.sensors)
    return [first] if own >= max(NOTABLE_WEIGHT, 2 / 3 * sum(singles.values())) else []


def _typical(weights: Mapping[Candidate, float]) -> Candidate:
    """Returns the leading monitor on the leading sensors. One sensor's monitors share its weight among them."""
    by_sensors: dict[tuple[int, ...], float] = defaultdict(float)
    for candidate, weight in weights.items():
        by_sensors[candidate.sensors] += weight
    sensors = max(by_sensors, key=by_sensors.__getitem__)
    return next(candidate for candidate in weights if candidate.sensors == sensors)


def _scored_candidates(panel: Panel, watched: Mapping[str, int]) -> Iterator[tuple[str, list[Candidate], np.ndarray]]:
    """Yields all candidates, a few at a time, with their family and their held-out scores as (candidates, rows)."""

    def scored(family: str, some: list[Candidate]) -> tuple[str, list[Candidate], np.ndarray]:
        return family, some, np.array([panel.member(one).held_out for one in some])

    yield scored("sudden", [panel.everyone(1)])
    yield scored("all views", [panel.everyone(length) for length in panel.lengths[1:]])
    if watched:
        yield scored("watched", [panel.of_names(watched, length) for length in panel.lengths])
    for number, direction in panel.on_one_view():
        view, length = panel.views.channels[number]
        values = panel.channels[number]
        yield scored("any sensor", [panel.everyone(length, direction, view.name)])
        singles = [Candidate((sensor,), (direction,), length, view.name) for sensor in range(len(values))]
        yield "one sensor", singles, np.abs(values) if direction == EITHER else direction * values


def weigh_monitors(
    task: Task, panel: Panel, peaks: list[np.ndarray] | None = None
) -> tuple[list[Candidate], Posterior]:
    """Returns all candidates and their posterior.

    A list of `peaks` is given the candidates' highest scores in each bag, a few candidates at a time.
    """
    assert task.series is not None
    candidates, families, parts, labels = [], [], [], Labels(task)
    for family, some, scores in _scored_candidates(panel, task.series.watched):
        candidates += some
        families += [family] * len(some)
        parts.append(labels.evidence(scores))
        if peaks is not None:
            peaks.append(labels.peaks(scores))
    logged, answered = Evidence.joined(parts)
    steps = np.searchsorted(panel.lengths, [candidate.length for candidate in candidates])
    lag = LAG_PENALTY * np.outer(~labels.lasting, steps)
    prior = _prior(labels, panel, candidates, np.array(families), task.series.watched)
    return candidates, Posterior(prior, Evidence(logged - lag, answered), labels)


def _prior(
    labels: Labels, panel: Panel, candidates: list[Candidate], families: np.ndarray, watched: Mapping[str, int]
) -> np.ndarray:
    """Returns each candidate's prior. Within a family, an average longer than half the usual logged fault gets less."""
    fault_length = (np.median(labels.sizes) - 0.75) * panel.views.basis.bag if labels.episodes else np.inf
    lengths = np.array([candidate.length for candidate in candidates])
    fit = np.minimum(fault_length / 2 / lengths, 1)
    are_lasting = 2 * labels.lasting.sum() > len(labels.episodes)
    beliefs = PRIOR_FOR_LASTING_FAULTS if are_lasting else PRIOR_FOR_SHORT_FAULTS
    shares = [(families == family, belief) for family, belief in beliefs.items()]
    if watched:
        wanted = {(panel.views.sensors.index(name), direction) for name, direction in watched.items()}
        is_named = [
            not wanted.isdisjoint((candidate.sensors[0], way) for way in (candidate.directions[0], EITHER))
            for candidate in candidates
        ]
        shares += [
            (families == "watched", WATCHED_PRIOR / 2),
            ((families == "one sensor") & is_named, WATCHED_PRIOR / 2),
        ]
    return np.sum([belief * members * fit / (members @ fit) for members, belief in shares], axis=0)
