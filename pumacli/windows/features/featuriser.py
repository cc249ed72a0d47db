"""Windows to rows of the bag table. A row depends on its window and the recipe's history before it, and no more."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pumacli.core.table import STATUSES, Table, as_times, texts
from pumacli.windows.features.feature import column_name
from pumacli.windows.off import off_rows
from pumacli.windows.recipe import Recipe
from pumacli.windows.recipe_format import recipe_to_json
from pumacli.windows.statistics import STATISTICS, Summary
from pumacli.windows.tally import WINDOW_STATISTICS, Windows
from pumacli.windows.trailing import flat_runs, past_medians

OK, WARMUP, PARTIAL, FROZEN, MISSING_SENSOR, OFF, NO_DATA = STATUSES
FROZEN_WINDOWS = 3
FEWEST_FROZEN_READINGS = 24  # of all sensors together


def is_running(table: Table) -> np.ndarray:
    """Returns a mask of the rows that are neither time off nor a gap."""
    return ~np.isin(table["status"], [OFF, NO_DATA]) if "status" in table else np.ones(len(table), dtype=bool)


def running_rows(table: Table) -> Iterator[tuple[str, np.ndarray]]:
    """Yields each machine that runs at all, with the numbers of its running rows in time order."""
    running = is_running(table)
    for machine, rows in table.machines():
        if running[rows].any():
            yield machine, rows[running[rows]]


def is_off(windows: Windows, recipe: Recipe) -> np.ndarray:
    """Returns a mask of the windows that are excluded, or meet the off rule."""
    if not recipe.off:
        return windows.excluded
    return windows.excluded | off_rows(recipe.off, recipe.sensors, low=windows["min"], high=windows["max"])


@dataclass(frozen=True)
class Featuriser:
    """`marks` are the label columns to write, and `fleet` says whether to write `entity`.

    The status takes no notice of `retired` sensors.
    """

    recipe: Recipe
    zone: str | None
    fleet: bool
    marks: tuple[str, ...] = ("label",)
    retired: tuple[str, ...] = ()

    def table(self, entity: str, windows: Windows, past: int = 0) -> Table:
        """Returns one machine's rows. The first `past` windows are only history, and have no relative features."""
        recipe, start = self.recipe, windows.start
        end, off = recipe.window_grid.end(start), is_off(windows, recipe)
        missed = -(-(start[1:] - end[:-1]) // recipe.window)
        position = np.concatenate([[0], np.cumsum(np.minimum(missed, recipe.history) + 1)]).astype(np.int64)

        tallied = {name: windows[name] for name in WINDOW_STATISTICS}
        is_angle = np.isin(recipe.sensors, recipe.angles)
        summary = Summary(
            **tallied, is_angle=is_angle, is_off=off, position=position, history=recipe.history, past=past
        )
        statistics = {name: STATISTICS[name].of(summary) for name in recipe.statistics}

        columns = {"entity": texts(entity, len(start))} if self.fleet else {}
        columns |= {"bag": as_times(recipe.bag_grid.floor(start)), "start": as_times(start), "end": as_times(end)}
        columns |= {mark: getattr(windows, mark).astype(np.float64) for mark in self.marks}
        columns |= {"readings": windows.readings.astype(np.float64), "status": self._status(windows, position, off)}
        for i, sensor in enumerate(recipe.sensors):
            columns |= {column_name(sensor, name): statistics[name][i] for name in recipe.statistics}
        return Table(columns, self.zone, recipe_to_json(recipe))

    def _status(self, windows: Windows, position: np.ndarray, off: np.ndarray) -> np.ndarray:
        history = self.recipe.history
        earliest, running = np.searchsorted(position, position - history), np.concatenate([[0], np.cumsum(~off)])
        seen, seen_running = np.arange(len(windows)) - earliest, running[:-1] - running[earliest]
        usual = past_medians(np.where(off, np.nan, windows.readings)[None], position, history)[0]
        readings = windows.readings
        in_use = ~np.isin(self.recipe.sensors, self.retired)
        # One sensor may rest on a value. When all do, for many readings, it is the feed that has stopped.
        still = flat_runs(low=windows["min"][in_use], high=windows["max"][in_use]).min(axis=0)
        still_readings = np.minimum(still, history) * readings * in_use.sum()
        frozen = (still >= FROZEN_WINDOWS) & (still_readings >= FEWEST_FROZEN_READINGS)
        status = texts(OK, len(windows))
        # Time off is known time, or a machine that seldom runs would never be done warming up.
        status[(seen < history // 2) | (seen_running == 0)] = WARMUP
        status[(readings < usual / 2) & (not self.recipe.hold)] = PARTIAL
        status[frozen] = FROZEN
        status[np.isnan(windows["mean"][in_use]).any(axis=0)] = MISSING_SENSOR
        status[off] = OFF
        return status
