"""Alert episodes, followed as windows arrive. Any way of cutting the windows into batches gives the same episodes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pumacli.alerts.policy import AlertPolicy
from pumacli.alerts.reasons import Explainer, Reason
from pumacli.alerts.timeline import Timeline
from pumacli.table import Table, as_times

EXPLAINED_WINDOWS = 5


@dataclass
class Episode:
    """`x` has the model's inputs for its strongest windows, and `probabilities` theirs, highest first."""

    entity: str
    start: int
    end: int
    windows: int
    probabilities: np.ndarray
    x: np.ndarray
    announced: bool = False

    def extend(self, end: int, probabilities: np.ndarray, x: np.ndarray) -> None:
        self.end = end
        self.windows += len(probabilities)
        candidates = np.concatenate([self.probabilities, probabilities])
        strongest = np.argsort(-candidates, kind="stable")[:EXPLAINED_WINDOWS]
        self.probabilities = candidates[strongest]
        self.x = np.vstack([self.x, x])[strongest]

    def reason(self, explainer: Explainer | None) -> Reason:
        return explainer.together(self.x, self.entity) if explainer and self.x.any() else Reason()


# "start" or "end", and the episode that did so.
Event = tuple[str, Episode]


@dataclass
class Tracker:
    """`open` has each machine's episode that has not yet ended."""

    policy: AlertPolicy
    open: dict[str, Episode]

    def feed(
        self, entity: str, timeline: Timeline, probability: np.ndarray, alerting: np.ndarray, x: np.ndarray
    ) -> Iterator[Event]:
        """Takes one machine's next windows."""
        for rows in self.policy.episodes(timeline, alerting):
            start, end = int(timeline.start[rows[0]]), int(timeline.end[rows[-1]])
            yield from self.reach(entity, start)
            episode = self.open.setdefault(entity, Episode(entity, start, end, 0, probability[:0], x[:0]))
            episode.extend(end, probability[rows], x[rows])
            if not episode.announced and self.policy.counts(episode.start, episode.end):
                episode.announced = True
                yield "start", episode

    def reach(self, entity: str, time: int | None) -> Iterator[Event]:
        """Ends the machine's episode if it is over by `time`. None says that no more windows will come."""
        if entity in self.open and (time is None or self.policy.has_ended(self.open[entity].end, time)):
            episode = self.open.pop(entity)
            if episode.announced:
                yield "end", episode


def episode_rows(episodes: list[Episode], explainer: Explainer | None, zone: str | None, fleet: bool) -> Table:
    columns = {"entity": np.array([episode.entity for episode in episodes], dtype=object)} if fleet else {}
    columns |= {name: as_times(np.array([getattr(episode, name) for episode in episodes])) for name in ("start", "end")}
    columns["peak_prob"] = np.array([episode.probabilities[0] for episode in episodes], dtype=np.float64)
    reasons = [episode.reason(explainer) for episode in episodes]
    columns["sensors"] = np.array([one.sensors for one in reasons], dtype=object)
    columns["windows"] = np.array([episode.windows for episode in episodes], dtype=np.float64)
    columns["reason"] = np.array([one.reason for one in reasons], dtype=object)
    return Table(columns, zone)
