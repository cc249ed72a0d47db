"""Alerting windows, merged into episodes. Any way of cutting the windows into pieces gives the same episodes."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from pumacli.alerts.reasons import Explainer
from pumacli.model.scorers.detector import Detector
from pumacli.table import Table, as_times

EXPLAINED_WINDOWS = 5


@dataclass
class Episode:
    """`x` has the scaled features of its strongest windows, and `probabilities` theirs, highest first."""

    entity: str
    start: int
    end: int
    windows: int
    probabilities: np.ndarray
    x: np.ndarray
    announced: bool = False

    def sensors(self, explainer: Explainer | None) -> str:
        return explainer.together(self.x) if explainer and self.x.any() else ""


@dataclass
class Tracker:
    """An episode begins once it has lasted `min_length`, and ends after more than `bridge` without an alert."""

    bridge: int
    min_length: int
    detector: Detector
    open: dict[str, Episode] = field(default_factory=dict)

    def feed(self, entity: str, table: Table, x: np.ndarray) -> Iterator[tuple[str, Episode]]:
        """One machine's next windows. Gives ("start", episode) and ("end", episode) as they happen."""
        rows = np.flatnonzero(table[self.detector.alert_column] > 0)
        start, end = table.instants("start")[rows], table.instants("end")[rows]
        probability = table[self.detector.probability_column]
        for run in np.split(rows, np.flatnonzero(start[1:] - end[:-1] > self.bridge) + 1) if len(rows) else []:
            first, last = int(table.instants("start")[run[0]]), int(table.instants("end")[run[-1]])
            yield from self.reach(entity, first)
            episode = self.open.setdefault(entity, Episode(entity, first, last, 0, probability[:0], x[:0]))
            probabilities = np.concatenate([episode.probabilities, probability[run]])
            strongest = np.argsort(-probabilities, kind="stable")[:EXPLAINED_WINDOWS]
            episode.probabilities = probabilities[strongest]
            episode.x = np.vstack([episode.x, x[run]])[strongest]
            episode.end, episode.windows = last, episode.windows + len(run)
            if not episode.announced and episode.end - episode.start >= self.min_length:
                episode.announced = True
                yield "start", episode

    def reach(self, entity: str, time: int | None) -> Iterator[tuple[str, Episode]]:
        """Every window before `time` has been fed; None says that no more will come."""
        if entity in self.open and (time is None or time - self.open[entity].end > self.bridge):
            episode = self.open.pop(entity)
            if episode.announced:
                yield "end", episode

    def close_all(self, but: str | None = None) -> list[tuple[str, Episode]]:
        return [end for entity in list(self.open) if entity != but for end in self.reach(entity, None)]


def episode_rows(episodes: list[Episode], explainer: Explainer | None, zone: str | None, fleet: bool) -> Table:
    columns = {"entity": np.array([episode.entity for episode in episodes], dtype=object)} if fleet else {}
    columns |= {name: as_times(np.array([getattr(episode, name) for episode in episodes])) for name in ("start", "end")}
    columns["peak_prob"] = np.array([episode.probabilities[0] for episode in episodes], dtype=np.float64)
    columns["sensors"] = np.array([episode.sensors(explainer) for episode in episodes], dtype=object)
    columns["windows"] = np.array([episode.windows for episode in episodes], dtype=np.float64)
    return Table(columns, zone)
