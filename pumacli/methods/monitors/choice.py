"""The flags choose what to monitor. A few episodes cannot train a classifier, but they can weigh simple monitors."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from operator import itemgetter

import numpy as np

from pumacli.methods.monitors.evidence import Evidence, Testimony
from pumacli.methods.monitors.panel import EITHER, Candidate, Panel
from pumacli.methods.monitors.weighing import Ballot
from pumacli.methods.shared.members import Member
from pumacli.methods.task import Task

# The belief in each family of monitors, before the flags are seen. "sudden" is the blend that judges single windows.
PRIOR_FOR_SHORT_FAULTS = {"sudden": 0.35, "all views": 0.05, "any sensor": 0.1, "one sensor": 0.5}
PRIOR_FOR_LASTING_FAULTS = {"sudden": 0.05, "all views": 0.35, "any sensor": 0.1, "one sensor": 0.5}
WATCHED_PRIOR = 2.0  # added for what --watch names, so two thirds of the whole
LAG_PENALTY = 0.1  # for each short episode and each step in length: an average goes on after a short fault has ended
MOST_MONITORS, LEAST_WEIGHT = 32, 0.002
NOTABLE_WEIGHT = 0.15  # of one sensor's own monitors, for it to be named beside those on all sensors
FEWEST_TO_DOUBT = 3  # one no counts alike against all that a sensor stirs


@dataclass(frozen=True)
class Choice:
    """`member` holds each flagged episode's scores from weights that were chosen without it."""

    member: Member
    weights: dict[str, float]
    summary: str
    doubted: str | None


def choose(task: Task, panel: Panel, sudden: Member, watched: Mapping[str, int]) -> Choice:
    """Among the candidates, None stands for the `sudden` member, which judges single windows."""
    candidates, ballot = ballot_on(Testimony(task), panel, sudden, watched)

    def leading(posterior: np.ndarray) -> dict[Candidate | None, float]:
        numbers = np.argsort(-posterior, kind="stable")[:MOST_MONITORS]
        numbers = numbers[posterior[numbers] >= min(LEAST_WEIGHT, posterior.max())]
        found: dict[Candidate | None, float] = defaultdict(float)
        for number in numbers:
            found[candidates[number]] += posterior[number] / posterior[numbers].sum()
        return found

    weights = leading(ballot.weights)
    member = ballot.held_out_blend(task, leading, cache(lambda one: panel.member(one) if one else sudden))
    unchosen = f"{'single windows that are' if task.logged.any() else 'whatever is'} unlike the past"
    words = {one: panel.words(one) if one else unchosen for one in weights}
    summary = "; above all ".join(dict.fromkeys(words[one] for one in (_typical(weights), *_singled_out(weights))))
    return Choice(
        member,
        {words[one]: round(float(weight), 3) for one, weight in weights.items()},
        summary,
        _doubted(panel, candidates, ballot, _typical(weights)),
    )


def _doubted(panel: Panel, candidates: list[Candidate | None], ballot: Ballot, chief: Candidate | None) -> str | None:
    """In words: the monitor that was surest of a fault where the answer was no, on a sensor other than the chief's."""
    is_no = ~ballot.testimony.is_yes
    support = ballot.evidence.answered[is_no].sum(axis=(0, 1))
    singles = [
        (support[number], one)
        for number, one in enumerate(candidates)
        if one and len(one.sensors) == 1 and not (chief and one.sensors == chief.sensors)
    ]
    return panel.words(min(singles, key=itemgetter(0))[1]) if singles and is_no.sum() >= FEWEST_TO_DOUBT else None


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


def _contenders(
    panel: Panel, sudden: Member, watched: Mapping[str, int]
) -> Iterator[tuple[str, Sequence[Candidate | None], np.ndarray]]:
    """All candidates, a few at a time: their family, and their held-out scores as (candidates, rows)."""

    def scored(family: str, some: list[Candidate]) -> tuple[str, list[Candidate], np.ndarray]:
        return family, some, np.array([panel.member(one).held_out for one in some])

    yield "sudden", [None], sudden.held_out[None]
    yield scored("all views", [panel.everyone(length) for length in panel.lengths])
    if watched:
        yield scored("watched", [panel.of_names(watched, length) for length in panel.lengths])
    for number, direction in panel.on_one_view():
        view, length = panel.views.channels[number]
        values = panel.channels[number]
        yield scored("any sensor", [panel.everyone(length, direction, view.name)])
        singles = [Candidate((sensor,), (direction,), length, view.name) for sensor in range(len(values))]
        yield "one sensor", singles, np.abs(values) if direction == EITHER else direction * values


def ballot_on(
    testimony: Testimony,
    panel: Panel,
    sudden: Member,
    watched: Mapping[str, int],
    peaks: list[np.ndarray] | None = None,
) -> tuple[list[Candidate | None], Ballot]:
    """Any list of `peaks` is given the candidates' highest scores in each bag, a few candidates at a time."""
    candidates: list[Candidate | None] = []
    families, parts = [], []
    for family, some, scores in _contenders(panel, sudden, watched):
        candidates += some
        families += [family] * len(some)
        parts.append(testimony.evidence(scores))
        if peaks is not None:
            peaks.append(testimony.peaks(scores))
    logged, answered = Evidence.joined(parts)
    lengths = np.array([candidate.length if candidate else 1 for candidate in candidates])
    lag = LAG_PENALTY * np.outer(~testimony.lasting, np.searchsorted(panel.lengths, lengths))
    prior = _prior(testimony, panel, candidates, np.array(families), watched)
    return candidates, Ballot(prior, Evidence(logged - lag, answered), testimony)


def _prior(
    testimony: Testimony,
    panel: Panel,
    candidates: list[Candidate | None],
    families: np.ndarray,
    watched: Mapping[str, int],
) -> np.ndarray:
    """Within a family, an average that is longer than half the usual logged fault is believed in less."""
    fault_length = (np.median(testimony.sizes) - 0.75) * panel.views.basis.bag if testimony.episodes else np.inf
    fit = np.minimum([fault_length / 2 / (candidate.length if candidate else 1) for candidate in candidates], 1)
    beliefs = (
        PRIOR_FOR_LASTING_FAULTS if 2 * testimony.lasting.sum() > len(testimony.episodes) else PRIOR_FOR_SHORT_FAULTS
    )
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
