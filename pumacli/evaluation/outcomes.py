"""The held-out outputs of each method, window and bag that is compared."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pumacli.core.clock.durations import format_duration
from pumacli.core.table import Table, concat
from pumacli.scoring.announcer import REPORTED, Output
from pumacli.windows.recipe_format import recipe_of


class Contender(NamedTuple):
    """A row of a leaderboard. Without a `label_frequency`, the table's own flags are trained on."""

    name: str
    method: str
    window: str | None = None
    bag_length: str | None = None
    label_frequency: float | None = None

    @classmethod
    def of(cls, method: str, table: Table, among: Sequence[Table], label_frequency: float | None = None) -> "Contender":
        """Names a method on a table. `among` are all the tables that are compared, each with another window or bag."""
        if (recipe := recipe_of(table)) is None:
            return cls(method, method, label_frequency=label_frequency)
        window, bag = format_duration(recipe.window), format_duration(recipe.bag)
        return cls(f"{method} ({window} in {bag})" if among[1:] else method, method, window, bag, label_frequency)


@dataclass(frozen=True)
class TrialOutcome:
    """One candidate's outcome on one fold: what `score` gave and the time that the fit took, or what went wrong.

    `outputs` has the pieces of each level that a report wants. `counters` are as in `SensorBands`.
    """

    outputs: dict[str, list[Table]] = field(default_factory=dict)
    seconds: float = 0.0
    failure: str | None = None
    counters: Sequence[str] = ()

    @classmethod
    def joined(cls, folds: Sequence["TrialOutcome"]) -> "TrialOutcome":
        outputs = collected((level, one) for fold in folds for level, own in fold.outputs.items() for one in own)
        return cls(outputs, counters=folds[-1].counters)

    def whole(self, level: str) -> Table | None:
        return concat(self.outputs[level]) if self.outputs.get(level) else None

    @property
    def scores(self) -> Table:
        """All the scores, machine by machine in time order, or else in the order of their table."""
        scores = concat(self.outputs["instance"])
        if "row" in scores:
            return scores.take(np.argsort(scores["row"]))
        return scores.take(scores.order())


def wanted_levels(keeps_readings: bool) -> list[str]:
    return [level for level in REPORTED if keeps_readings or level != "readings"]


def collected(outputs: Iterable[Output]) -> dict[str, list[Table]]:
    pieces = defaultdict(list)
    for level, table in outputs:
        pieces[level].append(table)
    return dict(pieces)
