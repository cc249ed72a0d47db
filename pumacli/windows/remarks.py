"""A fault log's entries and their remarks, kept in the recipe so that they travel with the bag table."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pumacli.io.fault_logs.events import EventLog
from pumacli.windows.recipe import Recipe, Remark
from pumacli.windows.recipe_format import compact_json, recipe_to_json

CELL_BYTES = 56_000  # the recipe is one cell of a text table, and readers limit those


def remarks_of(events: EventLog, used: np.ndarray) -> list[Remark]:
    """Returns the entries in the mask `used`, as remarks."""
    intervals = events.intervals
    return [
        Remark(str(intervals.entity[i]), int(intervals.start[i]), int(intervals.end[i]), events.remarks[i])
        for i in np.flatnonzero(used)
    ]


def with_remarks(recipe: Recipe, more: Iterable[Remark]) -> Recipe:
    """Returns the recipe with these remarks too, each once, in time order. If not all fit, the latest are kept."""
    remarks = sorted({*recipe.remarks, *more}, key=lambda remark: (remark.start, remark))
    room = CELL_BYTES - _size_in_a_cell(recipe_to_json(replace(recipe, remarks=())))
    sizes = np.cumsum([_size_in_a_cell(compact_json(remark)) + 1 for remark in reversed(remarks)])
    return replace(recipe, remarks=tuple(remarks[int((sizes > room).sum()) :]))


def _size_in_a_cell(text: str) -> int:
    return len(text.encode()) + text.count('"')  # CSV doubles them
