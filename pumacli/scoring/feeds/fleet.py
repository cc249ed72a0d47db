"""The machines of a feed as each other's peers: who is waited for, and what the others read."""

from collections.abc import Iterable

import numpy as np

from pumacli.core.clock.durations import in_words
from pumacli.core.errors import listing
from pumacli.core.timeline import NEVER
from pumacli.model.model import Model
from pumacli.scoring.session import Session
from pumacli.windows.features.featuriser import is_off
from pumacli.windows.features.peers import median_of_others, peers_column
from pumacli.windows.recipe import Recipe
from pumacli.windows.tally import Windows

FEWEST_WAITED_WINDOWS = 2


def longest_wait(recipe: Recipe) -> int:
    """How far a machine may be behind the foremost, and still be waited for. All alerts are held up that long."""
    return max(recipe.bag // recipe.window // 4, FEWEST_WAITED_WINDOWS) * recipe.window


def complete_until(session: Session, recipe: Recipe) -> int:
    """The start of the first window for which a machine that is worth waiting for may still send readings."""
    machines = {name: one for name, one in session.state.reporting.items() if name not in session.options.forget}
    reached = {name: recipe.window_grid.start_of(machine.recent.newest) for name, machine in machines.items()}
    if not reached:
        return -NEVER
    foremost, wait = max(reached.values()), longest_wait(recipe)
    if late := [one for one, start in reached.items() if start < foremost - wait]:
        session.health.note(
            f"{listing(late)} over {in_words(wait)} behind the fleet, and not waited for: "
            "the others are judged against the peers that remain. Give --forget for a machine that is retired."
        )
    reached = {one: start for one, start in reached.items() if one not in late}
    # In a feed that is in time order, one window behind is only a matter of whose row comes first.
    if awaited := [one for one, start in reached.items() if start < foremost - recipe.window]:
        session.health.note(
            f"Waiting for {listing(awaited)}, up to {in_words(wait)} behind the fleet: "
            "the others' latest windows are scored when their peers' have come."
        )
    return min(reached.values())


class Peers:
    """Of every window that is remembered or new. A late machine finds its peers among those remembered."""

    def __init__(self, model: Model, recipe: Recipe, pieces: Iterable[tuple[str, Windows]]) -> None:
        """The `pieces` come machine by machine, in time order."""
        self.names = list(map(peers_column, model.peers))
        numbers = list(map(recipe.sensors.index, model.peers))
        entities, starts, levels = [], [], []
        for entity, windows in pieces:
            entities.append(entity)
            starts.append(windows.start)
            levels.append(np.where(is_off(windows, recipe), np.nan, windows["mean"][numbers]))
        self.start, self.medians = np.concatenate(starts), np.hstack(levels)
        for row in self.medians:
            row[:] = median_of_others(self.start, row)
        self.rows: dict[str, slice] = {}
        last = 0
        for entity, own in zip(entities, starts, strict=True):
            first = self.rows[entity].start if entity in self.rows else last
            self.rows[entity] = slice(first, last := last + len(own))

    def columns(self, entity: str, start: np.ndarray) -> dict[str, np.ndarray]:
        """For these windows of one machine."""
        rows = self.rows[entity]
        return dict(zip(self.names, self.medians[:, rows][:, np.searchsorted(self.start[rows], start)], strict=True))
