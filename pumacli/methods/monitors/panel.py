"""The monitors that can be built on the views, and how each is said in words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from pumacli.core.clock.durations import in_words
from pumacli.core.scratch import in_turn
from pumacli.core.table import as_slice
from pumacli.expected.views.views import Views
from pumacli.methods.shared.members import Member
from pumacli.methods.task import Task
from pumacli.model.scorers.monitor import Monitor
from pumacli.windows.statistics import Kind

UPWARD, DOWNWARD, EITHER = 1, -1, 0
WORDS = {
    Kind.LEVEL: {UPWARD: "high", DOWNWARD: "low", EITHER: "high or low"},
    Kind.SPREAD: {UPWARD: "erratic", DOWNWARD: "too still", EITHER: "erratic or too still"},
    Kind.FLATNESS: {UPWARD: "stuck"},
    Kind.FIXED: {UPWARD: "high", DOWNWARD: "low", EITHER: "high or low"},
}


@dataclass(frozen=True)
class Candidate:
    """A monitor in the making: some `sensors`, by their numbers among the judged, over `length` windows.

    Without a `view` it reads all but the fixed ones. Each sensor has one of `directions`.
    """

    sensors: tuple[int, ...]
    directions: tuple[int, ...]
    length: int
    view: str | None = None


@dataclass(frozen=True)
class Panel:
    """The views with their held-out `channels`, (channels, sensors, rows)."""

    views: Views
    channels: np.ndarray

    @classmethod
    def of(cls, task: Task) -> "Panel":
        assert task.views is not None
        return cls(task.views, task.bags.x.T.reshape(len(task.views.channels), len(task.views.sensors), -1))

    def columns_of(self, kind: Kind) -> np.ndarray:
        """Returns the numbers of the task's columns that show single windows in views of this kind."""
        return np.flatnonzero([one.kind is kind and one.length == 1 for one in self.views.features])

    @property
    def lengths(self) -> list[int]:
        return sorted({length for _, length in self.views.channels})

    def everyone(self, length: int, direction: int = EITHER, view: str | None = None) -> Candidate:
        count = len(self.views.sensors)
        return Candidate(tuple(range(count)), (direction,) * count, length, view)

    def of_names(self, directions: Mapping[str, int], length: int) -> Candidate:
        return Candidate(tuple(map(self.views.sensors.index, directions)), tuple(directions.values()), length)

    def on_one_view(self) -> Iterator[tuple[int, int]]:
        """Yields each channel's number, with each direction that makes sense in it."""
        for number, (view, _) in enumerate(self.views.channels):
            for direction in (UPWARD, DOWNWARD, EITHER) if view.lasts else (UPWARD,):
                yield number, direction

    def channels_of(self, candidate: Candidate) -> list[int]:
        """Returns the numbers of the channels that the candidate reads."""
        # A direction that the user gives is one of the level, and means nothing for movement.
        only_levels = candidate.view is None and any(candidate.directions)
        return [
            number
            for number, (view, length) in enumerate(self.views.channels)
            if length == candidate.length
            and (candidate.view == view.name if candidate.view else view.kind is not Kind.FIXED)
            and (view.kind is Kind.LEVEL or not only_levels)
        ]

    def member(self, candidate: Candidate) -> Member:
        numbers, sensors = self.channels_of(candidate), np.array(candidate.sensors)
        columns = np.array(numbers)[:, None] * len(self.views.sensors) + sensors
        monitor = Monitor(columns, np.array(candidate.directions, dtype=np.int8))
        each = [monitor.of_views(self.channels[number][as_slice(sensors), None]) for number in in_turn(numbers)]
        held_out = np.vstack(each).mean(axis=0)
        return Member(monitor, held_out.astype(np.float64), run_length=candidate.length, has_steep_tail=True)

    def words(self, candidate: Candidate) -> str:
        """Describes a candidate, like "flow, high, against the same hour, over about 1d"."""
        names = [self.views.sensors[number] for number in candidate.sensors]
        who = "any sensor" if len(names) == len(self.views.sensors) > 1 else " or ".join(names)
        span = in_words(candidate.length * self.views.basis.sources.window)
        when = "in a single window" if candidate.length == 1 else f"over about {span}"
        if candidate.view is None:
            return f"{who}, away from what is expected, {when}"
        view = self.views.named(candidate.view)
        return f"{who}, {WORDS[view.kind][candidate.directions[0]]}, {view.against}, {when}"
